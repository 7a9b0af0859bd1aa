"""The models, their inputs, and what one timed call does."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

CACHE = Path(os.environ.get("BRAZE_CACHE", Path.home() / ".cache/braze"))

Inputs = dict[str, np.ndarray]
Results = list[np.ndarray]
Run = Callable[[Inputs], Results]


def run_once(run: Run, inputs: Inputs) -> Results:
    return run(inputs)


def generate(run: Run, inputs: Inputs) -> Results:
    """The logits after the prompt, and 32 greedy tokens."""
    cache_names = [name for name in inputs if name.startswith("past")]
    all_logits = []
    for _ in range(32):
        logits, *cache = run(inputs)
        all_logits.append(logits[0, -1])
        length = cache[0].shape[2]
        inputs = {
            "input_ids": logits[:, -1:].argmax(-1),
            "attention_mask": np.ones((1, length + 1), np.int64),
            "position_ids": np.array([[length]]),
            **dict(zip(cache_names, cache)),
        }
    return [all_logits[0], np.array([logits.argmax() for logits in all_logits])]


def detect(run: Run, inputs: Inputs) -> Results:
    """Boxes, labels and scores, each sorted: scores that differ in their last bits may trade places."""
    return [np.sort(result, axis=0) for result in run(inputs)]


@dataclass(frozen=True)
class Model:
    name: str
    # The function in sources.py that makes the PyTorch module, or writes the file if the model is quantized.
    source: str
    inputs: Callable[[np.random.Generator], Inputs]
    call: Callable[[Run, Inputs], Results] = run_once
    # For a quantized model, the one that it was made from.
    original: str | None = None
    # Whether rounding to bf16 leaves results that can be compared.
    in_bf16: bool = True

    @property
    def path(self) -> Path:
        return CACHE / "models" / f"{self.name}.onnx"

    def sample(self) -> Inputs:
        return self.inputs(np.random.default_rng(0))


def _sentence(rng: np.random.Generator) -> Inputs:
    ids = rng.integers(1000, 20000, (1, 128))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def _prompt(_: np.random.Generator) -> Inputs:
    ids = np.array([[464, 3139, 286, 4881, 318, 6342, 11, 290, 262, 3139, 286, 4486, 318]])
    cache = {f"past{i}": np.zeros((1, 12, 0, 64), np.float32) for i in range(12)}
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": np.arange(ids.size)[None], **cache}


def _speech(rng: np.random.Generator) -> Inputs:
    features = 0.3 * rng.standard_normal((1, 80, 3000), np.float32)
    return {"features": features, "ids": np.array([[50258, 50259, 50359, 50363]])}


def _image(height: int, width: int) -> Callable[[np.random.Generator], Inputs]:
    return lambda rng: {"image": rng.standard_normal((1, 3, height, width), np.float32)}


def _photo(rng: np.random.Generator) -> Inputs:
    return {"image": rng.random((3, 300, 400), np.float32)}


MODELS = {
    model.name: model
    for model in [
        Model("all-MiniLM-L6-v2", "minilm", _sentence),
        Model("bert-base-uncased", "bert", _sentence),
        Model("distilgpt2", "distilgpt2", _prompt, generate),
        Model("resnet-50", "resnet", _image(224, 224)),
        Model("vit-base-patch16-224", "vit", _image(224, 224)),
        Model("whisper-tiny", "whisper", _speech),
        Model("detr-resnet-50", "detr", _image(480, 640)),
        Model("mobilenet-v2", "mobilenet", _image(224, 224)),
        Model("faster-rcnn", "faster_rcnn", _photo, detect, in_bf16=False),
        Model("all-MiniLM-L6-v2-int8", "minilm_int8", _sentence, original="all-MiniLM-L6-v2", in_bf16=False),
        Model("resnet-50-int8", "resnet_int8", _image(224, 224), original="resnet-50", in_bf16=False),
    ]
}
