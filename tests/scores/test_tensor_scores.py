"""What is particular to tensors. Every test that takes the `aggregate` fixture runs on them too."""

import numpy as np
import pytest

import dubio
from dubio.scores.statistics import WEIGHTS
from tests.accelerator import DEVICES, accelerator, copies_to_the_host, needs_float64
from tests.scores import plain

torch = pytest.importorskip("torch")


@pytest.fixture
def values():
    return torch.rand(60, 70, generator=torch.Generator().manual_seed(0)) ** 3


@needs_float64
def test_only_statistics_leave_the_device(values):
    labels = (4 * values).long()
    with accelerator() as device, copies_to_the_host() as copies:
        values, labels = values.to(device), labels.to(device)
        scores = dubio.aggregate(values, ["paper", "moran", "boundary_1", "gmean"], labels=labels, ignore=3)
    assert len(scores) == 19
    assert 0 < sum(copies) < 100


def test_cpu_tensors_are_scored_as_arrays(values):
    expected = dubio.aggregate(values.bfloat16().float().numpy(), labels=values.numpy() > 0.5)
    assert dubio.aggregate(values.bfloat16().requires_grad_(), labels=values > 0.5) == expected


@pytest.mark.parametrize("weight", WEIGHTS)
@pytest.mark.parametrize("shape", [(60, 70), (6, 10, 70)])
def test_decompose_in_bands(values, weight, shape, monkeypatch):
    monkeypatch.setattr("dubio.scores.tensors.local.STACK", 9000)
    values = values.reshape(shape)
    with accelerator() as device:
        parts = dubio.decompose(values.to(device), weight)
        assert {part.device.type for part in parts} == {device.type}
        high, low = (part.cpu() for part in parts)
    np.testing.assert_allclose(
        high, values.numpy() * plain.weight(values.double().numpy(), weight), atol=1e-5
    )
    torch.testing.assert_close(high + low, values)
    torch.testing.assert_close(dubio.decompose(values, weight)[0], high)


def test_own_functions_get_arrays(values):
    def median(values, labels):
        return np.median(values[labels == 1])

    mask = (values > 0.5).numpy()
    with accelerator() as device:
        scores = dubio.aggregate(values.to(device), median, labels=mask)
    assert scores == {"median": np.median(values.numpy()[mask])}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda u: (3 * u, None), "must lie in"),
        (lambda u: (u.log().sqrt(), None), "NaN"),
        (lambda u: (u[:0], None), "no pixels"),
        (lambda u: (u, u), "not whole numbers"),
        (lambda u: (u, u.T > 0), "The mask has shape"),
        (lambda u: (u.reshape(6, 10, 7, 10), None), "two or three axes"),
    ],
)
def test_refusals(values, change, message):
    values, labels = change(values)
    with accelerator() as device, pytest.raises(dubio.InputError, match=message):
        dubio.aggregate(values.to(device), labels=labels)


@pytest.mark.parametrize("device", DEVICES)
def test_sums_over_a_large_map_do_not_drift(device):
    values, labels = torch.full((1024, 1024), 0.9), torch.ones(1024, 1024, dtype=torch.uint8)
    with accelerator(device):
        scores = dubio.aggregate(values.to(device), ["bca", "std"], labels=labels.to(device))
    assert scores == pytest.approx({"bca": 0.9, "std": 0}, abs=1e-6)


def test_a_16_bit_value_reaches_its_own_threshold():
    """257 times the reciprocal of 65535 is less than their quotient, in float32."""
    values = torch.tensor([[257, 0]], dtype=torch.uint16)
    with accelerator() as device:
        (score,) = dubio.aggregate(values.to(device), f"ata_{257 / 65535}").values()
    assert score == pytest.approx(257 / 65535)
