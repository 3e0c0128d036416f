"""The checks that come from Gymnasium, scikit-learn and plugins, on components built to fail."""

from dataclasses import dataclass

import gymnasium
import numpy as np
import pytest

from tectum import testing
from tectum_eqprop import Hopfield
from tectum_nn import NetworkRegressor
from tectum_ssvm import Surrogate


class Drift(gymnasium.Env):
    """Its later faults begin at the third step, which Gymnasium's checks never reach."""

    action_space = gymnasium.spaces.Discrete(2)
    observation_space = gymnasium.spaces.Box(-1, 1)
    unseeded = np.random.default_rng(0)

    def __init__(self, fault=""):
        self.fault = fault

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.zeros(1, np.float32), None if self.fault == "info" else {}

    def step(self, action):
        self.steps += 1
        fault = self.fault if self.steps > 2 else ""
        rng = type(self).unseeded if fault == "unseeded" else self.np_random
        place = np.float32([rng.uniform() + (fault == "escapes")])
        return place, np.nan if fault == "reward" else 1.0, self.steps > 9, False, {}


@pytest.mark.parametrize(
    ("fault", "check"),
    [("info", "gymnasium"), ("escapes", "spaces"), ("reward", "spaces"), ("unseeded", "seeding")],
)
def test_a_faulty_environment_fails_its_check(fault, check):
    assert len(testing.check_environment(Drift()).reasons("passed")) == 3
    with pytest.raises(AssertionError, match=f"Drift fails {check}\\."):
        testing.check_environment(Drift(fault))


class Meddling(NetworkRegressor):
    def fit(self, X, y, sample_weight=None):
        self.patience = 7
        return super().fit(X, y, sample_weight)


def test_an_estimator_that_changes_its_settings_fails_a_check_of_scikit_learn():
    with pytest.raises(AssertionError, match=r"fails .*check_estimators_overwrite_params"):
        testing.check_model(Meddling(epochs=2))


@dataclass(frozen=True)
class Root(Surrogate):
    """It is concave, and says so unless that is its fault."""

    fault: str = ""
    convex = property(lambda self: self.fault == "shape")

    def value(self, z):
        return np.sqrt(z) * (1 + (self.fault == "gradient"))

    def gradient(self, z):
        return 0.5 * z**-0.5

    def second_derivative(self, z):
        return -0.25 * z**-1.5 * (1 + (self.fault == "second derivative"))


@pytest.mark.parametrize("fault", ["gradient", "second derivative", "shape"])
def test_a_faulty_surrogate_fails_the_check_that_ssvm_adds(fault):
    assert len(testing.check_loss(Root()).reasons("passed")) == 3
    with pytest.raises(AssertionError, match=f"Root fails {fault}\\."):
        testing.check_loss(Root(fault))


@dataclass(frozen=True)
class Astray(Hopfield):
    """Its states are not held at a minimum of the energy."""

    def confine(self, layer, s):
        return 0.5 * s


class Unsaved(Hopfield):
    def __init__(self, gain=1.0):
        super().__init__()
        vars(self)["gain"] = gain

    def value(self, p, s):
        return super().value(p, (self.gain * s[0], *s[1:]))


@pytest.mark.parametrize(("energy", "check"), [(Astray(4), "gradient"), (Unsaved(0.5), "saving")])
def test_a_faulty_energy_fails_the_check_that_eqprop_adds(energy, check):
    with pytest.raises(AssertionError, match=f"fails {check}\\."):
        testing.check_model(energy)
