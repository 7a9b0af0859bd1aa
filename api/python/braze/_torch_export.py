"""The way of ATen ops through PyTorch's exporter to ONNX."""

from __future__ import annotations

import enum
import functools
import operator
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx
from torch.export import graph_signature as signature
from torch.onnx._internal.exporter import _core as exporter
from torch.onnx._internal.exporter import _registration
from torch.utils._pytree import tree_leaves

from braze import _torch_ops

try:
    from onnxscript import opset23
except ImportError as error:
    raise ImportError("the backend 'braze' needs PyTorch's ONNX exporter: pip install 'braze[torch]'") from error

aten = torch.ops.aten

_OPSET = 23
_TYPES = {torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}
_TYPES |= {torch.float16, torch.bfloat16, torch.float32, torch.float64}
_SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)


def _attention(
    query: Any,
    key: Any,
    value: Any,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    attn_mask: Any = None,
    scale: float | None = None,
) -> tuple[Any, Any]:
    """The exporter's own formula gives NaN for a row that is all masked, where PyTorch gives zeros."""
    result = opset23.Attention(query, key, value, attn_mask, is_causal=int(is_causal), scale=scale)[0]
    return result, opset23.Constant(value_float=0.0)


def _copy(self: Any, src: Any, non_blocking: bool = False) -> Any:
    """The exporter's own does not broadcast."""
    return opset23.Expand(opset23.CastLike(src, self), opset23.Shape(self))


def _floor_divide(self: Any, other: Any) -> Any:
    """Of sizes. The exporter's own rounds towards zero, which breaks `-(-n // k)`."""
    return opset23.Div(opset23.Sub(self, opset23.Mod(self, other)), other)


def _sign(self: Any) -> Any:
    """PyTorch gives 0 for NaN."""
    return opset23.Where(opset23.IsNaN(self), opset23.CastLike(0.0, self), opset23.Sign(self))


@functools.cache
def _registry() -> Any:
    registry = _registration.ONNXRegistry.from_torchlib(opset_version=_OPSET)
    registry.register_op(aten._scaled_dot_product_flash_attention_for_cpu.default, _attention)
    registry.register_op(aten.copy.default, _copy)
    registry.register_op(aten.sign.default, _sign)
    registry.register_op(operator.floordiv, _floor_divide)
    return registry


def decompositions() -> dict[Any, Callable[..., Any]]:
    def checked(rule: Callable[..., Any]) -> Callable[..., Any]:
        return lambda x, dim, index, *rest, **named: rule(x, dim, _without_wrapping(index), *rest, **named)

    rules = torch._decomp.get_decompositions(_torch_ops.DECOMPOSED)
    return rules | {op: checked(rules[op]) for op in (aten.index_add.default, aten.index_copy.default)}


def _without_wrapping(index: torch.Tensor) -> torch.Tensor:
    """Makes negative indices too large, for the ops that refuse them. In ONNX they count from the end."""
    return index.masked_fill(index < 0, torch.iinfo(index.dtype).max)


class Place(enum.Enum):
    BRAZE = enum.auto()
    PYTORCH = enum.auto()
    # Views and arithmetic on sizes, which cost nothing. A view that leaves Braze must alias its base.
    ANYWHERE = enum.auto()


def _is_plain(value: object) -> bool:
    if not isinstance(value, torch.Tensor):
        return isinstance(value, (*_SYMBOLS, int, float))
    return value.device.type == "cpu" and value.layout == torch.strided and value.dtype in _TYPES and not value.is_neg()


def _needs_doubles(node: fx.Node) -> bool:
    """The exporter computes Python's floats in f32, so `int(0.7 * n)` could be off by one."""
    if not any(isinstance(operand.meta.get("val"), torch.SymFloat) for operand in node.all_input_nodes):
        return False
    result = tree_leaves(node.meta["val"])[0]
    if isinstance(result, torch.Tensor):
        return result.dtype == torch.float64
    return not isinstance(result, torch.SymFloat) or node.target in (operator.floordiv, operator.mod)


def place_of(node: fx.Node, places: Mapping[fx.Node, Place]) -> Place:
    """`places` has the nodes before it."""
    op = node.target
    if op is operator.getitem:
        return places[node.all_input_nodes[0]]
    operands = tree_leaves([operand.meta.get("val") for operand in node.all_input_nodes])
    values = tree_leaves([node.meta.get("val")]) + operands
    if node.op != "call_function" or not all(map(_is_plain, values)) or node.meta.get("unbacked_bindings"):
        return Place.PYTORCH
    if not _registry().is_registered(op) or _needs_doubles(node):
        return Place.PYTORCH
    if not isinstance(op, torch._ops.OpOverload):
        return Place.PYTORCH if any(isinstance(value, torch.Tensor) for value in values) else Place.ANYWHERE
    # The exporter's translations often stumble over tensors without elements.
    is_empty = any(isinstance(value, torch.Tensor) and str(value.numel()) == "0" for value in values[:1] + operands)
    if is_empty or op not in _torch_ops.TAKEN or not _torch_ops.TAKEN[op](node):
        return Place.PYTORCH
    return Place.ANYWHERE if op.is_view or not isinstance(values[0], torch.Tensor) else Place.BRAZE


@dataclass(frozen=True)
class Layout:
    """How a tensor becomes a row-major one without a copy, unless it has gaps."""

    # Its axes, from the longest stride to the shortest.
    order: tuple[int, ...]
    # The axes of a fixed extent along which it repeats one element.
    expanded: tuple[int, ...] = ()

    @classmethod
    def of(cls, tensor: torch.Tensor, is_input: bool) -> Layout:
        def guess(size: int | torch.SymInt) -> int:
            return size if isinstance(size, int) else size.node.hint or 2

        axes, strides = range(tensor.ndim), [guess(stride) for stride in tensor.stride()]
        long_axes = [axis for axis in axes if guess(tensor.shape[axis]) > 1]
        moving = [axis for axis in long_axes if strides[axis] != 0]
        expanded = [axis for axis in long_axes if axis not in moving and isinstance(tensor.shape[axis], int)]
        by_stride = dict(zip(moving, sorted(moving, key=lambda axis: -strides[axis])))
        return cls(tuple(by_stride.get(axis, axis) for axis in axes), tuple(expanded) if is_input else ())

    @property
    def inverse(self) -> list[int]:
        return sorted(range(len(self.order)), key=self.order.__getitem__)

    @property
    def is_row_major(self) -> bool:
        return not self.expanded and list(self.order) == sorted(self.order)

    def to_row_major(self, tensor: torch.Tensor) -> torch.Tensor:
        for axis in self.expanded:
            tensor = tensor.narrow(axis, 0, 1)
        return tensor.permute(self.order)


@dataclass(frozen=True)
class Exported:
    model: bytes
    # Those of the nodes given as inputs that the model takes: it reads most sizes from its tensors.
    inputs: list[fx.Node]
    # None for a number.
    input_layouts: list[Layout | None]
    output_layouts: list[Layout]
    output_types: list[torch.dtype]


class _Graph(fx.Graph):
    """One whose nodes know their fake values, as the exporter needs."""

    def add_input(self, value: Any) -> fx.Node:
        node = self.placeholder(f"input{len(self.nodes)}")
        node.meta["val"] = value
        return node

    def add(self, op: Any, *args: Any) -> fx.Node:
        node = self.call_function(op, args)
        node.meta["val"] = op(*fx.node.map_arg(args, lambda operand: operand.meta["val"]))
        return node

    def without_wrapping(self, index: fx.Node) -> fx.Node:
        """`_without_wrapping`, before any expansion, so that whole rows are still gathered at once."""
        if index.target is aten.expand.default:
            return self.add(index.target, self.without_wrapping(index.all_input_nodes[0]), *index.args[1:])
        too_large = torch.iinfo(index.meta["val"].dtype).max
        return self.add(aten.masked_fill.Scalar, index, self.add(aten.lt.Scalar, index, 0), too_large)


def export(members: Sequence[fx.Node], inputs: Sequence[fx.Node], outputs: Sequence[fx.Node]) -> Exported:
    graph = _Graph()
    layouts = {node: Layout.of(node.meta["val"], True) for node in inputs if isinstance(node.meta["val"], torch.Tensor)}
    copies = {}
    for node, layout in layouts.items():
        dense = layout.to_row_major(node.meta["val"])
        copies[node] = graph.add_input(dense.new_empty(dense.shape))
    # A size that is passed as a number would make the model's shapes depend on data.
    extents = {
        str(extent): (copy, axis) for copy in copies.values() for axis, extent in enumerate(copy.meta["val"].shape)
    }
    sizes = [node for node in inputs if node not in layouts and str(node.meta["val"]) in extents]
    numbers = [node for node in inputs if node not in layouts and node not in sizes]
    copies |= {node: graph.add_input(node.meta["val"]) for node in numbers}
    copies |= {node: graph.add(aten.sym_size.int, *extents[str(node.meta["val"])]) for node in sizes}
    for node, layout in layouts.items():
        if not layout.is_row_major:
            copies[node] = graph.add(aten.permute.default, copies[node], layout.inverse)
        if layout.expanded:
            shape = [extent if axis in layout.expanded else -1 for axis, extent in enumerate(node.meta["val"].shape)]
            copies[node] = graph.add(aten.expand.default, copies[node], shape)

    for node in members:
        copies[node] = graph.node_copy(node, copies.__getitem__)
        # Whether a view is possible depends on strides, which the inputs may have lost.
        if node.target in (aten.view.default, aten._unsafe_view.default):
            copies[node].target = aten.reshape.default
        if position := _torch_ops.NONNEGATIVE_INDEX.get(node.target):
            with graph.inserting_before(copies[node]):
                copies[node].update_arg(position, graph.without_wrapping(copies[node].args[position]))

    output_layouts = [Layout.of(node.meta["val"], False) for node in outputs]
    results = [
        copies[node] if layout.is_row_major else graph.add(aten.permute.default, copies[node], list(layout.order))
        for node, layout in zip(outputs, output_layouts)
    ]
    graph.output(tuple(results))
    return Exported(
        _to_onnx(graph, results),
        [*layouts, *numbers],
        [*layouts.values(), *[None] * len(numbers)],
        output_layouts,
        [node.meta["val"].dtype for node in outputs],
    )


def _to_onnx(graph: fx.Graph, results: Sequence[fx.Node]) -> bytes:
    def argument(node: fx.Node) -> Any:
        kinds = {torch.SymInt: signature.SymIntArgument, torch.SymFloat: signature.SymFloatArgument}
        kinds[torch.SymBool] = signature.SymBoolArgument
        return kinds.get(type(node.meta["val"]), signature.TensorArgument)(node.name)

    # The exporter would log each node that has none.
    for node in graph.nodes:
        node.meta.setdefault("nn_module_stack", {})
    inputs = graph.find_nodes(op="placeholder")
    specs = signature.ExportGraphSignature(
        [signature.InputSpec(signature.InputKind.USER_INPUT, argument(node), None) for node in inputs],
        [signature.OutputSpec(signature.OutputKind.USER_OUTPUT, argument(node), None) for node in results],
    )
    program = torch.export.ExportedProgram({}, graph, specs, {}, {}, [])
    with warnings.catch_warnings(action="ignore"):
        exporter._fx_passes.insert_type_promotion_nodes(program.graph_module)
        model = exporter._exported_program_to_onnx_program(program, registry=_registry())
    model.model.opset_imports.setdefault("", _OPSET)
    return model.model_proto.SerializeToString()
