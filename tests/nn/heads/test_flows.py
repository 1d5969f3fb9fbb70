import pytest
import torch

from dubio.nn.heads.flows import PermutedLU, Radial, ResampledNormal, Spline, radial_flow, spline_flow


def disturbed(module, size):
    with torch.no_grad():
        for parameter in module.parameters():
            parameter += size * torch.randn_like(parameter)
    return module.eval()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("kind", ["radial", "spline"])
def test_a_flow_integrates_to_one(kind):
    flow = disturbed(radial_flow(2, 4), 0.5) if kind == "radial" else disturbed(spline_flow(2, 2, 8), 0.15)
    if flow.base is not None:
        disturbed(flow.base, 0.4).estimate_rate()
    steps = torch.linspace(-12, 12, 301)
    points = torch.cartesian_prod(steps, steps)
    with torch.no_grad():
        density = flow(points).exp()
    normal = torch.distributions.Normal(0, 1).log_prob(points).sum(1).exp()
    assert (density - normal).abs().sum() * 0.08**2 > 0.2  # it is no longer the base density
    assert density.sum() * 0.08**2 == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("dimensions", [1, 2, 5])
@pytest.mark.parametrize("make", [Radial, PermutedLU, lambda dimensions: Spline(dimensions, 16)])
def test_log_determinants_match_autograd(make, dimensions):
    layer = disturbed(make(dimensions), 0.3).double()
    for point in 2 * torch.randn(
        4, 1, dimensions, dtype=torch.float64
    ):  # some lie outside the spline's range
        jacobian = torch.autograd.functional.jacobian(lambda z: layer(z)[0], point).view(
            dimensions, dimensions
        )
        assert layer(point)[1].item() == pytest.approx(jacobian.slogdet().logabsdet.item(), abs=1e-9)


def test_a_spline_flow_starts_as_a_permutation():
    points = moved = torch.randn(6, 3)
    for layer in spline_flow(3, 2, 8).layers:
        moved, log_determinant = layer(moved)
        assert log_determinant.abs().max() < 1e-5
    torch.testing.assert_close(moved.sort().values, points.sort().values)


def test_the_resampled_base_follows_its_formula():
    base, points = disturbed(ResampledNormal(2, 8), 1.0), torch.randn(5, 2)
    base.acceptance_rate.fill_(0.02)
    exhausted = 0.98**99
    weight = (1 - exhausted) * base.acceptance(points).sigmoid()[:, 0] / 0.02 + exhausted
    torch.testing.assert_close(
        base(points), torch.distributions.Normal(0, 1).log_prob(points).sum(1) + weight.log()
    )


def test_the_normaliser_moves_in_training_only():
    base, points = ResampledNormal(2, 8), torch.randn(64, 2)
    with torch.no_grad():
        base.acceptance[-1].weight.zero_()
        base.acceptance[-1].bias.zero_()  # so that every draw is accepted with probability one half
    base.acceptance_rate.fill_(0.9)
    base.eval()(points)
    assert base.acceptance_rate == pytest.approx(0.9)
    base.train()(points)
    assert base.acceptance_rate == pytest.approx(0.9 * 0.9 + 0.1 * 0.5)
    base.estimate_rate(batches=2)
    base(points).mean().backward()
    assert base.acceptance[-1].bias.grad.abs() < 1e-6  # accepting everything more changes no density
