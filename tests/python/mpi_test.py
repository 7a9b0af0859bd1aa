"""Several processes under mpirun."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import sharded
from backends import Backend, difference
from jax_process_test import run
from launcher import LOOPBACK, TRAINING, free_address, losses_of, mpirun, train

BRAZE = (sys.executable, "-m", "braze")

JOIN = """
import os, sys
import jax, numpy as np
rank, size = int(os.environ["PMI_RANK"]), int(os.environ["PMI_SIZE"])
jax.distributed.initialize(sys.argv[1], size, rank, coordinator_bind_address=sys.argv[1])
total = jax.pmap(lambda x: jax.lax.psum(x, "i"), "i")
"""

REPLICATED = """
HloModule m{header}
sum {{
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b)
}}
ENTRY main {{
  x = f32[3] parameter(0)
  total = f32[3] all-reduce(x), replica_groups={{}}, to_apply=sum
  id = u32[] replica-id()
  ROOT both = (f32[3], u32[]) tuple(total, id)
}}
"""


def on_ranks(ranks, script, *arguments, **options):
    return mpirun(ranks, sys.executable, "-c", JOIN + script, free_address(), *arguments, **options)


@pytest.fixture(scope="module")
def one_process():
    with Backend("braze", JAX_NUM_CPU_DEVICES="2", BRAZE_NUM_THREADS="2") as backend:
        yield backend


@pytest.mark.parametrize("api", ["pmap", "shard_map"])
def test_training_on_two_ranks_gives_the_losses_of_one_process(api, one_process):
    arguments = (f"--api={api}", "--steps=20", f"--coordinator={free_address()}")
    done = mpirun(2, sys.executable, TRAINING, *arguments, BRAZE_NUM_THREADS="1")
    assert (done.returncode, done.stderr) == (0, "")
    assert "2 devices" in done.stdout
    assert losses_of(done.stdout) == losses_of(one_process.call(train, api))


@pytest.mark.parametrize("ranks", [2, 4])
def test_every_case_gives_the_shards_of_one_process(ranks, tmp_path):
    script = f"""
import pickle
sys.path.insert(0, {str(Path(__file__).parent)!r})
import sharded
with open(f"{{sys.argv[2]}}/{{rank}}", "wb") as file:
    pickle.dump({{name: sharded.run(name) for name in sharded.ACROSS_PROCESSES}}, file)"""
    done = on_ranks(ranks, script, tmp_path, JAX_NUM_CPU_DEVICES=str(4 // ranks))
    assert done.returncode == 0, done.stderr
    by_rank = [pickle.loads((tmp_path / str(rank)).read_bytes()) for rank in range(ranks)]
    with Backend("braze", JAX_NUM_CPU_DEVICES="4") as together:
        for name in sharded.ACROSS_PROCESSES:
            values = [np.concatenate(parts) for parts in zip(*(own[name][0] for own in by_rank))]
            assert difference(values, together.call(sharded.run, name)[0]) is None, name


def test_multihost_utilities():
    script = """
from jax.experimental import multihost_utils as hosts
hosts.sync_global_devices("start")
gathered = hosts.process_allgather(np.array([rank, 7]))
everywhere = jax.device_put(np.arange(2), jax.NamedSharding(jax.make_mesh((2,), ("i",)), jax.P()))
own = jax.numpy.arange(2) + rank
if rank == 1:
    print(jax.devices(), gathered.tolist(), everywhere, own, own.device)
assert hosts.broadcast_one_to_all(np.array(rank + 5)) == 5"""
    done = on_ranks(2, script)
    assert done.returncode == 0, done.stderr
    assert done.stdout == "[CpuDevice(id=0), CpuDevice(id=2048)] [[0, 7], [1, 7]] [0 1] [1 2] cpu:2048\n"


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("os.kill(os.getpid(), 9)", "signal 9"),
        ("raise ValueError", "rank 1 has failed or exited, and rank 0 waits for it"),
        ("sys.exit(0)", "rank 1 has failed or exited, and rank 0 waits for it"),
    ],
)
def test_the_others_stop_when_a_rank_dies(ending, message):
    script = f"""
for step in range(10):
    if (rank, step) == (1, 5):
        {ending}
    total(np.ones((1, 100_000)))
print("finished")"""
    done = on_ranks(2, script, timeout=60)
    assert done.returncode != 0
    assert "finished" not in done.stdout
    assert message in done.stdout + done.stderr


def test_a_rank_whose_program_fails_stops_the_others_though_it_lives():
    script = """
import time
def check(x):
    assert rank == 0
    return x
checked = jax.pmap(lambda x: jax.lax.psum(jax.pure_callback(check, jax.ShapeDtypeStruct((), x.dtype), x), "i"), "i")
try:
    checked(np.ones(1))
except Exception as error:
    if rank == 0:
        print(error, flush=True)
        os._exit(3)
    time.sleep(100)"""
    done = on_ranks(2, script, timeout=60)
    assert done.returncode != 0
    assert "rank 1 has failed or exited" in done.stdout


def with_no_arguments(before="", after=""):
    return f"""
import os
import braze.distributed, jax, numpy as np
is_last = os.environ.get("PMI_RANK") == "1"
{before}
braze.distributed.initialize()
{after}
total = jax.pmap(lambda x: jax.lax.psum(x, "i"), "i")(np.array([jax.process_index() + 1]))
if jax.process_index() == 0:
    print(total, "libmpi" in open("/proc/self/maps").read())"""


def test_initialize_finds_the_ranks_and_needs_no_mpi_alone():
    done = mpirun(2, sys.executable, "-c", with_no_arguments())
    assert (done.returncode, done.stdout, done.stderr) == (0, "[3] True\n", "")
    assert run(with_no_arguments(), JAX_PLATFORMS="braze")[0] == "[1] False\n"


@pytest.mark.parametrize(
    ("when", "seconds", "message"),
    [("before", "1", "not all ranks have started MPI within 1 s"), ("after", "60", "rank 1 has failed or exited")],
)
def test_the_others_stop_when_a_rank_fails_before_it_uses_devices(when, seconds, message):
    script = with_no_arguments(**{when: "assert not is_last"})
    done = mpirun(2, sys.executable, "-c", script, timeout=60, BRAZE_MPI_START_TIMEOUT=seconds)
    assert done.returncode != 0
    assert message in done.stderr


def test_processes_that_no_launcher_started_are_refused():
    script = """
import jax
from jax._src import distributed
distributed.global_state.num_processes = 2
jax.devices()"""
    assert "start the processes with mpirun" in run(script, JAX_PLATFORMS="braze", **LOOPBACK)[1]
    assert "BRAZE_MPI_LIBRARY: /no/mpi.so" in run(script, JAX_PLATFORMS="braze", BRAZE_MPI_LIBRARY="/no/mpi.so")[1]


@pytest.mark.parametrize(("header", "replicas", "shared"), [("", 2, True), (", replica_count=4", 4, False)])
def test_command_line_runs_a_replicated_program(header, replicas, shared, tmp_path):
    (model := tmp_path / "m.hlo").write_text(REPLICATED.format(header=header))
    rows = np.arange(3 * replicas, dtype=np.float32).reshape(-1, 3)
    np.save(tmp_path / "x.npy", rows[1] if shared else rows)
    done = mpirun(2, *BRAZE, "run", model, f"--input=x={tmp_path}/x.npy", "-o", tmp_path / "out.npz")
    assert (done.returncode, done.stderr, done.stdout.count("result 0")) == (0, "", 1)
    totals, ids = np.load(tmp_path / "out.npz").values()
    assert totals.tolist() == [(2 * rows[1] if shared else rows.sum(0)).tolist()] * replicas
    assert ids.tolist() == list(range(replicas))


def test_command_line_times_on_all_ranks_and_refuses_an_uneven_share(tmp_path):
    (model := tmp_path / "m.hlo").write_text(REPLICATED.format(header=", replica_count=2"))
    timed = mpirun(2, *BRAZE, "bench", model, "--seconds=0.05")
    assert (timed.returncode, timed.stdout.count("median")) == (0, 1)
    refused = mpirun(3, *BRAZE, "run", model)
    assert refused.returncode != 0
    assert "for 2 devices, which 3 processes cannot share equally" in refused.stderr
