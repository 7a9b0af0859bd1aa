"""braze.compile."""

import signal
import subprocess
import sys
import threading
from pathlib import Path

import braze
import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import torch

MLP = Path(__file__).parents[2] / "examples/mlp.hlo"
AFFINE = """HloModule affine
ENTRY main {
  x = f32[2,3] parameter(0)
  w = f32[2,3] parameter(1)
  product = f32[2,3] multiply(x, w)
  ROOT sum = f32[2,3] add(product, w)
}"""
X = np.arange(6, dtype=np.float32).reshape(2, 3)
W = X[::-1] + 1


def text(function, *arguments, **options):
    return jax.jit(function, **options).lower(*arguments).as_text()


def test_takes_paths_text_and_bytes(tmp_path):
    path = tmp_path / "odd (name) é.hlo"
    path.write_text(AFFINE)
    function = jax.jit(lambda x, w: x * w + w)
    bytecode = jax.export.export(function)(X, W).mlir_module_serialized
    for model in (path, str(path), AFFINE, AFFINE.encode(), text(function, X, W), bytecode):
        np.testing.assert_array_equal(braze.compile(model)(X, W), X * W + W)


def test_inputs_by_name_and_frozen():
    weights = W.copy()
    for key in ("w", 1):
        program = braze.compile(AFFINE, frozen={key: weights})
        assert program.inputs == (braze.Parameter("x", np.dtype(np.float32), (2, 3)),)
    weights[:] = 0
    np.testing.assert_array_equal(program(x=X), X * W + W)
    np.testing.assert_array_equal(braze.compile(AFFINE)(w=W, x=X), X * W + W)


def test_example_model_with_frozen_weights():
    rng = np.random.default_rng(0)
    arrays = {p.name: rng.standard_normal(p.shape, np.float32) / 9 for p in braze.compile(MLP).inputs}
    x = arrays.pop("x")
    logits = np.maximum(x @ arrays["w1"] + arrays["b1"], 0) @ arrays["w2"] + arrays["b2"]
    expected = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    np.testing.assert_allclose(braze.compile(MLP, frozen=arrays, threads=3)(x), expected, atol=1e-5)


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        jnp.asarray,
        OnlyDlpack,
        lambda a: OnlyDlpack(a.T.copy().T),
        lambda a: a.astype(">f4"),
    ],
)
def test_kinds_of_input(convert):
    np.testing.assert_array_equal(braze.compile(AFFINE)(convert(X), W), X * W + W)


@pytest.mark.parametrize(
    "dtype", [bool, np.uint8, np.float16, np.complex64, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, ml_dtypes.int4]
)
def test_types(dtype):
    x = np.array([0, 1, -2]).astype(dtype)
    program = braze.compile(text(lambda x: (x[::-1], x[0], x[:0]), x))
    for given in (x, jnp.asarray(x)):
        for got, want in zip(program(given), (x[::-1], x[0], x[:0]), strict=True):
            assert (got.dtype, got.shape, got.tobytes()) == (want.dtype, want.shape, want.tobytes())


def test_open_shapes():
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("rows, 3"), np.float32)
    program = braze.compile(jax.export.export(jax.jit(lambda x: x.sum(1)))(shape).mlir_module_serialized)
    assert program.inputs[0].shape == (None, 3)
    for rows in (1, 5, 1):
        assert program(np.ones((rows, 3), np.float32)).tolist() == [3] * rows


def test_views_that_pytorch_only_marks_as_conjugated_or_negated():
    z = torch.tensor([1 + 2j, 3 + 4j])
    imaginary_part = braze.compile("z = c64[2] parameter(0)\nROOT y = f32[2] imag(z)")
    np.testing.assert_array_equal(imaginary_part(z.conj()), [-2, -4])
    identity = braze.compile("x = f32[1] parameter(0)\nROOT y = f32[1] copy(x)")
    np.testing.assert_array_equal(identity(z[:1].conj().imag), [-2])
    with pytest.raises(braze.Error, match="writable"):
        identity.run([[1.0]], out=[z[:1].conj().imag])


def test_writes_into_given_arrays():
    program, out = braze.compile(AFFINE), np.empty_like(X)
    for given in (out, OnlyDlpack(out)):
        out[:] = 0
        program.run([X, W], out=[given])
        np.testing.assert_array_equal(out, X * W + W)
    with pytest.raises(braze.Error, match="overlaps"):
        program.run([out, W], out=[out])
    with pytest.raises(braze.Error, match="writable, contiguous"):
        program.run([X, W], out=[np.asfortranarray(out)])


def test_donation_only_when_asked_for():
    model, x = text(lambda x: x + 1, X, donate_argnums=0), X.copy()
    braze.compile(model)(x)
    np.testing.assert_array_equal(x, X)
    program = braze.compile(model, donate=True)
    assert np.shares_memory(program(x), x)
    assert x[0].tolist() == [1, 2, 3]
    x.flags.writeable = False
    with pytest.raises(braze.Error, match="donated"):
        program(x)


def calling(target, **attributes):
    return text(lambda x: jax.ffi.ffi_call(target, x)(x + 1, **attributes), X)


def test_custom_calls():
    model = calling("scale", by=np.float32(3), options={"mode": "up"})
    program = braze.compile(model, custom_calls={"scale": lambda x, by, options: x * by * len(options["mode"])})
    np.testing.assert_array_equal(program(X), (X + 1) * 6)
    with pytest.raises(braze.Error, match="custom call 'scale'"):
        braze.compile(model)
    with pytest.raises(ZeroDivisionError):
        braze.compile(calling("f"), custom_calls={"f": lambda x: 1 / 0})(X)
    with pytest.raises(ValueError, match=r"must be f32\[2,3\], not f32\[3,2\]"):
        braze.compile(calling("f"), custom_calls={"f": np.transpose})(X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: braze.compile("missing.hlo"), "missing.hlo"),
        (lambda: braze.compile(AFFINE.replace("add", "plus")), r":6:\d+.*plus"),
        (lambda: braze.compile(b"\xff\xfe\0"), "."),
        (lambda: braze.compile(AFFINE, frozen={"b": W}), "parameters are x, w"),
        (lambda: braze.compile(AFFINE, frozen={"w": W.T}), r"w.*f32\[2,3\].*f32\[3,2\]"),
        (lambda: braze.compile(AFFINE, threads=-1), "thread count"),
        (lambda: braze.compile(AFFINE)(X), "takes 2 inputs"),
        (lambda: braze.compile(AFFINE)(X, v=W), r"\['w'\], not \['v'\]"),
        (lambda: braze.compile(AFFINE)(X, W.astype(np.float64)), r"w.*f32\[2,3\].*f64\[2,3\]"),
        (lambda: braze.compile(AFFINE)(X, W.astype(str)), "input 'w' has the unsupported type"),
    ],
)
def test_errors(call, message):
    with pytest.raises(braze.Error, match=message):
        call()


def test_releases_the_gil_and_lets_signals_through():
    program = braze.compile(
        text(lambda x: jax.lax.while_loop(lambda x: x < 3, lambda x: x * 0.5 + 1, x), np.float32(0))
    )
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        program(0.0)
    assert program(4.0) == 4


def test_command():
    output = subprocess.check_output([sys.executable, "-m", "braze", "--version"], text=True)
    assert braze.__version__ in output
