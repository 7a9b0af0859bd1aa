"""The runtimes, each of which is imported only in its own process."""

import importlib
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from ..worker import peak_megabytes
from .models import CACHE, MODELS, Inputs, Model, Results, Run

THREADS = int(os.environ.get("BRAZE_NUM_THREADS", len(os.sched_getaffinity(0))))


def _session(runtime: Any, model: Model, bf16: bool) -> Run:
    options = runtime.SessionOptions()
    options.intra_op_num_threads = THREADS
    options.log_severity_level = 3
    if bf16:
        options.add_session_config_entry("braze.precision", "bf16")
    return partial(runtime.InferenceSession(model.path, options).run, None)


def _openvino(openvino: Any, model: Model, bf16: bool) -> Run:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": THREADS,
        "INFERENCE_PRECISION_HINT": "bf16" if bf16 else "f32",
    }
    request = openvino.Core().compile_model(model.path, "CPU", settings).create_infer_request()
    return lambda inputs: list(request.infer(inputs, share_inputs=True).values())


def _pytorch(backend: str | None, freeze: bool, sources: Any, model: Model, bf16: bool) -> Run:
    torch = sources.torch
    torch.set_num_threads(THREADS)
    module = sources.network(model)
    if backend == "inductor":
        # As an option of torch.compile it would come too late: Dynamo reads it too.
        config: Any = importlib.import_module("torch._inductor.config")
        config.freezing = freeze
        module = torch.compile(module)
    elif backend is not None:
        module = torch.compile(module, backend=backend, options={"freeze": freeze})

    def run(inputs: Inputs) -> Results:
        with torch.no_grad(), torch.autocast("cpu", enabled=bf16):
            results = module(*map(torch.from_numpy, inputs.values()))
        return [(result.float() if result.is_floating_point() else result).numpy() for result in results]

    return run


_SOURCES = f"{__package__}.sources"
# The module to import before the clock starts, and what loads a model with it.
ENGINES: dict[str, tuple[str, Callable[[Any, Model, bool], Run]]] = {
    "braze": ("braze", _session),
    "onnxruntime": ("onnxruntime", _session),
    "openvino": ("openvino", _openvino),
    "inductor": (_SOURCES, partial(_pytorch, "inductor", True)),
    "eager": (_SOURCES, partial(_pytorch, None, False)),
    "torch-braze": (_SOURCES, partial(_pytorch, "braze", True)),
    "torch-braze-live": (_SOURCES, partial(_pytorch, "braze", False)),
    "inductor-live": (_SOURCES, partial(_pytorch, "inductor", False)),
}


def needs_pytorch(engine: str) -> bool:
    return ENGINES[engine][0] == _SOURCES


class Runner:
    """Holds one loaded model inside an engine's process."""

    peak_megabytes = staticmethod(peak_megabytes)

    def __init__(self) -> None:
        # Both peers would report their use over the network.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        # Inductor takes minutes over a model, so its cache should outlive /tmp.
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(CACHE / "inductor"))
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")

    def write(self, name: str) -> None:
        importlib.import_module(_SOURCES).write(MODELS[name])

    def load(self, engine: str, name: str, bf16: bool) -> tuple[float, Results]:
        """The seconds from the file to the first results, and those."""
        module_name, load = ENGINES[engine]
        module, model = importlib.import_module(module_name), MODELS[name]
        inputs = model.sample()
        start = time.perf_counter()
        self.call = partial(model.call, load(module, model, bf16), inputs)
        results = self.call()
        return time.perf_counter() - start, results

    def time(self, seconds: float) -> list[float]:
        samples: list[float] = []
        while len(samples) < 2 or sum(samples) < seconds:
            start = time.perf_counter()
            self.last_results = self.call()
            samples.append(time.perf_counter() - start)
        return samples[1:]

    def results(self) -> Results:
        return self.last_results
