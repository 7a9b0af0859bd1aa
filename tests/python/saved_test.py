"""Program.save, and loading what it writes."""

import os
import re
import shutil
from pathlib import Path

import braze
import jax
import numpy as np
import onnx
import pytest
from jax.experimental import serialize_executable
from onnx_support import compile_model, normal, parse

DENSE = "g(float[batch, 1536] x) => (float[batch, 1536] y) { y = MatMul(x, w) }"
# Large enough to be mapped.
W = normal(1536, 1536)
X = normal(16, 1536)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.braze"


@pytest.fixture
def dense(path):
    program = compile_model(parse(DENSE, w=W))
    result = program(X)
    program.save(path)
    return result


def test_maps_its_weights_and_stores_them_once(path, dense):
    assert path.stat().st_size < 1.01 * W.nbytes
    loaded = braze.compile(path)
    assert loaded.recompile_reason is None
    assert loaded.inputs[0].shape == (None, 1536)
    assert str(path) in Path("/proc/self/maps").read_text()
    np.testing.assert_array_equal(loaded(X), dense)
    np.testing.assert_allclose(loaded(X[:5]), dense[:5], atol=1e-3)
    np.testing.assert_array_equal(braze.compile(path.read_bytes())(X), dense)


def test_the_constants_of_bytecode_are_stored_once(path):
    exported = jax.export.export(jax.jit(lambda x: x @ W))(X)
    braze.compile(exported.mlir_module_serialized).save(path)
    assert path.stat().st_size < 1.01 * W.nbytes
    np.testing.assert_allclose(braze.compile(path)(X), X @ W, atol=1e-3)


def test_takes_external_data_along(tmp_path, path):
    folder = tmp_path / "source"
    folder.mkdir()
    onnx.save(parse(DENSE, w=W), folder / "m.onnx", save_as_external_data=True, location="weights")
    program = braze.compile(folder / "m.onnx")
    program(X)
    program.save(path)
    shutil.rmtree(folder)
    assert path.stat().st_size < 1.01 * W.nbytes
    for threads in (None, 7):
        np.testing.assert_allclose(braze.compile(path, threads=threads)(X), X @ W, atol=1e-3)
    assert "threads" in braze.compile(path, threads=7).recompile_reason


def test_a_session_describes_it(path, dense):
    session = braze.InferenceSession(path)
    assert [(each.name, each.shape) for each in session.get_outputs()] == [("y", ["batch", 1536])]
    np.testing.assert_array_equal(session.run(None, {"x": X})[0], dense)


def test_stages(path):
    text = "g(float[n] x) => (float[1, m] y) { r = Relu(x) i = NonZero(r) c = Cast<to=1>(i) y = Mul(c, k) }"
    program = compile_model(parse(text, k=np.float32(2)))
    program.save(path)
    without_stages = path.stat().st_size
    program(np.float32([1, -1, 3]))
    program.save(path)
    assert path.stat().st_size > without_stages + 1000
    loaded = braze.compile(path)
    assert loaded(np.float32([-1, 1, 3])).tolist() == [[2, 4]]
    assert loaded(np.float32([1, 1, 1, 1])).tolist() == [[0, 2, 4, 6]]


def objects(path):
    """How many object files it holds."""
    return path.read_bytes().count(b"\x7fELF")


def test_a_stream_of_shapes_keeps_its_padded_code(path):
    text = "g(float[n, 64] x) => (float[n, 64] y) { p = MatMul(x, w) y = Softmax<axis=0>(p) }"
    program = compile_model(parse(text, w=normal(64, 64)))
    inputs = [normal(rows, 64) for rows in range(100, 200)]
    results = [program(x) for x in inputs]
    program.save(path)
    saved = objects(path)
    assert 0 < saved < len(inputs) / 2
    loaded = braze.compile(path)
    for x, result in reversed(list(zip(inputs, results, strict=True))):
        np.testing.assert_array_equal(program(x), result)
        np.testing.assert_array_equal(loaded(x), result)
    # Compiling anything would have added code.
    loaded.save(path)
    assert objects(path) == saved
    braze.compile(path).save(path)
    assert objects(path) == saved
    np.testing.assert_allclose(braze.compile(path, threads=7)(inputs[50]), results[50], atol=1e-4)


def test_a_saved_stage_is_used_after_another_shape(path):
    text = "g(float[n] x) => (float[1, m] y) { r = Relu(x) i = NonZero(r) c = Cast<to=1>(i) y = Softmax(c) }"
    program = compile_model(parse(text))
    result = program(np.ones(37, np.float32))
    program.save(path)
    code = re.findall(rb"\x7fELF.{400}", path.read_bytes(), re.DOTALL)
    loaded = braze.compile(path)
    loaded(np.ones(50, np.float32))
    np.testing.assert_array_equal(loaded(np.ones(37, np.float32)), result)
    # A program saves the stages that it has run, and padded ones would have other code.
    loaded.save(path)
    assert code
    assert all(each in path.read_bytes() for each in code)


def test_custom_calls_are_resolved_again(path):
    model = 'x = f32[2] parameter(0)\ny = f32[2] custom-call(x), custom_call_target="host"'
    braze.compile(model, custom_calls={"host": np.negative}).save(path)
    assert braze.compile(path, custom_calls={"host": np.square})(np.float32([2, 3])).tolist() == [4, 9]
    with pytest.raises(braze.Error, match="custom call 'host'"):
        braze.compile(path)


@pytest.mark.parametrize("saved_donating", [False, True])
def test_whoever_loads_it_decides_on_donation(path, saved_donating):
    model = jax.jit(lambda x: x + 1, donate_argnums=0).lower(X).as_text()
    braze.compile(model, donate=saved_donating).save(path)
    for donate in (False, True):
        loaded, x = braze.compile(path, donate=donate), X.copy()
        assert loaded.recompile_reason is None
        np.testing.assert_array_equal(loaded(x), X + 1)
        np.testing.assert_array_equal(x, X + 1 if donate else X)


def damage(path):
    with path.open("r+b") as file:
        file.seek(W.nbytes // 2)
        file.write(b"damage")


def test_damaged_weights_give_no_result_and_are_not_saved_again(path, dense):
    damage(path)
    for use in (lambda p: p(X), lambda p: p(X[:5]), lambda p: p.save(path)):
        with pytest.raises(braze.Error, match=r"model\.braze: the file is damaged: the checksum of the block"):
            use(braze.compile(path))


@pytest.mark.parametrize("change", [damage, lambda path: os.truncate(path, 100)])
@pytest.mark.parametrize("rows", [16, 1])
def test_a_change_in_place_is_an_error(path, dense, change, rows):
    loaded = braze.compile(path)
    loaded(X[:rows])
    change(path)
    with pytest.raises(braze.Error, match="overwritten while it was loaded"):
        loaded(X[:rows])


def test_touching_replacing_and_removing_do_no_harm(path, dense):
    loaded = braze.compile(path)
    for change in (Path.touch, compile_model(parse(DENSE, w=-W)).save, Path.unlink):
        change(path)
        np.testing.assert_array_equal(loaded(X), dense)


def test_jax_saves_the_same_format():
    def factor(x):
        grown = jax.lax.fori_loop(0, 3, lambda _, y: 2 * y, x @ x.T + np.eye(16, dtype=np.float32))
        return jax.numpy.linalg.qr(grown)[1]  # A call through the FFI.

    compiled = jax.jit(factor).lower(X).compile()
    loaded = serialize_executable.deserialize_and_load(*serialize_executable.serialize(compiled))
    np.testing.assert_array_equal(loaded(X), compiled(X))
    assert loaded.cost_analysis() == compiled.cost_analysis()

    saved = jax.jit(lambda x: x * 2).lower(X).compile().runtime_executable().serialize()
    np.testing.assert_array_equal(braze.compile(saved[saved.index(b"\x89BRAZE") :])(X), X * 2)
