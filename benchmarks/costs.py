"""What is not a warm call: how compile time grows, and whole scripts."""

import contextlib
import importlib
import io
import runpy
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

SCRIPTS = {"numpyro_nuts": "numpyro", "diffrax_solve": "diffrax"}


def _elementwise(ops: int, x: Any) -> Any:
    for step in range(ops // 4):
        x = jnp.tanh(x * (1 + step * 1e-3)) + x * x
    return x


def _tiny_products(ops: int, x: Any) -> Any:
    matrix, vector = x[:4, :4], x[4, :4]
    for step in range(ops // 5):
        vector = matrix @ vector
        vector = vector / (step + vector.sum())
    return vector


def _updates(ops: int, x: Any) -> Any:
    for step in range(ops // 8):
        x = x.at[step % len(x)].add(2 * x[7 * step % len(x)])
    return x


UNROLLED: dict[str, Callable[[int, Any], Any]] = {
    "elementwise": _elementwise,
    "tiny_products": _tiny_products,
    "updates": _updates,
}


def compile_seconds(name: str, ops: int) -> float:
    """Each size gets arrays of its own shape, so that the two share no large kernel."""
    lowered = jax.jit(lambda x: UNROLLED[name](ops, x)).lower(np.ones((200 + ops // 2000, 8), np.float32))
    start = time.perf_counter()
    lowered.compile()
    return time.perf_counter() - start


def script_seconds(name: str) -> tuple[float, float, float]:
    """The whole script but for its imports, that less tracing and lowering, and compiling alone."""
    importlib.import_module(SCRIPTS[name])
    spans: list[tuple[float, float, bool]] = []

    def note(event: str, start_time: float, end_time: float, **_: Any) -> None:
        spans.append((start_time, end_time, "backend_compile" in event))

    jax.monitoring.register_event_time_span_listener(note)
    start = time.time()
    with contextlib.redirect_stdout(io.StringIO()):
        runpy.run_path(str(Path(__file__).parent / "scripts" / f"{name}.py"), run_name="__main__")
    whole = time.time() - start
    # Spans nest, so each tenth of a millisecond goes to the innermost.
    in_front_end = np.zeros(int(whole * 1e4) + 1, bool)
    for begin, end, is_backend in sorted(spans, key=lambda span: span[0] - span[1]):
        in_front_end[int((begin - start) * 1e4) : int((end - start) * 1e4)] = not is_backend
    compiling = sum(end - begin for begin, end, is_backend in spans if is_backend)
    return whole, whole - float(in_front_end.sum()) / 1e4, compiling
