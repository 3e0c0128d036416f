"""Default forecasts of real series on held-out years, and their fit beside PyTorch's."""

import functools
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from statsmodels.datasets import co2, sunspots

from benchmarks.peer_epochs import torch_epoch
from benchmarks.timing import milliseconds, race, ratio, table
from tectum_nn import Forecaster

SEEDS, TEST_SHARE, VALIDATION_SHARE = 10, 0.2, 0.2


def _tasks() -> Iterator[tuple[str, pd.Series, int, Forecaster]]:
    """A name, the whole series, where its test years start, and the model."""
    weekly = co2.load_pandas().data["co2"]
    yearly = sunspots.load_pandas().data.set_index("YEAR")["SUNACTIVITY"]
    for name, series, horizon in ("CO2, 52 weeks", weekly, 52), ("sunspots, 11 years", yearly, 11):
        cut = len(series) - round(TEST_SHARE * len(series))
        yield name, series, cut, Forecaster(horizon, missing="previous")


def _errors() -> Iterator[tuple[object, ...]]:
    for name, series, cut, model in _tasks():
        early, start = series.iloc[:cut], series.index[cut]
        runs = pd.DataFrame(
            model.set_params(random_state=seed).fit(early).backtest(series, start)
            for seed in range(SEEDS)
        )
        linear = model.set_params(epochs=0).fit(early).backtest(series, start)["mse"]
        mse, naive = runs["mse"], runs.loc[0, ["last_value_mse", "last_season_mse"]]
        yield (
            name,
            f"{mse.mean():.4g} ({mse.min():.4g} to {mse.max():.4g})",
            *(f"{error:.4g}" for error in (linear, *naive)),
            f"{(mse < naive.min()).sum()} of {SEEDS}",
            f"{runs['coverage_80'].mean():.0%}",
        )


def fit_torch(values: np.ndarray, window: int, horizon: int, epochs: int) -> None:
    """Ridge regression and an LSTM on its residuals. The window and epochs come ready chosen."""
    cut = len(values) - round(VALIDATION_SHARE * len(values))
    windows = torch.tensor(values).unfold(0, window + horizon, 1)
    windows = windows - windows[:, :window].mean(1, keepdim=True)
    x, y = (windows / windows.std()).split([window, horizon], 1)
    train, held = slice(cut - window - horizon + 1), slice(cut - window, None)
    xx, xy, eye = x[train].T @ x[train], x[train].T @ y[train], torch.eye(window)
    fits = (torch.linalg.solve(xx + p * xx.diag().mean() * eye, xy) for p in np.logspace(-6, 2, 17))
    y = y - x @ min(fits, key=lambda weights: (x[held] @ weights - y[held]).square().mean().item())
    x, y = x.T[..., None].float().contiguous(), (y / y[train].std()).float()
    lstm, head = torch.nn.LSTM(1, 32), torch.nn.Linear(32, horizon)
    parameters = [*lstm.parameters(), *head.parameters()]
    adam = torch.optim.Adam(parameters, 0.005, fused=True)

    def loss(rows: torch.Tensor | slice) -> torch.Tensor:
        return torch.nn.functional.mse_loss(head(lstm(x[:, rows])[1][0][0]), y[rows])

    for _ in range(epochs):
        torch_epoch(adam, loss, torch.randperm(train.stop), held)


def _times() -> Iterator[tuple[object, ...]]:
    for name, series, cut, model in _tasks():
        early = series.iloc[:cut]
        epochs, (horizon, window, _) = model.fit(early).run_.epoch, model.reach_
        peer = functools.partial(fit_torch, early.ffill().to_numpy(), window, horizon, epochs)
        times = race({"tectum": functools.partial(model.fit, early), "torch": peer}, rounds=3)
        ours, theirs = times.values()
        yield name, epochs, milliseconds(ours), milliseconds(theirs), ratio(theirs / ours, 2)


def forecast_errors() -> None:
    header = "series, horizon", "default", "its linear part", "last value", "last season"
    header += "seeds that beat both", "80% band covers"
    table("Mean squared error on the last 20% of the years", header, _errors())


def forecast_fit() -> None:
    header = "series, horizon", "epochs", "tectum ms", "PyTorch ms", "over PyTorch"
    table("A whole fit of the default forecaster", header, _times())
