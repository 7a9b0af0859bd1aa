"""Streams of changing shapes beside ONNX Runtime, from the file to the last result with all compilation counted."""

import importlib
import os
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from ..results import progress, record
from ..worker import Worker
from .engines import ENGINES, Runner
from .models import MODELS, Inputs, Run
from .tables import fetch

ROUNDS = 5

# Makes calls, and yields what the engines must agree on after each.
Stream = Callable[[Run], Iterator[np.ndarray]]


def sentences(shapes: list[tuple[int, int]]) -> Stream:
    rng = np.random.default_rng(0)
    batches: list[Inputs] = [
        {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        for ids in (rng.integers(1000, 20000, shape) for shape in shapes)
    ]
    return lambda run: (run(batch)[0][-1, -1].copy() for batch in batches)


def generation(run: Run) -> Iterator[np.ndarray]:
    inputs = MODELS["distilgpt2"].sample()
    cache_names = [name for name in inputs if name.startswith("past")]
    for _ in range(500):
        logits, *cache = run(inputs)
        token, length = logits[:, -1:].argmax(-1), cache[0].shape[2]
        inputs = {
            "input_ids": token,
            "attention_mask": np.ones((1, length + 1), np.int64),
            "position_ids": np.array([[length]]),
            **dict(zip(cache_names, cache)),
        }
        yield token


def _streams() -> dict[str, tuple[str, Stream]]:
    rng = np.random.default_rng(0)
    even = [(1, int(length)) for length in rng.integers(5, 129, 200)]
    short = [(1, int(np.clip(length, 4, 128))) for length in rng.lognormal(3, 0.5, 200)]
    batches = [(int(rng.integers(1, 17)), int(rng.integers(5, 65))) for _ in range(100)]
    return {
        "200 sentences of 5 to 128": ("all-MiniLM-L6-v2", sentences(even)),
        "200 sentences of about 20": ("all-MiniLM-L6-v2", sentences(short)),
        "100 batches up to 16x64": ("all-MiniLM-L6-v2", sentences(batches)),
        "500 greedy tokens": ("distilgpt2", generation),
    }


@dataclass
class Measurement:
    # The first time includes loading the model.
    first_seconds: float
    again_seconds: float
    # After a tenth of the calls, after all, and after all again.
    megabytes: list[float]


def _resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


class StreamRunner(Runner):
    def run_twice(self, engine: str, name: str) -> tuple[Measurement, np.ndarray]:
        module_name, load = ENGINES[engine]
        module, (model, stream) = importlib.import_module(module_name), _streams()[name]
        start = time.perf_counter()
        run = load(module, MODELS[model], False)
        results, memory = zip(*((result, _resident_megabytes()) for result in stream(run)))
        middle = time.perf_counter()
        again = list(stream(run))
        end = time.perf_counter()
        if not np.array_equal(results, again):
            raise RuntimeError("the same inputs gave other bits")
        megabytes = [memory[len(memory) // 10], memory[-1], _resident_megabytes()]
        return Measurement(middle - start, end - middle, megabytes), np.array(results)


def _measure(name: str) -> dict[str, Measurement]:
    """The medians over fresh processes, which take turns."""
    rounds: dict[str, list[Measurement]] = {"onnxruntime": [], "braze": []}
    for _ in range(ROUNDS):
        results = []
        for engine, measurements in rounds.items():
            worker = Worker(engine, StreamRunner)
            measurement, result = worker.ask("run_twice", engine, name)
            worker.close()
            measurements.append(measurement)
            results.append(result)
        if not np.allclose(results[0], results[1], rtol=0, atol=1e-4):
            raise RuntimeError("the results differ from ONNX Runtime's")
    return {
        engine: Measurement(
            statistics.median(m.first_seconds for m in measurements),
            statistics.median(m.again_seconds for m in measurements),
            measurements[-1].megabytes,
        )
        for engine, measurements in rounds.items()
    }


def print_table() -> None:
    print(f"\n{'':30}{'with loading, ms':>18}{'':9}{'again, ms':>18}{'':9}{'MB at a tenth, the end, again':>36}")
    print(f"{'streams':30}" + f"{'ORT':>9}{'Braze':>9}{'':9}" * 2 + f"{'ORT':>18}{'Braze':>18}")
    for name, (model, _) in _streams().items():
        with progress(name):
            fetch(MODELS[model])
            theirs, ours = _measure(name).values()
        record("streams", name, onnxruntime=asdict(theirs), braze=asdict(ours))
        row = f"{name:30}"
        for peer, own in (theirs.first_seconds, ours.first_seconds), (theirs.again_seconds, ours.again_seconds):
            row += f"{peer * 1e3:9.0f}{own * 1e3:9.0f}{peer / own:8.2f}x"
        print(row + "".join(f"{size:6.0f}" for size in theirs.megabytes + ours.megabytes), flush=True)
