"""Times programs on several devices and on two processes, beside XLA:CPU."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np

from .results import progress, record

ROOT = Path(__file__).resolve().parent.parent
PLATFORMS = ("cpu", "braze")
# Keeps MPICH's launcher and its transports on the loopback and in shared memory.
MPIRUN = ["mpirun", "-hosts", "127.0.0.1", "-iface", "lo", "-n", "2"]
LOCAL_TRANSPORTS = {"UCX_TLS": "self,sm", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo", "MPIEXEC_TIMEOUT": "300"}


def _free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def _run(platform: str, devices: int, script: str, *arguments: str, launcher: list[str] | None = None) -> str:
    """`devices` are those of each process."""
    environment = {name: value for name, value in os.environ.items() if name != "BRAZE_JAX"}
    environment |= {"JAX_PLATFORMS": platform, "JAX_NUM_CPU_DEVICES": str(devices), **LOCAL_TRANSPORTS}
    command = [*(launcher or []), sys.executable, str(ROOT / script), *arguments]
    with progress(f"{Path(script).stem} on {platform}"):
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"{script} failed on {platform}: {done.stderr.strip()[-500:]}")
    return done.stdout


def _columns(xla: float, braze: float, scale: float) -> str:
    return f"{xla * scale:10.2f}{braze * scale:10.2f}{xla / braze:8.2f}x"


def print_all_reduce() -> None:
    script = "benchmarks/scripts/all_reduce.py"
    within = [json.loads(_run(platform, 2, script)) for platform in PLATFORMS]
    across = [json.loads(_run(p, 1, script, _free_address(), launcher=MPIRUN).splitlines()[-1]) for p in PLATFORMS]
    print(f"\n{'':30}{'two devices, us':>20}{'':9}{'two processes, us':>20}")
    print(f"{'all-reduce of f32':30}" + f"{'XLA':>10}{'Braze':>10}{'':9}" * 2)
    for size in within[0]:
        name = "4 bytes, in a loop" if size == "loop" else f"{int(size):,} bytes"
        pairs = {"within": [side[size] for side in within], "across": [side[size] for side in across]}
        record("all-reduce", name, **{kind: dict(zip(("xla", "braze"), pair)) for kind, pair in pairs.items()})
        print(f"{name:30}" + "".join(_columns(xla, ours, 1e6) for xla, ours in pairs.values()), flush=True)


def _train(platform: str, api: str, devices: int, launcher: list[str] | None = None) -> tuple[float, list[float]]:
    """Gives the seconds of a step and the losses."""
    arguments = [f"--api={api}", "--steps=200", f"--coordinator={_free_address()}"]
    output = _run(platform, devices, "examples/train_data_parallel.py", *arguments, launcher=launcher)
    return float(output.split()[-4]) / 1e3, [float(loss) for loss in re.findall(r"loss (\S+)", output)]


def print_training() -> None:
    print(f"\n{'data-parallel step, ms':30}{'XLA':>10}{'Braze':>10}")
    for api in ("shard_map", "pmap"):
        for devices in (1, 2, 4, 8):
            (xla, expected), (ours, losses) = (_train(platform, api, devices) for platform in PLATFORMS)
            np.testing.assert_allclose(losses, expected, rtol=1e-3)
            record("data-parallel", name := f"{api} on {devices}", xla=xla, braze=ours)
            print(f"{name:30}{_columns(xla, ours, 1e3)}", flush=True)
        ours, losses = _train("braze", api, 1, MPIRUN)
        np.testing.assert_allclose(losses, expected, rtol=1e-3)
        record("data-parallel", name := f"{api} on 2 processes", braze=ours)
        print(f"{name:40}{ours * 1e3:10.2f}", flush=True)


def print_chains() -> None:
    print(f"\n{'':30}{'four chains in all, s':>21}{'':8}{'compiled, s':>20}")
    print(f"{'NumPyro':30}" + f"{'XLA':>10}{'Braze':>10}{'':9}" * 2)
    for devices in (2, 4, 8):
        script = "benchmarks/scripts/numpyro_chains.py"
        xla, ours = (json.loads(_run(platform, devices, script, str(devices))) for platform in PLATFORMS)
        # Rounding makes the chains part, so only their moments can agree.
        np.testing.assert_array_less(np.abs(np.subtract(ours["mean"], xla["mean"])), 0.1 * np.array(xla["sd"]))
        np.testing.assert_allclose(ours["sd"], xla["sd"], rtol=0.1)
        record("chains", name := f"{devices} devices", xla=xla, braze=ours)
        print(f"{name:30}" + "".join(_columns(xla[key], ours[key], 1) for key in ("whole", "parallel")), flush=True)
        if devices == 2:
            ratios = "".join(f"{side['parallel'] / side['slower_alone']:10.2f}" for side in (xla, ours))
            print(f"{'  two chains over the slower alone':59}{ratios}", flush=True)


TABLES = {"all-reduce": print_all_reduce, "data-parallel": print_training, "chains": print_chains}
