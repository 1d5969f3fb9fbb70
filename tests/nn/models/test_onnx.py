"""Export is slow, so most of this uses the TorchScript exporter. `benchmarks.onnx_export` runs all."""

import copy

import numpy as np
import pytest
import torch
from scipy.special import digamma

import dubio.nn
from dubio.nn.heads.flows import ResampledNormal
from dubio.nn.heads.natpn import digamma_series
from tests.nn.exported import exported, largest_gap
from tests.nn.small import recipe, stripes, write_stripes

MAKERS = {
    "nsf": lambda: dubio.nn.NatPN(4, 3, flow_layers=1, flow_width=8),
    "radial": lambda: dubio.nn.NatPN(4, 3, flow="radial", flow_layers=2),
    "mixture": lambda: dubio.nn.NatPN(4, 3, flow="radial", flow_layers=1, flow_base="mixture"),
    "matern": lambda: dubio.nn.DUE(4, 3, kernel="matern52"),
    "rq": lambda: dubio.nn.DUE(4, 3, kernel="rq"),
    "ddu": lambda: dubio.nn.DDU(4, 3),
    "sngp": lambda: dubio.nn.SNGP(4, 3, random_features=16),
}


def disturbed(name):
    """A head that has left its start, where a spline is the identity, and its features."""
    torch.manual_seed(0)
    head, features, labels = MAKERS[name](), torch.randn(60, 4), torch.arange(60) % 3
    head.initialize(features, labels)
    for parameter in head.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    head.eval().finalize(features, labels)
    return head, features


@pytest.mark.parametrize("name", MAKERS)
def test_a_head_matches_near_and_far_in_any_batch(name, tmp_path):
    head, features = disturbed(name)
    run = exported(head, features[:3], tmp_path / "head.onnx", dynamo=False)
    for batch in (features[:1], features, 1000 * features):
        assert largest_gap(head, run, batch) < 1e-4
    torch.testing.assert_close(run(features), run(features), atol=0, rtol=0)


def test_weights_loaded_in_evaluation_mode_are_the_ones_exported(tmp_path):
    trained, features = disturbed("rq")
    head = MAKERS["rq"]().eval()
    head.load_state_dict(copy.deepcopy(trained.state_dict()))
    program = torch.export.export(head, (features,))
    assert "cholesky" not in str(program.graph)
    torch.testing.assert_close(program.module()(features), trained(features))


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({"encoder.name": "mlp", "head.name": "due"}, {}),  # the default exporter once met `mean` twice here
        ({"encoder.constraint": "bi-lipschitz", "encoder.final_batch_norm": True}, {"dynamo": False}),
    ],
)
@pytest.mark.filterwarnings("ignore:Training has collapsed")
def test_a_loaded_classifier_matches(changes, options, tmp_path):
    dubio.nn.train(recipe(changes), write_stripes(tmp_path / "stripes.npz"), tmp_path / "model")
    model, images = dubio.nn.load(tmp_path / "model"), torch.from_numpy(stripes(9, seed=1)[0])[:, None] / 255
    run = exported(model, images[:3], tmp_path / "model.onnx", **options)
    assert largest_gap(model, run, torch.cat([images, 100 * images])) < 1e-4


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 5e-7), (torch.float64, 2e-8)])
def test_the_series_is_scipys_digamma(dtype, tolerance):
    values = torch.from_numpy(np.r_[np.geomspace(1e-30, 1e37, 20_000), np.linspace(0.5, 12, 20_000)]).to(
        dtype
    )
    expected = digamma(values.double().numpy())
    np.testing.assert_allclose(digamma_series(values).numpy(), expected, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("rate", [1e-6, 1e-3, 0.5, 0.999])
def test_the_resampled_base_keeps_its_closed_form_at_any_rate(rate):
    torch.manual_seed(0)
    base, points = ResampledNormal(2, 8).eval(), torch.randn(20, 2) * torch.logspace(-1, 1, 20)[:, None]
    base.acceptance_rate.fill_(rate)
    with torch.no_grad():
        accepted, exhausted = base.acceptance(points)[:, 0].double().sigmoid(), (1 - rate) ** 99
        normal = torch.distributions.Normal(0, 1).log_prob(points).sum(1)
        expected = normal + ((1 - exhausted) * accepted / rate + exhausted).log()
        torch.testing.assert_close(base(points), expected.float())
