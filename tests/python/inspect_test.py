"""Explaining and profiling from Python, and from the environment of a script that knows nothing of it."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import braze
import numpy as np
import pytest
from onnx_support import compile_model, normal, parse

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
LAYER = "g(float[n, 64] x) => (float[n, 64] y) { product = MatMul(x, w) sum = Add(product, b) y = Relu(sum) }"
STAGED = """g(float[64] x) => (float[1, k] y) {
    waves = Sin(x) zero = Constant<value_float = 0.0>() above = Greater(waves, zero) where = NonZero(above)
    numbers = Cast<to = 1>(where) y = Sqrt(numbers) }"""


def layer():
    return parse(LAYER, w=normal(64, 64), b=normal(64))


def run(folder, *args, **environment):
    done = subprocess.run(
        [sys.executable, *args], cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def test_explain_needs_inputs_only_for_open_shapes():
    assert "post-ops  bias" in braze.compile(EXAMPLES / "mlp.hlo").explain()
    program = compile_model(layer())
    with pytest.raises(braze.Error, match="needs inputs"):
        program.explain()
    assert "Add node 'sum'" in program.explain(x=normal(128, 64))
    with pytest.raises(braze.Error, match="the format must be"):
        program.explain(normal(128, 64), format="xml")


def test_profile_of_a_program():
    profile = json.loads(compile_model(layer()).profile(normal(128, 64), seconds=0, format="json"))
    (step,) = profile["programs"][0]["steps"]
    assert (step["kind"], step["calls"], step["flops"]) == ("matmul", 1, 128 * 64 * (2 * 64 + 2))


def test_a_model_in_stages(tmp_path):
    (tmp_path / "staged.onnx").write_bytes(parse(STAGED).SerializeToString())
    for command in ("explain", "profile"):
        programs = json.loads(run(tmp_path, "-m", "braze", command, "staged.onnx", "--json").stdout)["programs"]
        assert [program["name"] for program in programs] == ["staged.onnx stage 0", "staged.onnx stage 1"]
        assert "sqrt" in programs[1]["steps"][-1]["title"]
    verdict = json.loads(run(tmp_path, "-m", "braze", "check", "staged.onnx", "--json").stdout)
    assert verdict["agrees"] and len(verdict["programs"]) == 2
    with pytest.raises(braze.Error, match="has to run"):
        braze.compile(tmp_path / "staged.onnx").explain()


def test_a_jax_script_is_tied_to_its_lines(tmp_path):
    script = EXAMPLES / "simulate.py"
    files = "-,profile.json,trace.json,profile.html"
    done = run(tmp_path, script, JAX_PLATFORMS="braze", BRAZE_PROFILE=files, BRAZE_DUMP="dump")
    line = next(i for i, text in enumerate(script.read_text().splitlines(), 1) if "state @ weights" in text)
    assert re.search(rf" 1000 .* matmul \+ .*simulate.py:{line}\b", done.stderr)
    programs = json.loads((tmp_path / "profile.json").read_text())["programs"]
    (program,) = (program for program in programs if program["name"] == "jit_simulate")
    (loop,) = (step for step in program["steps"] if step["kind"] == "loop")
    assert (program["calls"], loop["calls"], loop["trips"]) == (5, 5, 200)
    assert any(
        event.get("cat") == "matmul" for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    )
    assert (tmp_path / "profile.html").read_text().startswith("<!doctype html>")
    (explanation,) = tmp_path.glob("dump/*_jit_simulate/explain.txt")
    assert f"{script}:{line}  dot, add, tanh" in explanation.read_text()


def test_a_session_and_a_saved_model_are_profiled(tmp_path):
    (tmp_path / "layer.onnx").write_bytes(layer().SerializeToString())
    program = braze.compile(tmp_path / "layer.onnx")
    program(normal(128, 64))
    program.save(tmp_path / "layer.braze")
    script = """
import os, sys, braze, numpy as np
x = np.ones((128, 64), np.float32)
session = braze.InferenceSession("layer.onnx")
session.run(None, {"x": x}), session.run(None, {"x": x})
braze.compile("layer.braze")(x)
os.chdir("/")
"""
    run(tmp_path, "-c", script, BRAZE_PROFILE="%p.json")
    (file,) = tmp_path.glob("[0-9]*.json")
    programs = json.loads(file.read_text())["programs"]
    assert [(program["name"], program["calls"]) for program in programs] == [("layer.onnx", 2), ("layer.braze", 1)]


def test_the_environment_disables_passes(monkeypatch):
    x = normal(128, 64)
    model = layer()
    expected = compile_model(model)(x)
    monkeypatch.setenv("BRAZE_DISABLE", "onednn-dots")
    program = compile_model(model)
    assert "brg_matmul" not in program.explain(x)
    np.testing.assert_allclose(program(x), expected, atol=1e-4)
