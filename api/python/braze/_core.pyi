from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

import numpy as np
import numpy.typing as npt

version: str

# A name, a type (None for a token) and extents (-1 where the input chooses).
_Parameter = tuple[str, np.dtype[Any] | None, list[int]]

# The same, but an open extent is its name or None, and an open rank has no extents.
_Declaration = tuple[str, np.dtype[Any], list[int | str | None] | None]

class _Description(TypedDict):
    inputs: list[_Declaration]
    outputs: list[_Declaration]
    overridable: list[_Declaration]
    header: dict[str, str]
    metadata: dict[str, str]

class Error(RuntimeError):
    code: int

class Options:
    threads: int
    bf16: bool | None
    seed: int
    donate: bool
    pad_shapes: bool
    disabled_passes: list[str]
    dump_directory: str

class Program:
    def inputs(self) -> list[_Parameter]: ...
    def recompile_reason(self) -> str: ...
    def save(self, path: bytes, /) -> None: ...
    def outputs(self) -> list[_Parameter] | None: ...
    def run_at(self, addresses: Sequence[int], shapes: Sequence[Sequence[int]], /) -> list[npt.NDArray[Any]]: ...
    def report(self, inputs: Sequence[object], seconds: float | None, format: str) -> str: ...
    def run(self, inputs: Sequence[object], out: Sequence[object] | None) -> list[npt.NDArray[Any]]: ...

class Model:
    @staticmethod
    def load(path: bytes, /) -> Model: ...
    @staticmethod
    def parse(contents: bytes, /) -> Model: ...
    def parameters(self) -> list[_Parameter]: ...
    def describe(self) -> _Description: ...
    def override(self, names: Sequence[str], /) -> Model: ...
    def compile(
        self, options: Options, frozen: Mapping[int, object], custom_calls: Mapping[str, Callable[..., object]], /
    ) -> Program: ...

def run_command(arguments: Sequence[bytes], /) -> int: ...
def share_with_processes(own: bytes, /) -> tuple[int, bytes]: ...
def leave_processes() -> None: ...

# These take and give capsules.
def start_plugin() -> object: ...
def register_ffi_handler(
    target: str, execute: object, instantiate: object, prepare: object, initialize: object
) -> None: ...
def register_ffi_type(name: str, id: object, info: object) -> None: ...
