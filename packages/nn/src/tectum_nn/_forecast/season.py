"""How many steps a series takes to repeat itself."""

import numpy as np

from tectum import Array, TimeStep
from tectum_nn._forecast.timeline import Timeline

_DAY = 86_400
_CYCLES = {
    "second": (_DAY, 7 * _DAY, 365.25 * _DAY),
    "business day": (5, 261),
    "month": (12,),
    "month end": (12,),
}
_LEAST_CYCLES = 2.5
_LEAST_CORRELATION = 0.25


def find_season(data: Timeline, length: int) -> int:
    """The day, week or year that repeats best, or else a cycle in the data, or else 1.

    ``length`` is that of a typical series. The data overrule the calendar if they halve its error.
    """
    longest = int(length / _LEAST_CYCLES)
    variance = data.y.var(axis=0)

    def error(lag: int) -> float:
        changes = (data.y[lag:] - data.y[:-lag])[data.ids[lag:] == data.ids[:-lag]]
        return float(np.mean(changes**2 / np.where(variance > 0, variance, 1)))

    errors = {lag: error(lag) for lag in _calendar(data.step) if 1 < lag <= longest}
    if lag := _strongest_cycle(data, longest):
        errors.setdefault(lag, 2 * error(lag))
    return min(errors, key=errors.__getitem__, default=1)


def _calendar(step: TimeStep | None) -> list[int]:
    return [round(cycle / step.size) for cycle in _CYCLES.get(step.unit, ())] if step else []


def _strongest_cycle(data: Timeline, longest: int) -> int | None:
    """The highest peak of the autocorrelation, if it is high and rises from a real trough."""
    total = np.zeros(longest + 2)
    for series in data.by_series(data.y):
        products = _lagged_products(series)[: len(total)]
        total[: len(products)] += products
    if not total[0]:
        return None
    correlation = total / total[0]
    rise = correlation - np.minimum.accumulate(correlation)
    least = max(_LEAST_CORRELATION, 4 / np.sqrt(len(data)))
    is_peak = np.diff(np.sign(np.diff(correlation))) < 0
    peaks = 1 + np.flatnonzero(is_peak & (np.minimum(correlation, rise)[1:-1] > least))
    return int(peaks[correlation[peaks].argmax()]) if len(peaks) else None


def _lagged_products(series: Array) -> Array:
    """The sum of ``z[t] * z[t + lag]`` for each lag, where z is detrended and standardised."""
    line = np.vander(np.linspace(-1, 1, len(series)), 2)
    rest = series - line @ np.linalg.lstsq(line, series)[0]
    spread = rest.std(axis=0)
    is_more_than_rounding = spread > 1e-12 * np.abs(series).max(axis=0)
    rest = rest[:, is_more_than_rounding] / spread[is_more_than_rounding]
    power = np.abs(np.fft.rfft(rest, 2 * len(rest), axis=0)) ** 2
    return np.fft.irfft(power.sum(axis=1))[: len(rest)]
