"""Makes `jax.default_matmul_precision` reach Braze. JAX itself tells a CPU nothing of "bfloat16"."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import lax
from jax._src.interpreters import mlir


def install() -> None:
    for primitive in (lax.dot_general_p, lax.conv_general_dilated_p):
        original = mlir._platform_specific_lowerings["cpu"][primitive].rule
        mlir.register_lowering(primitive, partial(_lower, primitive, original), platform="cpu")


def _asks_for_bf16(precision: object) -> bool:
    # "bfloat16" becomes Precision.DEFAULT, which libraries also pass without meaning anything by it.
    is_chosen = jax.config.jax_default_matmul_precision == "bfloat16" and precision == (lax.Precision.DEFAULT,) * 2
    return is_chosen or precision == lax.DotAlgorithmPreset.BF16_BF16_F32


def _lower(primitive: Any, original: Callable[..., Any], context: Any, *operands: Any, **parameters: Any) -> Any:
    is_f32 = all(array.dtype == np.float32 for array in (*context.avals_in, *context.avals_out))
    if not is_f32 or not _asks_for_bf16(parameters["precision"]):
        return original(context, *operands, **parameters)

    def in_bf16(*arrays: jax.Array) -> Any:
        changes = {"precision": None, "preferred_element_type": np.dtype(np.float32)}
        return primitive.bind(*(array.astype("bfloat16") for array in arrays), **parameters | changes)

    return mlir.lower_fun(in_bf16, multiple_results=False)(context, *operands)
