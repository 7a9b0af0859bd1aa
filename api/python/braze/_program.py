"""Compiling a model and calling it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeAlias

from braze import _core

if TYPE_CHECKING:
    import numpy as np
    import numpy.typing as npt


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...


ArrayLike: TypeAlias = "npt.ArrayLike | SupportsDLPack"
Format: TypeAlias = Literal["text", "json", "html", "dot", "trace"]


class Parameter(NamedTuple):
    """What a program asks of one input. An extent is None where the input chooses it."""

    name: str
    dtype: np.dtype[Any] | None
    shape: tuple[int | None, ...]


class Program:
    """A compiled model, made by `braze.compile`. Any number of threads may call it at once.

    Inputs are NumPy arrays, CPU tensors that support DLPack, or numbers and lists. An array must have its
    parameter's type, and is read in place if it is contiguous. Results are NumPy arrays.
    """

    def __init__(self, program: _core.Program) -> None:
        self._program = program
        self.inputs: tuple[Parameter, ...] = tuple(
            Parameter(name, dtype, tuple(extent if extent >= 0 else None for extent in dims))
            for name, dtype, dims in program.inputs()
        )
        """The model's parameters that are not frozen."""
        self.recompile_reason: str | None = program.recompile_reason() or None
        """If it came from a .braze file whose machine code does not serve here, why."""

    def __call__(self, /, *inputs: ArrayLike, **named: ArrayLike) -> Any:
        """Takes inputs by position or by name, and gives the one result or else a tuple of them."""
        results = self._program.run(self._in_order(inputs, named) if named else inputs, None)
        return results[0] if len(results) == 1 else tuple(results)

    def run(self, inputs: Sequence[ArrayLike], out: Sequence[ArrayLike] | None = None) -> list[npt.NDArray[Any]]:
        """Gives a list of results, which are written into the arrays of `out` if there are any."""
        return self._program.run(inputs, out)

    def explain(self, /, *inputs: ArrayLike, format: Format = "text", **named: ArrayLike) -> str:
        """Describes the steps that run. Inputs are needed only where shapes are open or depend on data."""
        if not inputs and not named and any(None in parameter.shape for parameter in self.inputs):
            raise _core.Error("the model has open shapes, so explain needs inputs")
        return self._program.report(self._in_order(inputs, named) if named else inputs, None, format)

    def profile(self, /, *inputs: ArrayLike, seconds: float = 1, format: Format = "text", **named: ArrayLike) -> str:
        """Gives the time of each step, from calls that go on for `seconds`. The inputs are left alone."""
        return self._program.report(self._in_order(inputs, named) if named else inputs, seconds, format)

    def _in_order(self, inputs: Sequence[ArrayLike], named: Mapping[str, ArrayLike]) -> Sequence[ArrayLike]:
        rest = [parameter.name for parameter in self.inputs[len(inputs) :]]
        if set(rest) != set(named):
            raise _core.Error(f"the inputs that are left to name are {rest}, not {list(named)}")
        return (*inputs, *(named[name] for name in rest))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a .braze file, atomically, which `braze.compile` loads without generating code.

        Where the model has open shapes, the file has code for those that the program has been called with.
        """
        self._program.save(os.fsencode(path))

    def __repr__(self) -> str:
        return f"<braze.Program({', '.join(parameter.name for parameter in self.inputs)})>"


def compile(
    model: str | bytes | bytearray | memoryview | os.PathLike[str],
    *,
    frozen: Mapping[Any, ArrayLike] | None = None,
    custom_calls: Mapping[str, Callable[..., object]] | None = None,
    threads: int | None = None,
    precision: Literal["exact", "bf16"] | None = None,
    donate: bool = False,
    pad_shapes: bool = True,
    seed: int = 0,
    disabled_passes: Sequence[str] = (),
    dump_directory: str | os.PathLike[str] = "",
) -> Program:
    """Compiles a model for this machine. One with open shapes is compiled when it is called.

    Args:
        model: HLO text, StableHLO text or bytecode, ONNX or a saved program, or the path of a file that
            holds one. A saved program holds native code: load only one that you would run as an executable.
        frozen: Constant weights, by parameter name or position. They are copied, and packed once.
        custom_calls: For each target that the model calls, a function `(*operands, **attributes)`
            that returns the call's result or a tuple of them.
        threads: By default BRAZE_NUM_THREADS, or as many as the affinity mask and the cgroup allow.
        precision: "bf16" rounds the operands of f32 contractions to bf16. The default is "exact", or what a
            saved program has.
        donate: Lets a call overwrite the inputs that the model marks as donated, and return results in them.
        pad_shapes: Pads extents that differ from the first call's, so that similar shapes share their code.
            Otherwise each set of shapes is compiled.
        seed: Where the sequence of each rng op starts.
        disabled_passes: Passes to leave out, besides those in BRAZE_DISABLE.
        dump_directory: Where to write the IR after each pass.

    Raises:
        Error: The model cannot be read or compiled. The message names the place and the cause.
    """
    if precision not in ("exact", "bf16", None):
        raise ValueError(f"precision must be 'exact' or 'bf16', not {precision!r}")
    options = _core.Options()
    options.threads = threads or 0
    if precision is not None:
        options.bf16 = precision == "bf16"
    options.donate = donate
    options.pad_shapes = pad_shapes
    options.seed = seed
    options.disabled_passes = list(disabled_passes)
    options.dump_directory = os.fspath(dump_directory)
    loaded = _load(model)
    return Program(loaded.compile(options, _by_position(frozen or {}, loaded), dict(custom_calls or {})))


def _load(model: str | bytes | bytearray | memoryview | os.PathLike[str]) -> _core.Model:
    if isinstance(model, bytes | bytearray | memoryview):
        return _core.Model.parse(bytes(model))
    if isinstance(model, str) and any(mark in model for mark in "\n{(") and not os.path.exists(model):
        return _core.Model.parse(model.encode())
    if not isinstance(model, str | os.PathLike):
        raise TypeError(f"a model is a path, text or bytes, not {type(model).__name__}")
    return _core.Model.load(os.fsencode(model))


def _by_position(values: Mapping[Any, ArrayLike], model: _core.Model) -> dict[int, ArrayLike]:
    names = [name for name, _, _ in model.parameters()]
    positions = {key: position for position, name in enumerate(names) for key in (name, position)}
    for key in values:
        if key not in positions:
            raise _core.Error(f"cannot freeze {key!r}: the model's parameters are {', '.join(names)}")
    return {positions[key]: value for key, value in values.items()}
