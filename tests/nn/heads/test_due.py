import copy

import pytest
import torch

import dubio
from dubio.nn import DUE
from dubio.nn.heads.kernels import KERNELS
from dubio.nn.optimization.lone_head import fit_head
from tests.nn.gpytorch_due import Twin, gpytorch, softmax_likelihood


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def random_head(kernel="rbf", **options):
    head = DUE(4, 3, kernel=kernel, inducing_points=5, **options)
    head.initialize(torch.randn(40, 4), torch.arange(40) % 3, examples=70)
    with torch.no_grad():
        for parameter in head.parameters():
            parameter += 0.4 * torch.randn_like(parameter)
    return head


@pytest.mark.parametrize("kernel", KERNELS)
def test_mean_variance_and_elbo_match_gpytorch(kernel):
    head = random_head(kernel, train_samples=20_000).double()
    twin, features, targets = Twin(head), torch.randn(7, 4).double(), torch.arange(7) % 3
    expected = twin(features)
    mean, variance = head._moments(features, head._factors())
    torch.testing.assert_close(mean.T, expected.mean)
    torch.testing.assert_close(variance.T, expected.variance)
    torch.testing.assert_close(head._divergence(), twin.variational_strategy.kl_divergence())
    with gpytorch.settings.num_likelihood_samples(20_000):
        elbo = gpytorch.mlls.VariationalELBO(softmax_likelihood(3), twin, num_data=70)(expected, targets)
    assert head.loss(features, targets).item() == pytest.approx(-elbo.item(), abs=0.01)

    head = head.float().eval()
    cached = head._moments(features.float(), head._inference_factors())
    torch.testing.assert_close(cached, (mean.float(), variance.float()), atol=1e-5, rtol=1e-4)


def test_probabilities_are_the_expected_softmax():
    head, features = random_head(samples=20_000).eval(), torch.randn(5, 4)
    with gpytorch.settings.num_likelihood_samples(20_000):
        expected = softmax_likelihood(3)(Twin(head)(features))
    result = head(features)
    torch.testing.assert_close(result.probabilities, expected.probs.mean(0), atol=0.01, rtol=0)
    torch.testing.assert_close(result.aleatoric, expected.entropy().mean(0), atol=0.01, rtol=0)


def test_a_batch_as_large_as_the_class_count_is_not_transposed():
    head, features = random_head(train_samples=20_000).eval(), torch.randn(3, 4)
    targets = torch.tensor([2, 0, 0])
    torch.testing.assert_close(head(features).probabilities, head(features.repeat(2, 1)).probabilities[:3])
    doubled = head.loss(features.repeat(2, 1), targets.repeat(2))
    assert head.loss(features, targets).item() == pytest.approx(doubled.item(), abs=0.02)


def test_it_starts_at_the_clusters_and_their_mean_distance():
    centres = torch.tensor([[0.0, 0], [30, 0], [0, 40]])
    head, features = DUE(2, 3), centres.repeat(20, 1) + 0.01 * torch.randn(60, 2)
    with pytest.raises(dubio.InputError, match=r"call head\.initialize"):
        head.loss(features, torch.arange(60) % 3)
    head.initialize(features, torch.arange(60) % 3)
    assert torch.cdist(centres, head.inducing_points).min(1).values.max() < 0.05
    length = torch.nn.functional.softplus(head.raw_length_scale)
    assert length.tolist() == pytest.approx([400 * (30 + 40 + 50) / (60 * 59 / 2)] * 3, rel=0.01)


@pytest.mark.parametrize("scale", [1e-2, 1e3])
def test_the_features_scale_does_not_matter(scale):
    targets = torch.arange(90) % 3
    head, features = DUE(3, 3), scale * (torch.eye(3)[targets] + 0.1 * torch.randn(90, 3) + 5)
    fit_head(head, features, targets, epochs=15, batch=30, rate=2e-3)
    assert (head(features).probabilities.argmax(1) == targets).float().mean() > 0.9


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("count", [1, 30])
def test_duplicate_inducing_points_under_autocast(kernel, count):
    head, features, targets = DUE(4, 3, kernel=kernel), torch.ones(count, 4), torch.arange(count) % 3
    head.initialize(features, targets)
    head.inducing_points.data.fill_(1)
    with torch.autocast("cpu", torch.bfloat16):
        head.loss(features, targets).backward()
    assert all(p.grad.isfinite().all() for p in head.parameters() if p.requires_grad)
    assert head.eval()(features).probabilities.isfinite().all()


def test_factors_are_cached_until_a_parameter_changes(monkeypatch):
    head, features, calls, factors = random_head().eval(), torch.randn(5, 4), [], DUE._factors
    monkeypatch.setattr(DUE, "_factors", lambda self: calls.append(1) or factors(self))
    with torch.inference_mode():
        before = head(features).probabilities
    head(features.requires_grad_()).predictive.sum().backward()
    assert not calls
    with torch.no_grad():
        head.posterior_mean += torch.randn(3, 5)
    after = head(features).probabilities
    assert len(calls) == 1 and not torch.allclose(after, before)
    torch.testing.assert_close(after, copy.deepcopy(head).train()(features).probabilities)
