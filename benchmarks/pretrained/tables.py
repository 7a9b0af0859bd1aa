"""Times the engines, which take turns so that drift in the machine's speed hits all, and checks their results."""

import contextlib
import statistics
from dataclasses import dataclass, field
from importlib.metadata import version

import numpy as np

from ..measure import ROUND_SECONDS, ROUNDS, largest_error
from ..results import progress, record
from ..worker import Worker
from .engines import THREADS, Runner, needs_pytorch
from .models import MODELS, Model, Results

# Of the largest result, in f32.
TOLERANCE = 1e-3
# In int8 and bf16, how much further from the f32 results than the furthest peer Braze may be.
ROUNDING_SLACK = 1.5


@dataclass(frozen=True)
class Table:
    title: str
    ours: str
    peers: tuple[str, ...]
    bf16: bool = False


# By the names that choose them.
TABLES = {
    "onnx": Table("ONNX files", "braze", ("onnxruntime", "openvino", "inductor")),
    # ONNX Runtime has no bf16 kernels for x86.
    "onnx-bf16": Table("ONNX files in bf16", "braze", ("openvino", "inductor"), bf16=True),
    "torch": Table("PyTorch, frozen", "torch-braze", ("eager", "inductor")),
    "torch-live": Table("PyTorch, live weights", "torch-braze-live", ("eager", "inductor-live")),
}
PEERS = sorted({peer for table in TABLES.values() for peer in table.peers})


@dataclass
class Measurement:
    load_seconds: float
    # Of the first call and the last.
    results: list[Results]
    calls: list[float] = field(default_factory=list)
    megabytes: float = 0

    @property
    def call(self) -> float:
        return statistics.median(self.calls)


def fetch(model: Model) -> None:
    if model.original is not None:
        fetch(MODELS[model.original])
    if not model.path.exists():
        with contextlib.closing(Worker("the exporter", Runner)) as exporter:
            exporter.ask("write", model.name)


def _reference(model: Model) -> Results:
    """ONNX Runtime's results in f32."""
    with contextlib.closing(Worker("onnxruntime", Runner)) as oracle:
        return oracle.ask("load", "onnxruntime", model.original or model.name, False)[1]


def measure(model: Model, engines: list[str], bf16: bool) -> dict[str, Measurement]:
    """Leaves out a peer that cannot run the model. Braze is the first of `engines`."""
    fetch(model)
    model.path.read_bytes()  # Whoever loads it first must not wait for the disk.
    measured = {}
    with contextlib.ExitStack() as stack:
        workers = {name: stack.enter_context(contextlib.closing(Worker(name, Runner))) for name in engines}
        for name, worker in workers.items():
            try:
                seconds, results = worker.ask("load", name, model.name, bf16)
                measured[name] = Measurement(seconds, [results])
            except RuntimeError as error:
                if name == engines[0]:
                    raise
                print(f"{model.name:24}left out: {' '.join(str(error).split())[:200]}")
        for _ in range(ROUNDS):
            for name, measurement in measured.items():
                measurement.calls += workers[name].ask("time", 1.5 * ROUND_SECONDS)
        for name, measurement in measured.items():
            measurement.results.append(workers[name].ask("results"))
            measurement.megabytes = workers[name].ask("peak_megabytes")
    return measured


def check(model: Model, measured: dict[str, Measurement], bf16: bool) -> float:
    """Returns Braze's error, and raises if that is too large."""
    ours, *peers = measured.values()
    exact = measured["onnxruntime"].results[0] if "onnxruntime" in measured and not model.original else None
    exact = exact or _reference(model)
    if bf16 or model.original:

        def distance(measurement: Measurement) -> float:
            return float(max(np.linalg.norm(r[0] - exact[0]) for r in measurement.results) / np.linalg.norm(exact[0]))

        error, allowed = distance(ours), ROUNDING_SLACK * max(map(distance, peers), default=np.inf)
    else:
        error, allowed = max(largest_error(results, exact) for results in ours.results), TOLERANCE
    if not error <= allowed:
        raise RuntimeError(f"wrong result: error {error:.2g}, allowed {allowed:.2g}")
    return error


def print_table(table: Table, names: list[str], chosen_peers: list[str]) -> bool:
    """Returns whether Braze ran every model and gave the right results."""
    peers = [peer for peer in table.peers if peer in chosen_peers]
    versions = ", ".join(f"{package} {version(package)}" for package in ("onnxruntime", "openvino", "torch"))
    print(f"\n{THREADS} threads; {versions}")
    print(f"{'':24}{'warm call, ms':>{14 * len(peers) + 10}}{'':17}", end="")
    print(f"{'first result, s':>22}{'peak memory, MB':>22}")
    print(f"{table.title:24}{''.join(f'{peer:>14}' for peer in peers)}{'Braze':>10}{'':8}{'error':>9}", end="")
    print(f"{''.join(peers[:1]):>14}{'Braze':>8}" * 2)
    speedups, passed = [], True
    for model in (MODELS[name] for name in names):
        if (table.bf16 and not model.in_bf16) or (model.original and needs_pytorch(table.ours)):
            continue
        engines = [table.ours, *(peer for peer in peers if not (model.original and needs_pytorch(peer)))]
        try:
            with progress(f"{table.title}: {model.name}"):
                measured = measure(model, engines, table.bf16)
                error = check(model, measured, table.bf16)
        except RuntimeError as failure:
            record(table.title, model.name, failure=str(failure))
            print(f"{model.name:24}FAILED {str(failure)[:300]}", flush=True)
            passed = False
            continue
        figures = {
            engine: {"call": m.call, "first_result": m.load_seconds, "megabytes": m.megabytes}
            for engine, m in measured.items()
        }
        record(table.title, model.name, error=error, engines=figures)
        ours, *others = measured.values()
        speedups.append(min((other.call for other in others), default=np.nan) / ours.call)
        row = "".join(f"{measured[peer].call * 1e3:14.2f}" if peer in measured else f"{'':14}" for peer in peers)
        row += f"{ours.call * 1e3:10.2f}{speedups[-1]:7.2f}x{error:9.1e}"
        first = measured.get("".join(peers[:1]), Measurement(np.nan, [], megabytes=np.nan))
        row += f"{first.load_seconds:14.2f}{ours.load_seconds:8.2f}{first.megabytes:14.0f}{ours.megabytes:8.0f}"
        print(f"{model.name:24}{row}", flush=True)
    if passed and len(speedups) > 1:
        print(f"{'geometric mean':{34 + 14 * len(peers)}}{np.exp(np.log(speedups).mean()):7.2f}x")
    return passed
