"""Users' own jax.ffi targets."""

import ctypes
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest


@pytest.fixture(scope="module", autouse=True)
def targets(tmp_path_factory):
    path = tmp_path_factory.mktemp("ffi") / "targets.so"
    source = Path(__file__).with_name("ffi_targets.cc.in")
    flags = ["-std=c++17", "-shared", "-fPIC", "-w", f"-I{jax.ffi.include_dir()}"]
    subprocess.run(["x86_64-conda-linux-gnu-clang++", *flags, "-xc++", source, "-o", path], check=True)
    library = ctypes.CDLL(path)

    def capsule(getter):
        getter.restype = ctypes.c_void_p
        return jax.ffi.pycapsule(ctypes.CFUNCTYPE(None)(getter()))

    jax.ffi.register_ffi_type(
        "Counter", {"type_id": capsule(library.counter_id), "type_info": capsule(library.counter_info)}
    )
    stages = {"instantiate": library.new_counter, "execute": library.count}
    jax.ffi.register_ffi_target("count", {stage: jax.ffi.pycapsule(handler) for stage, handler in stages.items()})
    for name in ("describe", "increment_later"):
        jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(library[name]))
    return path


X = np.arange(6, dtype=np.float32).reshape(2, 3)


def describe(x, scale, **layouts):
    call = jax.ffi.ffi_call("describe", x, **layouts)
    return call(x, scale=np.float32(scale), word="four", numbers=np.array([1, 20]), nested={"extra": np.int32(300)})


def test_attributes():
    np.testing.assert_array_equal(describe(X, 2), 2 * X + 324 + X)


def test_layouts():
    position_in_memory = np.arange(6).reshape(3, 2).T
    result = describe(X, 2, input_layouts=[(1, 0)], output_layouts=(1, 0))
    np.testing.assert_array_equal(result, 2 * X + 324 + position_in_memory)


def test_errors():
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"INVALID_ARGUMENT.*the scale is negative"):
        describe(X, -1)
    with pytest.raises(jax.errors.JaxRuntimeError, match="expected F32 but got S32"):
        describe(X.astype(np.int32), 1)
    with pytest.raises(jax.errors.JaxRuntimeError, match="No FFI handler registered for missing"):
        jax.ffi.ffi_call("missing", X)(X)


def test_threads_futures_and_aliases():
    x = jnp.arange(500.0)
    np.testing.assert_array_equal(jax.ffi.ffi_call("increment_later", x, input_output_aliases={0: 0})(x), x + 1)
    np.testing.assert_array_equal(x, np.arange(500))


def test_state_lasts_as_long_as_the_executable():
    call = jax.ffi.ffi_call("count", jax.ShapeDtypeStruct((), np.float32), has_side_effect=True)
    count = jax.jit(lambda: call(start=np.float32(5)))
    assert [count() for _ in range(3)] == [5, 6, 7]


def test_a_handler_knows_its_device(targets):
    script = """
import ctypes, sys, jax, numpy as np
jax.config.update("jax_platforms", "braze")
jax.config.update("jax_num_cpu_devices", 3)
jax.ffi.register_ffi_target("ordinal", jax.ffi.pycapsule(ctypes.CDLL(sys.argv[1]).ordinal))
ordinal = jax.ffi.ffi_call("ordinal", jax.ShapeDtypeStruct((1,), np.float32))
mesh = jax.sharding.Mesh(jax.devices()[::-1], "i")
print(jax.jit(jax.shard_map(ordinal, mesh=mesh, in_specs=(), out_specs=jax.P("i"), check_vma=False))())
with jax.default_device(jax.devices()[2]):
    print(ordinal())"""
    assert subprocess.check_output([sys.executable, "-c", script, targets], text=True) == "[2. 1. 0.]\n[2.]\n"
