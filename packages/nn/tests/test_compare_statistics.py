import math

import numpy as np
import pytest

from tectum_nn._compare.statistics import differences, holm, seeds_needed


def against_zero(*gaps, lower_is_better=True):
    scores = np.array([np.zeros(len(gaps[0])), *gaps], float)
    return differences(scores, lower_is_better=lower_is_better, alpha=0.05)


def test_holm_multiplies_by_rank_keeps_the_order_and_caps():
    # Sorted: 0.005 * 4, 0.01 * 3, 0.03 * 2, and 0.04 * 1 raised to the one before.
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.7]).tolist() == [1, 1]
    assert holm([math.nan, 0.01]) == pytest.approx([math.nan, 0.02], nan_ok=True)


def test_three_pairs_match_the_closed_form_for_two_degrees_of_freedom():
    # The mean is 3 and the variance 7. Then p = 1 - t / sqrt(t² + 2), with t² = 27 / 7.
    (found,) = against_zero([1, 2, 6])
    half = math.sqrt(2 * 0.95**2 / (1 - 0.95**2)) * math.sqrt(7 / 3)
    assert (found.mean, found.low, found.high) == pytest.approx((3, 3 - half, 3 + half))
    assert found.p == found.holm_p == pytest.approx(1 - math.sqrt(27 / 41))
    assert found.wilcoxon_holm_p == pytest.approx(2 / 8)


def test_students_sleep_data_give_the_textbook_result():
    first = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]
    second = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]
    found, same = differences(np.array([first, second, first]), lower_is_better=False, alpha=0.05)
    assert (found.mean, found.low, found.high) == pytest.approx((1.58, 0.7001, 2.4599), abs=1e-4)
    assert (found.p, found.holm_p) == pytest.approx((0.002833, 2 * 0.002833), rel=1e-3)
    assert found.wilcoxon_holm_p == pytest.approx(2 * 2 / 2**9)  # nine wins and a draw
    assert (found.verdict, same.verdict, same.p) == ("better", "no measurable difference", 1)


def test_the_verdict_follows_the_direction_of_the_score():
    gaps = [1, 2, 1, 2, 1, 2]
    assert against_zero(gaps)[0].verdict == "worse"
    assert against_zero(gaps, lower_is_better=False)[0].verdict == "better"


def test_a_difference_that_holds_only_before_correction_is_not_called():
    gaps, noise = [3, 2, 2, 1, 1, 1, 0, -1], [1, -1] * 4
    assert against_zero(gaps)[0].verdict == "worse"
    assert against_zero(gaps, noise, noise)[0].verdict == "no measurable difference"


def test_a_tiny_p_from_three_seeds_is_no_verdict():
    (found,) = against_zero([1.0, 1.01, 0.99])
    assert found.p < 1e-4
    assert found.verdict == "too few seeds to tell"
    assert [seeds_needed(tests, 0.05) for tests in (1, 2, 8)] == [6, 7, 9]


def test_failed_runs_drop_only_their_own_pair():
    some, one, none = against_zero([1, math.nan, 2, 6], [4, *[math.nan] * 3], [math.nan] * 4)
    assert (some.pairs, some.mean, one.pairs, one.mean, none.pairs) == (3, 3, 1, 4, 0)
    assert some.holm_p == pytest.approx(3 * (1 - math.sqrt(27 / 41)))
    assert np.isnan([one.p, one.low, none.mean, none.holm_p]).all()


def test_gaps_without_spread_get_the_sign_test_and_huge_ones_do_not_overflow():
    assert against_zero([0.1 + 0.2, *[0.3] * 5])[0].p == 2 / 2**6
    assert against_zero([1e200, 2e200, 6e200])[0].p == pytest.approx(1 - math.sqrt(27 / 41))
