"""Paired tests of several candidates against one reference."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from tectum import Array

TOO_FEW = "too few seeds to tell"
NO_DIFFERENCE = "no measurable difference"


@dataclass(frozen=True)
class Difference:
    """A candidate's score less the reference's, over the seeds on which both finished."""

    pairs: int
    mean: float
    low: float
    high: float
    """The ends of the mean's confidence interval, which is not widened for the other tests."""
    p: float
    """From the two-sided paired t-test."""
    holm_p: float
    wilcoxon_holm_p: float
    """A second opinion, from ranks, which one wild seed cannot sway."""
    verdict: str
    """better, worse, no measurable difference or too few seeds to tell; by ``holm_p``."""


def holm(p_values: Sequence[float]) -> Array:
    """Correct for testing several things at once (Holm 1979). NaN, for no test, stays NaN.

    >>> holm([0.04, 0.01, 0.03]).tolist()
    [0.06, 0.03, 0.06]
    """
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)]


def seeds_needed(tests: int, alpha: float) -> int:
    """The fewest seeds of which winning every one would pass a corrected sign test.

    With fewer, a small p-value would rest on the scores being normal, which they seldom are.

    >>> seeds_needed(1, 0.05), seeds_needed(8, 0.05)
    (6, 9)
    """
    return math.floor(math.log2(2 * tests / alpha)) + 1


class _Test(NamedTuple):
    mean: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan
    rank_p: float = math.nan


def differences(scores: Array, *, lower_is_better: bool, alpha: float) -> list[Difference]:
    """Test each row of (candidates, seeds) but the first against it. NaN is a failed run."""
    gaps = [row[np.isfinite(row)] for row in scores[1:] - scores[0]]
    tests = [_test(row, alpha) for row in gaps]
    holm_ps = holm([test.p for test in tests]).tolist()
    rank_ps = holm([test.rank_p for test in tests]).tolist()
    found = []
    for row, test, holm_p, rank_p in zip(gaps, tests, holm_ps, rank_ps, strict=True):
        if len(row) < seeds_needed(len(tests), alpha):
            verdict = TOO_FEW
        elif holm_p >= alpha:
            verdict = NO_DIFFERENCE
        else:
            verdict = "better" if (test.mean < 0) == lower_is_better else "worse"
        found.append(
            Difference(len(row), test.mean, test.low, test.high, test.p, holm_p, rank_p, verdict)
        )
    return found


def _test(gaps: Array, alpha: float) -> _Test:
    if len(gaps) < 2:
        return _Test(gaps.item() if len(gaps) else math.nan)
    mean, scale = float(gaps.mean()), float(np.abs(gaps).max())
    if np.ptp(gaps) <= 1e-12 * scale:
        # Without any spread there is no t statistic, and the signs are all the evidence.
        sign_p = 0.5 ** (len(gaps) - 1) if scale else 1.0
        return _Test(mean, mean, mean, sign_p, sign_p)
    # Scaled, as the error of a run that nearly diverged cannot be squared.
    t_test = stats.ttest_1samp(gaps / scale, 0)
    low, high = (scale * float(end) for end in t_test.confidence_interval(1 - alpha))
    # In single precision, gaps in accuracy that differ only by rounding tie, as they should.
    ranks = stats.rankdata((np.abs(gaps) / scale).astype(np.float32))
    rank_test = stats.wilcoxon(np.sign(gaps) * ranks)
    return _Test(mean, low, high, float(t_test.pvalue), float(rank_test.pvalue))
