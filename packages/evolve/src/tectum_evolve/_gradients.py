"""Methods that estimate a gradient from mirrored pairs of perturbations, and step down it."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np

from tectum import Array
from tectum.settings import NonNegative, Positive, Size
from tectum_evolve._search import Optimiser, State
from tectum_evolve._shared import Share, by_rank, finite

_SMOOTHING = 0.1
_WORTHWHILE_GAIN = 0.02


@dataclass(frozen=True)
class Mirrored(Optimiser):
    """Tries each of some ``directions`` both ways. Sigma and lr shrink by ``decay`` each time."""

    _: KW_ONLY
    lr: Positive = 0.1
    directions: Size = 8
    decay: Share = 1.0

    probes_centre = True

    def candidates(self, n: int) -> int:
        return 2 * self.directions

    def start(self, x0: Array) -> State:
        return {"sigma": np.full(x0.size, float(self.sigma))}

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> Array:
        return rng.standard_normal(shape)

    @abstractmethod
    def gradient(self, state: State, noise: Array, plus: Array, minus: Array) -> Array:
        """From the losses at x + sigma * noise and at x - sigma * noise."""

    def propose(self, state: State, rng: np.random.Generator) -> Array:
        state["noise"] = self.draw(rng, (self.directions, state["x"].size))
        offsets = state["sigma"] * state["noise"]
        return state["x"] + np.vstack([offsets, -offsets])

    def update(
        self, state: State, population: Array, losses: Array, rng: np.random.Generator
    ) -> None:
        gradient = self.gradient(state, state.pop("noise"), *finite(losses).reshape(2, -1))
        state["x"] = state["x"] - self.lr * self.decay ** state["generation"] * gradient
        state["sigma"] = state["sigma"] * self.decay
        state["converged"] = bool((state["sigma"] < 1e-12 * self.sigma).all())


class _Progress(NamedTuple):
    """Of one attempt's mean losses, which are noisy."""

    first: float
    smoothed: float
    record: float
    idle: int
    """The generations since the record was set."""

    def after(self, loss: float) -> "_Progress":
        smoothed = self.smoothed + _SMOOTHING * (loss - self.smoothed)
        if smoothed < self.record - _WORTHWHILE_GAIN * (self.first - self.record):
            return _Progress(self.first, smoothed, smoothed, 0)
        return _Progress(self.first, smoothed, self.record, self.idle + 1)


@dataclass(frozen=True)
class ARS(Mirrored):
    """Augmented random search (Mania, Guy & Recht 2018).

    The ``top`` directions count, and the step is divided by the deviation of their losses.
    Normalising observations, the paper's V2, is the problem's part.

    Unlike the paper, with ``restart_after`` it begins again from its first point, once so many
    generations have not added a fiftieth to what it had gained.
    """

    sigma: float = 0.03
    _: KW_ONLY
    lr: float = 0.02
    top: Size | None = None
    restart_after: Size | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require((self.top or 1) <= self.directions, "top", "at most directions")

    def start(self, x0: Array) -> State:
        return super().start(x0) | {"origin": x0.copy(), "progress": None}

    def update(
        self, state: State, population: Array, losses: Array, rng: np.random.Generator
    ) -> None:
        super().update(state, population, losses, rng)
        if self.restart_after:
            loss = float(finite(losses).mean())
            progress = _Progress(*(state["progress"] or (loss, loss, loss, 0))).after(loss)
            is_stuck = progress.idle >= self.restart_after
            state["progress"] = None if is_stuck else list(progress)
            state["x"] = state["origin"].copy() if is_stuck else state["x"]

    def gradient(self, state: State, noise: Array, plus: Array, minus: Array) -> Array:
        kept = np.argsort(np.minimum(plus, minus), kind="stable")[: self.top]
        spread = np.std([plus[kept], minus[kept]]) or 1.0
        return (plus - minus)[kept] @ noise[kept] / (len(kept) * spread)


@dataclass(frozen=True)
class FiniteDifferences(Mirrored):
    """Regresses the loss on uniform offsets (Peters & Schaal 2006), here in mirrored pairs."""

    sigma: float = 0.1

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> Array:
        return rng.uniform(-1, 1, shape)

    def gradient(self, state: State, noise: Array, plus: Array, minus: Array) -> Array:
        return np.linalg.lstsq(noise, (plus - minus) / 2)[0] / state["sigma"]


@dataclass(frozen=True)
class SPSA(Mirrored):
    """Simultaneous perturbation (Spall 1992), with gains that shrink geometrically."""

    sigma: float = 0.1
    _: KW_ONLY
    lr: float = 0.01
    directions: int = 1
    decay: float = 0.9995

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> Array:
        return rng.choice([-1.0, 1.0], shape)

    def gradient(self, state: State, noise: Array, plus: Array, minus: Array) -> Array:
        return (plus - minus) @ noise / (2 * len(noise) * state["sigma"])


@dataclass(frozen=True)
class PGPE(Mirrored):
    """Parameter-based exploration (Sehnke et al. 2008), which learns a sigma for each parameter.

    Unlike the paper it uses ranks, so that the rates do not depend on the scale of the loss.
    """

    _: KW_ONLY
    lr: float = 1.0
    sigma_lr: NonNegative = 0.2

    def gradient(self, state: State, noise: Array, plus: Array, minus: Array) -> Array:
        pairs, sigma = len(noise), state["sigma"]
        ranks = by_rank(np.concatenate([plus, minus]), np.linspace(-1, 1, 2 * pairs))
        plus, minus = ranks.reshape(2, pairs)
        widening = (plus + minus) @ (noise**2 - 1) / (2 * pairs)
        state["sigma"] = sigma * np.exp(-self.sigma_lr * widening)
        return sigma * ((plus - minus) @ noise) / (2 * pairs)
