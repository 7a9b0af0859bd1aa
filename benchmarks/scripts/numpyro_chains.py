"""Samples a hierarchical logistic regression in parallel chains, and prints times and moments as JSON.

python numpyro_chains.py DEVICES
"""

import json
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS

numpyro.set_host_device_count(devices := int(sys.argv[1]))
rng = np.random.default_rng(0)
features, groups = rng.standard_normal((500, 5)), rng.integers(0, 8, 500)
outcomes = features @ np.linspace(-1, 1, 5) + rng.standard_normal(8)[groups] + rng.logistic(size=500) > 0


def model() -> None:
    weights = numpyro.sample("weights", dist.Normal().expand([5]))
    spread = numpyro.sample("spread", dist.HalfNormal())
    offsets = numpyro.sample("offsets", dist.Normal().expand([8]))
    numpyro.sample("outcomes", dist.Bernoulli(logits=features @ weights + spread * offsets[groups]), obs=outcomes)


def sample(key: jax.Array, chains: int = 1) -> jax.Array:
    mcmc = MCMC(NUTS(model), num_warmup=500, num_samples=4000, num_chains=chains, progress_bar=False)
    mcmc.run(key)
    return mcmc.get_samples()["weights"]


def seconds_of(function: Callable[..., Any], keys: jax.Array) -> float:
    """The best of three runs, once it has been compiled."""
    best = np.inf
    for _ in range(3):
        start = time.perf_counter()
        jax.block_until_ready(function(keys))
        best = min(best, time.perf_counter() - start)
    return best


# With fewer devices than chains NumPyro warns, and runs one chain after the other.
warnings.simplefilter("ignore", UserWarning)
start = time.perf_counter()
weights = np.array(sample(jax.random.key(0), chains=4))
report = {"whole": time.perf_counter() - start, "mean": weights.mean(0).tolist(), "sd": weights.std(0).tolist()}
keys = jax.random.split(jax.random.key(1), min(devices, 4))
report["parallel"] = seconds_of(jax.pmap(sample), keys)
if devices == 2:
    alone = jax.jit(sample)
    report["slower_alone"] = max(seconds_of(alone, key) for key in keys)
print(json.dumps(report))
