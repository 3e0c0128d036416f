"""Work on a real Dask cluster, on loopback, gives what a serial run gives.

What the tests define is sent by value, as a notebook's code is: no worker can import this module.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from unittest import mock

import cloudpickle
import dask
import distributed
import gymnasium
import joblib
import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv

import tectum
from tectum import Dataset, Network, TectumError, Workers, ops
from tectum._cli.app import main
from tectum_evolve import minimize
from tectum_nn import NetworkRegressor, compare
from tectum_rl import Policy, rollout

pytestmark = [
    pytest.mark.filterwarnings("ignore:Too few seeds"),
    pytest.mark.filterwarnings("ignore::tectum.ConvergenceWarning"),
]
STUDY = {"layers": ["identity", "dense(8, tanh)"], "seeds": 4, "epochs": 3}


@dataclass(frozen=True)
class Fuse:
    """Kills the worker that is the ``after``-th to touch it, in the middle of its task."""

    folder: str
    after: int
    client: int

    def touch(self):
        for count in range(self.after) if os.getpid() != self.client else ():
            try:
                os.mkdir(f"{self.folder}/{count}")
            except FileExistsError:
                continue
            if count == self.after - 1:
                os.kill(os.getpid(), signal.SIGKILL)
            return


class Traced(np.ndarray):
    """Data that note each process in which they arrive."""

    def __reduce_ex__(self, protocol):
        return arrive, (np.asarray(self), self.log)


def arrive(array, log):
    with open(log, "a") as file:
        print(os.getpid(), file=file)
    return array


def traced(array, log):
    view = array.view(Traced)
    view.log = str(log)
    return view


def parabola(seed=0, examples=200):
    x = np.random.default_rng(seed).uniform(-1, 1, (examples, 2))
    return Dataset(x, x[:, 0] ** 2, "regression")


def scores(comparison):
    return [one.scores for one in comparison.candidates]


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def client():
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    with (
        mock.patch.dict(os.environ),  # Dask sets its workers' variables in this process too
        # On a busy machine, the cluster would give up on a worker that is still restarting.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "10m"}),
        local_cluster(n_workers=2) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client
    cloudpickle.unregister_pickle_by_value(sys.modules[__name__])


def local_cluster(**settings):
    # The scheduler serves HTTP even without a dashboard, so that too is kept to loopback.
    http = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    settings = {"protocol": "tcp", "threads_per_worker": 1, "scheduler_kwargs": http, **settings}
    return distributed.LocalCluster(host="127.0.0.1", dashboard_address=None, **settings)


@pytest.fixture
def on_cluster(client):
    client.wait_for_workers(2, timeout=120)
    yield lambda: joblib.parallel_config("dask", client=client)
    eventually(lambda: not jobs_held(client))


def jobs_held(client):
    return [name for name in client.cluster.scheduler.worker_plugins if "tectum" in name]


@pytest.fixture
def fuse(tmp_path):
    (folder := tmp_path / "fuse").mkdir()
    yield Fuse(str(folder), 4, os.getpid())
    assert len(list(folder.iterdir())) == 4, "no worker was killed"


@pytest.fixture
def add(monkeypatch):
    def add(registry, name, factory):
        monkeypatch.setattr(registry, "_added", dict(registry._added))
        registry.add(name, factory)

    return add


@pytest.fixture
def command(capsys):
    def command(*arguments, status=0):
        with pytest.raises(SystemExit) as ending:
            main([*arguments, "--json"])
        printed = capsys.readouterr()
        assert ending.value.code == status, printed.err
        return printed.err if status else json.loads(printed.out)

    return command


@pytest.mark.parametrize("data", [parabola(), parabola, "xor"], ids=["fixed", "drawn", "built-in"])
def test_compare_on_a_cluster_gives_the_serial_scores(on_cluster, data):
    with on_cluster():
        found = compare(data, **STUDY)
    assert scores(found) == scores(compare(data, **STUDY, jobs=1))


def test_compare_sends_its_data_to_each_worker_once(on_cluster, client, tmp_path):
    data, log = parabola(), tmp_path / "log"
    with on_cluster():
        compare(Dataset(traced(data.x, log), data.y, "regression"), **STUDY)
    assert sorted(map(int, log.read_text().split())) == sorted(client.run(os.getpid).values())


def test_the_bytes_sent_do_not_grow_with_the_generations(on_cluster, monkeypatch):
    table, sent = np.random.default_rng(0).random(250_000), []
    to_frames = distributed.comm.tcp.to_frames

    async def counted(*arguments, **options):
        frames = await to_frames(*arguments, **options)
        sent.append(sum(memoryview(frame).nbytes for frame in frames))
        return frames

    # The client and the scheduler both live in this process.
    monkeypatch.setattr(distributed.comm.tcp, "to_frames", counted)
    with on_cluster():
        found = minimize(lambda x: ((x - table.mean()) ** 2).sum(), [0, 0], max_evaluations=60)
    assert found.nit == 10
    assert sum(sent) / table.nbytes == pytest.approx(3, abs=0.4)  # the scheduler and two workers


def test_processes_of_this_machine_load_the_data_once_too(tmp_path):
    table = traced(np.arange(300_000.0), tmp_path / "log")
    with Workers(lambda: table.item, jobs=2) as workers:
        assert [list(workers.map(range(20))) for _ in range(3)] == [list(range(20))] * 3
    arrivals = (tmp_path / "log").read_text().split()
    assert len(arrivals) == len(set(arrivals)) <= 2


def test_compare_outlives_a_killed_worker_with_a_cell_and_loss_added_here(on_cluster, fuse, add):
    @dataclass(frozen=True)
    class Fused(tectum.Layer):
        units: int

        def step(self, scope, x):
            fuse.touch()
            return ops.tanh(scope.dense("drive", x, units=self.units))

    add(tectum.layers, "fused", Fused)
    add(tectum.losses, "my_loss", tectum.losses["huber"])
    study = STUDY | {"layers": ["identity", "residual(fused(2))"], "loss": "my_loss"}
    with on_cluster():
        found = compare(parabola(), **study)
    assert scores(found) == scores(compare(parabola(), **study, jobs=1))


def test_a_population_outlives_a_killed_worker(on_cluster, fuse):
    centre = np.linspace(0, 1, 500)  # rows as large as those that joblib would scatter

    def loss(x):
        fuse.touch()
        return ((x - centre) ** 2).sum()

    with on_cluster():
        found = minimize(loss, np.zeros(500), "snes", max_evaluations=100)
    serial = minimize(loss, np.zeros(500), "snes", max_evaluations=100)
    assert (found.x.tolist(), found.failures) == (serial.x.tolist(), 0)


def test_a_policy_outlives_a_killed_worker_in_an_environment_added_here(on_cluster, fuse, add):
    class Fused(CartPoleEnv):
        def reset(self, **options):
            fuse.touch()
            return super().reset(**options)

    add(tectum.environments, "fused", Fused)
    settings = {"trainer": "snes", "epochs": 4, "max_steps": 60}
    with on_cluster():
        found = Policy(["gru(3)"], **settings).fit("fused")
    serial = Policy(["gru(3)"], **settings).fit("fused")
    np.testing.assert_equal(found.normaliser_, serial.normaliser_)
    np.testing.assert_equal(found.network_.parameters, serial.network_.parameters)


@pytest.mark.parametrize(
    ("name", "inputs", "outputs"), [("Slow-v0", 4, 2), ("double_pole", 6, 1), ("Hopper-v5", 11, 3)]
)
def test_rollouts_on_a_cluster_give_the_serial_returns(
    on_cluster, monkeypatch, name, inputs, outputs
):
    spec = gymnasium.envs.registration.EnvSpec("Slow-v0", CartPoleEnv, max_episode_steps=30)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    policy = Network(inputs, [f"dense({outputs})"])
    population = np.random.default_rng(0).normal(size=(21, policy.parameters.size))
    with on_cluster():
        found = rollout(name, policy, population, seed=range(21), max_steps=200)
    serial = rollout(name, policy, population, seed=range(21), max_steps=200)
    np.testing.assert_equal(vars(found), vars(serial))


def test_a_population_on_data_is_shared_among_the_workers(on_cluster, client):
    data, counts = parabola(), client.cluster.scheduler.workers.values
    settings = {"trainer": "cmaes", "epochs": 5, "backend": "cpu(threads=1)"}
    before = client.cluster.scheduler.n_tasks
    with on_cluster():
        found = NetworkRegressor(["dense(3, tanh)"], **settings).fit(data.x, data.y)
    assert client.cluster.scheduler.n_tasks - before == 5 * 2 * len(counts())
    serial = NetworkRegressor(["dense(3, tanh)"], **settings).fit(data.x, data.y)
    np.testing.assert_equal(found.predict(data.x), serial.predict(data.x))


NOTEBOOK = """
import dataclasses, os, signal, sys, distributed, joblib, tectum, tectum_nn

@dataclasses.dataclass(frozen=True)
class Squash(tectum.Layer):
    def step(self, scope, x):
        return tectum.ops.tanh(scope.dense("drive", x, units=4))

def scores(**options):
    found = tectum_nn.compare("xor", layers=["identity", Squash()], seeds=2, epochs=2, **options)
    return [one.scores for one in found.candidates]

with joblib.parallel_config("dask", client=distributed.Client(sys.argv[1])):
    print(scores() == scores(jobs=1), flush=True)
    scores(progress=lambda *_: os.kill(os.getpid(), signal.SIGKILL))
"""


def test_a_cell_from_main_arrives_and_a_killed_client_leaves_nothing(on_cluster, client):
    script = [sys.executable, "-c", NOTEBOOK, client.scheduler.address]
    ended = subprocess.run(script, capture_output=True, text=True, check=False)
    assert (ended.stdout, ended.returncode) == ("True\n", -signal.SIGKILL), ended.stderr
    eventually(lambda: not jobs_held(client))


@pytest.mark.parametrize(
    "arguments",
    [
        ["train", "Acrobot-v1", "--model=policy(max_steps=90)", "--trainer=ars", "--epochs=2"],
        ["compare", "xor", "--layer=identity", "--layer=dense(4)", "--seeds=2", "--epochs=2"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_command_takes_jobs_and_a_scheduler(on_cluster, client, command, arguments):
    def results(*options):
        found = command(*arguments, *options)
        return found.get("test") or [one["scores"] for one in found["candidates"]]

    before, serial = client.cluster.scheduler.n_tasks, results("--jobs=1")
    assert results("--jobs=2") == serial
    assert client.cluster.scheduler.n_tasks == before
    assert results(f"--scheduler={client.scheduler.address}") == serial
    assert client.cluster.scheduler.n_tasks > before


def test_jobs_limits_the_tasks_that_a_cluster_runs_at_once():
    def nap(_):
        began = time.monotonic()
        time.sleep(0.05)
        return began, time.monotonic()

    with (
        local_cluster(n_workers=1, threads_per_worker=4, processes=False) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        joblib.parallel_config("dask", client=client, n_jobs=2),
        Workers(lambda: nap) as workers,
    ):
        spans = list(workers.map(range(8)))
    assert max(sum(a <= began < b for a, b in spans) for began, _ in spans) <= 2


def test_workers_within_a_worker_do_their_tasks_in_place(on_cluster):
    def inner():
        with Workers(lambda: abs) as workers:
            return workers.are_used, list(workers.map([-1]))

    with on_cluster():
        assert joblib.Parallel()(joblib.delayed(inner)() for _ in range(3)) == [(False, [1])] * 3


def test_what_cannot_reach_a_worker_is_named(on_cluster):
    class Absent:
        def __reduce__(self):
            return __import__, ("only_on_the_client",)

    for held, message in (threading.Lock(), "be sent.*lock"), (Absent(), "lacks.*only_on_the"):
        refused = pytest.raises(TectumError, match=message)
        with on_cluster(), Workers(lambda held=held: held) as workers, refused:
            list(workers.map([0]))


def test_a_scheduler_that_cannot_be_used_gets_one_plain_message(command, monkeypatch):
    def refusal(address):
        return command("train", "xor", f"--scheduler={address}", status=2)

    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        deaf.bind(("127.0.0.1", 0))
        assert "No Dask scheduler answers" in refusal(f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert "No Dask scheduler answers" in refusal("pigeon://127.0.0.1")
    assert "--scheduler is empty" in refusal("")
    assert "not 0" in command("train", "xor", "--jobs=0", status=2)
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install distributed" in refusal("tcp://127.0.0.1:0")


def test_a_cluster_without_workers_is_refused():
    with (
        local_cluster(n_workers=0) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        joblib.parallel_config("dask", client=client, wait_for_workers_timeout=0.1),
        pytest.raises(TectumError, match="has no workers"),
    ):
        Workers(lambda: abs)


@pytest.mark.filterwarnings("ignore:.*fork:")
def test_workers_run_on_a_backend_of_joblib_that_cannot_stream_its_results():
    with joblib.parallel_config("multiprocessing", n_jobs=2), Workers(lambda: abs) as workers:
        assert list(workers.map([-1, 2, -3])) == [1, 2, 3]
