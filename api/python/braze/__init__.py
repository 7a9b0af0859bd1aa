"""Braze compiles machine-learning graphs for the CPU.

>>> mlp = braze.compile("mlp.hlo", frozen={"w": w, "b": b})
>>> y = mlp(x)

It also has ONNX Runtime's interface:

>>> (y,) = braze.InferenceSession("model.onnx").run(None, {"x": x})
"""

import importlib
from typing import TYPE_CHECKING, Any

from braze import capi
from braze._core import Error, version
from braze._program import Parameter, Program, compile

if TYPE_CHECKING:
    from braze._session import *  # noqa: F403

__all__ = ["Error", "Parameter", "Program", "capi", "compile"]
__version__ = version


def __getattr__(name: str) -> Any:
    """ONNX Runtime's names need NumPy, without which the command line starts sooner."""
    if name.startswith("_") or name not in (session := importlib.import_module("braze._session")).__all__:
        raise AttributeError(f"module 'braze' has no attribute {name!r}")
    return getattr(session, name)
