"""The ATen ops that go to Braze. PyTorch runs the others.

The exporter translates more, but not all of them faithfully: it ignores arguments, or takes `log(1 + x)` for `log1p`.
`tools/check_torch_ops.py` compares these with PyTorch.
"""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import fx


def _ops(names: str) -> list[Any]:
    return [operator.attrgetter(name if "." in name else f"{name}.default")(torch.ops.aten) for name in names.split()]


# PyTorch's own decompositions turn these into the ops below.
DECOMPOSED = _ops("""
    _adaptive_avg_pool2d _safe_softmax _unsafe_masked_index aminmax channel_shuffle eye.m fill.Tensor glu
    index_add index_copy nan_to_num rsub.Scalar rsub.Tensor squeeze.dims std.correction threshold var.correction
    var_mean.correction zero
""")

_ANY = _ops("""
    _to_copy _unsafe_index.Tensor _unsafe_view abs add.Scalar add.Tensor addcmul alias all all.dims any any.dims arange
    arange.start arange.start_step argmax argmin bitwise_and.Tensor bitwise_not bitwise_or.Tensor bitwise_xor.Tensor
    cat clamp clamp.Tensor clamp_max clamp_max.Tensor clamp_min clamp_min.Tensor clone constant_pad_nd copy cumsum
    detach diagonal div.Scalar div.Tensor embedding eq.Scalar eq.Tensor expand fill.Scalar flip full full_like gather
    ge.Scalar ge.Tensor gt.Scalar gt.Tensor index.Tensor index_put index_select le.Scalar le.Tensor lift_fresh_copy
    logical_and logical_not logical_or logical_xor lt.Scalar lt.Tensor masked_fill.Scalar masked_fill.Tensor max
    max.dim maximum mean min min.dim minimum mul.Scalar mul.Tensor ne.Scalar ne.Tensor neg new_full new_ones new_zeros
    ones ones_like permute pixel_shuffle pixel_unshuffle repeat roll scalar_tensor scatter.src select.int
    select_scatter slice.Tensor slice_scatter split.Tensor split_with_sizes squeeze squeeze.dim stack sub.Scalar
    sub.Tensor sum sum.dim_IntList sym_size.int t transpose.int tril triu unbind.int unfold unsafe_split.Tensor
    unsqueeze view where.self zeros zeros_like
""")
_ON_FLOATS = _ops("""
    _log_softmax _softmax acos acosh addcdiv addmm addmv asin asinh atan atanh baddbmm bmm ceil celu convolution cos
    cosh dot elu erf exp floor fmod.Tensor gelu hardsigmoid hardswish hardtanh im2col isinf isnan
    isneginf isposinf leaky_relu lerp.Scalar lerp.Tensor log max_pool2d_with_indices max_pool3d_with_indices mean.dim
    mish mm mv native_group_norm native_layer_norm pow.Tensor_Scalar pow.Tensor_Tensor _prelu_kernel
    reciprocal relu round rsqrt sigmoid sign silu
    sin sinh softplus sqrt tan tanh trunc
""")
_ON_INTEGERS = _ops("floor_divide remainder.Scalar remainder.Tensor")
_ALONG_AXES = _ops("all.dim amax amin any.dim logsumexp scatter.value scatter_add")
_PADS = _ops("reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d")

# The position of the indices, in the ops that refuse negative ones.
NONNEGATIVE_INDEX = {
    **dict.fromkeys(_ops("embedding"), 1),
    **dict.fromkeys(_ops("gather index_select scatter.src scatter.value scatter_add"), 2),
}


def _argument(node: fx.Node, name: str) -> Any:
    position = [argument.name for argument in node.target._schema.arguments].index(name)
    return node.args[position] if position < len(node.args) else node.kwargs.get(name)


def _first(node: fx.Node) -> torch.Tensor:
    return node.all_input_nodes[0].meta["val"]


def _on_floats(node: fx.Node) -> bool:
    return _first(node).is_floating_point()


def _along_axes(node: fx.Node) -> bool:
    return _first(node).ndim > 0 and _argument(node, "dim") not in (None, [])


def _for_its_first_result(node: fx.Node) -> bool:
    return all(user.args[1] == 0 or not user.users for user in node.users)


TAKEN: dict[Any, Callable[[fx.Node], bool]] = {
    **dict.fromkeys(_ANY, lambda _: True),
    **dict.fromkeys(_ON_FLOATS, _on_floats),
    **dict.fromkeys(_ON_INTEGERS, lambda node: not node.meta["val"].is_floating_point()),
    **dict.fromkeys(_ALONG_AXES, _along_axes),
    **dict.fromkeys(_ops("prod.dim_int sort topk"), lambda node: _on_floats(node) and _first(node).ndim > 0),
    **dict.fromkeys(_PADS, lambda node: not any(isinstance(n, int) and n < 0 for n in _argument(node, "padding"))),
    **dict.fromkeys(_ops("grid_sampler_2d"), lambda node: _first(node).itemsize >= 4),
    **dict.fromkeys(_ops("linalg_vector_norm"), lambda node: _along_axes(node) and _argument(node, "ord") != 0),
    **dict.fromkeys(
        _ops("avg_pool2d avg_pool3d"), lambda node: _on_floats(node) and _argument(node, "divisor_override") is None
    ),
    **dict.fromkeys(
        _ops("_native_batch_norm_legit_no_training _native_batch_norm_legit.no_stats"), _for_its_first_result
    ),
    **dict.fromkeys(_ops("_scaled_dot_product_flash_attention_for_cpu"), _for_its_first_result),
}
