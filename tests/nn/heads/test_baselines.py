import numpy as np
import pytest
import torch
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from dubio.nn import DDU, SNGP


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_ddu_matches_scipy():
    head, targets, queries = DDU(3, 3), torch.arange(80) % 2, torch.randn(6, 3)  # class 2 has no example
    features = torch.randn(80, 3) @ torch.randn(3, 3) + targets[:, None]
    assert head(queries).epistemic is None
    head.finalize(features, targets)
    members = [features[targets == label].numpy() for label in (0, 1)]
    each = [multivariate_normal(m.mean(0), np.cov(m.T)).logpdf(queries) for m in members]
    np.testing.assert_allclose(head(queries).epistemic, -logsumexp(each, 0), rtol=1e-3)


@pytest.mark.parametrize("features", [torch.eye(32)[:5], torch.eye(32)[:2], torch.zeros(4, 32)])
def test_ddu_with_fewer_examples_than_dimensions(features):
    head = DDU(32, 2)
    head.finalize(features, torch.arange(len(features)) % 2)
    familiar, other = head(features).epistemic, head(torch.randn(3, 32)).epistemic
    assert other.isfinite().all() and familiar.max() < other.min()


def test_sngp_features_approximate_an_rbf_kernel():
    head, features = SNGP(8, 2, random_features=2048, length_scale=10), torch.randn(6, 8)
    projected = torch.nn.functional.layer_norm(features @ head.projection, (128,))
    fourier = head._fourier_features(features)
    expected = (-torch.cdist(projected, projected).square() / 200).exp()
    torch.testing.assert_close(fourier @ fourier.T * 8 / 2048, expected, atol=0.07, rtol=0)


def test_sngp_follows_its_formulas():
    head, features, queries = SNGP(4, 3, random_features=16), torch.randn(30, 4), torch.randn(5, 4)
    head.finalize(features, torch.arange(30) % 3)
    seen, asked = head._fourier_features(features), head._fourier_features(queries)
    variance = (asked @ torch.linalg.inv(torch.eye(16) + seen.T @ seen) @ asked.T).diagonal()
    logits = head.classifier(asked) / (1 + 25 * variance[:, None]).sqrt()
    torch.testing.assert_close(head(queries).probabilities, logits.softmax(1))
    torch.testing.assert_close(head(queries).epistemic, 3 / (3 + logits.exp().sum(1)))
