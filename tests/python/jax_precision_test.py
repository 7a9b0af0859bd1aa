"""bf16 products on request, and only then."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

RNG = np.random.default_rng(0)
CASES = {
    "dot": (jnp.matmul, (70, 96), (96, 130)),
    "convolution": (lambda x, w, **how: lax.conv(x, w, (1, 1), "SAME", **how), (2, 8, 9, 9), (24, 8, 3, 3)),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("setting", ["bfloat16", "BF16_BF16_F32"])
def test_the_default_precision_rounds_the_operands(name, setting):
    product, *shapes = CASES[name]
    arrays = [jnp.asarray(RNG.standard_normal(shape, np.float32)) for shape in shapes]
    exact = product(*arrays)
    rounded = product(*(np.asarray(array).astype(jnp.bfloat16).astype(np.float32) for array in arrays))
    assert abs(rounded - exact).max() > 1e-2
    np.testing.assert_array_equal(product(*arrays, precision=lax.Precision.DEFAULT), exact)
    with jax.default_matmul_precision(setting):
        for _ in range(3):
            np.testing.assert_allclose(product(*arrays), rounded, atol=1e-4)
        np.testing.assert_array_equal(product(*arrays, precision="highest"), exact)
