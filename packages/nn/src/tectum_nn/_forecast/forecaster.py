"""``Forecaster``: its settings, and what it answers to Python and to the command line."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from tectum import Array, DataError, Dataset, SpecError
from tectum.settings import Size, check, number
from tectum_nn._estimators.given import Given
from tectum_nn._forecast.estimator import BAND, ForecastEstimator
from tectum_nn._forecast.frames import Frames, Roles
from tectum_nn._forecast.plot import draw_forecasts
from tectum_nn._forecast.timeline import Timeline
from tectum_nn._forecast.windows import Windows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_QUANTILE = number("between 0 and 1", lambda level: 0 < level < 1)


class Forecaster(ForecastEstimator):
    """Forecasts the next steps of one series, or of many with one model.

    A series is an array of ``(steps,)`` or ``(steps, columns)``, a pandas series or a data frame.
    Many are a list of those, or one long table with a ``sequence`` column.

    Parameters
    ----------
    horizon : int, default=None
        How many steps to forecast. None is the data's ``--horizon``, or else 1.
    layers : list of layers or specs, default=None
        The hidden layers of the network that corrects the linear forecast. None is ``lstm(32)``.
    target : column or list of them, default=None
        What to forecast, by name or position. The other columns are inputs. None is all columns.
    time, sequence : column, default=None
        The time stamps, unless a pandas index has them, and the name of each row's series.
    missing : "previous" or float, default=None
        What stands in for NaN. Targets that were filled in are not scored.
    window : int, default=None
        How many steps a forecast looks back. None is two seasons or horizons, from 12 to 512.
    season : int, default=None
        The steps in a cycle. None finds it from the time step and the training data.
    relative : bool, default=None
        Whether each window is centred on its own mean, as a trend needs. None lets validation pick.
    validation_fraction : float, default=None
        The latest share of the steps, which picks the best fit and sizes the bands. None is 0.2.
    trainer, epochs, patience, max_seconds, warm_start, backend, random_state
        As for ``NetworkClassifier``.

    Examples
    --------
    >>> sales = np.arange(140) + np.tile([0, 0, 0, 0, 0, 9, 9], 20)
    >>> Forecaster(horizon=7, epochs=2).fit(sales).predict(sales).round().tolist()
    [140.0, 141.0, 142.0, 143.0, 144.0, 154.0, 155.0]
    """

    def __init__(
        self,
        horizon: int | None = None,
        layers: Any = None,
        *,
        target: Any = None,
        time: Any = None,
        sequence: Any = None,
        missing: str | float | None = None,
        window: int | None = None,
        season: int | None = None,
        relative: bool | None = None,
        trainer: Any = None,
        epochs: int = 100,
        validation_fraction: float | None = None,
        patience: int | None = 10,
        max_seconds: float | None = None,
        warm_start: bool = False,
        backend: Any = "auto",
        random_state: Any = 0,
    ) -> None:
        self.horizon = horizon
        self.layers = layers
        self.target = target
        self.time = time
        self.sequence = sequence
        self.missing = missing
        self.window = window
        self.season = season
        self.relative = relative
        self.trainer = trainer
        self.epochs = epochs
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.max_seconds = max_seconds
        self.warm_start = warm_start
        self.backend = backend
        self.random_state = random_state

    def fit(self, X: Any, y: None = None, *, resume: bool = False) -> Self:
        """Learn from series. With ``resume``, the last run goes on, up to ``epochs`` in all."""
        if y is not None:
            raise DataError("Put the target among the columns of X, and name it with target=.")
        if resume or (self.warm_start and hasattr(self, "run_")):
            return self._train(Given(None, source=self._read(X)[1]), resume=resume)
        check(Size | None, horizon=self.horizon)
        roles = Roles.choose(X, self.target, self.time, self.sequence)
        schema = {"horizon": self.horizon or 1, "column_order": roles.columns, **self._filling()}
        if hasattr(X[0] if isinstance(X, list | tuple) else X, "iloc"):  # for the command line
            schema |= {"target_columns": roles.targets, "input_columns": roles.inputs}
        return self._train(Given(None, source=Frames(X, roles).timeline(schema)), resume=False)

    def _filling(self) -> dict[str, Any]:
        if self.missing not in (None, "previous"):
            rule = number("'previous' or a finite number", np.isfinite)
            check(rule, missing=self.missing)
        return {} if self.missing is None else {"missing": self.missing}

    def _read(self, X: Any) -> tuple[Frames, Timeline]:
        check_is_fitted(self)
        frames, schema = Frames(X, self.roles_), self.schema_ | self._filling()
        if not self._step:
            schema.pop("time_step", None)
        return frames, frames.timeline(schema)

    def predict(self, X: Any) -> Any:
        """The ``horizon`` steps after the end of each series, in its form and its units.

        Arrays give ``(horizon,)``, or ``(horizon, targets)`` for several targets. pandas objects
        are indexed by the coming time stamps.
        """
        frames, data = self._read(X)
        return frames.present(data, self._ahead(data)[0], self.roles_.targets)

    def predict_quantiles(self, X: Any, quantiles: Sequence[float] = BAND) -> Any:
        """Like ``predict``, with a last axis or a column for each quantile. They never cross."""
        (frames, data), quantiles = self._read(X), np.ravel(quantiles).tolist()
        names = [_column(name, level) for name in self.roles_.targets for level in quantiles]
        return frames.present(data, self._quantiles(data, quantiles), names)

    def hindcast(self, X: Any) -> Any:
        """For each step, the forecast of it and those that follow from the steps before it.

        That is an array of ``(steps, horizon)`` or ``(steps, horizon, targets)`` for each series,
        in order of time. It is NaN until there is enough history.
        """
        frames, data = self._read(X)
        windows = Windows(data, self.reach_, np.flatnonzero(data.positions >= self.reach_.history))
        forecasts = np.full((len(data), self.reach_.horizon, windows.targets), np.nan)
        for origins in windows.chunks():
            forecasts[origins] = self._forecast(windows, origins)[0]
        return frames.each(data.by_series(forecasts if windows.targets > 1 else forecasts[..., 0]))

    def backtest(self, X: Any, start: Any = None) -> dict[str, float]:
        """The errors of forecasts made at every step from ``start``, beside the naive ones'.

        ``start`` is a time stamp, or a row's position if there are none. Earlier steps serve as
        history. For an honest score, fit on those alone.
        """
        frames, data = self._read(X)
        if start is not None:
            data = data.cut(frames.is_from(start, data))[1]
        naive = {name: error for name, error in self.baseline(data).items() if "_" in name}
        return {**self.evaluate(data), **naive}

    def score(self, X: Any, y: None = None) -> float:
        """The negative mean squared error of ``backtest``, for scikit-learn's searches."""
        return -self.evaluate(self._read(X)[1])["mse"]

    def _ahead(self, data: Timeline) -> tuple[Array, Array]:
        data, history = data.with_past()[0], self.reach_.history
        lengths = np.diff(data.ends, prepend=0)
        if lengths.min() < history:
            name = data.name_at(data.ends[lengths.argmin()] - 1)
            raise DataError(f"{name} has {lengths.min()} steps, and a forecast needs {history}.")
        windows = Windows(data, self.reach_, data.ends)
        parts = [self._forecast(windows, origins) for origins in windows.chunks()]
        forecasts, units = map(np.concatenate, zip(*parts, strict=True))
        return forecasts, units

    def _quantiles(self, data: Timeline, levels: Sequence[float]) -> Array:
        """``(series, horizon, targets, levels)``."""
        for level in levels:
            check(_QUANTILE, quantile=level)
        if self.bands_ is None:
            raise SpecError("Bands come from validation errors. Fit with validation_fraction > 0.")
        forecasts, units = self._ahead(data)
        return forecasts[..., None] + units[..., None] * self.bands_.offsets(levels)

    def infer(self, data: Dataset) -> dict[str, Array]:
        """Columns with a row for each coming step of each series."""
        data, horizon = self._checked(data), self.reach_.horizon
        forecasts, whole = self._ahead(data)[0], data.with_past()[0]
        stamps, columns = whole.future(horizon).ravel(), {}
        if data.names is not None:
            names = np.repeat(data.names[whole.ids[whole.ends - 1]], horizon)
            columns[data.schema.get("sequence_column", "sequence")] = names
        if data.schema.get("utc"):
            stamps = np.datetime_as_string(stamps, timezone="UTC")
        columns[data.schema.get("time_column", "step")] = stamps
        return columns | dict(zip(data.target_names, np.concatenate(forecasts).T, strict=True))

    def infer_quantiles(self, data: Dataset, *levels: float) -> dict[str, Array]:
        """The columns for ``tectum predict --add "quantiles(0.1, 0.9)"``, which is the default."""
        quantiles = self._quantiles(self._checked(data), levels or BAND)
        return {
            _column(name, level): quantiles[:, :, target, place].ravel()
            for target, name in enumerate(data.target_names)
            for place, level in enumerate(levels or BAND)
        }

    def draw(self, figure: Figure, data: Dataset, added: Mapping[str, Array]) -> None:
        """Draw the forecasts, and the bands between the quantiles that ``added`` has."""
        data = self._checked(data).with_past()[0]
        levels = list({float(name.rpartition("_q")[2]) for name in added})
        bands = np.moveaxis(self._quantiles(data, levels), -1, 0) if levels else ()
        history = max(self.reach_.history, 4 * self.reach_.horizon)
        by_level = dict(zip(levels, bands, strict=True))
        draw_forecasts(figure, data, self._ahead(data)[0], by_level, history)


def _column(target: str, level: float) -> str:
    return f"{target}_q{level}"
