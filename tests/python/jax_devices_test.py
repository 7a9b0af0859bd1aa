"""Several devices in one process."""

import signal
import threading
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import sharded
from backends import Backend, difference
from jax import lax
from jax.sharding import PartitionSpec as P
from jax_process_test import run, start
from launcher import losses_of, train

# With 2 devices each gets a team of threads, and with 8 they outnumber the threads.
THREADS = {2: "5", 4: "4", 8: "3"}


@pytest.fixture(scope="module", params=THREADS)
def backends(request):
    variables = {"JAX_NUM_CPU_DEVICES": str(request.param), "BRAZE_NUM_THREADS": THREADS[request.param]}
    with Backend("braze", **variables) as braze, Backend("cpu", **variables) as stock:
        yield braze, stock


@pytest.fixture(scope="module")
def four():
    with Backend("braze", JAX_NUM_CPU_DEVICES="4", BRAZE_NUM_THREADS="2") as backend:
        yield backend


@pytest.mark.parametrize("name", sharded.CASES)
def test_values_and_shardings_are_the_stock_ones(name, backends):
    (values, places), (expected_values, expected_places) = (backend.call(sharded.run, name) for backend in backends)
    assert places == expected_places
    assert difference(values, expected_values) is None


@pytest.mark.parametrize("api", ["pmap", "shard_map"])
def test_training_matches_the_stock_backend(api, backends):
    ours, expected = (losses_of(backend.call(train, api)) for backend in backends)
    assert len(ours) == 2
    np.testing.assert_allclose(ours, expected, rtol=1e-5)


def four_chains():
    import numpyro
    from numpyro.infer import HMC, MCMC

    def model():
        numpyro.sample("y", numpyro.distributions.Normal(numpyro.sample("x", numpyro.distributions.Normal())), obs=3.0)

    # Without adaptation, rounding does not make the chains part. The progress bar is a callback from each shard.
    kernel = HMC(
        model, step_size=0.3, num_steps=4, trajectory_length=None, adapt_step_size=False, adapt_mass_matrix=False
    )
    mcmc = MCMC(kernel, num_warmup=10, num_samples=40, num_chains=4, chain_method="parallel")
    mcmc.run(jax.random.key(0))
    return sharded.describe(mcmc.get_samples(group_by_chain=True))


def test_numpyro_draws_the_stock_samples_in_four_parallel_chains(four):
    with Backend("cpu", JAX_NUM_CPU_DEVICES="4") as stock:
        (values, places), (expected_values, expected_places) = four.call(four_chains), stock.call(four_chains)
    assert (values[0].shape, places) == ((4, 1, 40), expected_places)
    assert difference(values, expected_values) is None


@pytest.mark.parametrize(
    ("preamble", "variables"),
    [
        ("", {"XLA_FLAGS": "--xla_cpu_enable_fast_math=false --xla_force_host_platform_device_count=3"}),
        ("jax.config.update('jax_num_cpu_devices', 3)", {"XLA_FLAGS": "--xla_force_host_platform_device_count=5"}),
    ],
)
def test_device_count_without_mpi(preamble, variables):
    script = f"""
import jax
{preamble}
print(jax.devices(), jax.pmap(lambda x: jax.lax.psum(x, 'i'), 'i')(jax.numpy.arange(3)))
print('libmpi' in open('/proc/self/maps').read())"""
    output, _ = run(script, JAX_PLATFORMS="braze", **variables)
    assert output == "[CpuDevice(id=0), CpuDevice(id=1), CpuDevice(id=2)] [3 3 3]\nFalse\n"


def addresses(array):
    return [shard.data.unsafe_buffer_pointer() for shard in array.addressable_shards]


def addresses_through_calls():
    x = sharded.put(sharded.data(4, 1024), sharded.line(4), "i")
    step = jax.jit(sharded.mapped(lambda v: v - lax.pmean(v, "i"), sharded.line(4)), donate_argnums=0)
    jnp.sin(x)
    before = addresses(x)
    jnp.cos(x)
    return before, addresses(x), addresses(step(x))


def test_shards_become_views_of_one_allocation_that_donation_reuses(four):
    before, after, result = four.call(addresses_through_calls)
    assert np.diff(before).tolist() == [4096] * 3
    assert before == after == result


def threads_that_meet():
    """Returns only if two shards run at once."""
    barrier, seen = threading.Barrier(2, timeout=60), []

    def meet(index):
        barrier.wait()
        seen.append((int(index), threading.get_ident()))

    jax.pmap(lambda x: jax.debug.callback(meet, x))(np.arange(2))
    return seen


def test_shards_and_their_callbacks_run_in_parallel(four):
    indices, threads = zip(*four.call(threads_that_meet))
    assert (sorted(indices), len(set(threads))) == ([0, 1], 2)


def failures():
    def fail_on_one(x):
        if x == 2:
            raise ValueError("no twos")
        return x

    def calls_back(x):
        return lax.psum(jax.pure_callback(fail_on_one, jax.ShapeDtypeStruct((), x.dtype), x), "i")

    def strays(x):
        return lax.cond(x == 2, lambda: x, lambda: x + lax.psum(x, "i"))

    outcomes = []
    for function in (jax.pmap(calls_back, "i"), jax.pmap(strays, "i")):
        try:
            function(np.arange(4))
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            outcomes.append(str(error))
        outcomes.append(function(np.array([0, 1, 3, 4])).tolist())
    return outcomes


def test_a_failing_or_straying_device_is_an_error_and_the_next_call_works(four):
    failed, first, strayed, second = four.call(failures)
    assert "no twos" in failed
    assert "collective of the devices {0,1,2,3} that not all of them reach" in strayed
    assert (first, second) == ([8] * 4, [8, 9, 11, 12])


def sums_from_threads():
    x = sharded.put(sharded.data(4, 100_000), sharded.line(4), "i")
    function = sharded.mapped(lambda v: lax.psum(jnp.sin(v), "i"), sharded.line(4))
    results = set()

    def call():
        results.update([row.tobytes() for _ in range(20) for row in np.array(function(x))])

    threads = [threading.Thread(target=call) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return len(results)


def test_every_device_call_and_thread_gets_the_same_bits(four):
    assert four.call(sums_from_threads) == 1


def along_an_axis_of_one():
    """The stock backend fails on this."""
    with jax.set_mesh(mesh := jax.make_mesh((1, 4), ("i", "j"), axis_types=(jax.sharding.AxisType.Auto,) * 2)):
        body = jax.shard_map(
            lambda v: lax.all_gather(v, "i") + lax.psum(v, "i"), out_specs=P("i"), in_specs=P("i"), axis_names={"i"}
        )
        return jax.jit(body)(sharded.put(np.arange(2.0), mesh, "i")).tolist()


def test_collectives_along_an_axis_of_one_device(four):
    assert four.call(along_an_axis_of_one) == [[0, 2]]


def through_a_saved_executable():
    from jax.experimental import serialize_executable

    x = sharded.put(np.arange(8.0).reshape(4, 2), sharded.line(4), "i")
    compiled = sharded.mapped(lambda v: lax.psum(v, "i"), sharded.line(4), outputs=P()).lower(x).compile()
    return serialize_executable.deserialize_and_load(*serialize_executable.serialize(compiled))(x).tolist()


def test_a_sharded_executable_can_be_saved(four):
    assert four.call(through_a_saved_executable) == [[12, 16]]


def texts_of_executables():
    x = sharded.put(np.arange(4.0), sharded.line(4), "i")
    constrained = jax.jit(lambda v: lax.with_sharding_constraint(v * 2, x.sharding))
    functions = jax.jit(jnp.sin), constrained, sharded.mapped(jnp.sin, sharded.line(4))
    return [function.lower(x).compile().as_text() for function in functions]


def test_the_text_of_a_sharded_executable_is_none_if_jaxlib_cannot_print_it(four):
    plain, *others = four.call(texts_of_executables)
    assert "sine" in plain
    assert others == [None, None]


def test_ctrl_c_stops_a_loop_on_another_thread():
    script = """
import jax, numpy as np
spin = jax.pmap(lambda x: jax.lax.while_loop(lambda v: v != 0, lambda v: v * 5 + 4, x))
spin(np.zeros(2, np.uint32))
try:
    print('ready', flush=True)
    spin(np.arange(2, dtype=np.uint32))
except KeyboardInterrupt:
    print('stopped')"""
    with start("-c", script, JAX_PLATFORMS="braze", JAX_NUM_CPU_DEVICES="2") as process:
        try:
            assert process.stdout.readline() == "ready\n"
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "stopped\n"
        finally:
            process.kill()
