"""The model that is trained on an environment, saved, and scored on new episodes."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np

import tectum
from tectum import Array, Backend, DataError, Dataset, Layer, Network, Run, Scores, Spec, Trainer
from tectum.settings import Checked, Finite, Flag, Size, number
from tectum_rl._defaults import build_network, choose_layers, choose_trainer, locomotion_bonus
from tectum_rl._episodes import Episodes
from tectum_rl._make import Env, Environment, make
from tectum_rl._moments import Moments
from tectum_rl._problem import ControlProblem
from tectum_rl._rollout import Arena
from tectum_rl._spaces import Actions, Observations, require_fit
from tectum_rl._video import record

BASELINE_EPISODES = 10
"""Random actions often last until the time limit, so they get few episodes."""


@dataclass(eq=False)
class Policy(Checked):
    """A network that acts in an environment, with the normalisation that it was trained under."""

    layers: Sequence[Layer | Spec | str] | None = None
    """Hidden layers. Left out, they follow from the environment and the trainer."""
    _: KW_ONLY
    trainer: Trainer | Spec | str | None = None
    epochs: int = 1000
    patience: Size | None = 500
    episodes: Size = 1
    """For each candidate of a black-box trainer."""
    max_steps: Size | None = None
    normalise: Flag = True
    target: Annotated[float, number("a number", lambda n: n > -math.inf)] | None = None
    """Training stops once this return is shown. Left out, the registered threshold."""
    survival_bonus: Finite | None = None
    """The reward for a step survived, which a search ignores. Left out, a locomotion task's own."""
    backend: Backend | Spec | str = "auto"
    random_state: int = 0

    needs_targets: ClassVar[bool] = False

    def fit(self, environment: Environment) -> Self:
        return self.learn(Episodes.of(environment))

    def learn(
        self, data: Dataset, *, checkpoint: Callable[[], None] | None = None, resume: bool = False
    ) -> Self:
        data = _as_episodes(data)
        trainer = tectum.trainers.build(self.trainer)
        with contextlib.closing(Arena(data.environment, self.max_steps)) as arena:
            bonus = locomotion_bonus(arena)
            walks, layers = bonus is not None, self.layers
            if layers is None:
                layers = choose_layers(arena, trainer, is_locomotion=walks)
            seed = self.random_state
            network = build_network(arena, layers, self.backend, seed, is_locomotion=walks)
            threshold = getattr(arena.environment.spec, "reward_threshold", None)
        target = threshold if self.target is None else self.target
        trainer = trainer or tectum.trainers.build(choose_trainer(network, bonus))
        problem = ControlProblem(
            data.environment,
            network,
            episodes=self.episodes,
            max_steps=self.max_steps,
            normalise=self.normalise and getattr(trainer, "normalises", True),
            target=target,
            survival_bonus=(bonus or 0.0) if self.survival_bonus is None else self.survival_bonus,
            seed=self.random_state,
        )
        if resume:
            problem.go_on_from(self.run_.epoch, self.run_.best_loss, self._running)
            problem.normalisers[self.run_.best_epoch] = self.normaliser_

        def keep(run: Run) -> None:
            kept = {epoch: problem.normalisers[epoch] for epoch in (run.epoch, run.best_epoch)}
            problem.normalisers = kept
            self.network_: Network = network
            self.normaliser_: Moments = kept[run.best_epoch]
            self._running: Moments = kept[run.epoch]
            self.run_: Run = run
            self.trainer_, self.environment_ = trainer, data.name
            if checkpoint:
                checkpoint()

        with contextlib.closing(problem):
            run = tectum.fit(
                problem,
                trainer,
                epochs=self.epochs,
                patience=self.patience,
                seed=self.random_state,
                resume=self.run_ if resume else None,
                checkpoint=keep,
            )
        if target is not None and target < math.inf and not problem.is_solved:
            message = (
                f"Validation had not shown a return of {target:g} by epoch {run.epoch}. "
                "Try more epochs, hidden layers or another trainer."
            )
            warnings.warn(message, tectum.ConvergenceWarning, stacklevel=2)
        if unstable := sum(record.get("validation_unstable", 0) for record in run.history):
            message = (
                f"The simulation broke down in {unstable:.0f} episodes, which ended there. "
                "Try a shorter time step or weaker actuators."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return self

    def actor(self, environment: Env) -> Callable[[Any], Any]:
        """A function from an observation to an action. Take a new one for each episode."""
        observations = Observations(environment.observation_space)
        actions = Actions(environment.action_space)
        require_fit(self.network_, observations, actions)
        stream, normalise = self.network_.stream(), self.normaliser_.normalise
        return lambda seen: actions(stream(normalise(observations([seen]))))[0]

    def evaluate(self, data: Dataset | Environment) -> Scores:
        """The mean return of episodes that training never met, its deviation, and their length.

        If the simulation broke down in any, ``unstable`` counts them.
        """
        data = _as_episodes(data)
        with contextlib.closing(Arena(data.environment, self.max_steps)) as arena:
            played = arena.run(self.network_, None, data.x, self.normaliser_)
        unstable = {"unstable": float(count)} if (count := played.count_unstable()) else {}
        return {**_scores(played.returns, played.steps), **unstable}

    def baseline(self, data: Dataset | Environment) -> Scores:
        """The same scores for random actions."""
        data = _as_episodes(data)
        with contextlib.closing(Arena(data.environment, self.max_steps)) as arena:
            played = [_play_at_random(arena, seed) for seed in data.x[:BASELINE_EPISODES].tolist()]
        return _scores(*np.transpose(played))

    def record(self, data: Dataset | Environment, path: str | os.PathLike[str]) -> None:
        """Write the first episode that ``evaluate`` scores as a GIF."""
        data = _as_episodes(data)
        with contextlib.closing(
            Arena(lambda: make(data.environment, render_mode="rgb_array"), self.max_steps)
        ) as arena:
            record(arena, self.actor(arena.environment), int(data.x[0]), path)

    def describe(self) -> Mapping[str, Any]:
        trainer = str(tectum.trainers.spec_of(self.trainer_))
        return {"environment": self.environment_, **self.network_.describe(), "trainer": trainer}

    def set_params(self, **settings: Any) -> Self:
        vars(self).update(vars(dataclasses.replace(self, **settings)))
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that ``tectum.load`` opens."""
        tectum.save(self, path)

    def export(self) -> Mapping[str, Any]:
        network = self.network_.export()
        settings = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        settings |= {
            "layers": self.layers and network["layers"][: len(self.layers)],
            "trainer": str(tectum.trainers.spec_of(self.trainer_)),
            "backend": "auto",  # the file may be opened on another machine
        }
        return {
            "settings": settings,
            "environment": self.environment_,
            "network": network,
            "normaliser": self.normaliser_._asdict(),
            "running_normaliser": self._running._asdict(),
            "run": self.run_.export(),
        }

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        policy = cls(**saved["settings"])
        policy.network_, policy.run_ = Network.restore(saved["network"]), Run.restore(saved["run"])
        policy.normaliser_ = Moments(**saved["normaliser"])
        policy._running = Moments(**saved["running_normaliser"])
        policy.trainer_ = policy.trainer = tectum.trainers.build(policy.trainer)
        policy.environment_ = saved["environment"]
        # As objects, since layers that were supplied to ``load`` cannot be looked up later.
        policy.layers = policy.layers and policy.network_.layers[: len(policy.layers)]
        return policy


def _as_episodes(data: Dataset | Environment) -> Episodes:
    if isinstance(data, Episodes):
        return data
    if isinstance(data, Dataset):
        raise DataError("A policy needs an environment, such as CartPole-v1, and these are data.")
    episodes = Episodes.of(data)
    return episodes.test or episodes


def _scores(returns: Array, steps: Array) -> Scores:
    scores = {"return": returns.mean(), "return_std": returns.std(), "steps": steps.mean()}
    return {name: float(score) for name, score in scores.items()}


def _play_at_random(arena: Arena, seed: int) -> tuple[float, int]:
    actions = arena.environment.action_space
    actions.seed(seed)
    rewards = list(arena.play(lambda _: actions.sample(), seed))
    return sum(rewards), len(rewards)
