"""ONNX Runtime's tensors and bindings, which here are NumPy arrays."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from braze import capi

if TYPE_CHECKING:
    from braze._session import InferenceSession

# NumPy's name for each of ONNX's element types, by its number. 8 is the string.
_TYPES = dict(
    enumerate(
        """float32 uint8 int8 uint16 int16 int32 int64 object bool float16 float64 uint32 uint64 complex64 complex128
        bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz uint4 int4 float4_e2m1fn float8_e8m0fnu
        uint2 int2 float6_e2m3fn float6_e3m2fn""".split(),  # noqa: SIM905
        start=1,
    )
)


def type_name(dtype: np.dtype[Any]) -> str:
    """As in "tensor(float)"."""
    special = {"float32": "float", "float64": "double", "float4_e2m1fn": "float4e2m1", "float8_e8m0fnu": "float8e8m0"}
    return f"tensor({special.get(dtype.name, dtype.name.replace('_', ''))})"


def _dtype(element_type: npt.DTypeLike | int) -> np.dtype[Any]:
    if not isinstance(element_type, int):
        return np.dtype(element_type)
    if element_type not in _TYPES:
        raise capi.InvalidArgument(f"ONNX has no element type number {element_type}")
    import ml_dtypes

    return np.dtype(getattr(ml_dtypes, _TYPES[element_type], _TYPES[element_type]))


def _require_cpu(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise capi.InvalidArgument(f"Braze has only the device 'cpu', not {device_type!r}")


def _array_at(address: int, element_type: npt.DTypeLike | int, shape: Sequence[int]) -> npt.NDArray[Any]:
    dtype = _dtype(element_type)
    size = math.prod(shape) * dtype.itemsize
    if address == 0 and size != 0:
        raise capi.InvalidArgument("the buffer's address is null")
    return np.ndarray(tuple(shape), dtype, (ctypes.c_byte * size).from_address(address) if size else None)


class OrtValue:
    """A tensor that shares its memory with a NumPy array."""

    def __init__(self, array: npt.NDArray[Any]) -> None:
        self._array = np.asarray(array, order="C")

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: npt.NDArray[Any], /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        _require_cpu(device_type)
        return cls(numpy_obj)

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: npt.NDArray[Any], /, onnx_element_type: int) -> OrtValue:
        return cls(data.view(_dtype(onnx_element_type)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: npt.DTypeLike | int,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: object = None,
    ) -> OrtValue:
        _require_cpu(device_type)
        return cls(np.empty(shape, _dtype(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> OrtValue:
        return cls(np.from_dlpack(data))

    def numpy(self) -> npt.NDArray[Any]:
        return self._array

    def update_inplace(self, data: npt.NDArray[Any] | OrtValue) -> None:
        np.copyto(self._array, np.reshape(np.asarray(data), self._array.shape), casting="equiv")

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return type_name(self._array.dtype)

    def element_type(self) -> int:
        return next(number for number, name in _TYPES.items() if name == self._array.dtype.name)

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return True

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> npt.NDArray[Any]:
        return np.array(self._array, dtype) if copy else np.asarray(self._array, dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()


class IOBinding:
    """The arrays that `run_with_iobinding` reads and writes in place."""

    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._inputs: dict[str, npt.NDArray[Any]] = {}
        # None where each run allocates the output.
        self._outputs: dict[str, npt.NDArray[Any] | None] = {}
        self._results: list[npt.NDArray[Any]] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: npt.NDArray[Any]) -> None:
        self._session._require_input(name)
        self._inputs[name] = arr_on_cpu

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: npt.DTypeLike | int,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        _require_cpu(device_type)
        self.bind_cpu_input(name, _array_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue.numpy())

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: npt.DTypeLike | int | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        _require_cpu(device_type)
        if buffer_ptr is None:
            self._outputs[name] = None
        elif element_type is None or shape is None:
            raise ValueError("an output's buffer needs its `element_type` and `shape`")
        else:
            self._outputs[name] = _array_at(buffer_ptr, element_type, shape)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[name] = ortvalue.numpy()

    def get_outputs(self) -> list[OrtValue]:
        """Of the last run, in the order in which they were bound."""
        return [OrtValue(result) for result in self._results]

    def copy_outputs_to_cpu(self) -> list[npt.NDArray[Any]]:
        return [result.copy() for result in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs = {}

    def clear_binding_outputs(self) -> None:
        self._outputs, self._results = {}, []

    def synchronize_inputs(self) -> None:
        """There is no device to wait for."""

    synchronize_outputs = synchronize_inputs
