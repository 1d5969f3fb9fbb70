import copy

import pytest
import torch
from torch import nn

from dubio.nn import spectral_normalize


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def true_norm(layer, shape):
    """The largest singular value of the layer written out as a matrix."""
    basis = torch.eye(torch.Size(shape).numel()).view(-1, *shape)
    with torch.no_grad():
        matrix = (layer.eval()(basis) - layer(0 * basis[:1])).flatten(1)
    return torch.linalg.matrix_norm(matrix, 2).item()


LAYERS = {
    "linear": (lambda: nn.Linear(7, 5), (7,)),
    "3x3": (lambda: nn.Conv2d(2, 3, 3, padding=1), (2, 6, 7)),
    "same": (lambda: nn.Conv2d(2, 3, 3, padding="same", dilation=2), (2, 6, 6)),
    "1x1": (lambda: nn.Conv2d(3, 4, 1), (3, 4, 4)),
    "stride 2": (lambda: nn.Conv2d(2, 3, 3, 2, 1), (2, 8, 7)),
    "stride 4": (lambda: nn.Conv2d(1, 3, 5, 4), (1, 15, 12)),
    "depthwise": (lambda: nn.Conv2d(4, 4, 3, groups=4), (4, 5, 5)),
    "1-D": (lambda: nn.Conv1d(2, 2, 5), (2, 12)),
    "3-D": (lambda: nn.Conv3d(1, 2, 3, padding=1), (1, 4, 4, 5)),
    "transposed": (lambda: nn.ConvTranspose2d(3, 2, 3, 2, 1, 1), (3, 4, 4)),
    "batch norm": (lambda: nn.BatchNorm2d(3), (3, 2, 2)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_the_true_operator_norm_is_bounded(name):
    make, shape = LAYERS[name]
    layer = make()
    nn.init.normal_(layer.weight, std=3)
    plain, inputs = copy.deepcopy(layer), torch.randn(8, *shape)
    loose = spectral_normalize(copy.deepcopy(layer), inputs, lipschitz=1000)
    assert true_norm(plain, shape) > 1 and torch.equal(loose.eval().weight, plain.weight)
    spectral_normalize(layer, inputs, lipschitz=0.7)
    for _ in range(60):
        layer(0.2 * inputs)
    assert true_norm(layer, shape) == pytest.approx(0.7, rel=0.01)


def test_the_bound_follows_training_and_rests_at_evaluation():
    inputs = torch.randn(8, 2, 5, 5)
    layer = spectral_normalize(nn.Conv2d(2, 2, 3), inputs, lipschitz=1.5)
    optimizer = torch.optim.Adam(layer.parameters(), 0.02)
    for _ in range(80):
        optimizer.zero_grad()
        (layer(inputs) + layer(-inputs) - layer(2 * inputs)).square().mean().neg().backward()
        optimizer.step()
    assert true_norm(layer, (2, 5, 5)) == pytest.approx(1.5, rel=0.03)
    before = copy.deepcopy(layer.state_dict())
    assert layer(torch.randn(1, 2, 9, 12)).shape == (1, 2, 7, 10)
    torch.testing.assert_close(layer.state_dict(), before, atol=0, rtol=0)


def test_gradients_flow_through_the_norm():
    layer = spectral_normalize(nn.Linear(4, 4, bias=False), torch.zeros(1, 4), lipschitz=0.1)
    layer(torch.randn(3, 4)).sum().backward()
    raw = layer.parametrizations.weight.original
    assert (raw.grad * raw).sum().abs() < 1e-5  # scaling a bounded weight changes nothing


def test_a_layer_that_starts_at_zero_is_bounded_later():
    layer = nn.Linear(3, 3)
    nn.init.zeros_(layer.weight)
    spectral_normalize(layer, torch.zeros(1, 3), lipschitz=1)
    layer.parametrizations.weight.original.data += 5
    layer(torch.zeros(1, 3))
    assert true_norm(layer, (3,)) == pytest.approx(1)


def test_a_copied_batch_norm_reads_its_own_statistics():
    layer = spectral_normalize(nn.BatchNorm1d(2), torch.zeros(2, 2), lipschitz=1)
    twin = copy.deepcopy(layer)
    twin.running_var.fill_(0.01)
    assert (true_norm(layer, (2,)), true_norm(twin, (2,))) == pytest.approx((1, 1), rel=1e-3)
