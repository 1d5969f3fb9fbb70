import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from sklearn import metrics

import dubio
from dubio.evaluation.comparison import compare, wilcoxon
from dubio.evaluation.metrics import resampled_aurc, resampled_auroc, risk_coverage_curve, roc_curve
from dubio.monitor.rank_tests import holm


def plain_aurc(score, risk):
    shared = [risk[score == value].mean() for value in np.sort(score)]
    selective = [np.mean(shared[: count + 1]) for count in range(len(shared))]
    return integrate.trapezoid([selective[0], *selective], dx=1 / len(shared))


def test_worked_values():
    assert dubio.auroc([98, 99, 100, 101], [0, 0, 1, 1]) == 1
    assert dubio.auroc([1, 1, 1, np.inf], [False, False, True, True]) == 0.75
    # The ideal order has selective risks 0, 0, 1/3 and 1/2, so an area of 7/48.
    for risk in ([0, 0, 1, 1], [1, 0, 1, 0]):
        assert dubio.eaurc([5, 5, 5, 5], risk) == pytest.approx(0.5 - 7 / 48)
    assert dubio.eaurc([3], [0.4]) == 0


@given(st.integers(0, 10**6), st.sampled_from([0, 1, 8]))
def test_every_resample_and_curve_equals_the_plain_definition(seed, decimals):
    rng = np.random.default_rng(seed)
    score, risk, shifted = rng.normal(size=14).round(decimals), rng.random(14).round(1), np.arange(14) >= 6
    draws = [np.arange(14), *(np.append(rng.integers(6, size=6), rng.integers(6, 14, 8)) for _ in range(2))]
    counts = np.column_stack([np.bincount(drawn, minlength=14) for drawn in draws])
    aurocs = [metrics.roc_auc_score(shifted[drawn], score[drawn]) for drawn in draws]
    aurcs = [plain_aurc(score[drawn], risk[drawn]) for drawn in draws]
    np.testing.assert_allclose(resampled_auroc(score, shifted, counts), aurocs)
    np.testing.assert_allclose(resampled_aurc(score, risk, counts), aurcs)
    assert dubio.eaurc(score, risk) == pytest.approx(aurcs[0] - plain_aurc(risk, risk))
    np.testing.assert_allclose(
        roc_curve(score, shifted), metrics.roc_curve(shifted, score, drop_intermediate=False)[:2]
    )
    assert integrate.trapezoid(*risk_coverage_curve(score, risk)[::-1]) == pytest.approx(aurcs[0])


@pytest.mark.parametrize(
    ("metric", "score", "other", "message"),
    [
        (dubio.auroc, [1, 2], [1, 1], "both familiar and shifted"),
        (dubio.auroc, [1, 2], [0, 2], "other than 0 and 1"),
        (dubio.auroc, [1, np.nan], [0, 1], "NaN for 1 of 2"),
        (dubio.auroc, [1, 2], ["test", "ood"], "not a list of numbers"),
        (dubio.eaurc, [1, 2, 3], [0, 1], "3 values and risk has 2"),
        (dubio.eaurc, [[1, 2]], [0, 1], "flat list"),
        (dubio.eaurc, [], [], "flat list"),
        (dubio.eaurc, [1, 2], [0, np.inf], "infinite"),
    ],
)
def test_refusals(metric, score, other, message):
    with pytest.raises(dubio.InputError, match=message):
        metric(score, other)


@pytest.mark.parametrize("size", [7, 300])
def test_wilcoxon_equals_scipy_with_ties_and_zeros(size):
    differences = np.append(np.random.default_rng(0).normal(0.1, 1, size).round(1), 0)
    method = stats.PermutationMethod() if size == 7 else "approx"
    theirs = [
        stats.wilcoxon(differences, alternative=side, method=method).pvalue for side in ("greater", "less")
    ]
    assert wilcoxon(differences) == pytest.approx(theirs)
    assert wilcoxon(np.zeros(size)) == (1, 1)


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_ranks_and_paired_differences():
    noise = np.append(0, np.random.default_rng(0).normal(0, 0.1, 500))
    first = {"a": 0.1 + noise, "b": 0.11 + noise, "c": 0.3 - noise, "here only": noise}
    second = {"a": 0.2 + noise, "b": 0.21 + noise, "c": 0.2 - noise}
    ranks, pairs = compare("eaurc", [first, second])
    assert dict(zip(ranks["method"], ranks["mean_rank"], strict=True)) == {"a": 1.25, "c": 2.25, "b": 2.5}
    pairs = pairs.set_index(["method", "other"])
    # Pairing shows a small steady gain, and withholds a large unsteady one that the paper's test would pass.
    assert list(pairs.loc[("a", "b"), ["gain", "gain_low", "p_bootstrap_holm"]]) == pytest.approx(
        [0.01, 0.01, 0]
    )
    assert pairs.loc[("a", "c"), "p_bootstrap"] == pytest.approx(stats.norm.sf(0.1 / 0.2), abs=0.02)
    assert pairs.loc[("a", "c"), "p_wilcoxon_resamples"] < 1e-6
    assert list(pairs.loc[("b", "a"), ["gain", "p_bootstrap"]]) == pytest.approx([-0.01, 1])
