"""A pretrained model from the Hugging Face hub, against ONNX Runtime. It is skipped where the hub is out of reach."""

import os
import urllib.request
from pathlib import Path

import braze
import numpy as np
import onnxruntime
import pytest

HUB = "https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main/onnx/"


def download(name):
    path = Path(os.environ.get("BRAZE_CACHE", Path.home() / ".cache/braze"), "models/all-MiniLM-L6-v2", name)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with urllib.request.urlopen(HUB + name, timeout=60) as response:
                path.with_suffix(".part").write_bytes(response.read())
        except OSError as error:
            pytest.skip(f"cannot download {name}: {error}")
        path.with_suffix(".part").rename(path)
    return path


def sentences(batch, length):
    ids = np.random.default_rng(length).integers(1000, 20000, (batch, length))
    mask = np.int64(np.arange(length) < length - 2 * np.arange(batch)[:, None])
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}


@pytest.mark.parametrize("optimized", [False, True], ids=["as_exported", "as_onnx_runtime_saves_it"])
def test_minilm(optimized, tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    oracle = onnxruntime.InferenceSession(download("model.onnx"), options)
    program = braze.compile(options.optimized_model_filepath if optimized else download("model.onnx"))
    for inputs in (sentences(1, 1), sentences(3, 19), sentences(1, 128)):
        np.testing.assert_allclose(program(**inputs), oracle.run(None, inputs)[0], atol=1e-4)


def test_minilm_with_weights_of_four_bits():
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(str(download("model.onnx")), block_size=32)
    quantizer.process()
    model = quantizer.model.model.SerializeToString()
    ours, theirs = braze.InferenceSession(model), onnxruntime.InferenceSession(model)
    for inputs in (sentences(1, 1), sentences(2, 19)):
        np.testing.assert_allclose(ours.run(None, inputs), theirs.run(None, inputs), atol=1e-4)


def test_a_bad_token_id_is_an_error():
    inputs = sentences(1, 5)
    inputs["input_ids"][0, 3] = 30522
    with pytest.raises(braze.capi.InvalidArgument, match=r"word_embeddings.* index 30522 is outside"):
        braze.InferenceSession(download("model.onnx")).run(None, inputs)


# Rounding to bytes magnifies the last bit of any sum, so the measure is the distance from the f32 model.
def test_quantized_minilm_is_as_close_to_the_original_as_in_onnx_runtime():
    inputs = sentences(3, 50)
    exact, theirs = (
        onnxruntime.InferenceSession(download(name)).run(None, inputs)[0]
        for name in ("model.onnx", "model_quantized.onnx")
    )
    ours = braze.compile(download("model_quantized.onnx"))(**inputs)
    assert np.linalg.norm(ours - exact) < 1.1 * np.linalg.norm(theirs - exact)
