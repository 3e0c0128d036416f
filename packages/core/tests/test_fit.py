import itertools
import math
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

import tectum
from tectum import DivergenceError, Run, SpecError, _fit, fit

pytestmark = pytest.mark.usefixtures("site")


class Line:
    """One parameter, whose validation loss is its distance from ``best``."""

    kinds = ("toy",)

    def __init__(self, best=None, size=1):
        self.parameters, self.best = np.zeros(size), best

    def validate(self):
        return {} if self.best is None else {"loss": abs(self.parameters[0] - self.best)}


@dataclass
class Walker:
    """Adds one in each epoch, so the parameter tells which epoch it is from."""

    solves = "toy"
    last: float = math.inf
    mishap: object = None

    def train(self, problem, state, seed, epoch):
        while problem.parameters[0] < self.last:
            problem.parameters += 1
            yield {"loss": 1 / problem.parameters[0]}
        if self.mishap is not None:
            problem.parameters += 0.5
            yield self.mishap(problem)


class Wanderer:
    """Has both state and noise."""

    solves = "toy"

    def train(self, problem, state, seed, epoch):
        velocity = state.setdefault("velocity", np.zeros(1))
        for now in itertools.count(epoch):
            velocity += np.random.default_rng((seed, now)).normal(size=1)
            problem.parameters += velocity
            yield {"loss": velocity[0] ** 2}


class Saved(SimpleNamespace):
    def export(self):
        return self.run.export()

    @classmethod
    def restore(cls, saved):
        return cls(run=Run.restore(saved))


def press_ctrl_c(problem):
    raise KeyboardInterrupt


def overflow(problem):
    problem.parameters[0] = math.inf
    return {"loss": 0.0}


def scores_of(run):
    return [{k: v for k, v in record.items() if k != "seconds"} for record in run.history]


@pytest.fixture
def slow_clock(monkeypatch):
    """Each epoch takes 0.4 s."""

    class Clock:
        now = 0.0

        @tectum.hookimpl
        def tectum_run_progress(self):
            self.now += 0.4

    clock = Clock()
    monkeypatch.setattr(_fit, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    with tectum.plugged_in(clock):
        yield


def test_without_validation_the_last_epoch_is_kept():
    problem = Line()
    run = fit(problem, Walker(), epochs=2, patience=1)
    assert (problem.parameters[0], run.stopped) == (2, "epochs")
    assert scores_of(run) == [{"epoch": 1, "loss": 1}, {"epoch": 2, "loss": 0.5}]


def test_early_stopping_restores_the_best_weights():
    problem = Line(best=3.2)
    run = fit(problem, Walker(), epochs=50, patience=4)
    assert (run.epoch, run.best_epoch, run.stopped) == (7, 3, "patience")
    assert (problem.parameters[0], run.parameters[0]) == (3, 7)


def test_a_trainer_that_returns_has_converged():
    run = fit(Line(), Walker(last=3), epochs=50)
    assert (run.epoch, run.stopped) == (3, "converged")


def test_the_time_limit_ends_a_run_after_a_whole_epoch(slow_clock):
    run = fit(Line(), Walker(), epochs=50, max_seconds=1)
    assert (run.epoch, run.stopped) == (3, "time")


@pytest.mark.parametrize("pause", range(9))
def test_a_run_resumed_from_a_file_equals_an_unbroken_one(tmp_path, pause):
    whole, resumed, path = Line(best=-3), Line(best=-3), tmp_path / "run"
    expected = fit(whole, Wanderer(), epochs=8, seed=5)
    tectum.save(Saved(run=fit(Line(best=-3), Wanderer(), epochs=pause, seed=5)), path)
    run = fit(resumed, Wanderer(), epochs=8, resume=tectum.load(path, models=[Saved]).run)
    assert expected.best_epoch < 8
    assert scores_of(run) == scores_of(expected)
    assert (resumed.parameters, run.parameters) == (whole.parameters, expected.parameters)


def test_checkpoints_see_the_best_weights_and_leave_training_undisturbed(slow_clock):
    problem, seen = Line(best=2), []

    def checkpoint(run):
        seen.append((run.epoch, problem.parameters[0], run.parameters[0], run.stopped))

    fit(problem, Walker(), epochs=7, checkpoint=checkpoint)
    assert seen == [(3, 2, 3, ""), (6, 2, 6, ""), (7, 2, 7, "epochs")]


def test_a_checkpoint_from_midway_can_be_resumed_twice_alike(slow_clock):
    runs = []
    expected = fit(Line(), Wanderer(), epochs=8, checkpoint=runs.append)
    assert runs[0].epoch < 8
    for _ in range(2):
        assert scores_of(fit(Line(), Wanderer(), epochs=8, resume=runs[0])) == scores_of(expected)


@pytest.mark.parametrize(
    ("mishap", "error", "stopped"),
    [
        (press_ctrl_c, KeyboardInterrupt, "interrupted"),
        (lambda problem: {"loss": math.nan}, DivergenceError, "diverged"),
        (overflow, DivergenceError, "diverged"),
        (lambda problem: 1 / 0, ZeroDivisionError, "error"),
    ],
)
@pytest.mark.parametrize("finished", [0, 3])
def test_a_mishap_loses_only_the_unfinished_epoch(mishap, error, stopped, finished):
    problem, runs = Line(), []
    with pytest.raises(error):
        fit(problem, Walker(finished, mishap), epochs=9, checkpoint=runs.append)
    assert problem.parameters[0] == finished
    endings = [(run.epoch, len(run.history), run.stopped) for run in runs if run.stopped]
    assert endings == ([(3, 3, stopped)] if finished else [])


def test_a_validation_loss_that_is_not_finite_ends_the_run_with_advice():
    with pytest.raises(DivergenceError, match=r"epoch 1.*Lower the learning rate"):
        fit(Line(best=math.nan), Walker(), epochs=3)


def test_an_observer_hears_of_each_epoch_and_of_the_end_even_if_saving_fails():
    heard = []

    class Observer:
        @tectum.hookimpl
        def tectum_run_start(self, run, epochs):
            heard.append((run.epoch, epochs))

        @tectum.hookimpl
        def tectum_run_progress(self, record):
            heard.append(record["validation_loss"])

        @tectum.hookimpl
        def tectum_run_end(self, run):
            heard.append(run.stopped)

    with tectum.plugged_in(Observer()), pytest.raises(ZeroDivisionError):
        fit(Line(best=5), Walker(), epochs=2, checkpoint=lambda run: run.stopped and 1 / 0)
    assert heard == [(0, 2), 4, 3, "epochs"]


def test_a_trainer_of_the_wrong_kind_is_answered_with_those_that_fit(site):
    site.install("faulty", "import no_such_module", trainers={"broken": "Trainer"})
    tectum.trainers.add("walker", Walker)
    tectum.trainers.add("other", type("Other", (), {"solves": "energy"}))
    with pytest.raises(SpecError, match=r"other cannot train .* toy\. Trainers that can: walker\."):
        fit(Line(), "other", epochs=1)


def test_a_run_resumes_only_with_its_own_trainer_and_size():
    run = fit(Line(), Walker(), epochs=1)
    with pytest.raises(SpecError, match="trained by Walker, so Wanderer cannot"):
        fit(Line(), Wanderer(), epochs=2, resume=run)
    with pytest.raises(SpecError, match="another number of parameters"):
        fit(Line(size=2), Walker(), epochs=2, resume=run)


@pytest.mark.parametrize("bad", [{"epochs": -1}, {"epochs": 2.5}, {"patience": 0}, {"seed": -1}])
def test_a_setting_that_is_no_count_is_refused(bad):
    with pytest.raises(SpecError, match=f"{next(iter(bad))} must be a whole number"):
        fit(Line(), Walker(), **{"epochs": 1, **bad})
