"""ONNX Runtime's InferenceSession."""

from __future__ import annotations

import os
import shutil
import threading
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from braze import _core, capi
from braze._io_binding import IOBinding, OrtValue, type_name
from braze._session_options import (
    PROVIDER,
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    disable_telemetry_events,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "disable_telemetry_events",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]

Providers = Sequence[str | tuple[str, dict[Any, Any]]]
Arrays = list[npt.NDArray[Any]]

_INVALID_ARGUMENT, _NOT_FOUND, _UNIMPLEMENTED = 3, 5, 12


@dataclass(frozen=True)
class NodeArg:
    """An open extent is its name, or None."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def _translated(error: _core.Error, invalid: type[capi.Fail] = capi.InvalidArgument) -> capi.Fail:
    types = {_INVALID_ARGUMENT: invalid, _NOT_FOUND: capi.NoSuchFile, _UNIMPLEMENTED: capi.NotImplemented}
    translated = types.get(error.code, capi.RuntimeException)(str(error))
    translated.code = error.code
    return translated


def _check_providers(providers: Providers | None, provider_options: Sequence[dict[Any, Any]] | None) -> None:
    if providers is not None and provider_options is not None and len(providers) != len(provider_options):
        raise ValueError("'providers' and 'provider_options' must have the same length")
    for provider in providers or ():
        if (name := provider if isinstance(provider, str) else provider[0]) != PROVIDER:
            warnings.warn(f"the provider {name!r} is not available, so the model runs on the CPU", stacklevel=3)


class InferenceSession:
    """Takes the place of `onnxruntime.InferenceSession`. Any number of threads may run it at once."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[dict[Any, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            raise TypeError(f"a model is a path or bytes, not {type(path_or_bytes).__name__}")
        _check_providers(providers, provider_options)
        self._session_options = sess_options or SessionOptions()
        self._options = self._compile_options()
        try:
            if isinstance(path_or_bytes, bytes):
                self._model = _core.Model.parse(path_or_bytes)
            else:
                self._model = _core.Model.load(os.fsencode(path_or_bytes))
            self._program = self._model.compile(self._options, {}, {})
        except _core.Error as error:
            raise _translated(error, capi.InvalidProtobuf) from None
        self._describe()
        self._overriding: dict[frozenset[str], _core.Program] = {}
        self._profiles = self._session_options.enable_profiling
        self._last_run: tuple[_core.Program, list[Any]] | None = None
        if copy := self._session_options.optimized_model_filepath:
            self._save(path_or_bytes, copy)

    def _compile_options(self) -> _core.Options:
        options = _core.Options()
        options.threads = self._session_options.intra_op_num_threads
        options.bf16 = self._choice("braze.precision", "exact", "bf16") == "bf16"
        options.pad_shapes = self._choice("braze.pad_shapes", "1", "0") == "1"
        return options

    def _choice(self, key: str, default: str, other: str) -> str:
        try:
            value = self._session_options.get_session_config_entry(key)
        except RuntimeError:
            return default
        if value not in (default, other):
            raise ValueError(f"{key} must be {default!r} or {other!r}, not {value!r}")
        return value

    def _describe(self) -> None:
        # The options may be ONNX Runtime's own.
        fixed = getattr(self._session_options, "_extents", {})

        def node_args(declarations: Sequence[tuple[str, Any, Any]]) -> list[NodeArg]:
            return [
                NodeArg(name, type_name(dtype), [fixed.get(extent, extent) for extent in extents or []])
                for name, dtype, extents in declarations
            ]

        described = self._model.describe()
        outputs: Sequence[tuple[str, Any, Any]] = described["outputs"]
        is_static = all(dims is not None and all(isinstance(d, int) for d in dims) for *_, dims in described["inputs"])
        if is_static and (actual := self._program.outputs()) is not None:
            names = [name for name, *_ in outputs] or [f"output{i}" for i in range(len(actual))]
            outputs = [(name, dtype, dims) for name, (_, dtype, dims) in zip(names, actual)]
        self._inputs, self._outputs = node_args(described["inputs"]), node_args(outputs)
        self._overridable = node_args(described["overridable"])
        self._input_names = [arg.name for arg in self._inputs]
        self._feedable = {arg.name for arg in self._inputs + self._overridable}
        self._output_positions = {arg.name: position for position, arg in enumerate(self._outputs)}
        header = described["header"]
        self._metadata = ModelMetadata(
            producer_name=header.get("producer_name", ""),
            graph_name=header.get("graph.name", ""),
            domain=header.get("domain", ""),
            description=header.get("doc_string", ""),
            graph_description=header.get("graph.doc_string", ""),
            version=int(header.get("model_version", np.iinfo(np.int64).max)),
            custom_metadata_map=described["metadata"],
        )

    @staticmethod
    def _save(model: str | bytes | os.PathLike[str], path: str) -> None:
        """Braze has no optimized form of ONNX, so whoever loads this later gets the model as it was."""
        if isinstance(model, bytes):
            with open(path, "wb") as file:
                file.write(model)
        elif not (os.path.exists(path) and os.path.samefile(model, path)):
            shutil.copyfile(model, path)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> Arrays:
        """Gives the named outputs, or all of them."""
        if not output_names:
            return self._run(input_feed, None, run_options)
        positions = self._positions(output_names)
        results = self._run(input_feed, None, run_options)
        return [results[position] for position in positions]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        feed = {name: value.numpy() for name, value in input_dict_ort_values.items()}
        return [OrtValue(result) for result in self.run(output_names, feed, run_options)]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[Arrays, Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread calls `callback` with the results, `user_data`, and the error's message if there is one."""
        feed = dict(input_feed)
        self._require_all_inputs(feed)

        def work() -> None:
            try:
                results, message = self.run(output_names, feed, run_options), ""
            except Exception as error:
                results, message = [], str(error)
            callback(results, user_data, message)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if iobinding._session is not self:
            raise ValueError("the binding belongs to another session")
        feed, bound = iobinding._inputs, iobinding._outputs
        if missing := [name for name in self._input_names if name not in feed]:
            raise capi.InvalidArgument(f"the inputs {missing} are not bound")
        if not bound:
            raise capi.InvalidArgument("no output is bound")
        positions = self._positions(list(bound))
        # An output may be bound over an input, as a model's state often is, and is then copied there.
        out: list[Any] = [None] * len(self._outputs)
        for position, target in zip(positions, bound.values()):
            if target is not None and not any(np.may_share_memory(target, array) for array in feed.values()):
                out[position] = target
        results = self._run(feed, out, run_options)
        for position, (name, target) in zip(positions, bound.items()):
            if target is not None and out[position] is None:
                if (target.dtype, target.shape) != (results[position].dtype, results[position].shape):
                    raise capi.InvalidArgument(f"the array bound to {name!r} does not have the output's type and shape")
                target[...], results[position] = results[position], target
        iobinding._results = [results[position] for position in positions]

    def _run(self, feed: Mapping[str, Any], out: Sequence[object] | None, run_options: RunOptions | None) -> Arrays:
        try:
            program, inputs = self._program, [feed[name] for name in self._input_names]
        except KeyError:
            self._require_all_inputs(feed)
            raise
        if run_options is not None and run_options.terminate:
            raise capi.Fail("the run's options say to terminate")
        if len(feed) != len(inputs):
            program = self._program_for(frozenset(feed).difference(self._input_names))
            inputs = [feed[name] for name, _, _ in program.inputs()]
        try:
            results = program.run(inputs, out)
        except _core.Error as error:
            raise _translated(error) from None
        if self._profiles:
            self._last_run = program, inputs
        return results

    def _program_for(self, overridden: frozenset[str]) -> _core.Program:
        if (program := self._overriding.get(overridden)) is None:
            for name in sorted(overridden):
                self._require_input(name)
            try:
                program = self._model.override(sorted(overridden)).compile(self._options, {}, {})
            except _core.Error as error:
                raise _translated(error) from None
            # Each packs the weights for itself, so only a few are kept.
            self._overriding = dict([*self._overriding.items(), (overridden, program)][-4:])
        return program

    def _require_all_inputs(self, feed: Mapping[str, Any]) -> None:
        if missing := [name for name in self._input_names if name not in feed]:
            raise ValueError(f"the inputs {missing} are missing from the feed, which has {list(feed)}") from None

    def _require_input(self, name: str) -> None:
        if name not in self._feedable:
            raise capi.InvalidArgument(f"the model has no input {name!r}; its inputs are {self._input_names}")

    def _positions(self, names: Sequence[str]) -> list[int]:
        if isinstance(names, str):
            raise TypeError("the names of the outputs must be a list")
        try:
            return [self._output_positions[name] for name in names]
        except KeyError as error:
            known = list(self._output_positions)
            raise capi.InvalidArgument(f"the model has no output {error}; its outputs are {known}") from None

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._overridable

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_session_options(self) -> SessionOptions:
        return self._session_options

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDER: {}}

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[dict[Any, Any]] | None = None
    ) -> None:
        _check_providers(providers, provider_options)

    def disable_fallback(self) -> None:
        """There is no other provider to fall back to."""

    enable_fallback = disable_fallback

    def end_profiling(self) -> str:
        """Writes a trace of the last run's steps, by running it again, and gives the file's name if there was one."""
        last_run, self._last_run, self._profiles = self._last_run, None, False
        if last_run is None:
            return ""
        program, inputs = last_run
        path = self._session_options.profile_file_prefix + time.strftime("_%Y-%m-%d_%H-%M-%S.json")
        with open(path, "w") as file:
            file.write(program.report(inputs, 0.1, "trace"))
        return path
