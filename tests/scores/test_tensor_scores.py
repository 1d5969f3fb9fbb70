"""What is particular to tensors. Every test that takes the `aggregate` fixture runs on them too."""

import numpy as np
import pytest

import dubio
from dubio.scores.statistics import WEIGHTS
from tests.accelerator import pretend_accelerator
from tests.scores import plain

torch = pytest.importorskip("torch")


@pytest.fixture
def values():
    return torch.rand(60, 70, generator=torch.Generator().manual_seed(0)) ** 3


def test_only_statistics_leave_the_device(values):
    labels = (4 * values).long()
    with pretend_accelerator() as copies:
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
    with pretend_accelerator():
        high, low = dubio.decompose(values, weight)
    np.testing.assert_allclose(
        high, values.numpy() * plain.weight(values.double().numpy(), weight), atol=1e-5
    )
    torch.testing.assert_close(high + low, values)
    torch.testing.assert_close(dubio.decompose(values, weight)[0], high)


def test_own_functions_get_arrays(values):
    def median(values, labels):
        return np.median(values[labels == 1])

    mask = (values > 0.5).numpy()
    with pretend_accelerator():
        scores = dubio.aggregate(values, median, labels=mask)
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
    with pretend_accelerator(), pytest.raises(dubio.InputError, match=message):
        dubio.aggregate(values, labels=labels)
