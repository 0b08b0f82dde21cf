import numpy as np
import pytest
from scipy import stats

from symlab.study.scoring.intervals import estimate_uncertainty, interval_caveat


def test_resolution_and_bias_are_told_apart():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(400), 200)
    found = estimate_uncertainty(rng.normal(0, 2.6, 400)[groups] + rng.normal(0, 1.3, len(groups)), groups)
    assert (found.resolution, found.bias, found.groups) == (
        pytest.approx(1.3, 0.02),
        pytest.approx(2.6, 0.08),
        400,
    )


@pytest.mark.parametrize(("count", "bias"), [(4, 2.0), (10, 2.0), (10, 0.0)])
def test_an_interval_holds_its_share_of_a_new_group_s_events_even_when_judged_by_few_groups(count, bias):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(count), 60)
    draws = (rng.normal(0, bias, count)[groups] + rng.normal(size=len(groups)) for _ in range(400))
    widths = [estimate_uncertainty(residuals, groups).half_widths[0.9] for residuals in draws]
    assert np.mean(2 * stats.norm.cdf(widths, scale=np.hypot(bias, 1)) - 1) == pytest.approx(0.9, abs=0.015)


def test_a_group_with_many_events_counts_no_more_than_one_with_few():
    groups = np.repeat([0, 1], [1000, 10])
    assert estimate_uncertainty(5.0 * groups, groups).half_widths[0.68] >= 5


def test_after_random_folds_there_is_no_bias_and_the_interval_says_where_it_holds():
    found = estimate_uncertainty(np.r_[np.random.default_rng(0).laplace(size=50_000), np.nan])
    assert found.half_widths[0.9] == pytest.approx(stats.laplace.ppf(0.95), 0.02)
    assert (found.bias, found.rows) == (None, 50_000)
    assert "not for a new position" in interval_caveat(found)


def test_too_few_residuals_give_no_interval_and_perfect_ones_a_width_of_zero():
    assert estimate_uncertainty(np.ones(5)) is None
    assert list(estimate_uncertainty(np.ones(12)).half_widths) == [0.68, 0.9]
    assert estimate_uncertainty(np.zeros(20), np.arange(20) // 5).half_widths[0.9] == 0
