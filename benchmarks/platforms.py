"""Runs workloads on a JAX platform, in a process of its own."""

import os
import time
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np

from . import costs
from .export import export
from .worker import Worker, peak_megabytes
from .workloads import WORKLOADS

Results = list[np.ndarray]


@dataclass(frozen=True)
class Work:
    """What one call must do at the least."""

    flops: float
    input_bytes: int


class Runner:
    """Holds one compiled workload inside a platform's process."""

    export = staticmethod(export)
    compile_seconds = staticmethod(costs.compile_seconds)
    peak_megabytes = staticmethod(peak_megabytes)
    script_seconds = staticmethod(costs.script_seconds)

    def __init__(self, platform: str) -> None:
        os.environ.pop("BRAZE_JAX", None)
        jax.config.update("jax_platforms", platform)
        jax.config.update("jax_enable_compilation_cache", False)
        version = jax.devices()[0].client.platform_version
        if ("braze" in version) != (platform == "braze"):
            raise RuntimeError(f"asked for platform {platform}, but JAX is running on {version!r}")
        jax.jit(lambda x: x + 1)(1.0).block_until_ready()

    def compile(self, name: str) -> float:
        """Returns the seconds from lowered program to first result."""
        workload = WORKLOADS[name]
        jax.config.update("jax_enable_x64", workload.x64)
        (function, args), (_, other_args) = (workload.build(np.random.default_rng(seed)) for seed in (0, 1))
        self.weights, self.other_weights = self.upload(args[: workload.weights]), other_args[: workload.weights]
        self.inputs = args[workload.weights :], other_args[workload.weights :]
        self.lowered = jax.jit(function, donate_argnums=workload.donate).lower(*args)
        start = time.perf_counter()
        self.executable = self.lowered.compile()
        seconds = time.perf_counter() - start + self.call(0)
        self.first_results = self.results
        return seconds

    def work(self) -> Work | None:
        """None for a program with a loop, whose body XLA's cost analysis counts only once."""
        if "stablehlo.while" in self.lowered.as_text():
            return None
        input_bytes = sum(leaf.nbytes for leaf in jax.tree.leaves([self.weights, self.inputs[0]]))
        return Work(self.lowered.cost_analysis().get("flops", 0), input_bytes)

    def upload(self, arrays: Any) -> Any:
        """Copies; jax.device_put may alias NumPy's memory, depending on its alignment."""
        return jax.block_until_ready(jax.tree.map(jax.numpy.array, arrays))

    def call(self, input_set: int) -> float:
        inputs = self.upload(self.inputs[input_set])
        self.results: Any = None
        start = time.perf_counter()
        self.results = jax.block_until_ready(self.executable(*self.weights, *inputs))
        return time.perf_counter() - start

    def time(self, seconds: float) -> list[float]:
        self.call(1)
        samples: list[float] = []
        deadline = time.perf_counter() + seconds
        while not samples or time.perf_counter() < deadline:
            samples += [self.call(0), self.call(1)]
        return samples

    def checked_results(self) -> Results:
        """Of the last timed call, the first call, and a call with other weights."""
        last_timed = [np.array(leaf) for leaf in jax.tree.leaves(self.results)]
        self.weights = None  # Frees them first, so that the next ones may reuse their addresses.
        self.weights = self.upload(self.other_weights)
        self.call(0)
        return last_timed + [np.array(leaf) for leaf in jax.tree.leaves([self.first_results, self.results])]


class Platform(Worker):
    """Calls the methods of a Runner."""

    def __init__(self, name: str) -> None:
        super().__init__(f"platform {name}", partial(Runner, name))
