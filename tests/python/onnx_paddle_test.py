"""Two layers of matmul and elementwise_add, as paddle2onnx wrote them: see paddle_model/write.py."""

import re
import subprocess
import sys
from pathlib import Path

import braze
import numpy as np

MODEL = Path(__file__).parent / "paddle_model/model.onnx"


def test_the_result_is_paddles():
    arrays, program = np.load(MODEL.with_name("expected.npz")), braze.compile(MODEL)
    for rows in (2, 1):
        np.testing.assert_allclose(program(arrays["x"][:rows]), arrays["y"][:rows], atol=1e-5)


def test_each_layer_is_one_product_with_a_bias():
    text = subprocess.check_output([sys.executable, "-m", "braze", "opt", MODEL, "--shape", "x=2x48x32"], text=True)
    steps = re.findall(r"= \S+ ([\w-]+)\((.*)", text[text.index("ENTRY") :])
    work = [(op, "post_ops={bias}" in rest) for op, rest in steps if op not in ("parameter", "constant", "reshape")]
    assert work == [("onednn-matmul", True)] * 2
