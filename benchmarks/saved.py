"""Loading a saved model, beside compiling it. Each time is that of a new process."""

import json
import statistics
import tempfile
from pathlib import Path

from .measure import run_binary
from .platforms import Platform
from .results import progress, record
from .workloads import WORKLOADS

NAMES = ["mlp_batch256", "bert_base", "resnet50", "mobilenet_v2", "gpt2_decode_step", "train_cnn", "kalman_filter"]
RUNS = 5


def _milliseconds(*model: str) -> tuple[float, float]:
    """Until the program is ready to be called, and until its first result."""
    reports = [json.loads(run_binary("api/cli/braze", "bench", *model, "--seconds=0", "--json")) for _ in range(RUNS)]
    ready = [report["read_ms"] + report["compile_ms"] for report in reports]
    first = [time + report["first_call_ms"] for time, report in zip(ready, reports)]
    return statistics.median(ready), statistics.median(first)


def _row(name: str, xla: Platform) -> str:
    with tempfile.TemporaryDirectory() as directory:
        weights = xla.ask("export", name, Path(directory))
        stem = f"{directory}/{name}"
        inputs = f"--inputs={stem}.inputs.npz"
        source = [f"{stem}.hlo", inputs, *([f"--freeze=0-{weights - 1}"] if weights else [])]
        run_binary("api/cli/braze", "compile", *source, f"--output={stem}.braze")
        expect = [f"--expect={stem}.expected.npz", f"--tolerance={WORKLOADS[name].tolerance}"]
        run_binary("api/cli/braze", "run", f"{stem}.braze", inputs, *expect)
        # Given inputs would include the weights, and comparing those with the file's would check it ahead of the clock.
        (compiled, compiled_first), (loaded, loaded_first) = _milliseconds(*source), _milliseconds(f"{stem}.braze")
        megabytes = Path(f"{stem}.braze").stat().st_size / 1e6
    times = {"compile": compiled, "compile_and_call": compiled_first, "load": loaded, "load_and_call": loaded_first}
    record("saved", name, megabytes=megabytes, **{key: time / 1e3 for key, time in times.items()})
    row = f"{name:30}{megabytes:8.2f}{compiled:10.1f}{loaded:8.2f}{compiled / loaded:7.0f}x"
    return row + f"{compiled_first:10.1f}{loaded_first:8.1f}{compiled_first / loaded_first:7.1f}x"


def print_table(xla: Platform) -> bool:
    """Returns whether every saved model gave the right results."""
    print(f"\n{'':38}{'ready, ms':>18}{'':8}{'first result, ms':>18}")
    print(f"{'saved':30}{'MB':>8}" + f"{'compile':>10}{'load':>8}{'':8}" * 2)
    passed = True
    for name in NAMES:
        try:
            with progress(f"saved {name}"):
                row = _row(name, xla)
            print(row, flush=True)
        except RuntimeError as error:
            record("saved", name, failure=str(error))
            print(f"{name:30}FAILED {str(error)[:300]}", flush=True)
            passed = False
    return passed
