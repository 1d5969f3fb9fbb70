"""Tensors give what arrays give, which the other tests check against plain NumPy."""

import numpy as np
import pytest
from scipy.special import expit, log_softmax, softmax

import dubio
from dubio.maps.measures import MEASURES
from tests.accelerator import DEVICES, accelerator, copies_to_the_host

torch = pytest.importorskip("torch")

LOGITS = 3 * np.random.default_rng(0).normal(size=(3, 4, 40, 50)).astype("f")
SOFT = softmax(LOGITS, 1)
CROPPED = SOFT[0] * (np.arange(50) < 9)


@pytest.fixture(params=["host", *DEVICES])
def device(request):
    if request.param == "host":
        yield torch.device("cpu")
    else:
        with accelerator(request.param) as device:
            yield device


def both(device, outputs, **options):
    tensor = torch.from_numpy(outputs).to(device)
    with copies_to_the_host() as copies:
        result = dubio.uncertainty(tensor, **options)
    if device.type == "cuda":
        assert max(copies) <= 64 * max(outputs.shape)  # a few lines, to find the class axis
    assert (result.dtype, result.device) == (torch.float32, tensor.device)
    np.testing.assert_allclose(result.cpu(), dubio.uncertainty(outputs, **options), atol=3e-6)


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(
    ("outputs", "kind"),
    [
        (SOFT, "auto"),
        (LOGITS, "logits"),
        (LOGITS[:, :1], "logits"),
        (SOFT[:, :1], "auto"),
        (expit(LOGITS), "probabilities"),
    ],
)
def test_measures(device, outputs, kind, measure):
    both(device, outputs, axes="SCYX", kind=kind, measure=measure)


@pytest.mark.parametrize(
    "outputs",
    [
        SOFT[0],
        SOFT[:1],
        SOFT[0].transpose(1, 2, 0),
        SOFT[0].astype("f2"),
        SOFT[0, :, 0, 0],
        (SOFT[0] * 255).astype("u1"),
        (SOFT[0] * 65535).astype("u2"),
        log_softmax(LOGITS[0], 0),
        CROPPED,
    ],
)
def test_layouts_are_inferred(device, outputs):
    both(device, outputs)


def test_a_finished_map_is_only_scaled(device):
    both(device, np.array([[0, 51], [255, 102]], "u1"), kind="uncertainty")


def test_bfloat16_with_gradients(device):
    logits = torch.from_numpy(LOGITS[0]).bfloat16().requires_grad_()
    result = dubio.uncertainty(logits.to(device), axes="CYX", kind="logits").cpu()
    assert not result.requires_grad
    expected = dubio.uncertainty(logits.detach().float().numpy(), axes="CYX", kind="logits")
    np.testing.assert_allclose(result, expected, atol=3e-6)


@pytest.mark.parametrize("kind", ["auto", "logits"])
@pytest.mark.parametrize("fault", [np.nan, np.inf, 7.0, 0.9])
def test_faults_are_refused_as_in_arrays(fault, kind):
    outputs = np.full((4, 40, 50), 0.25, "f")
    outputs[2, 17, 23] = fault

    def outcome(values):
        try:
            return round(float(dubio.uncertainty(values, axes="CYX", kind=kind).min()), 5)
        except dubio.InputError as error:
            return str(error)

    expected, tensor = outcome(outputs), torch.from_numpy(outputs)
    assert isinstance(expected, str) == (kind == "auto" or not np.isfinite(fault))
    with accelerator() as device:
        assert outcome(tensor.to(device)) == expected
