"""Times Braze beside XLA:CPU in one run, and checks that their results agree.

./dev bench                    all families but `ops`, and `frozen`, `saved` and `all-reduce`
./dev bench loops bert_base    a family and a workload, through JAX
./dev bench frozen             four models through the command line, with their weights frozen
./dev bench saved              loading a saved model beside compiling it
./dev bench all-reduce data-parallel chains    several devices, and two processes over MPI
./dev bench scaling memory scripts    compile time by size, peak memory, NumPyro and Diffrax
./dev bench onnx onnx-bf16     pretrained models beside ONNX Runtime, OpenVINO and Inductor
./dev bench resnet-50 --peers onnxruntime,openvino    one of them, without Inductor's minutes of compiling
./dev bench streams            changing lengths and text generation beside ONNX Runtime, compilation included
./dev bench torch torch-live   the same models under torch.compile, with frozen and with live weights
./dev bench --json > run.json  the figures as JSON, and the tables on standard error
./dev bench --chart docs/speedup.svg [--from run.json]    the README's chart, of this run or an earlier one
"""

import argparse
import contextlib
import json
import statistics
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

import jax

from . import chart, costs, devices, saved
from .measure import Measurement, run_binary, through_command_line, through_jax
from .platforms import Platform
from .pretrained import streams, tables
from .pretrained.models import MODELS
from .results import TABLES, progress, record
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
    for number, name in enumerate(names, 1):
        try:
            with progress(f"{title} {number}/{len(names)} {name}"):
                measurements.append(m := measure(name))
            times = {"xla": asdict(m.xla), "braze": asdict(m.braze), "limits": limits}
            record(title, name, speedup=m.speedup, first_result_speedup=m.first_result_speedup, **times)
            print(format_row(name, measurements[-1], limits), flush=True)
        except RuntimeError as error:
            record(title, name, failure=str(error))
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
        with progress(name):
            small, large = (Platform("braze").ask("compile_seconds", name, ops) for ops in (2_000, 20_000))
        record("scaling", name, seconds_for_2000_ops=small, seconds_for_20000_ops=large)
        print(f"{name:30}{small * 1e3:12.0f}{large * 1e3:12.0f}{large / small:8.1f}x", flush=True)


def print_memory() -> None:
    def peak(platform: Platform, name: str) -> float:
        platform.ask("compile", name)
        platform.ask("time", 0)
        return float(platform.ask("peak_megabytes"))

    print(f"\n{'peak memory of the process, MB':30}{'XLA':>10}{'Braze':>10}")
    for name in (name for name, w in WORKLOADS.items() if w.family in ("arrays", "loops")):
        with progress(name):
            xla, ours = (peak(Platform(platform), name) for platform in ("cpu", "braze"))
        record("memory", name, xla_megabytes=xla, braze_megabytes=ours)
        print(f"{name:30}{xla:10.0f}{ours:10.0f}", flush=True)


def print_scripts() -> None:
    print(f"\n{'':30}{'whole script, s':>20}{'':9}{'all but tracing, s':>20}{'':9}{'compiling, s':>20}")
    print(f"{'scripts':30}" + f"{'XLA':>10}{'Braze':>10}{'':9}" * 3)
    for name in costs.SCRIPTS:
        with progress(name):
            seconds = {platform: Platform(platform).ask("script_seconds", name) for platform in ("cpu", "braze")}
        parts = ("whole", "all_but_tracing", "compiling")
        record("scripts", name, xla=dict(zip(parts, seconds["cpu"])), braze=dict(zip(parts, seconds["braze"])))
        times = zip(*seconds.values())
        print(f"{name:30}" + "".join(f"{xla:10.2f}{ours:10.2f}{xla / ours:8.2f}x" for xla, ours in times), flush=True)


# All but all-reduce run on request alone.
EXTRAS = {"scaling": print_scaling, "memory": print_memory, "scripts": print_scripts}
EXTRAS |= {"streams": streams.print_table, **devices.TABLES}


def print_tables(chosen: set[str], peers: list[str]) -> bool:
    xla, braze = Platform("cpu"), Platform("braze")
    passed = True
    if "frozen" in chosen:
        passed &= print_table("frozen", FROZEN, partial(through_command_line, xla=xla))
    if "saved" in chosen:
        passed &= saved.print_table(xla)
    for family in FAMILIES:
        if names := [name for name, w in WORKLOADS.items() if w.family == family and chosen & {name, family}]:
            passed &= print_table(family, names, partial(through_jax, xla=xla, braze=braze))
    models = [name for name in MODELS if name in chosen]
    for table in [name for name in tables.TABLES if name in chosen] or (["onnx"] if models else []):
        passed &= tables.print_table(tables.TABLES[table], models or list(MODELS), peers)
    for extra in sorted(chosen & EXTRAS.keys()):
        EXTRAS[extra]()
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./dev bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", help="families or workloads")
    parser.add_argument("--peers", default=",".join(tables.PEERS), help="for pretrained models (default: %(default)s)")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the speed-ups over XLA:CPU")
    parser.add_argument("--from", dest="earlier", type=Path, metavar="FILE.json", help="measure nothing, and use these")
    options = parser.parse_args()
    peers = options.peers.split(",")
    if unknown := set(peers) - {"", *tables.PEERS}:
        parser.error(f"unknown peers: {', '.join(sorted(unknown))}")
    chosen = set(options.names) or {*FAMILIES, "frozen", "saved", "all-reduce"} - {SWEEP}
    if unknown := chosen - {*FAMILIES, "frozen", "saved", *EXTRAS, *WORKLOADS, *tables.TABLES, *MODELS}:
        groups = ", ".join(["frozen", "saved", *FAMILIES, *EXTRAS, *tables.TABLES, *MODELS])
        parser.error(f"unknown: {', '.join(sorted(unknown))}; name a workload or one of: {groups}")

    if options.earlier:
        run = json.loads(options.earlier.read_text())
    else:
        versions = [*run_binary("api/cli/braze", "--version").splitlines(), f"JAX {jax.__version__}"]
        run = {"versions": versions, "passed": True, "tables": TABLES}
        with contextlib.redirect_stdout(sys.stderr if options.json else sys.stdout):
            print(", ".join(versions))
            run["passed"] = print_tables(chosen, peers)
    if options.json:
        print(json.dumps(run, indent=2))
    if options.chart:
        caption = f"A warm call under {run['versions'][-1]}, on a logarithmic scale, with each family's geometric mean"
        options.chart.write_text(chart.draw(run["tables"], caption))
    return 0 if run["passed"] else 1


if __name__ == "__main__":
    sys.exit(main())
