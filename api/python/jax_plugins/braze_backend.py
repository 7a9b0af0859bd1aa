"""Puts Braze in the place of JAX's CPU backend, if it is asked for. JAX finds and calls this module."""

import contextlib
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax


def initialize() -> None:
    platforms = _split(jax.config.jax_platforms)
    # The environment counts even if the script has since set the option, as numpyro.set_platform does.
    if "braze" not in platforms and not _asks_for_braze(os.environ):
        if _asks_for_braze(_environment_at_start()):
            warnings.warn(
                "This process was started on Braze, but has changed its own environment and so runs on XLA. "
                "BRAZE_JAX=1 turns Braze on whatever JAX_PLATFORMS says.",
                stacklevel=1,
            )
        return

    # Importing jax.extend would add to JAX's tracing context, and the jit that is now being traced would be again.
    from jax._src import xla_bridge

    # JAX swallows errors here and would go on with XLA, so all that can fail is in the factory.
    xla_bridge.register_backend_factory("cpu", _make_client, priority=0, fail_quietly=False)
    if "braze" in platforms:
        renamed = ("cpu" if platform == "braze" else platform for platform in platforms)
        jax.config.update("jax_platforms", ",".join(dict.fromkeys(renamed)))


def _make_client() -> Any:
    from braze import _jax

    return _jax.make_client()


def _split(platforms: str | None) -> list[str]:
    return (platforms or "").split(",")


def _asks_for_braze(environment: Mapping[str, str]) -> bool:
    switch = environment.get("BRAZE_JAX", "").lower()
    return switch in ("1", "true", "yes", "on") or "braze" in _split(environment.get("JAX_PLATFORMS"))


def _environment_at_start() -> dict[str, str]:
    with contextlib.suppress(OSError):
        entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
        return {name: value for name, _, value in (entry.partition("=") for entry in entries)}
    return {}
