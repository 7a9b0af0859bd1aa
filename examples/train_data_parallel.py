"""Trains a small network with each device on its own part of every batch.

JAX_PLATFORMS=braze JAX_NUM_CPU_DEVICES=4 python train_data_parallel.py [--api pmap]
JAX_PLATFORMS=braze mpirun -n 2 python train_data_parallel.py [--coordinator HOST:PORT]
"""

import argparse
import itertools
import os
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

WIDTHS, BATCH, BATCHES = (256, 512, 512, 10), 512, 4


def join_processes(coordinator: str) -> None:
    """Under MPICH's or Open MPI's launcher. Rank 0 listens at `coordinator`."""
    for prefix in ("PMI", "OMPI_COMM_WORLD"):
        if f"{prefix}_SIZE" in os.environ:
            size, rank = (int(os.environ[f"{prefix}_{name}"]) for name in ("SIZE", "RANK"))
            jax.distributed.initialize(coordinator, size, rank, coordinator_bind_address=coordinator)
            return


def loss_of(weights: Any, x: jax.Array, labels: jax.Array) -> jax.Array:
    for w, b in weights[:-1]:
        x = jnp.tanh(x @ w + b)
    logits = jax.nn.log_softmax(x @ weights[-1][0] + weights[-1][1])
    return -jnp.take_along_axis(logits, labels[:, None], axis=1).mean()


def step(weights: Any, x: jax.Array, labels: jax.Array) -> tuple[Any, jax.Array]:
    """What one device does."""
    loss, gradients = jax.lax.pmean(jax.value_and_grad(loss_of)(weights, x, labels), "batch")
    return jax.tree.map(lambda w, g: w - 0.2 * g, weights, gradients), loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--api", choices=["shard_map", "pmap"], default="shard_map")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--coordinator", default="127.0.0.1:12355")
    options = parser.parse_args()
    join_processes(options.coordinator)

    # Every process makes the same weights and data, and keeps its own part of the data.
    rng = np.random.default_rng(0)
    weights: Any = [
        (rng.standard_normal((m, n), np.float32) / m**0.5, np.zeros(n, np.float32))
        for m, n in itertools.pairwise(WIDTHS)
    ]
    inputs = rng.standard_normal((BATCHES, jax.process_count(), BATCH // jax.process_count(), WIDTHS[0]), np.float32)
    batches: Any = [(x, x[:, : WIDTHS[-1]].argmax(1).astype(np.int32)) for x in inputs[:, jax.process_index()]]

    if options.api == "pmap":
        local = jax.local_device_count()
        train = jax.pmap(step, "batch", donate_argnums=0)
        weights = jax.tree.map(lambda w: np.broadcast_to(w, (local, *w.shape)), weights)
        batches = jax.tree.map(lambda x: x.reshape(local, -1, *x.shape[1:]), batches)
    else:
        mesh = jax.make_mesh((jax.device_count(),), ("batch",))
        whole, rows = P(), P("batch")
        mapped = jax.shard_map(step, mesh=mesh, in_specs=(whole, rows, rows), out_specs=whole, check_vma=False)
        train = jax.jit(mapped, donate_argnums=0)
        weights = jax.make_array_from_process_local_data(NamedSharding(mesh, whole), weights)
        batches = jax.make_array_from_process_local_data(NamedSharding(mesh, rows), batches)

    seconds = []
    for number in range(options.steps):
        start = time.perf_counter()
        weights, loss = jax.block_until_ready(train(weights, *batches[number % BATCHES]))
        seconds.append(time.perf_counter() - start)
        if (number + 1) % 10 == 0 and jax.process_index() == 0:
            print(f"step {number + 1}: loss {np.asarray(loss.addressable_data(0)).item():.8f}", flush=True)
    if jax.process_index() == 0:
        print(f"{jax.device_count()} devices: {np.median(seconds) * 1e3:.3f} ms a step")


if __name__ == "__main__":
    main()
