"""Makes the JAX client that runs on Braze."""

import atexit
import os
import re
from typing import Any

import jax
import jaxlib.version
from jax._src import distributed
from jaxlib import xla_client

from braze import _core, _jax_precision

_PLUGIN = "braze"
_OLDEST_JAXLIB = (0, 10, 2)
_TYPED_FFI = 1


def make_client() -> Any:
    version = jaxlib.version.__version__
    oldest = ".".join(map(str, _OLDEST_JAXLIB))
    if tuple(map(int, re.findall(r"\d+", version)[:3])) < _OLDEST_JAXLIB:
        raise RuntimeError(f"Braze {_core.version} needs jaxlib {oldest} or newer, not {version}")
    try:
        if not xla_client.pjrt_plugin_loaded(_PLUGIN):
            xla_client.load_pjrt_plugin_with_c_api(_PLUGIN, _core.start_plugin())
            xla_client.initialize_pjrt_plugin(_PLUGIN)
        # These also receive what has been registered so far, such as jaxlib's LAPACK kernels.
        xla_client.register_custom_type_handler("cpu", _register_type)
        xla_client.register_custom_call_handler("cpu", _register_target)
        _jax_precision.install()
        job = distributed.global_state
        options = {"devices": _count_devices(), "process": job.process_id, "processes": job.num_processes or 1}
    except (AttributeError, TypeError, RuntimeError) as error:
        raise RuntimeError(f"Braze {_core.version} cannot work with jaxlib {version}: {error}") from error
    client = xla_client.make_c_api_client(_PLUGIN, options)
    # This runs before JAX's own handler, which would wait for a process that waits for this one in a collective.
    atexit.register(_core.leave_processes)
    return client


def _count_devices() -> int:
    if (count := int(jax.config.jax_num_cpu_devices)) >= 0:
        return count
    flags = re.findall(r"--xla_force_host_platform_device_count=[\"']?(\d+)", os.environ.get("XLA_FLAGS", ""))
    return max(int(flags[-1]), 1) if flags else 1


def _register_target(name: str, handler: Any, platform: str, api_version: int = 0, traits: int = 0) -> None:
    # A program that calls an untyped target is refused when it is compiled.
    if api_version == _TYPED_FFI:
        stages = handler if isinstance(handler, dict) else {"execute": handler}
        optional = (stages.get(stage) for stage in ("instantiate", "prepare", "initialize"))
        _core.register_ffi_handler(name, stages["execute"], *optional)


def _register_type(name: str, capsules: dict[str, object]) -> None:
    _core.register_ffi_type(name, capsules["type_id"], capsules.get("type_info"))
