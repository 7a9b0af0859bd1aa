"""Runs JAX programs on Braze and on the stock backend, and compares their results.

A process has one CPU backend, so each side gets a process of its own; a crash then costs one case.
"""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import numpy as np

# Relative to a result's largest magnitude. Other types must match exactly.
TOLERANCES = {
    "float64": 1e-11,
    "complex128": 1e-11,
    "float32": 1e-5,
    "complex64": 1e-5,
    "float16": 4e-3,
    "bfloat16": 3e-2,
}


def _select(platform, x64, variables):
    os.environ.pop("BRAZE_JAX", None)
    os.environ.update(JAX_PLATFORMS=platform, JAX_ENABLE_X64=str(int(x64)), **variables)
    import jax

    assert ("braze" in jax.devices()[0].client.platform_version) == (platform == "braze")


class Backend:
    """A process that runs JAX on `platform`, and is started again if it dies."""

    def __init__(self, platform, x64=False, **variables):
        self._settings = (platform, x64, variables)
        self._start()

    def _start(self):
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(1, context, _select, self._settings)

    def call(self, function, *args):
        try:
            return self._pool.submit(function, *args).result()
        except BrokenProcessPool:
            self._start()
            raise RuntimeError("the process died") from None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._pool.shutdown()


def to_numpy(tree):
    """The leaves of `tree` as NumPy arrays that own their memory."""
    import jax

    def is_key(leaf):
        return isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)

    return [np.array(jax.random.key_data(x) if is_key(x) else x) for x in jax.tree.leaves(tree)]


def difference(actual, expected, tolerances=TOLERANCES):
    """Says how two lists of arrays differ, if they do."""
    if len(actual) != len(expected):
        return f"{len(actual)} results, not {len(expected)}"
    for index, (got, want) in enumerate(zip(actual, expected, strict=True)):
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            return f"result {index} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
        if "float" in want.dtype.name or want.dtype.kind == "c":
            tolerance = tolerances.get(want.dtype.name, 0)
            got, want = (_real_numbers(array) for array in (got, want))
            scale = np.abs(want[np.isfinite(want)]).max(initial=0)
            wrong = ~np.isclose(got, want, rtol=0, atol=tolerance * scale, equal_nan=True)
        else:
            wrong = np.asarray(got != want)
        if wrong.any():
            return f"result {index}: {wrong.sum()} of {wrong.size} differ, first {got[wrong][0]} for {want[wrong][0]}"
    return None


def _real_numbers(array):
    parts = [array.real, array.imag] if array.dtype.kind == "c" else [array]
    return np.stack([part.astype(np.float64) for part in parts])
