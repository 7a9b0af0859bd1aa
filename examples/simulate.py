"""A recurrent network that runs in a loop. Try it with BRAZE_PROFILE=- to see where its time goes."""

import jax
import jax.numpy as jnp


@jax.jit
def simulate(weights: jax.Array, state: jax.Array) -> tuple[jax.Array, jax.Array]:
    def step(state: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        drive = jnp.tanh(state @ weights + 0.1)
        state = jax.nn.standardize(0.9 * state + drive)
        return state, jnp.abs(drive).mean()

    return jax.lax.scan(step, state, length=200)


weights = jax.random.normal(jax.random.key(0), (256, 256)) / 16
state = jnp.ones((64, 256))
for _ in range(5):
    state, activity = simulate(weights, state)
print(f"mean activity {activity.mean():.3f}")
