import copy

import numpy as np
import pytest
from scipy.stats import multivariate_normal, spearmanr

import dubio
from dubio import InputError
from dubio.errors import DubioWarning

torch = pytest.importorskip("torch")
from torch import nn  # noqa: E402

from dubio.nn import PlainSoftmax, add_density, load_density  # noqa: E402

HEADS = ["ddu", {"name": "natpn", "flow": "radial"}, "due", {"name": "sngp", "random_features": 64}]


def network(dimensions=2, seed=0):
    torch.manual_seed(seed)
    layer, norm = {2: (nn.Conv2d, nn.BatchNorm2d), 3: (nn.Conv3d, nn.BatchNorm3d)}[dimensions]
    body = [layer(1, 6, 3, 2, 1), norm(6), nn.ReLU(inplace=True)]
    return nn.Sequential(*body, nn.Upsample(scale_factor=2), layer(6, 2, 1, bias=False))


def noise(count, *shape, seed=1):
    return torch.randn(count, 1, *shape, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("shape", [(16, 20), (6, 8, 10)])
@pytest.mark.parametrize("head", HEADS, ids=str)
def test_every_head_fits_without_touching_the_model(head, shape, tmp_path):
    model, images = network(len(shape)), noise(2, *shape, seed=2)
    state, random = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    wrapped = add_density(model, noise(8, *shape).split(4), layer="1", head=head, positions=400)
    result = wrapped(images)
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
    assert model.training and not model[1]._forward_hooks and torch.equal(random, torch.get_rng_state())
    assert torch.equal(result.probabilities, PlainSoftmax(model)(images).probabilities)
    assert result.epistemic.shape == (2, *shape)
    assert 0.05 < result.epistemic.median() < 0.3
    wrapped.save(tmp_path / "density.safetensors")
    loaded = load_density(network(len(shape)), tmp_path / "density.safetensors")
    assert torch.equal(loaded(images).epistemic, result.epistemic)


def test_ddu_orders_pixels_as_scipy_does():
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(1, 3, 3, padding=1), nn.ReLU(inplace=True), nn.Conv2d(3, 2, 1, bias=False)
    )
    model[2].weight.data = torch.eye(2, 3)[..., None, None]
    images, new = noise(4, 20, 20), 2 * noise(1, 20, 20, seed=2)
    with torch.no_grad():
        rows, queries = (model[0](x).movedim(1, -1).reshape(-1, 3).numpy() for x in (images, new))
        labels = model(images).argmax(1).flatten().numpy()
    parts = [multivariate_normal(rows[labels == c].mean(0), np.cov(rows[labels == c].T)) for c in (0, 1)]
    expected = -np.logaddexp(*(part.logpdf(queries) for part in parts))
    found = add_density(model, [(images, None)], layer="0")(new).epistemic
    assert spearmanr(found.flatten(), expected).statistic > 0.9999


def test_the_map_shows_where_an_image_is_strange_and_how_strange():
    wrapped = add_density(network(), noise(20, 32, 32), layer=["0", "3"], latent=8)
    images = noise(1, 32, 32, seed=2).repeat(3, 1, 1, 1)
    images[..., :16] *= torch.tensor([10, 1e3, 1e6])[:, None, None, None]
    epistemic = wrapped(images).epistemic
    strange = epistemic[..., :12].mean((1, 2))
    assert epistemic[..., 20:].mean() < 0.25
    assert 0.6 < strange[0] < strange[1] < strange[2] < 1


def test_a_channels_last_layer_is_recognised():
    from torchvision.ops import Permute

    model, images = network(), noise(4, 16, 22)
    expected = add_density(model, images, layer="0")(images).epistemic
    model.insert(1, nn.Sequential(Permute([0, 2, 3, 1]), Permute([0, 3, 1, 2])))
    torch.testing.assert_close(add_density(model, images, layer="1.0")(images).epistemic, expected)


def test_energy_needs_no_layer():
    logits = 3 * torch.randn(4, 3, 10, 10, generator=torch.Generator().manual_seed(0))
    found = add_density(nn.Identity(), logits, head="energy")(logits).epistemic
    assert spearmanr(found.flatten(), -logits.exp().sum(1).log().flatten()).statistic > 0.9999


def test_a_classifier_gets_one_value_an_image():
    model = nn.Sequential(network(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    wrapped = add_density(model, noise(200, 8, 8).split(50), layer="0.2")
    familiar = noise(20, 8, 8, seed=2)
    assert dubio.auroc(wrapped(torch.cat([familiar, 4 * familiar])).epistemic, [0] * 20 + [1] * 20) > 0.95


def test_a_density_refuses_another_model_but_not_a_halved_one(tmp_path):
    path, images = tmp_path / "density.safetensors", noise(4, 16, 16)
    wrapped = add_density(network(), images, layer="1")
    wrapped.save(path)
    halved = load_density(network().bfloat16(), path).bfloat16()(images.bfloat16())
    torch.testing.assert_close(halved.epistemic, wrapped(images).epistemic, atol=0.05, rtol=0)
    with pytest.raises(InputError, match="other weights"):
        load_density(network(seed=5), path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="not a density"):
        load_density(network(), path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs layer="),
        ({"layer": "neck"}, "no layer named 'neck'"),
        ({"layer": "1", "head": "softmax"}, "head cannot be 'softmax'"),
        ({"layer": "1", "head": {"name": "due", "kernal": "rq"}}, "Did you mean 'kernel'"),
        ({"layer": "1", "head": "energy"}, "logits alone"),
        ({"layer": "1", "batches": []}, "at least 10 positions"),
        ({"layer": "1", "batches": [{"image": 0}]}, "A batch is a dict"),
        ({"layer": "5"}, "ran 2 times"),
    ],
)
def test_refusals(options, message):
    twice = nn.Identity()
    with pytest.raises(InputError, match=message):
        add_density(network().extend([twice, twice]), **{"batches": noise(2, 8, 8), **options})


def test_energy_refuses_log_probabilities():
    with pytest.raises(InputError, match="log-probabilities"):
        add_density(network().append(nn.LogSoftmax(1)), noise(2, 8, 8), head="energy")


def test_too_few_positions_for_the_gaussians_are_named():
    with pytest.warns(DubioWarning, match="20 positions"):
        add_density(network(), noise(2, 8, 8), layer="1", positions=20)
