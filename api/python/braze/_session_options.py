"""ONNX Runtime's options. Those that steer its own optimizer, allocator or log are accepted and have no effect."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import NoReturn

from braze import capi

PROVIDER = "CPUExecutionProvider"


def get_available_providers() -> list[str]:
    return [PROVIDER]


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(level: int, /) -> None:
    """Braze has no log."""


def disable_telemetry_events() -> None:
    """Braze sends none."""


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def _look_up(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f"the options have no entry {key!r}")
    return entries[key]


@dataclass(slots=True)
class SessionOptions:
    """`intra_op_num_threads` is the number of threads.

    The entry "braze.precision" may be "exact" or "bf16", and "braze.pad_shapes" "1" or "0".
    """

    intra_op_num_threads: int = 0
    optimized_model_filepath: str = ""
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"

    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""

    _entries: dict[str, str] = field(default_factory=dict, repr=False)
    _extents: dict[str, int] = field(default_factory=dict, repr=False)

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str, /) -> str:
        return _look_up(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, extent: int, /) -> None:
        self._extents[name] = extent

    def add_free_dimension_override_by_denotation(self, denotation: str, extent: int, /) -> None:
        """Braze compiles for the extents that it is given anyway."""

    def register_custom_ops_library(self, path: str, /) -> NoReturn:
        raise capi.NotImplemented("Braze cannot load ONNX Runtime's libraries of custom ops")

    def add_initializer(self, name: object, value: object, /) -> NoReturn:
        raise capi.NotImplemented("Braze cannot replace an initializer; make it an input, and feed it")

    add_external_initializers = add_initializer


@dataclass(slots=True)
class RunOptions:
    """A run that finds `terminate` set does not start."""

    terminate: bool = False

    only_execute_path_to_fetches: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""

    _entries: dict[str, str] = field(default_factory=dict, repr=False)

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str, /) -> str:
        return _look_up(self._entries, key)
