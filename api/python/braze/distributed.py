"""Starts `jax.distributed` among the processes of an MPI launcher, with no addresses or ranks to give."""

import atexit
import socket
import struct
from typing import Any

import jax

from braze import _core

_ADDRESS = struct.Struct("!256sH")


def initialize(**options: Any) -> None:
    """Call it in place of `jax.distributed.initialize`, which gets `options`. In a lone process it does nothing."""
    rank, shared = _core.share_with_processes(_ADDRESS.pack(socket.gethostname().encode(), _free_port()))
    hosts, ports = zip(*_ADDRESS.iter_unpack(shared))
    if len(hosts) == 1:
        return
    # This runs before JAX's own handler, which would wait for a process that waits for this one.
    atexit.register(_core.leave_processes)
    if "coordinator_address" not in options:
        # A job on one machine opens no port to the network.
        is_local = len(set(hosts)) == 1
        host = "127.0.0.1" if is_local else hosts[0].rstrip(b"\0").decode()
        options["coordinator_address"] = f"{host}:{ports[0]}"
        if is_local:
            options.setdefault("coordinator_bind_address", options["coordinator_address"])
    jax.distributed.initialize(
        num_processes=len(hosts), process_id=rank, cluster_detection_method="deactivate", **options
    )


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
