"""The linear part of a forecast: ridge regression on the past, drawn towards a naive forecast."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tectum import Array, DataError
from tectum_nn._forecast.gauge import Gauge
from tectum_nn._forecast.windows import Reach, Windows

_MOST_TARGET_CELLS, _MOST_INPUT_CELLS = 768, 256
_MOST_FORECASTS = 2048
"""Of horizon times targets. The fit takes time as its cube."""
_MOST_WINDOWS = 16_384
_PENALTIES = np.logspace(-6, 2, 17)
"""As shares of a feature's mean square."""
_UNVALIDATED_PENALTY = 0.01


class Linear(NamedTuple):
    cells: Array
    """The places in a flattened window that it reads."""
    weights: Array
    """A row for each cell and then the intercept, and a column for each lead and target."""

    def __call__(self, past: Array) -> Array:
        return past.reshape(len(past), -1)[:, self.cells] @ self.weights[:-1] + self.weights[-1]


class _Moments(NamedTuple):
    """All that least squares needs of some windows, however many they are."""

    xx: Array
    xy: Array
    yy: float

    def error(self, weights: Array) -> float:
        return float(np.vdot(weights, self.xx @ weights - 2 * self.xy) + self.yy)

    def first(self, cells: int) -> "_Moments":
        rows = np.r_[:cells, -1]
        return _Moments(self.xx[np.ix_(rows, rows)], self.xy[rows], self.yy)


def fit_linear(gauge: Gauge, train: Windows, validation: Windows | None) -> tuple[Linear, float]:
    """The fit with the least validation error, and that error.

    Validation picks the penalty, the naive forecast that it draws towards, and whether the other
    columns are read.
    """
    reach, targets, columns = train.reach, train.targets, len(gauge.offset)
    if reach.horizon * targets > _MOST_FORECASTS:
        raise DataError(
            f"A horizon of {reach.horizon} for {targets} target(s) is more than the limit of "
            f"{_MOST_FORECASTS} values. Take longer time steps, or make each target a series."
        )
    own, others = _cells(reach, targets, columns)
    cells = np.concatenate([own, others])
    learnt = _moments(gauge, train, cells)
    judge = _moments(gauge, validation, cells) if validation else learnt
    penalties = _PENALTIES if validation else [_UNVALIDATED_PENALTY]

    def fits() -> Iterator[tuple[Linear, float]]:
        for count in sorted({len(own), len(cells)}):
            (xx, xy, _), error = learnt.first(count), judge.first(count).error
            sizes, axes = np.linalg.eigh(xx)
            for prior in _priors(reach, targets, columns, cells[:count]):
                pull = axes.T @ (xy - xx @ prior)
                for penalty in penalties:
                    weights = prior + axes @ (pull / (sizes + penalty * sizes.mean())[:, None])
                    yield Linear(cells[:count], weights), error(weights)

    return min(fits(), key=lambda fit: fit[1])


def _cells(reach: Reach, targets: int, columns: int) -> tuple[Array, Array]:
    """The targets' latest steps and those of a season ago, and the other columns' latest steps."""

    def latest(most: int, width: int) -> Array:
        return np.arange(-min(reach.window, max(most // max(width, 1), 1)), 0)

    def at(lags: Array, chosen: Array) -> Array:
        return ((reach.history + lags)[:, None] * columns + chosen).ravel()

    seasonal = np.append(reach.naive_lags()["last_season"], -reach.season - 1)
    own = at(np.union1d(latest(_MOST_TARGET_CELLS, targets), seasonal), np.arange(targets))
    return own, at(latest(_MOST_INPUT_CELLS, columns - targets), np.arange(targets, columns))


def _priors(reach: Reach, targets: int, columns: int, cells: Array) -> list[Array]:
    """The weights of the mean, the last value, the last season, and that season moved to now."""

    def repeating(lags: Array) -> Array:
        wanted = (reach.history + lags)[:, None] * columns + np.arange(targets)
        return (np.append(cells, -1)[:, None] == wanted.ravel()).astype(float)

    last_value, last_season = map(repeating, reach.naive_lags().values())
    growth = last_value - repeating(np.full(reach.horizon, -reach.season - 1))
    return [0 * last_value, last_value, last_season, last_season + growth]


def _moments(gauge: Gauge, windows: Windows, cells: Array) -> _Moments:
    xx, yy = np.zeros((len(cells) + 1,) * 2), 0.0
    xy = np.zeros((len(xx), windows.reach.horizon * windows.targets))
    for origins in windows.thinned(_MOST_WINDOWS).chunks():
        past, future, weights = gauge.batch(windows, origins)
        root = np.sqrt(weights.mean(axis=1, keepdims=True))
        x, y = np.hstack([root * past.reshape(len(past), -1)[:, cells], root]), root * future
        xx += x.T @ x
        xy += x.T @ y
        yy += float(np.vdot(y, y))
    return _Moments(xx, xy, yy)
