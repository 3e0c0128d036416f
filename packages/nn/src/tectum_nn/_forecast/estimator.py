"""How a forecaster learns, is scored and is saved. ``Forecaster`` adds the ways to ask it."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from tectum import Array, DataError, Dataset, Network, Scores, SpecError, TimeStep
from tectum.settings import Flag, Size, check
from tectum_nn._estimators.assembly import complete, layer_texts
from tectum_nn._estimators.estimator import Estimator
from tectum_nn._estimators.given import Given
from tectum_nn._forecast.bands import Bands
from tectum_nn._forecast.frames import Roles
from tectum_nn._forecast.gauge import Gauge
from tectum_nn._forecast.linear import Linear, fit_linear
from tectum_nn._forecast.problem import ResidualProblem
from tectum_nn._forecast.scores import error_sizes, mean_over, naive_scores
from tectum_nn._forecast.season import find_season
from tectum_nn._forecast.timeline import Timeline
from tectum_nn._forecast.windows import Reach, Windows

LAYERS = ("lstm(32)",)
TRAINER = "adam(lr=0.005, clip=1)"
BAND = 0.1, 0.9
_VALIDATION_FRACTION = 0.2
_LONGEST_WINDOW = 512
_PARTS = {"roles_": Roles, "reach_": Reach, "gauge_": Gauge, "linear_": Linear, "bands_": Bands}


class ForecastEstimator(Estimator):
    """A ``tectum.Model`` of a ``Timeline``: a linear forecast, and a network that corrects it."""

    _DESIGN = "horizon", "layers", "window", "season", "relative", "target", "time", "sequence"
    _FACTS = "trust_", "residual_size_"

    network_: Network
    roles_: Roles
    reach_: Reach
    gauge_: Gauge
    linear_: Linear
    bands_: Bands | None

    def _pose(self, given: Given, *, seed: int, is_new: bool) -> tuple[ResidualProblem, str]:
        data = _as_timeline(given.source) if is_new else self._checked(given.source)
        if is_new:
            check(Size | None, horizon=self.horizon, window=self.window, season=self.season)
            check(Flag | None, relative=self.relative)
            horizon = data.schema.get("horizon", self.horizon or 1)
            if self.horizon not in (None, horizon):
                raise SpecError(
                    f"The model has horizon={self.horizon}, and --horizon is {horizon}."
                )
            data = data.looking(horizon)
        fraction = self.validation_fraction
        kept, held = data.split(_VALIDATION_FRACTION if fraction is None else fraction, seed)
        if is_new:
            self.roles_, self.reach_ = Roles.of(data), self._reach(kept, horizon)
        train, validation = Windows(kept, self.reach_), Windows(held, self.reach_)
        if not train or (len(held) and not validation):
            raise DataError(_too_short(self.reach_, kept if not train else held, train=not train))
        self.split_ = [len(train), len(validation)]
        if is_new:
            self._fit_linear(kept, held, train, validation)
            self._build(seed)
        else:
            self.network_.backend = self.backend
        problem = ResidualProblem(self.network_, self.gauge_, self.linear_, train, validation)
        return problem, Dataset([data.y, data.x, data.weights, validation.origins]).fingerprint()

    def _reach(self, train: Timeline, horizon: int) -> Reach:
        length = int(np.median(np.bincount(train.ids)[train.ids])) if len(train) else 0
        season = self.season or (find_season(train, length - horizon) if length > horizon else 1)
        ample = min(max(2 * season, 2 * horizon, 12), _LONGEST_WINDOW)
        return Reach(horizon, self.window or max(min(ample, (length - horizon) // 2), 2), season)

    def _fit_linear(self, kept: Timeline, held: Timeline, train: Windows, later: Windows) -> None:
        choices = [True if self.relative is None else self.relative]
        if self.relative is None and later and _stays_level(kept, held):
            choices.append(False)
        gauges = [Gauge.of(kept, train, is_relative=choice) for choice in choices]
        fits = [(gauge, *fit_linear(gauge, train, later)) for gauge in gauges]
        self.gauge_, self.linear_, _ = min(fits, key=lambda fit: fit[-1])

    def _build(self, seed: int) -> None:
        inputs, outputs = len(self.gauge_.offset), self.linear_.weights.shape[1]
        hidden = LAYERS if self.layers is None else self.layers
        layers = complete(hidden, None, inputs, outputs, sequences=True, per_step=False)
        self.network_ = network = Network(inputs, layers, seed=seed, backend=self.backend)
        if network.side_inputs or network.takes_indices:
            raise SpecError(
                "A forecaster scales every column, so no layer may look up or take one."
            )
        for name, values in network.named_parameters.items():
            if name.startswith(f"{len(layers) - 1}."):
                values[...] = 0  # so that training starts from the linear forecast

    def _learn_columns(self, source: Dataset | None) -> None:
        self.expects_frames_, self.n_features_in_ = False, len(self.roles_.inputs)
        self.schema_ = {**(source.schema if source else {}), "horizon": self.reach_.horizon}

    def _chosen_trainer(self) -> Any:
        return self.trainer or TRAINER

    def _conclude(self, problem: ResidualProblem) -> None:
        self.trust_, self.residual_size_, self.bands_ = problem.trust(), problem.size, None
        if windows := problem.validation:
            errors = []
            for origins in windows.chunks():
                forecast, unit = self._forecast(windows, origins)
                scaled = (windows.future(origins) - forecast) / unit
                errors.append(np.where(windows.is_known(origins), scaled, np.nan))
            self.bands_ = Bands.of(np.concatenate(errors))

    def _forecast(self, windows: Windows, origins: Array) -> tuple[Array, Array]:
        """``(origins, horizon, targets)``, and the unit in which the bands around it are kept."""
        past, level, unit = self.gauge_.scale(windows, origins)
        scaled = self.linear_(past)
        if self.trust_:
            correction = self.network_(past[:, -self.reach_.window :])
            scaled += self.trust_ * self.residual_size_ * correction
        return level + unit * scaled.reshape(len(past), self.reach_.horizon, -1), unit

    def _checked(self, source: Dataset | None) -> Timeline:
        """Data of the kind that the model has learnt from."""
        check_is_fitted(self)
        data, roles, horizon = _as_timeline(source), self.roles_, self.reach_.horizon
        if data.schema.get("horizon", horizon) != horizon:
            raise DataError(f"This model forecasts {horizon} steps. Train one for that --horizon.")
        for own, given in (roles.targets, data.target_names), (roles.inputs, data.input_names):
            if len(own) != len(given) or (own != list(given) and set(own) & set(given)):
                raise DataError(f"The model takes the columns {own}, not {list(given)}.")
        if self._step and data.step and self._step != data.step:
            raise DataError(f"The model's time step is {self._step}, and the data's {data.step}.")
        return data.looking(horizon)

    @property
    def _step(self) -> TimeStep | None:
        return TimeStep(*self.schema_["time_step"]) if "time_column" in self.schema_ else None

    def _reading(self, data: Dataset) -> Self:
        self._checked(data)
        return super()._reading(data)

    def _evaluate(self, data: Dataset, *, guess: bool) -> Scores:
        timeline = self._checked(data)
        windows = Windows(timeline, self.reach_)
        if not windows:
            raise DataError(_too_short(self.reach_, timeline, train=False))

        def measure(origins: Array) -> dict[str, Array]:
            forecast, unit = self._forecast(windows, origins)
            errors = windows.future(origins) - forecast
            if self.bands_ is None:
                return error_sizes(errors)
            half_width = unit * self.bands_.offsets(BAND)[..., -1]
            return error_sizes(errors) | {"coverage_80": np.abs(errors) <= half_width}

        return naive_scores(windows) if guess else mean_over(windows, measure)

    def _describe_network(self) -> dict[str, Any]:
        network = self.network_.describe()
        return {
            "time_step": self._step and str(self._step),
            **self.reach_._asdict(),
            "relative": self.gauge_.is_relative,
            "layers": network["layers"],
            "network_trust": self.trust_,
            **{name: network[name] for name in ("parameters", "backend")},
        }

    def export(self) -> dict[str, Any]:
        saved = super().export()
        saved["settings"]["layers"] = layer_texts(saved["settings"]["layers"])
        return saved | {name: (part := getattr(self, name)) and part._asdict() for name in _PARTS}

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        model = super().restore(saved)
        model.network_ = Network.restore(saved["network"])
        for name, kind in _PARTS.items():
            setattr(model, name, saved[name] and kind(**saved[name]))
        return model


def _as_timeline(data: Dataset | None) -> Timeline:
    if not isinstance(data, Timeline):
        raise DataError("A forecaster takes series in time. Read them with --horizon STEPS.")
    return data


def _stays_level(early: Timeline, late: Timeline) -> bool:
    """Whether a fixed scale may serve: there is one series, and its mean has not drifted."""
    drift = np.abs(late.y.mean(axis=0) - early.y.mean(axis=0))
    return early.names is None and bool((drift <= early.y.std(axis=0)).all())


def _too_short(reach: Reach, data: Timeline, *, train: bool) -> str:
    longest = np.bincount(data.with_past()[0].ids).max(initial=0)
    need = f"{reach.history} steps of history and then {reach.horizon} to forecast"
    if train:
        return (
            f"Training needs {need}, and the longest series has {longest} steps before those that "
            "are held out. Shorten the horizon, window or season, or hold out less."
        )
    return (
        f"Scoring needs {need}, and no series has them. The longest has {longest} steps. "
        "Include the steps before those that are to be scored."
    )
