"""Each of the kit's checks, on a component that is built to fail it."""

import itertools
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from unittest import SkipTest

import numpy as np
import pytest

import tectum
from tectum import Dataset, ops, testing
from tectum.compiler import Interpreter, Op, Operations

UNSEEDED = np.random.default_rng(0)
"""It goes on from one use to the next, as a global generator does."""


def failures(check, component, **settings):
    with pytest.raises(AssertionError, match=" fails ") as failure:
        check(component, **settings)
    return str(failure.value).partition(" fails ")[2].partition(".\n")[0].split(", ")


class Skewed(Operations):
    def __init__(self, dtype, fault):
        super().__init__(dtype)
        self.fault = fault
        if isinstance(fault, Op):
            self.pointwise = self.pointwise | {
                fault: lambda *x: 1.01 * Operations.pointwise[fault](*x)
            }

    def max(self, array):
        return array.min(axis=-1) if self.fault == "max" else super().max(array)

    def add_rows(self, target, index, rows):
        if self.fault == "add_rows":
            target[index] += rows  # an index that occurs twice is counted once
        else:
            super().add_rows(target, index, rows)


@dataclass(frozen=True)
class Twin(tectum.Backend):
    """The reference under another name, with one fault or none."""

    name = "twin"
    fault: object = None

    def compile(self, program):
        inner = Interpreter(program, Skewed(program.dtype, self.fault))
        return SimpleNamespace(rereads=inner.rereads, open=lambda batch: self.open(inner, batch))

    def open(self, inner, batch):
        changes = {"seed": {"seed": 0}, "rows": {"rows": None}}.get(self.fault, {})
        session = inner.open(batch._replace(**changes))
        if self.fault == "repeat":
            return SimpleNamespace(run=session.run, repeat=lambda: None)
        if self.fault == "bounds":
            return SimpleNamespace(run=lambda *arguments: shrugging(session.run, *arguments))
        return session


def shrugging(function, *arguments):
    try:
        function(*arguments)
    except tectum.DataError:
        return


@pytest.mark.parametrize(
    ("check", "fault"),
    [
        ("pointwise", Op.SOFTPLUS), ("reductions", "max"), ("products", Op.COS),
        ("look-ups", "add_rows"), ("bounds", "bounds"), ("noise", "seed"), ("scans", Op.SIN),
        ("loops", Op.MUL), ("grids", Op.SUB), ("rows", "rows"), ("gradient", Op.TANH),
        ("streaming", "repeat"),
    ],
)  # fmt: skip
def test_a_faulty_backend_fails_its_check(check, fault):
    assert check in failures(testing.check_backend, Twin(fault))


def test_a_backend_that_cannot_work_here_is_skipped_with_its_reason():
    def absent():
        raise tectum.BackendError("There is no driver.")

    with pytest.raises(SkipTest, match="unavailable here: There is no driver"):
        testing.check_backend(absent)


@dataclass(frozen=True)
class Cell(tectum.Layer):
    fault: str = ""

    def step(self, scope, x):
        def drawn(rng, shape):
            return (UNSEEDED if self.fault == "seeding" else rng).normal(size=shape)

        h = scope.state("h", 2)
        y = scope.update(h, ops.tanh(scope.dense("in", x, h, units=2, init=drawn)))
        match self.fault:
            case "gradient":
                return y * ops.stop_gradient(y) if scope.training else y
            case "batching":
                return y + ops.sum_rows(ops.sum_steps(y) if y.axis.has_steps else y)
            case "streaming":
                return y + ops.sum_steps(y) if y.axis.has_steps else y
        return y


@dataclass(frozen=True)
class Forgetful(tectum.Layer):
    """A file records only the fields that the constructor takes."""

    gain: float = field(default=1.0, init=False)

    def step(self, scope, x):
        return self.gain * x


def with_gain(component):
    object.__setattr__(component, "gain", 0.5)
    return component


@pytest.mark.parametrize(
    ("layer", "backend", "expected"),
    [
        (Cell("gradient"), Twin(), ["gradient"]),
        (Cell(), Twin(Op.TANH), ["gradient", "backends"]),
        (Cell("batching"), Twin(), ["batching", "streaming"]),
        (Cell("streaming"), Twin(), ["streaming"]),
        (Cell("seeding"), Twin(), ["seeding"]),
        (with_gain(Forgetful()), Twin(), ["saving"]),
    ],
)
def test_a_faulty_layer_fails_its_check(layer, backend, expected):
    assert failures(testing.check_layer, layer, backend=backend, inputs=2) == expected


@dataclass(frozen=True)
class Misfit(tectum.Loss):
    fault: str = ""
    gain: float = field(default=1.0, init=False)

    def value(self, scope, output, target):
        error = self.gain * ops.tanh(output - target)
        return ops.mean(error * (ops.stop_gradient(error) if self.fault == "gradient" else error))

    def decode(self, scope, output):
        return ops.log(-output) if self.fault == "decoding" else output


@dataclass(frozen=True)
class OnHost(tectum.HostLoss):
    fault: str = ""

    def parameter_shapes(self, outputs):
        return {"offset": (outputs,)}

    def value_and_gradient(self, parameters, output, target):
        error = output + parameters["offset"] - target
        for_own = {} if self.fault == "parameters" else {"offset": error.sum(0)}
        return (error**2).sum() / 2, error * (1 + (self.fault == "output")), for_own

    def decode(self, parameters, outputs):
        return [output[self.fault == "decoding" :] for output in outputs]


@pytest.mark.parametrize(
    ("loss", "backend", "check"),
    [
        (Misfit("gradient"), Twin(), "gradient"),
        (Misfit(), Twin(Op.TANH), "backends"),
        (Misfit("decoding"), Twin(), "decoding"),
        (with_gain(Misfit()), Twin(), "saving"),
        (OnHost("output"), Twin(), "gradient"),
        (OnHost("parameters"), Twin(), "gradient"),
        (OnHost("decoding"), Twin(), "decoding"),
    ],
)
def test_a_faulty_loss_fails_its_check(loss, backend, check):
    assert failures(testing.check_loss, loss, backend=backend) == [check]


@dataclass(frozen=True)
class Momentum:
    fault: str = ""
    solves: str = "differentiable"
    gain: float = field(default=1.0, init=False)

    def train(self, problem, state, seed, epoch):
        weights = problem.parameters.copy() if self.fault == "descent" else problem.parameters
        speed = ({} if self.fault == "resuming" else state).setdefault("speed", 0 * weights)
        for now in itertools.count(epoch):
            rng = UNSEEDED if self.fault == "seeding" else np.random.default_rng((seed, now))
            rows = rng.permutation(problem.examples)[:12]
            ((loss, gradient),) = problem.gradients(weights.copy, rows, (seed, now), None)
            speed += 0.5 * (gradient - speed)
            weights -= 0.1 * self.gain * speed
            yield {"loss": loss.item()}


@pytest.mark.parametrize(
    ("trainer", "backend", "expected"),
    [
        (Momentum("descent"), Twin(), ["descent"]),
        (Momentum("seeding"), Twin(), ["seeding", "resuming", "saving", "backends"]),
        (Momentum("resuming"), Twin(), ["resuming"]),
        (with_gain(Momentum()), Twin(), ["saving"]),
        (Momentum(), Twin(Op.MUL), ["backends"]),
    ],
)
def test_a_faulty_trainer_fails_its_check(trainer, backend, expected):
    assert failures(testing.check_trainer, trainer, backend=backend) == expected


def test_a_trainer_of_a_kind_that_nobody_poses_is_skipped_and_not_passed():
    with pytest.raises(SkipTest, match="problem of the kind 'riddles'"):
        testing.check_trainer(Momentum(solves="riddles"))


@dataclass
class Mean:
    """Creeps towards the mean target."""

    fault: str = ""
    epochs: int = 9
    backend: object = "auto"

    def learn(self, data, *, checkpoint=None, resume=False):
        if self.fault == "picky":
            raise tectum.DataError("It takes sequences.")
        self.history, self.value = (self.history, self.value) if resume else ([], 0.0)
        step = tectum.compile(lambda value, aim: 0.5 * (value + aim), self.backend)
        for _ in range(len(self.history), self.epochs):
            self.value = step(np.array([self.value]), data.y.mean()).item()
            self.history = [*self.history, {"loss": abs(self.value - data.y.mean())}]
        if self.fault == "seeding":
            self.value += UNSEEDED.normal()
        if self.fault == "resuming" and resume:
            self.value /= 2
        if checkpoint and self.fault != "checkpoint":
            checkpoint()

    @property
    def run_(self):
        parameters, epoch = np.array([self.value]), len(self.history)
        return tectum.Run("mean", 0, parameters, parameters, history=self.history, epoch=epoch)

    def infer(self, data):
        return np.full(len(data) - (self.fault == "infer"), self.value)

    def evaluate(self, data):
        return {"mse": np.nan if self.fault == "evaluate" else np.mean((data.y - self.value) ** 2)}

    def baseline(self, data):
        return {"other" if self.fault == "baseline" else "mse": 1.0}

    def describe(self):
        return {} if self.fault == "describe" else {"backend": "auto"}

    def set_params(self, **settings):
        vars(self).update(settings)

    def export(self):
        value = round(self.value, 1) if self.fault == "saving" else self.value
        return {"fault": self.fault, "value": value, "history": self.history}

    @classmethod
    def restore(cls, saved):
        model = cls()
        vars(model).update(saved)
        return model


@pytest.mark.parametrize(
    ("fault", "backend", "expected"),
    [
        ("checkpoint", Twin(), ["learning"]),
        ("describe", Twin(), ["learning"]),
        ("infer", Twin(), ["scoring"]),
        ("evaluate", Twin(), ["scoring"]),
        ("baseline", Twin(), ["scoring"]),
        ("seeding", Twin(), ["seeding", "resuming"]),
        ("saving", Twin(), ["saving", "resuming"]),
        ("resuming", Twin(), ["resuming"]),
        ("", Twin(Op.MUL), ["backends"]),
    ],
)
def test_a_faulty_model_fails_its_check(fault, backend, expected):
    assert failures(testing.check_model, Mean(fault), backend=backend) == expected


def test_a_model_is_told_which_methods_it_lacks():
    with pytest.raises(AssertionError, match="has evaluate, baseline"):
        testing.check_model(SimpleNamespace(learn=print))


def test_a_bare_model_must_come_back_from_its_file():
    class Lossy(SimpleNamespace):
        restore = classmethod(lambda cls, saved: cls(size=0))

        def export(self):
            return vars(self)

    assert failures(testing.check_model, Lossy(size=1)) == ["saving"]


def test_a_model_that_refuses_the_kits_tables_is_skipped_but_must_take_its_own_data():
    with pytest.raises(SkipTest, match=r"It takes sequences.*needs data="):
        testing.check_model(Mean("picky"))
    assert failures(testing.check_model, Mean("picky"), data=SOUND) == ["setup"]


SOUND = Dataset(np.ones((4, 3, 2)), np.ones((4, 3)), "regression", per_step=True)


@pytest.mark.parametrize(
    ("check", "make"),
    [
        ("inputs", lambda: SOUND.take(np.arange(0))),
        ("inputs", lambda: replace(SOUND, x=SOUND.x * np.nan)),
        ("inputs", lambda: replace(SOUND, test=replace(SOUND, x=SOUND.x[..., :1]))),
        ("targets", lambda: replace(SOUND, y=None)),
        ("targets", lambda: replace(SOUND, y=SOUND.y * np.inf)),
        ("targets", lambda: replace(SOUND, y=SOUND.y[:, :2])),
        ("targets", lambda: replace(SOUND, test=replace(SOUND, task="classification"))),
        ("seeding", lambda: replace(SOUND, x=UNSEEDED.normal(size=(4, 3, 2)))),
    ],
)
def test_a_faulty_data_set_fails_its_check(check, make):
    assert failures(testing.check_dataset, make) == [check]


@pytest.mark.parametrize(
    ("check", "component"),
    [
        (testing.check_backend, Twin()),
        (testing.check_layer, Cell()),
        (testing.check_loss, Misfit()),
        (testing.check_loss, OnHost()),
        (testing.check_trainer, Momentum()),
        (testing.check_model, Mean()),
        (testing.check_dataset, lambda: SOUND),
    ],
)
def test_without_their_faults_the_components_pass_every_check(check, component):
    assert {outcome.status for outcome in check(component, backend=Twin()).outcomes} == {"passed"}


@pytest.mark.parametrize(
    "kind", ["layer", "trainer", "environment", "loss", "backend", "model", "dataset"]
)
def test_a_component_of_another_kind_fails_at_setup(kind):
    with pytest.raises(AssertionError, match="setup: It gives a dict, which is not a"):
        getattr(testing, f"check_{kind}")({})


def test_a_check_that_is_excused_or_cannot_run_is_skipped_and_not_passed():
    excused = {"gradient": "It is a straight-through estimator."}
    report = testing.check_layer(Cell("gradient"), backend="numpy", excused=excused)
    assert list(report.reasons("passed")) == ["batching", "streaming", "seeding", "saving"]
    assert "reference itself" in report.reasons("skipped")["backends"]
    assert "straight-through" in report.reasons("skipped")["gradient"]
