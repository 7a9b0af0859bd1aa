"""JAX programs for several devices. jax_devices_test.py runs them on both backends.

Each case takes the number of devices and gives arrays, whose values and shardings are compared.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def data(*shape, seed=0, dtype=np.float32):
    return (np.random.default_rng(seed).standard_normal(shape) * (1 if dtype == np.float32 else 5)).astype(dtype)


def line(n, kind=AxisType.Auto):
    return jax.make_mesh((n,), ("i",), axis_types=(kind,))


def grid(n, kind=AxisType.Auto):
    return jax.make_mesh((n // 2, 2), ("i", "j"), axis_types=(kind,) * 2)


def put(x, mesh, *spec):
    """Every process has all of `x`."""
    return jax.make_array_from_callback(x.shape, NamedSharding(mesh, P(*spec)), lambda index: x[index])


def mapped(function, mesh, inputs=P("i"), outputs=P("i"), **options):
    return jax.jit(jax.shard_map(function, mesh=mesh, in_specs=inputs, out_specs=outputs, **options))


def ring(n, step=1):
    return [(k, (k + step) % n) for k in range(n)]


def collectives(x, n, axis="i"):
    return [
        lax.psum(x, axis) * x,
        lax.pmean(x, axis) + x,
        lax.all_gather(x, axis),
        lax.all_gather(x, axis, axis=1, tiled=True),
        lax.psum_scatter(x, axis, tiled=True),
        lax.psum_scatter(x, axis, scatter_dimension=1, tiled=True),
        lax.all_to_all(x, axis, 0, 1, tiled=True),
        lax.all_to_all(x, axis, 1, 0, tiled=True),
        lax.all_to_all(x, axis, 1, 1, tiled=True),
        lax.ppermute(x, axis, ring(n)),
        lax.ppermute(x, axis, [(0, n - 1)]),
        x + lax.axis_index(axis).astype(x.dtype),
    ]


@case
def every_collective(n):
    return mapped(functools.partial(collectives, n=n), line(n))(put(data(8 * n, 24), line(n), "i"))


@case
def gradients_of_collectives(n):
    function = mapped(functools.partial(collectives, n=n), line(n))
    loss = lambda x: sum(jnp.sin(y).sum() for y in function(x))  # noqa: E731
    return jax.jit(jax.grad(loss))(put(data(8 * n, 8) / n, line(n), "i"))


@case
def collectives_along_each_axis_of_a_grid(n):
    def body(x):
        return collectives(x, 2, "j") + collectives(x, n // 2, "i")[:9] + collectives(x, n, ("j", "i"))[:9]

    return mapped(body, grid(n), P("i", "j"), P("i", "j"))(put(data(4 * n, 16), grid(n), "i", "j"))


@case
def large_collectives(n):
    def body(x):
        return [*collectives(x, n)[:7], lax.pmax(x, "i") - x, lax.psum(x[:37, :331], "i")]

    return mapped(body, line(n), check_vma=False)(put(data(520 * n, 344), line(n), "i"))


@case
def reductions_of_every_type(n):
    def body(x):
        types = [jnp.int8, jnp.uint16, jnp.int32, jnp.uint32, jnp.bfloat16, jnp.float16, jnp.float32]
        results = [reduce(abs(x).astype(t), "i") for t in types for reduce in (lax.psum, lax.pmax, lax.pmin)]
        z = lax.complex(x * 1.0, x * 2.0)
        return [*results, lax.psum(z, "i"), lax.all_gather(z, "i"), lax.psum(x > 0, "i"), lax.all_gather(x > 0, "i")]

    return mapped(body, line(n), check_vma=False)(put(data(n, 37, dtype=np.int32), line(n), "i"))


@case
def groups(n):
    halves = [list(range(n - 2, -1, -2)), list(range(1, n, 2))]

    def body(x):
        options = {"axis_name": "i", "axis_index_groups": halves}
        return [
            lax.psum(x, **options),
            lax.pmax(x, **options),
            lax.all_gather(x, **options),
            lax.psum_scatter(x, tiled=True, **options),
            lax.all_to_all(x, split_axis=0, concat_axis=1, tiled=True, **options),
        ]

    return mapped(body, line(n), check_vma=False)(put(data(4 * n, 3), line(n), "i"))


@case
def loops_of_different_lengths(n):
    def body(x):
        count = lax.axis_index("i") * 7
        return lax.psum(lax.fori_loop(0, count, lambda k, y: jnp.cos(y) + k, x), "i") + x

    return mapped(body, line(n))(put(data(n, 300), line(n), "i"))


@case
def collectives_in_loops_and_branches(n):
    def step(carry, k):
        x, y = carry
        passed = lax.ppermute(x, "i", ring(n))
        mixed = lax.cond(k % 3 == 0, lambda v: v - lax.pmean(v, "i"), jnp.tanh, y + x)
        return (mixed, passed), lax.psum(x.sum(), "i")

    def body(x):
        (x, y), sums = lax.scan(step, (x, x * 2), jnp.arange(7))
        x = lax.while_loop(lambda v: lax.pmax(abs(v).max(), "i") > 0.01, lambda v: lax.ppermute(v, "i", ring(n)) / 2, x)
        return x, y, sums

    return mapped(body, line(n), outputs=(P("i"), P("i"), P()))(put(data(n, 500), line(n), "i"))


@case
def groups_that_take_different_ways(n):
    def body(x):
        again = lambda k, v: v + lax.psum(v, "j") / 4  # noqa: E731
        return lax.psum(lax.fori_loop(0, lax.axis_index("i") + 1, again, x), "i")

    return mapped(body, grid(n), P("i", "j"), P(None, "j"))(put(data(n, 6), grid(n), "i", "j"))


@case
def manual_inside_a_global_loop(n):
    halo = jax.shard_map(lambda x: x + lax.ppermute(x, "i", ring(n)), mesh=line(n), in_specs=P("i"), out_specs=P("i"))
    return jax.jit(lambda x: lax.scan(lambda y, _: (halo(y) / 2, y.sum()), x, length=5))(put(data(n, 9), line(n), "i"))


@case
def updates_in_place(n):
    def write(cache, k):
        return lax.dynamic_update_slice(cache, cache[:, :1] + lax.axis_index("i"), (0, k))

    step = jax.shard_map(write, mesh=line(n), in_specs=(P("i"), P()), out_specs=P("i"))
    cache = put(data(n, 1000), line(n), "i")
    return jax.jit(lambda x: lax.fori_loop(0, 5, lambda k, y: step(y, k), x))(cache), jax.jit(step)(cache, 7), cache


@case
def nested_and_partial(n):
    def inner(x):
        return lax.psum(x, "j") * (lax.axis_index("j") + 1)

    def outer(x):
        y = jax.shard_map(inner, in_specs=P(None, "j"), out_specs=P(None, "j"), axis_names={"j"})(x)
        return y + lax.psum(y, "i")

    mesh = jax.make_mesh((2, n // 2), ("i", "j"), axis_types=(AxisType.Auto,) * 2)
    with jax.set_mesh(mesh):
        x = put(data(6, 2 * n), mesh, "i")
        nested = jax.shard_map(outer, in_specs=P("i"), out_specs=P("i"), axis_names={"i"})
        partial = jax.shard_map(lambda v: v @ lax.psum(v, "i").T, in_specs=P("i"), out_specs=P("i"), axis_names={"i"})
        shifted = jax.shard_map(lambda v: v + lax.axis_index("i"), in_specs=P("i"), out_specs=P("i"), axis_names={"i"})
        both = put(data(6, 2 * n), mesh, "i", "j")
        return jax.jit(nested, out_shardings=P("i"))(x), jax.jit(partial)(x), jax.jit(shifted)(both)


@case
def devices_in_another_order(n):
    mesh = Mesh(np.roll(jax.devices()[::-1], 1).reshape(2, -1), ("i", "j"))
    x = put(data(4 * n, 2 * n), mesh, "j", "i")
    body = lambda v: lax.all_gather(v, "i") + lax.axis_index("j")  # noqa: E731
    return mapped(body, mesh, P(("j", "i")), P(("i", "j")))(x), jax.jit(jnp.sin)(x)


@case
def empty_arrays_and_no_arguments(n):
    nothing = mapped(lambda x: lax.psum(x, "i") + x, line(n))(put(data(n, 0), line(n), "i"))
    return nothing, mapped(lambda: lax.axis_index("i")[None], line(n), ())()


@case
def random_keys(n):
    def draw(key):
        return jax.random.normal(jax.random.fold_in(key, lax.axis_index("i")), (3, 5))

    sharding = NamedSharding(line(n), P("i"))
    keys = jax.jit(lambda: jax.random.split(jax.random.key(2), n), out_shardings=sharding)()
    uniform = jax.jit(lambda: jax.random.uniform(jax.random.key(3), (2 * n, 4)), out_shardings=sharding)()
    return mapped(draw, line(n), P())(jax.random.key(1)), jax.jit(jax.vmap(jax.random.bits))(keys), uniform


@case
def linear_algebra_and_callbacks(n):
    def body(x):
        square = x @ x.T + 8 * jnp.eye(8)
        doubled = jax.pure_callback(lambda v: np.asarray(v) * 2, jax.ShapeDtypeStruct(x.shape, x.dtype), x)
        return jnp.linalg.eigvalsh(square), jnp.linalg.solve(square, x), jnp.sort(doubled), jnp.fft.fft(x)

    return mapped(body, line(n), check_vma=False)(put(data(8 * n, 8), line(n), "i"))


@case
def donation(n):
    def swap(x, y, z):
        return y + lax.psum(x, "i"), x, z - lax.psum(x[0], "i")

    specs = (P("i"), P("i"), P())
    step = jax.jit(jax.shard_map(swap, mesh=line(n), in_specs=specs, out_specs=specs), donate_argnums=(0, 1, 2))
    arrays = put(data(n, 600), line(n), "i"), put(data(n, 600, seed=1), line(n), "i"), put(data(600), line(n))
    for _ in range(3):
        old, arrays = arrays, step(*arrays)
        assert all(array.is_deleted() for array in old)
    return arrays, jax.jit(lambda x: x * 2, donate_argnums=0)(put(data(4, 2 * n), line(n), None, "i"))


@case
def replicated_update_after_a_sum(n):
    def step(w, momentum, x):
        scaled = w * 2
        gradient, count = lax.pmean(jnp.sin(x) @ scaled, "i"), lax.psum((x > 0).sum(), "i")
        momentum = momentum * 0.9 + gradient / jnp.linalg.norm(gradient)
        kept = lax.psum(x, "i")
        return (scaled - momentum + kept.sum(), momentum, count, w, kept), x - kept

    function = mapped(step, line(n), (P(), P(), P("i")), (P(), P("i")))
    return function(put(data(8, 8), line(n)), put(data(8, 8, seed=1), line(n)), put(data(8 * n, 8), line(n), "i"))


@case
def automatic_training_step(n):
    def loss(weights, x, labels):
        hidden = jax.nn.gelu(x @ weights[0] + weights[1])
        logits = jax.nn.log_softmax(hidden @ weights[2])
        return -jnp.take_along_axis(logits, labels[:, None], axis=1).mean(), hidden

    mesh = grid(n)
    weights = [put(data(6, 16), mesh, None, "j"), put(data(16), mesh, "j"), put(data(16, 4), mesh, "j")]
    batch = put(data(4 * n, 6), mesh, "i"), put(np.arange(4 * n) % 4, mesh, "i")
    return jax.jit(jax.value_and_grad(loss, has_aux=True))(weights, *batch)


@case
def automatic_shardings(n):
    def many(x, w):
        image, kernel = x.reshape(-1, 2, 4, 2), w[:2, :2].reshape(1, 1, 2, 2)
        return [
            *(x.T, x + w[0], x.sum(0), x.max(1), x.sum(), x.argmax(1), x @ w, w @ x.T, x.T @ x),
            *(x.reshape(-1), x.reshape(n, 4, 4, 4), x.reshape(2, -1), x[:, None], x[:, :4], x[: 2 * n], x[0], x[::-1]),
            *(jnp.concatenate([x, x], 1), jnp.stack([x, x]), jnp.pad(x, ((0, 0), (2, 2))), jnp.cumsum(x, 1)),
            *(x[:, np.array([3, 1])], x.at[:, 2].set(0), jnp.sort(x, 1), jnp.zeros(x.shape), jax.nn.softmax(x)),
            lax.conv_general_dilated(image, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")),
            lax.fori_loop(0, 3, lambda _, y: y + x, jnp.zeros(x.shape)),
            lax.cond(w[0, 0] > 0, jnp.sin, jnp.cos, x),
            lax.with_sharding_constraint(x * 3, NamedSharding(grid(n), P("j", "i"))),
            lax.with_sharding_constraint(x * 4, NamedSharding(grid(n), P(P.UNCONSTRAINED, None))),
        ]  # fmt: skip

    x, w = data(4 * n, 16), data(16, 16, seed=1)
    return [jax.jit(many)(put(x, grid(n), *spec), w) for spec in [("i", "j"), (("i", "j"),), (None, "i")]]


@case
def explicit_shardings(n):
    with jax.set_mesh(mesh := grid(n, AxisType.Explicit)):
        x, w = put(data(2 * n, 8), mesh, "i"), put(data(8, 4), mesh, None, "j")
        y = jax.jit(lambda a, b: jnp.tanh(a @ b))(x, w)
        summed = jnp.einsum("ab,ac->bc", x, y, out_sharding=P(None, "j"))
        gradient = jax.jit(jax.grad(lambda b, a: (a @ b).sum()))(w, x)
        return y, y.max(0), summed, gradient, jax.reshard(y, P("j")), jnp.ones((n, 2), out_sharding=P("i", "j"))


# The rest need all devices in one process.
ACROSS_PROCESSES = list(CASES)


@case
def pmap(n):
    x = data(n, 8, 8)
    scaled = jax.pmap(lambda v, s: lax.psum(v, "i") * s, "i", in_axes=(1, None), out_axes=2)(data(3, n, 5), 2.0)
    every = jax.pmap(functools.partial(collectives, n=n), "i")(x)
    gradient = jax.grad(lambda v: jax.pmap(lambda u: lax.pmean(u**2, "i") * u, "i")(v).sum())(x)
    fewer = jax.pmap(lambda v: v / lax.psum(v, "i"), "i", devices=jax.devices()[n // 2 :])(x[n // 2 :] + 9)
    return scaled, every, gradient, fewer, jax.pmap(jnp.sin)(every[0]), every[0][1] + 1


@case
def eager_ops(n):
    x = jax.device_put(data(2 * n, 4), NamedSharding(grid(n), P("i", "j")))
    body = lambda v: lax.psum(jnp.sin(v), "j") + lax.axis_index("i")  # noqa: E731
    by_hand = jax.shard_map(body, mesh=grid(n), in_specs=P("i", "j"), out_specs=P("i"))(x)
    return x * 2, x.T, x.mean(0), x @ x.T, x[1], x + data(4), jnp.zeros_like(x), x.astype(jnp.int32), x.copy(), by_hand


@case
def unreduced_sums(n):
    with jax.set_mesh(mesh := grid(n, AxisType.Explicit)):
        x, w = put(data(n, 8), mesh, "i", "j"), put(data(8, 3), mesh, "j")
        partial = jnp.einsum("ab,bc->ac", x, w, out_sharding=P("i", None, unreduced={"j"}))
        return jax.reshard(partial + partial, P("i"))


@case
def transfers(n):
    devices = jax.devices()
    last = jax.device_put(data(2 * n, 2 * n), devices[-1])
    rows = jax.device_put(last, NamedSharding(line(n), P("i")))
    columns = jax.device_put(rows, NamedSharding(line(n), P(None, "i")))
    everywhere = jax.device_put(columns * 2, NamedSharding(grid(n), P()))
    half = jax.device_put(rows + 1, NamedSharding(Mesh(devices[n // 2 :], "i"), P("i")))
    piece = (rows * 3).addressable_shards[-1].data
    with jax.default_device(devices[1]):
        made = jnp.arange(3) + 1
    return last + 1, rows, columns, everywhere, half - 1, jax.device_put(rows, devices[1]), jnp.cos(piece), made


@case
def shards_that_share_memory(n):
    """Donating one array leaves the others as they were."""
    double = jax.jit(lambda v: v * 2, donate_argnums=0)
    whole = jnp.sin(jax.device_put(data(n, 4), NamedSharding(line(n), P("i"))))
    first, second = (jax.device_put(whole.addressable_shards[k].data, jax.devices()[1 - k]) for k in (0, 1))
    original = jnp.cos(data(5))
    return double(first), double(second), whole, double(jax.device_put(original, jax.devices()[1])), original


def describe(tree):
    """The leaves' shards in this process, and where each lies."""
    leaves = jax.tree.leaves(tree)
    shards = [sorted(leaf.addressable_shards, key=lambda shard: shard.device.id) for leaf in leaves]
    places = [[(shard.device.id, shard.index) for shard in own] for own in shards]
    return [np.stack([np.array(shard.data) for shard in own]) for own in shards], places


def run(name):
    return describe(CASES[name](jax.device_count()))
