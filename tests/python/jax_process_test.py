"""How a script comes to run on Braze, and what takes a whole process to see."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

WHICH = "import jax, sys; print('braze' in jax.devices()[0].client.platform_version, 'braze' in sys.modules)"


def start(*arguments, **variables):
    environment = {name: value for name, value in os.environ.items() if name not in ("JAX_PLATFORMS", "BRAZE_JAX")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, *arguments], env=environment | variables, text=True, **pipes)


def run(script, **variables):
    return start("-c", script, **variables).communicate(timeout=300)


@pytest.mark.parametrize(
    ("preamble", "variables", "on"),
    [
        ("", {}, False),
        ("", {"JAX_PLATFORMS": "cpu", "BRAZE_JAX": "0"}, False),
        ("", {"JAX_PLATFORMS": "braze"}, True),
        ("", {"JAX_PLATFORMS": "braze,cpu"}, True),
        ("", {"BRAZE_JAX": "1"}, True),
        ("import os; os.environ['JAX_PLATFORMS'] = 'cpu'", {"BRAZE_JAX": "1"}, True),
        ("import jax; jax.config.update('jax_platforms', 'cpu')", {"JAX_PLATFORMS": "braze"}, True),
        ("import jax; jax.config.update('jax_platform_name', 'cpu')", {"JAX_PLATFORMS": "braze"}, True),
    ],
)
def test_runs_only_when_asked_for(preamble, variables, on):
    output, errors = run(f"{preamble}\n{WHICH}", **variables)
    assert output == f"{on} {on}\n"
    assert errors == "" or not on


def test_the_jit_that_starts_the_backend_is_traced_once():
    script = "import jax; f = jax.jit(lambda x: print('traced') or x + 1); f(1.0); f(2.0)"
    assert run(script, JAX_PLATFORMS="braze") == ("traced\n", "")


def test_warns_a_script_that_turns_it_off():
    output, errors = run(f"import os; os.environ['JAX_PLATFORMS'] = 'cpu'\n{WHICH}", JAX_PLATFORMS="braze")
    assert output == "False False\n"
    assert "runs on XLA" in errors


def test_refuses_an_old_jaxlib_instead_of_using_xla():
    output, errors = run(f"import jax, jaxlib; jaxlib.version.__version__ = '0.9.1'\n{WHICH}", BRAZE_JAX="1")
    assert output == ""
    assert "needs jaxlib 0.10.2 or newer, not 0.9.1" in errors


def test_persistent_cache(tmp_path):
    script = """
import jax
events = []
jax.monitoring.register_event_listener(lambda name, **_: events.append(name))
print(jax.jit(lambda x: x * 6)(7), '/jax/compilation_cache/cache_hits' in events)
"""
    cache = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    assert run(script, JAX_PLATFORMS="cpu", **cache)[0] == "42 False\n"
    assert run(script, JAX_PLATFORMS="braze", **cache) == ("42 False\n", "")
    assert run(script, JAX_PLATFORMS="braze", **cache) == ("42 True\n", "")
    for other in ({"ONEDNN_MAX_CPU_ISA": "SSE41"}, {"BRAZE_NUM_THREADS": "7"}):
        assert run(script, JAX_PLATFORMS="braze", **cache, **other) == ("42 False\n", "")


@pytest.mark.parametrize("body", ["x * 0.5 + 1", "jax.pure_callback(abs, x, x)"])
def test_ctrl_c_stops_a_loop(body):
    script = f"""
import jax, logging
# JAX itself logs the KeyboardInterrupt when it happens to arrive inside the callback.
logging.getLogger("jax._src.callback").disabled = True
def loop(limit):
    jax.debug.print("started", ordered=True)
    return jax.lax.while_loop(lambda x: x < limit, lambda x: {body}, jax.numpy.float32(0))
loop = jax.jit(loop)
for _ in range(2):
    try:
        loop(3.0)
    except KeyboardInterrupt:
        print("interrupted")
print(loop(0.0))
"""
    with start("-u", "-c", script, JAX_PLATFORMS="braze") as process:
        try:
            for _ in range(2):
                assert process.stdout.readline() == "started\n"
                time.sleep(0.2)
                process.send_signal(signal.SIGINT)
                assert process.stdout.readline() == "interrupted\n"
            assert process.stdout.read() == "started\n0.0\n"
            assert (process.wait(), process.stderr.read()) == (0, "")
        finally:
            process.kill()


def test_dumps_each_program(tmp_path):
    run("import jax; jax.jit(jax.numpy.sin)(1.0)", JAX_PLATFORMS="braze", BRAZE_DUMP=str(tmp_path))
    assert (tmp_path / "0000_jit_sin/program.mlirbc").read_bytes().startswith(b"ML\xefR")


def test_training_example():
    example = Path(__file__).parents[2] / "examples/train_mlp.py"
    output, errors = start(example, JAX_PLATFORMS="braze").communicate()
    assert errors == ""
    assert float(output.split()[-1]) > 0.95
