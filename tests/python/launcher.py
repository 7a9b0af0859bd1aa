"""Starts processes under mpirun, on this machine alone, and leaves none behind."""

import contextlib
import io
import os
import re
import runpy
import signal
import socket
import subprocess
import sys
import uuid
from pathlib import Path
from unittest import mock

TRAINING = Path(__file__).resolve().parents[2] / "examples" / "train_data_parallel.py"
LOOPBACK = {"UCX_TLS": "self,sm", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo", "HYDRA_IFACE": "lo"}


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def _processes_with(marker):
    """Each rank leads a process group of its own, so they are found by their environment."""
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if marker.encode() in (folder / "environ").read_bytes():
                yield int(folder.name)


def mpirun(ranks, *command, timeout=120, **variables):
    marker = uuid.uuid4().hex
    environment = os.environ | LOOPBACK | {"JAX_PLATFORMS": "braze", "BRAZE_TEST_JOB": marker} | variables
    launch = ["mpirun", "-hosts", "127.0.0.1", "-iface", "lo", "-n", str(ranks), *map(str, command)]
    try:
        return subprocess.run(
            launch, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=timeout
        )
    finally:
        for process in _processes_with(marker):
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)


def train(api):
    """What the example prints in this process."""
    arguments = [str(TRAINING), f"--api={api}", "--steps=20"]
    with mock.patch.object(sys, "argv", arguments), contextlib.redirect_stdout(io.StringIO()) as output:
        runpy.run_path(str(TRAINING), run_name="__main__")
    return output.getvalue()


def losses_of(output):
    return [float(loss) for loss in re.findall(r"loss (\S+)", output)]
