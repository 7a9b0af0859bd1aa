"""Times Braze beside XLA:CPU in one run, and checks that their results agree.

./dev bench                    all families but `ops`, and `frozen`
./dev bench loops bert_base    a family and a workload, through JAX
./dev bench frozen             four models through the command line, with their weights frozen
./dev bench scaling memory scripts    compile time by size, peak memory, NumPyro and Diffrax
./dev bench onnx onnx-bf16     pretrained models beside ONNX Runtime, OpenVINO and Inductor
./dev bench resnet-50 --peers onnxruntime,openvino    one of them, without Inductor's minutes of compiling
./dev bench torch torch-live   the same models under torch.compile, with frozen and with live weights
"""

import argparse
import json
import statistics
import sys
from collections.abc import Callable
from functools import partial

import jax

from . import costs
from .measure import Measurement, run_binary, through_command_line, through_jax
from .platforms import Platform
from .pretrained import tables
from .pretrained.models import MODELS
from .workloads import WORKLOADS

FAMILIES = list(dict.fromkeys(workload.family for workload in WORKLOADS.values()))
# Hundreds of single ops, which take too long to run unasked.
SWEEP = "ops"
FROZEN = ["mlp_batch256", "bert_base", "resnet50", "gpt2_decode_step"]


def format_row(name: str, m: Measurement, limits: dict[str, float]) -> str:
    row = f"{name:30}{m.xla.call * 1e3:10.3f}{m.braze.call * 1e3:10.3f}{m.speedup:8.2f}x"
    row += f"{m.xla.first_result * 1e3:9.0f}{m.braze.first_result * 1e3:7.0f}{m.first_result_speedup:8.2f}x"
    if m.work is not None:
        row += f"{m.work.flops / m.braze.call / limits['flops_per_second']:8.0%}"
        row += f"{m.work.input_bytes / m.braze.call / limits['read_bytes_per_second']:7.0%}"
    return row


def print_table(title: str, names: list[str], measure: Callable[[str], Measurement]) -> bool:
    """Returns whether every workload ran and gave the right results."""
    # Anew for each table: on a shared host the bandwidth changes by half between runs.
    limits = json.loads(run_binary("benchmarks/limits"))
    print(
        f"\n{limits['threads']} threads: f32 FMA peak {limits['flops_per_second'] / 1e9:.0f} GFLOP/s,",
        f"read bandwidth {limits['read_bytes_per_second'] / 1e9:.1f} GB/s",
    )
    print(f"{'':30}{'warm call, ms':>20}{'':9}{'first result, ms':>16}{'':9}{'of the limit':>15}")
    print(f"{title:30}{'XLA':>10}{'Braze':>10}{'':9}{'XLA':>9}{'Braze':>7}{'':9}{'FMA':>8}{'read':>7}")
    measurements = []
    for name in names:
        try:
            measurements.append(measure(name))
            print(format_row(name, measurements[-1], limits), flush=True)
        except RuntimeError as error:
            print(f"{name:30}FAILED {str(error)[:300]}", flush=True)
    if len(measurements) < len(names):
        return False
    warm = statistics.geometric_mean(m.speedup for m in measurements)
    first = statistics.geometric_mean(m.first_result_speedup for m in measurements)
    print(f"{'geometric mean':50}{warm:8.2f}x{'':16}{first:8.2f}x")
    return True


def print_scaling() -> None:
    print(f"\n{'compile time, ms':30}{'2,000 ops':>12}{'20,000 ops':>12}")
    for name in costs.UNROLLED:
        small, large = (Platform("braze").ask("compile_seconds", name, ops) for ops in (2_000, 20_000))
        print(f"{name:30}{small * 1e3:12.0f}{large * 1e3:12.0f}{large / small:8.1f}x", flush=True)


def print_memory() -> None:
    def peak(platform: Platform, name: str) -> float:
        platform.ask("compile", name)
        platform.ask("time", 0)
        return float(platform.ask("peak_megabytes"))

    print(f"\n{'peak memory of the process, MB':30}{'XLA':>10}{'Braze':>10}")
    for name in (name for name, w in WORKLOADS.items() if w.family in ("arrays", "loops")):
        print(f"{name:30}{peak(Platform('cpu'), name):10.0f}{peak(Platform('braze'), name):10.0f}", flush=True)


def print_scripts() -> None:
    print(f"\n{'':30}{'whole script, s':>20}{'':9}{'all but tracing, s':>20}{'':9}{'compiling, s':>20}")
    print(f"{'scripts':30}" + f"{'XLA':>10}{'Braze':>10}{'':9}" * 3)
    for name in costs.SCRIPTS:
        times = zip(*(Platform(platform).ask("script_seconds", name) for platform in ("cpu", "braze")))
        print(f"{name:30}" + "".join(f"{xla:10.2f}{ours:10.2f}{xla / ours:8.2f}x" for xla, ours in times), flush=True)


# Run on request alone.
EXTRAS = {"scaling": print_scaling, "memory": print_memory, "scripts": print_scripts}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./dev bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", help="families or workloads")
    parser.add_argument("--peers", default=",".join(tables.PEERS), help="for pretrained models (default: %(default)s)")
    options = parser.parse_args()
    peers = options.peers.split(",")
    if unknown := set(peers) - {"", *tables.PEERS}:
        parser.error(f"unknown peers: {', '.join(sorted(unknown))}")
    chosen = set(options.names) or {*FAMILIES, "frozen"} - {SWEEP}
    if unknown := chosen - {*FAMILIES, "frozen", *EXTRAS, *WORKLOADS, *tables.TABLES, *MODELS}:
        groups = ", ".join(["frozen", *FAMILIES, *EXTRAS, *tables.TABLES, *MODELS])
        parser.error(f"unknown: {', '.join(sorted(unknown))}; name a workload or one of: {groups}")

    print(", ".join([*run_binary("api/cli/braze", "--version").splitlines(), f"JAX {jax.__version__}"]))
    xla, braze = Platform("cpu"), Platform("braze")
    passed = True
    if "frozen" in chosen:
        passed &= print_table("frozen", FROZEN, partial(through_command_line, xla=xla))
    for family in FAMILIES:
        if names := [name for name, w in WORKLOADS.items() if w.family == family and chosen & {name, family}]:
            passed &= print_table(family, names, partial(through_jax, xla=xla, braze=braze))
    models = [name for name in MODELS if name in chosen]
    for table in [name for name in tables.TABLES if name in chosen] or (["onnx"] if models else []):
        passed &= tables.print_table(tables.TABLES[table], models or list(MODELS), peers)
    for extra in sorted(chosen & EXTRAS.keys()):
        EXTRAS[extra]()
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
