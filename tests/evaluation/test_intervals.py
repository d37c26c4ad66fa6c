import math
from itertools import product

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.rates import confint_poisson

from fragdec.evaluation.comparisons import friedman, holm, wilcoxon
from fragdec.evaluation.intervals import difference_interval, rate_interval, reduction_interval

TRIALS = 2000
TRUE_PERCENT = 100 * 2 / 12


def speakers(rng, count):
    """Each says 20 to 200 words, and has a rate of their own from a skewed distribution."""
    return rng.integers(20, 200, count), rng.beta(2, 10, count)


@pytest.mark.parametrize("count", [30, 6])
def test_intervals_cover_the_truth_when_errors_cluster(count):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(TRIALS):
        words, rates = speakers(rng, count)
        _, low, high = rate_interval(rng.binomial(words, rates), words)
        covered += low <= TRUE_PERCENT <= high
    print(f"{count} speakers: {100 * covered / TRIALS}% covered")
    assert 0.92 <= covered / TRIALS <= 0.97


@pytest.mark.parametrize(("count", "least"), [(30, 0.03), (6, 0.01)])
def test_equally_good_systems_seldom_differ(count, least):
    """Each system suits some speakers better than others. With six, both tests err towards caution."""
    rng, by_interval, by_ranks = np.random.default_rng(0), 0, 0
    for _ in range(TRIALS):
        words, rates = speakers(rng, count)
        one, other = rng.binomial(words, np.minimum(rates * rng.lognormal(0, 0.3, (2, count)), 1))
        _, low, high = difference_interval(one, other, words)
        test = wilcoxon((one - other) / words)
        by_interval += low > 0 or high < 0
        by_ranks += test is not None and test.p < 0.05
    print(f"{count} speakers: {100 * by_interval / TRIALS}% differ by interval, {100 * by_ranks / TRIALS}% by ranks")
    assert least <= by_interval / TRIALS <= 0.07 and least <= by_ranks / TRIALS <= 0.07


@pytest.mark.parametrize("count", [30, 6])
def test_a_reduction_covers_the_truth_when_it_differs_by_speaker(count):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(TRIALS):
        words, rates = speakers(rng, count)
        ours, baseline = rng.binomial(10 * words, [rates * rng.uniform(0.6, 1, count), rates])
        _, low, high = reduction_interval(ours, baseline)
        covered += low <= 20 <= high
    print(f"{count} speakers: {100 * covered / TRIALS}% covered")
    assert 0.92 <= covered / TRIALS <= 0.99


@pytest.mark.parametrize("count", [8, 40, 5000])
def test_with_equal_units_a_difference_has_the_paired_t_interval(count):
    one, other = np.random.default_rng(count).binomial(100, [[0.2], [0.15]], (2, count))
    expected = stats.ttest_rel(one, other).confidence_interval()
    found = difference_interval(one, other, np.full(count, 100))
    assert found[1:] == pytest.approx(expected, abs=0.04 * (expected.high - expected.low))


def test_no_errors_do_not_prove_a_rate_of_zero():
    expected = 100 * confint_poisson(0, 60, method="exact-c")[1]
    assert rate_interval(np.zeros(6), np.full(6, 10)) == pytest.approx((0, 0, expected))


def test_too_little_data_gets_no_bounds_and_no_p():
    assert math.isnan(rate_interval(np.arange(4), np.full(4, 10)).low)
    assert math.isnan(difference_interval(np.arange(9), np.arange(9), np.full(9, 10)).low)
    assert wilcoxon(np.array([1, 2, 3, 4, 5, 0, 0])) is None and friedman(np.ones((3, 50))) is None


@pytest.mark.parametrize("count", [8, 13, 14, 60])
def test_wilcoxon_allows_for_ties(count):
    differences = np.random.default_rng(count).choice([-2, -1, 1, 2, 3], count)
    ranks = np.array(
        [np.sum(abs(differences) < abs(d)) + (np.sum(abs(differences) == abs(d)) + 1) / 2 for d in differences]
    )
    observed = np.sign(differences) @ ranks
    if count <= 13:
        p = np.mean(np.abs(np.array(list(product([-1, 1], repeat=count))) @ ranks) >= abs(observed))
    else:
        p = math.erfc(abs(observed) / math.sqrt(2 * ranks @ ranks))
    assert wilcoxon(differences) == pytest.approx((observed, p))


def test_wilcoxon_equals_counting_every_pattern_of_signs():
    differences = np.array([6, 8, 14, 16, -23, 24, 28, 29, -41, 48])
    ranks = np.arange(1, 11)
    every = np.array(np.meshgrid(*[[-1, 1]] * 10)).reshape(10, -1).T @ ranks
    observed = np.sign(differences) @ ranks
    assert wilcoxon(differences) == pytest.approx((observed, np.mean(np.abs(every) >= observed)))


def test_friedman_equals_the_textbook_formula():
    rates = np.random.default_rng(0).normal([[0], [0.5], [1], [0]], 1, (4, 12))
    rank_sums = (rates.argsort(axis=0).argsort(axis=0) + 1).sum(axis=1)
    statistic = 12 / (12 * 4 * 5) * np.square(rank_sums).sum() - 3 * 12 * 5
    assert friedman(rates) == pytest.approx((statistic, stats.chi2.sf(statistic, 3)))


def test_holm_equals_statsmodels():
    p_values = np.random.default_rng(0).uniform(size=20) ** 3
    assert holm(list(p_values)) == pytest.approx(multipletests(p_values, method="holm")[1])
