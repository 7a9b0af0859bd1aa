"""Times psum over all devices, alone or under mpirun, and prints the median seconds by size as JSON."""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

SIZES = [4 * 16**k for k in range(7)]
TRIPS = 1000


def join_processes(coordinator: str) -> None:
    size, rank = int(os.environ["PMI_SIZE"]), int(os.environ["PMI_RANK"])
    jax.distributed.initialize(coordinator, size, rank, coordinator_bind_address=coordinator)
    if jax.config.jax_platforms == "cpu":
        from jax._src import distributed, xla_bridge
        from jaxlib import _jax

        # XLA's default transport, but on the loopback rather than at the host's own address.
        gloo = _jax.make_gloo_tcp_collectives(distributed.global_state.client, hostname="127.0.0.1")
        xla_bridge.register_backend_factory("cpu", partial(xla_bridge.make_cpu_client, gloo))


def median_seconds(body: Callable[[Any], Any], size: int, calls: int) -> float:
    """Every process makes as many calls."""
    count = jax.device_count()
    mesh = jax.make_mesh((count,), ("i",))
    function = jax.jit(jax.shard_map(body, mesh=mesh, in_specs=P("i"), out_specs=P("i"), check_vma=False))
    rows = np.arange(count, dtype=np.float32)[:, None] + np.arange(size // 4, dtype=np.float32) % 1000
    x = jax.make_array_from_callback(rows.shape, NamedSharding(mesh, P("i")), lambda index: rows[index])
    samples = []
    for _ in range(calls):
        result = None
        start = time.perf_counter()
        result = function(x).block_until_ready()
        samples.append(time.perf_counter() - start)
    for shard in result.addressable_shards if result is not None else []:
        np.testing.assert_allclose(shard.data[0], rows.sum(0))
    return statistics.median(samples)


def in_a_loop(x: Any) -> Any:
    return jax.lax.psum(jax.lax.fori_loop(1, TRIPS, lambda _, y: jax.lax.pmean(y, "i"), x), "i")


if "PMI_SIZE" in os.environ:
    join_processes(sys.argv[1])
psum = partial(jax.lax.psum, axis_name="i")
seconds = {str(size): median_seconds(psum, size, min(500, (1 << 29) // size + 3)) for size in SIZES}
seconds["loop"] = median_seconds(in_a_loop, 4, 7) / TRIPS
if jax.process_index() == 0:
    print(json.dumps(seconds))
