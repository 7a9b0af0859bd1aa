"""Writes model.onnx, and Paddle's own result in expected.npz.

Run it with the packages paddlepaddle and paddle2onnx, which the tests do not need.
"""

import tempfile
from pathlib import Path

import numpy as np
import paddle
import paddle2onnx

HERE = Path(__file__).parent


class Network(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        normal = paddle.nn.initializer.Normal(std=0.2)
        self.w1, self.b1, self.w2, self.b2 = (
            self.create_parameter(shape, default_initializer=normal) for shape in ([32, 64], [64], [64, 32], [32])
        )

    def forward(self, x):
        hidden = paddle.nn.functional.relu(paddle.add(paddle.matmul(x, self.w1), self.b1))
        return paddle.add(paddle.matmul(hidden, self.w2), self.b2)


paddle.seed(0)
network, x = Network(), paddle.randn([2, 48, 32])
network.eval()
np.savez(HERE / "expected.npz", x=x.numpy(), y=network(x).numpy())
with tempfile.TemporaryDirectory() as folder:
    paddle.jit.save(network, f"{folder}/model", [paddle.static.InputSpec([None, 48, 32], "float32", "x")])
    paddle2onnx.export(
        f"{folder}/model.json", f"{folder}/model.pdiparams", str(HERE / "model.onnx"), optimize_tool="None"
    )
