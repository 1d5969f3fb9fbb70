import numpy as np
import pytest
from scipy import stats
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import QuantileTransformer, StandardScaler

from dubio import Monitor
from dubio.monitor.em import fit_mixtures, k_means
from dubio.monitor.mixture import bic, fit_mixture
from dubio.monitor.scaling import fit_scaling
from tests.monitor.tables import table


def clusters(size, apart):
    rng = np.random.default_rng(0)
    return rng.normal(size=(size, 2)) @ [[1, 0.5], [0, 1]] + apart * np.eye(3, 2)[np.arange(size) % 3]


def test_em_takes_the_steps_of_scikit_learn_on_a_resample_too():
    values, rng = clusters(90, 3), np.random.default_rng(0)
    counts = np.stack([np.ones(90, int), rng.multinomial(90, np.full(90, 1 / 90))])
    starts = k_means(values, counts, 3, rng)
    fits = fit_mixtures(values, counts, starts)
    for run, drawn in enumerate(counts):
        sample, parts = (
            values.repeat(drawn, axis=0),
            [values.repeat(drawn * each, axis=0) for each in starts[run]],
        )
        theirs = GaussianMixture(
            3,
            weights_init=[len(part) / 90 for part in parts],
            means_init=[part.mean(axis=0) for part in parts],
            precisions_init=[np.linalg.inv(np.cov(part.T, bias=True) + 1e-6 * np.eye(2)) for part in parts],
        ).fit(sample)
        np.testing.assert_allclose(fits.means[run], theirs.means_, atol=1e-8)
        np.testing.assert_allclose(fits.covariances[run], theirs.covariances_, atol=1e-8)
        assert fits.log_likelihood[run] == pytest.approx(theirs.score(sample))
        if run == 0:
            assert bic(fit_mixtures(values, counts[:1], starts[:1]), 90) == pytest.approx(theirs.bic(values))


def test_novelty_is_the_negative_log_likelihood_of_the_mixture_of_lowest_bic():
    reference = table(150, scores=["mor", "eds"])
    reference[["mor", "eds"]] = values = 0.2 + clusters(150, 12) / 40
    z = StandardScaler().fit_transform(values)
    theirs = min(
        (GaussianMixture(k, random_state=0).fit(z) for k in range(1, 12)), key=lambda each: each.bic(z)
    )
    assert theirs.n_components == 3
    checked = Monitor.fit(reference, method="gmm").check(reference)
    np.testing.assert_allclose(checked["novelty"], -theirs.score_samples(z), atol=1e-6)
    assert checked["priority"].equals(checked["novelty"])


@pytest.mark.parametrize(("size", "refits"), [(31, 20), (32, 1)])
def test_few_cases_for_their_width_are_refitted_on_resamples(size, refits):
    rng = np.random.default_rng(0)
    assert len(fit_mixture(rng.normal(size=(size, 4)), rng).means) == refits


def test_one_score_of_a_mixture_has_the_distribution_of_the_cases():
    values, grid = clusters(600, 8), np.linspace(-4, 12, 9)
    mixture = fit_mixture(values, np.random.default_rng(0), 3)
    np.testing.assert_allclose(
        mixture.marginal_cdf(1, grid), (values[:, 1, None] < grid).mean(axis=0), atol=0.03
    )


def test_scalings_equal_their_references():
    rng = np.random.default_rng(0)
    known, new = rng.beta(2, 5, (80, 1)).round(2), rng.beta(2, 5, (50, 1)).round(2)
    expected = {
        "standard": StandardScaler().fit(known).transform(new),
        "none": new,
        "beta": stats.norm.ppf(stats.beta.cdf(new, *stats.beta.fit(known, floc=0, fscale=1))),
    }
    for name, scaled in expected.items():
        np.testing.assert_allclose(fit_scaling(name, known, ["avg"])(new), scaled, atol=1e-5, err_msg=name)
    known, new = known + rng.normal(0, 1e-4, known.shape), np.vstack([new, [[0], [1]]])
    theirs = QuantileTransformer(n_quantiles=80, output_distribution="normal").fit(known).transform(new)
    np.testing.assert_allclose(fit_scaling("quantile", known, ["avg"])(new), theirs, atol=1e-5)
