"""ONNX's own node tests: every one in the standard domain whose inputs and outputs are tensors of numbers."""

import warnings

import braze
import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests

# What Braze refuses, and a word that the message must have.
REFUSED = {
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": "AveragePool",
    "dequantizepacked": "DequantizePacked",
    "image_decoder": "ImageDecoder",
    "scan_sum": "Scan",
    "tfidfvectorizer": "TfIdfVectorizer",
    "training_dropout": "Dropout",
}
# The expected values are one draw of NumPy's generator.
RANDOM = {"Bernoulli", "RandomUniformLike"}
# These expect 1.9e-7, NumPy's rounding error, where the result is 0, and allow 1e-7. So the exact result fails them.
INEXACT = {"test_dft_inverse", "test_dft_inverse_opset19"}


def applies(case):
    graph = case.model.graph
    types = [value.type for value in (*graph.input, *graph.output)]
    numeric = all(t.HasField("tensor_type") and t.tensor_type.elem_type != onnx.TensorProto.STRING for t in types)
    return numeric and all(node.domain in ("", "ai.onnx") for node in graph.node)


def load_cases():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return [case for case in load_model_tests(kind="node") if applies(case)]


CASES = load_cases()


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def check(case):
    program = braze.compile(case.model.SerializeToString())
    is_random = any(node.op_type in RANDOM for node in case.model.graph.node)
    for inputs, outputs in case.data_sets:
        results = program.run([as_array(value) for value in inputs])
        for result, expected in zip(results, map(as_array, outputs), strict=True):
            assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
            if is_random:
                assert set(np.unique(result)) <= {0, 1}
            elif expected.dtype.kind in "biu":
                np.testing.assert_array_equal(result, expected)
            else:
                # ONNX's runner allows bfloat16 this much.
                rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
                wide = np.complex128 if expected.dtype.kind == "c" else np.float64
                np.testing.assert_allclose(result.astype(wide), expected.astype(wide), rtol=rtol, atol=case.atol)


@pytest.mark.parametrize("case", [case for case in CASES if case.name in INEXACT], ids=lambda case: case.name)
def test_inverse_dft_is_as_close_to_the_exact_result_as_the_expected_values(case):
    ((inputs, (expected,)),) = case.data_sets
    exact = np.fft.ifft(inputs[0].astype(np.float64).view(np.complex128), axis=1).view(np.float64)
    assert not np.allclose(exact, expected, rtol=case.rtol, atol=case.atol)
    (result,) = braze.compile(case.model.SerializeToString()).run(inputs)
    np.testing.assert_allclose(result, exact, rtol=case.rtol, atol=np.abs(expected - exact)[abs(exact) < 1e-9].max())


@pytest.mark.parametrize("case", [case for case in CASES if case.name not in INEXACT], ids=lambda case: case.name)
def test_node(case):
    try:
        check(case)
    except braze.Error as error:
        name = next((word for prefix, word in REFUSED.items() if case.name.startswith("test_" + prefix)), None)
        if name is None or name not in str(error) or "support" not in str(error):
            raise
        pytest.skip(str(error))
