"""Braze as a guest in a process: short of memory, across a fork, and at exit."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

PRELUDE = """
import ctypes, os, resource, threading, time, traceback
import braze, numpy as np

def product(rows, kind, steps=()):
    shape = f"{kind}[{rows},256]"
    lines = [f"a = {shape} parameter(0)", f"b = {kind}[256,256] parameter(1)"]
    lines.append(f"x0 = {shape} dot(a, b), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}")
    lines += [f"x{i + 1} = {shape} {step}(x{i})" for i, step in enumerate(steps)]
    return "\\n".join(lines)

def ones(rows, kind):
    return np.ones((rows, 256), {"f32": "f", "f64": "d"}[kind])

def allow(megabytes):
    with open("/proc/self/statm") as sizes:
        used = int(sizes.read().split()[0]) * resource.getpagesize()
    unlimited = resource.getrlimit(resource.RLIMIT_AS)[1]
    resource.setrlimit(resource.RLIMIT_AS, (unlimited if megabytes is None else used + (megabytes << 20), unlimited))

def in_child(work):
    if (child := os.fork()) == 0:
        try:
            os._exit(work())
        except BaseException:
            traceback.print_exc()
            os._exit(99)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
"""


def run(script):
    environment = os.environ | {"BRAZE_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "1", "JAX_PLATFORMS": "braze"}
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + script], env=environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("kind", ["f32", "f64"])
def test_any_cap_on_memory_gives_the_result_or_an_error_that_passes(kind):
    outcomes = run(f"""
text, a, b = product(512, "{kind}", ["sqrt"]), ones(512, "{kind}"), ones(256, "{kind}")
def attempt(megabytes):
    allow(megabytes)
    try:
        result, outcome = braze.compile(text)(a, b), 10
    except braze.Error as error:
        allow(None)
        assert error.code == 8, error
        result, outcome = braze.compile(text)(a, b), 11
    allow(None)
    assert (result == 16).all()
    return outcome
print(sorted({{in_child(lambda: attempt(cap)) for cap in [*range(1, 60, 4), *range(60, 700, 40)]}}))""")
    assert outcomes == "[10, 11]\n"


def test_jax_goes_on_after_the_compiler_runs_out_of_memory():
    assert "RESOURCE_EXHAUSTED" in run("""
import jax
square = jax.jit(lambda a: a @ a)
small = np.ones((64, 64), "f")
square(small)
huge = square.lower(jax.ShapeDtypeStruct((1_000_000, 1_000_000), "f"))
allow(100)
try:
    huge.compile()
except jax.errors.JaxRuntimeError as error:
    print(error)
allow(None)
assert (np.asarray(square(small[:48, :48])) == 48).all()""")


def test_memory_that_is_kept_for_reuse_gives_way():
    run("""
fill = lambda megabytes: braze.compile(f"x = s32[{megabytes << 18}] iota(), iota_dimension=0", threads=1)
first, second = fill(60), fill(20)
first()
allow(5)
assert second()[-1] == (20 << 18) - 1""")


def test_a_forked_child_runs_and_compiles():
    status = run("""
a = ones(256, "f32")
program = braze.compile(product(256, "f32"))
program(a, a)
def work():
    return int((program(a, a) != 256).any() or (braze.compile(product(256, "f32", ["sqrt"]))(a, a) != 16).any())
print(in_child(work))""")
    assert status == "0\n"


def test_idle_workers_fall_asleep():
    script = PRELUDE + 'braze.compile(product(256, "f32"), threads=2)(*[ones(256, "f32")] * 2); print(); input()'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", script], **pipes) as process:
        process.stdout.readline()
        for _ in range(6000):
            threads = [stat.read_text().split() for stat in Path(f"/proc/{process.pid}/task").glob("*/stat")]
            if (states := {state for _, name, state, *_ in threads if name == "(braze-worker)"}) == {"S"}:
                break
            time.sleep(0.01)
        process.communicate(b"\n")
    assert states == {"S"}


@pytest.mark.parametrize("ending", ["", "ctypes.CDLL(None).exit(0)"])
def test_exit_while_other_threads_work(ending):
    run(f"""
def run_for_ever(kind):
    program, a, b = braze.compile(product(1024, kind)), ones(1024, kind), ones(256, kind)
    started.wait()
    while True:
        program(a, b)

def call_back_for_ever():
    nap = lambda x: time.sleep(0.001) or x
    text = 'x = f32[] parameter(0)\\ny = f32[] custom-call(x), custom_call_target="nap"'
    program = braze.compile(text, custom_calls={{"nap": nap}})
    started.wait()
    while True:
        program(1.0)

def compile_for_ever():
    started.wait()
    for rows in range(1024, 1 << 20):
        braze.compile(product(rows, "f32", ["tanh", "log", "erf", "sine"] * 30))

jobs = [lambda: run_for_ever("f32"), lambda: run_for_ever("f64"), call_back_for_ever, compile_for_ever]
started = threading.Barrier(len(jobs) + 1)
for job in jobs:
    threading.Thread(target=job, daemon=True).start()
started.wait()
time.sleep(0.05)
{ending}""")
