import math

import mpmath
import pytest
import torch
from torch.distributions import Dirichlet

import dubio
from dubio.nn import NatPN
from dubio.nn.heads.natpn import dirichlet_entropy


def exact_entropy(alphas):
    with mpmath.workdps(50):
        alphas = [mpmath.mpf(alpha) for alpha in alphas]
        total = sum(alphas)
        each = sum(mpmath.loggamma(a) - (a - 1) * mpmath.digamma(a) for a in alphas)
        return float(each - mpmath.loggamma(total) + (total - len(alphas)) * mpmath.digamma(total))


@pytest.mark.parametrize(
    "alphas",
    [[1, 1, 1], [0.1, 2, 9.99, 10.01], [1e4] + [1] * 9, [1e13] + [1] * 99, [1e13, 1e12, 1e7], [5e3, 5e3]],
    ids=str,
)
def test_dirichlet_entropy_is_exact_in_float32(alphas):
    concentration = torch.tensor([alphas], dtype=torch.float32, requires_grad=True)
    entropy = dirichlet_entropy(concentration)
    assert entropy.item() == pytest.approx(exact_entropy(alphas), rel=1e-5, abs=1e-4)
    assert torch.autograd.grad(entropy, concentration)[0].isfinite().all()


@pytest.mark.parametrize(
    ("budget", "scale"),
    [("normal", 4 * math.pi), ("constant", 1), ("exp-half", math.e), ("exp", math.e**2), ("log-exp", 2)],
)
def test_posterior_and_loss_follow_the_formulas(budget, scale):
    torch.manual_seed(0)
    head = NatPN(2, 3, flow="radial", budget=budget, entropy_weight=0.3, prior_evidence=1.5).eval()
    features, targets = torch.randn(4, 2), torch.tensor([0, 2, 1, 0])
    density = head.flow(features).exp()
    posterior = Dirichlet(0.5 + scale * density[:, None] * head.classifier(features).softmax(1))
    draws = posterior.sample((40_000,))
    result = head(features)
    torch.testing.assert_close(result.probabilities, posterior.mean)
    torch.testing.assert_close(result.epistemic, -density.log())
    torch.testing.assert_close(result.aleatoric, torch.special.entr(draws).sum(2).mean(0), atol=0.01, rtol=0)
    sampled_loss = -draws[:, range(4), targets].log().mean() - 0.3 * posterior.entropy().mean()
    assert head.loss(features, targets).item() == pytest.approx(sampled_loss.item(), abs=0.02)


def test_evidence_is_clamped_but_the_score_and_gradient_are_not():
    torch.manual_seed(0)
    head = NatPN(64, 3, flow="radial", flow_layers=1, budget="log-exp", entropy_weight=0.1)
    features = torch.tensor([[0.0], [0.1], [50], [60]]).expand(4, 64)
    concentration, _ = head._posterior(features)
    assert concentration.sum(1).tolist() == pytest.approx([math.exp(30)] * 2 + [3] * 2, rel=1e-5)
    assert len(head(features).epistemic.unique()) == 4
    head.loss(features[:2], torch.tensor([0, 1])).backward()
    assert head.flow.layers[0].centre.grad.abs().sum() > 0


def test_it_starts_as_a_nearest_mean_classifier():
    torch.manual_seed(0)
    means, targets = 5 + 4 * torch.randn(3, 2), torch.arange(30) % 3
    head, queries = NatPN(2, 3, flow="radial"), 5 + 4 * torch.randn(50, 2)
    head.initialize(means[targets], targets)
    assert torch.equal(head.classifier(queries).argmax(1), torch.cdist(queries, means).argmin(1))


def test_the_density_loss_trains_the_flow_alone():
    head, features = NatPN(2, 3, flow="radial"), torch.randn(4, 2, 3, requires_grad=True)
    loss = head.density_loss(features)
    loss.backward()
    assert loss.item() == pytest.approx(head(features).epistemic.mean().item())
    assert features.grad is None and head.classifier.weight.grad is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"flow": "radal"}, "Did you mean 'radial'"),
        ({"prior_evidence": 0}, "above 0"),
        ({"flow_layers": 0}, "least 1"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(dubio.InputError, match=message):
        NatPN(2, 3, **options)
