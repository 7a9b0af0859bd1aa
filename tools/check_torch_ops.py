"""Compares the backend of torch.compile with PyTorch on PyTorch's own samples of each op, and prints what differs.

./dev python -m pip install expecttest
./dev python tools/check_torch_ops.py [OP...]

Run it after changing braze/_torch_ops.py, PyTorch or its exporter. It takes a few minutes.
"""

import logging
import random
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from braze import _torch, _torch_export
from braze._torch_program import Settings
from functorch.compile import aot_function, make_boxed_func
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

# How many samples to try, and their tolerance.
TYPES = {torch.float32: (8, 2e-4), torch.int64: (2, 0), torch.bool: (1, 0), torch.bfloat16: (1, 0.1)}


class NotComparable(Exception):
    """Braze takes no part of the sample, or it draws random numbers."""


def compare(op: Any, sample: Any, tolerance: float) -> None:
    leaves, structure = tree_flatten((sample.input, sample.args, sample.kwargs))
    tensors = {i: leaf.detach() for i, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)}
    reached_braze = False

    def function(*given: torch.Tensor) -> list[torch.Tensor]:
        values = dict(enumerate(leaves)) | dict(zip(tensors, given))
        first, args, kwargs = tree_unflatten(list(values.values()), structure)
        return [leaf for leaf in tree_leaves(op(first, *args, **kwargs)) if isinstance(leaf, torch.Tensor)]

    def compiler(graph: Any, _: Any) -> Any:
        nonlocal reached_braze
        splitter = _torch.Splitter(graph, Settings(threads=1, fallback=False))
        is_random = any(torch.Tag.nondeterministic_seeded in getattr(n.target, "tags", ()) for n in splitter.places)
        if is_random or _torch_export.Place.BRAZE not in splitter.places.values():
            raise NotComparable
        reached_braze = True
        return make_boxed_func(splitter.split().forward)

    try:
        expected = function(*(tensor.clone() for tensor in tensors.values()))
        results = aot_function(function, compiler, decompositions=_torch_export.decompositions())(*tensors.values())
    except Exception:
        if reached_braze:
            raise
        return
    torch.testing.assert_close(results, expected, rtol=tolerance, atol=tolerance, equal_nan=True)


def differences(op: Any) -> Iterator[str]:
    for dtype, (count, tolerance) in TYPES.items():
        samples = list(op.sample_inputs("cpu", dtype)) if dtype in op.supported_dtypes("cpu") else []
        for sample in random.Random(0).sample(samples, min(count, len(samples))):
            try:
                compare(op, sample, max(tolerance, 1e-5))
            except Exception as error:
                cause = " ".join(str(error.__cause__ or error).split())
                yield f"{op.full_name} {dtype}: {cause[:150]}; on {sample.summary()[:300]}"
                break


def main() -> int:
    warnings.simplefilter("ignore")
    logging.disable()
    torch.set_grad_enabled(False)
    found = 0
    for op in op_db:
        if "empty" not in op.name and (len(sys.argv) == 1 or op.name in sys.argv):
            for difference in differences(op):
                print(difference, flush=True)
                found += 1
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
