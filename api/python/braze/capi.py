"""ONNX Runtime's exceptions, also importable from `braze.capi.onnxruntime_pybind11_state`.

Braze draws the lines between them elsewhere, so each derives from all that ONNX Runtime might raise in its place.
"""

import sys

from braze._core import Error


class Fail(Error):
    """The base of them all."""


class RuntimeException(Fail):
    """A run failed."""


class InvalidArgument(RuntimeException):
    """The model cannot take these inputs."""


class InvalidGraph(InvalidArgument):
    """The model breaks ONNX's rules."""


class InvalidProtobuf(InvalidGraph):
    """The file is damaged, or is no valid model."""


class NotImplemented(InvalidGraph):
    """The model uses what Braze does not support."""


class NoSuchFile(Fail):
    """The model or its external data is missing."""


onnxruntime_pybind11_state = sys.modules[f"{__name__}.onnxruntime_pybind11_state"] = sys.modules[__name__]
