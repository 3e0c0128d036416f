"""The errors of forecasts made at every step of a period, summed a chunk at a time."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from tectum import Array
from tectum_nn._forecast.windows import Windows


def mean_over(
    windows: Windows, measure: Callable[[Array], Mapping[str, Array]]
) -> dict[str, float]:
    """The mean over all known targets of each array that ``measure`` gives for some origins."""
    sums: dict[str, float] = defaultdict(float)
    count = 0.0
    for origins in windows.chunks():
        is_known = windows.is_known(origins)
        count += is_known.sum() * windows.targets
        for name, values in measure(origins).items():
            sums[name] += (values * is_known).sum()
    return {name: float(total / count) for name, total in sums.items()}


def error_sizes(errors: Array, prefix: str = "") -> dict[str, Array]:
    return {f"{prefix}mse": errors**2, f"{prefix}mae": np.abs(errors)}


def naive_scores(windows: Windows) -> dict[str, float]:
    """The scores of the better naive forecast, and then each one's under its name."""
    lags = windows.reach.naive_lags()

    def measure(origins: Array) -> dict[str, Array]:
        past, future = windows.past(origins)[..., : windows.targets], windows.future(origins)
        each = (error_sizes(past[:, lags[name]] - future, f"{name}_") for name in lags)
        return {name: values for sizes in each for name, values in sizes.items()}

    scores = mean_over(windows, measure)
    best = {score: min(scores[f"{name}_{score}"] for name in lags) for score in ("mse", "mae")}
    return best | scores
