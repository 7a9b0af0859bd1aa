"""Where the models come from: Hugging Face, and torchvision, with seeded weights."""

import logging
import shutil
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import torch
import torchvision
import transformers

from .models import MODELS, Model

transformers.logging.set_verbosity_error()
warnings.simplefilter("ignore")


class Network(torch.nn.Module):
    """`model` as a function from tensors to a tuple of them. `open_axes` names the extents that a file leaves open."""

    def __init__(self, model: Any, call: Callable[..., Any], **open_axes: dict[int, str]) -> None:
        super().__init__()
        self.model, self.call, self.open_axes = model, call, open_axes
        self.eval()

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(self.call(self.model, *inputs))


def minilm() -> Network:
    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    return Network(model, lambda m, *inputs: m(*inputs)[:1])


def bert() -> Network:
    axes = dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], {0: "batch", 1: "sequence"})  # noqa: RUF024
    model = transformers.AutoModel.from_pretrained("google-bert/bert-base-uncased")
    return Network(model, lambda m, *inputs: m(*inputs)[:2], **axes)


def distilgpt2() -> Network:
    def step(m: Any, ids: Any, mask: Any, positions: Any, *past: Any) -> Any:
        out = m(ids, attention_mask=mask, position_ids=positions, past_key_values=tuple(zip(past[::2], past[1::2])))
        return out.logits, *(tensor for layer in out.past_key_values for tensor in layer)

    axes = {"input_ids": {1: "sequence"}, "attention_mask": {1: "total"}, "position_ids": {1: "sequence"}}
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2", attn_implementation="eager")
    return Network(model, step, **axes, **{f"past{i}": {2: "past"} for i in range(12)})


def _classifier(repository: str) -> Network:
    model = transformers.AutoModelForImageClassification.from_pretrained(repository)
    return Network(model, lambda m, image: [m(image).logits], image={0: "batch"})


def resnet() -> Network:
    return _classifier("microsoft/resnet-50")


def vit() -> Network:
    return _classifier("google/vit-base-patch16-224")


def whisper() -> Network:
    model = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    return Network(model, lambda m, x, ids: [m(x, decoder_input_ids=ids, use_cache=False).logits], ids={1: "tokens"})


def detr() -> Network:
    model = transformers.DetrForObjectDetection.from_pretrained(
        "facebook/detr-resnet-50", use_pretrained_backbone=False
    )
    return Network(model, lambda m, image: m(image)[:2], image={2: "height", 3: "width"})


def _calibrate(model: torch.nn.Module, images: torch.Tensor) -> None:
    """With their initial statistics, batch norms would let the activations vanish or explode."""
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.train()
    with torch.no_grad():
        model(images)


def mobilenet() -> Network:
    torch.manual_seed(0)
    model = torchvision.models.mobilenet_v2().eval()
    _calibrate(model, torch.randn(4, 3, 224, 224))
    return Network(model, lambda m, image: [m(image)], image={0: "batch"})


def faster_rcnn() -> Network:
    torch.manual_seed(0)
    model = torchvision.models.detection.fasterrcnn_resnet50_fpn(
        weights_backbone=None, num_classes=11, min_size=320, max_size=480, box_score_thresh=0.11
    ).eval()
    for name, parameter in model.named_parameters():
        if name.endswith("bn3.weight"):
            parameter.data.fill_(0.2)
    _calibrate(model.backbone, model.transform([torch.rand(3, 300, 400)])[0].tensors)
    return Network(model, lambda m, image: m([image])[0].values(), image={1: "height", 2: "width"})


def _download_minilm(name: str, path: Path) -> None:
    shutil.copyfile(huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}"), path)


def minilm_int8(path: Path) -> None:
    """Quantized dynamically, in integer ops."""
    _download_minilm("model_quantized.onnx", path)


def resnet_int8(path: Path) -> None:
    """Quantized statically, in QDQ form."""
    from onnxruntime import quantization

    original = MODELS["resnet-50"]
    batches = (original.inputs(np.random.default_rng(seed)) for seed in range(1, 5))

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> Any:
            return next(batches, None)

    logging.disable(logging.WARNING)
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(original.path, path, Reader(), per_channel=True, activation_type=unsigned)


def network(model: Model) -> Network:
    return globals()[model.source]()


def write(model: Model) -> None:
    """Writes the model's ONNX file."""
    partial = model.path.with_suffix(".part.onnx")
    partial.parent.mkdir(parents=True, exist_ok=True)
    if model.original is not None:
        globals()[model.source](partial)
    elif model.source == "minilm":
        _download_minilm("model.onnx", partial)
    else:
        module, inputs = network(model), model.sample()
        arguments = tuple(map(torch.from_numpy, inputs.values()))
        # The TorchScript exporter wrote most of the files that are in use, and alone can write Faster R-CNN.
        options = {"input_names": list(inputs), "dynamic_axes": module.open_axes, "opset_version": 17, "dynamo": False}
        with torch.no_grad():
            torch.onnx.export(module, arguments, partial, **options)
    partial.rename(model.path)
