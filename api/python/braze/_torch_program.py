"""Runs an exported part of a PyTorch graph on PyTorch's own tensors."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx

from braze import _core
from braze._torch_export import Exported


@dataclass(frozen=True)
class Settings:
    """The `options` of `torch.compile`."""

    # Copies and packs the parameters and buffers once.
    freeze: bool = False
    # "bf16" rounds the operands of f32 contractions to bf16.
    precision: str = "exact"
    # By default as many as PyTorch has.
    threads: int | None = None
    # Otherwise a part that cannot be exported or compiled is an error.
    fallback: bool = True

    def __post_init__(self) -> None:
        if self.precision not in ("exact", "bf16"):
            raise ValueError(f"precision must be 'exact' or 'bf16', not {self.precision!r}")

    def fall_back(self, error: Exception) -> None:
        if not self.fallback:
            raise error
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        warnings.warn(f"braze: PyTorch runs a part of the model, because: {cause}", stacklevel=1)


def _versions(weights: Sequence[torch.Tensor]) -> list[int]:
    return [0 if weight.is_inference() else weight._version for weight in weights]


class Part:
    """Takes a value for each of `inputs`. `original` is the same computation in PyTorch."""

    def __init__(
        self, exported: Exported, original: fx.GraphModule, inputs: list[fx.Node], frozen: list[int], settings: Settings
    ) -> None:
        self._original, self._settings = original, settings
        self._options = _core.Options()
        self._options.threads = settings.threads or torch.get_num_threads()
        self._options.bf16 = settings.precision == "bf16"
        self._model = _core.Model.parse(exported.model)

        positions = {node: position for position, node in enumerate(inputs)}
        types = [getattr(torch, str(dtype)) for _, dtype, _ in self._model.parameters()]
        sources = list(zip([positions[node] for node in exported.inputs], exported.input_layouts, types))
        self._frozen = {i: sources[i] for i in frozen}
        self._live = [source for i, source in enumerate(sources) if i not in self._frozen]
        self._live_positions = [position for position, _, _ in self._live]
        self._unusual = [i for i, (_, layout, _) in enumerate(self._live) if not (layout and layout.is_row_major)]
        self._outputs = [
            (dtype, None if layout.is_row_major else layout.inverse)
            for dtype, layout in zip(exported.output_types, exported.output_layouts)
        ]
        # Dynamo uses one graph for all modules of a kind, so there is a program for each set of weights.
        self._programs: dict[tuple[int, ...], tuple[_core.Program, list[int], list[object]]] = {}

    def run(self, *arguments: Any) -> Sequence[torch.Tensor]:
        tensors = [arguments[position] for position in self._live_positions]
        for i in self._unusual:
            _, layout, dtype = self._live[i]
            tensors[i] = layout.to_row_major(tensors[i]) if layout else torch.tensor(tensors[i], dtype=dtype)
        tensors = [tensor.contiguous() for tensor in tensors]
        try:
            arrays = self._program_for(arguments).run_at([t.data_ptr() for t in tensors], [t.shape for t in tensors])
        except _core.Error as error:
            failure = error
        else:
            return [self._as_tensor(array, *output) for array, output in zip(arrays, self._outputs)]
        # If the arguments are at fault, as an index out of range is, this raises what the caller expects.
        results = self._original(*arguments)
        self._settings.fall_back(failure)
        return results

    @staticmethod
    def _as_tensor(array: Any, dtype: torch.dtype, order: list[int] | None) -> torch.Tensor:
        is_bf16 = array.dtype.kind == "V"
        tensor = torch.from_numpy(array.view("i2")).view(torch.bfloat16) if is_bf16 else torch.from_numpy(array)
        if tensor.dtype != dtype:
            tensor = tensor.to(dtype)
        return tensor if order is None else tensor.permute(order)

    def _program_for(self, arguments: Sequence[Any]) -> _core.Program:
        weights = [arguments[position] for position, _, _ in self._frozen.values()]
        key, versions = tuple(map(id, weights)), _versions(weights)
        known = self._programs.get(key)
        if known is None or known[1] != versions:
            values = {
                i: layout.to_row_major(arguments[position].detach())
                for i, (position, layout, _) in self._frozen.items()
                if layout
            }
            programs = self._programs
            watchers: list[object] = [weakref.ref(weight, lambda _: programs.pop(key, None)) for weight in weights]
            known = programs[key] = self._model.compile(self._options, values, {}), versions, watchers
        return known[0]
