import pytest

from dubio import InputError

torch = pytest.importorskip("torch")
from torch import nn  # noqa: E402

from dubio.nn import Ensemble, PlainSoftmax, SlidingWindows  # noqa: E402


@pytest.mark.parametrize("overlap", [0, 0.25, 0.9])
@pytest.mark.parametrize(("shape", "window"), [((13, 9), 5), ((7, 30), (16, 8)), ((5, 9, 6), 4), ((3, 1), 1)])
def test_a_pointwise_model_gives_what_one_pass_gives(shape, window, overlap):
    torch.manual_seed(0)
    layer = {2: nn.Conv2d, 3: nn.Conv3d}[len(shape)]
    model, images = Ensemble([layer(2, 3, 1), layer(2, 3, 1)]), torch.randn(2, 2, *shape)
    result = SlidingWindows(model, window=window, overlap=overlap)(images)
    torch.testing.assert_close(tuple(result), tuple(model(images)))
    assert result.samples == 2


def test_the_borders_of_windows_leave_no_seam():
    torch.manual_seed(0)
    model, images = PlainSoftmax(nn.Conv2d(1, 2, 5, padding=2)), torch.randn(1, 1, 96, 96)

    def error(overlap):
        blended = SlidingWindows(model, window=32, overlap=overlap)(images)
        return (blended.probabilities - model(images).probabilities).abs().max()

    assert error(0.5) < 0.002
    assert error(0) > 0.1


def test_the_model_never_sees_more_than_a_window():
    model, sizes = nn.Identity(), []
    model.register_forward_pre_hook(lambda _, inputs: sizes.append(inputs[0].shape[2:]))
    SlidingWindows(PlainSoftmax(model), window=10, overlap=0.2)(torch.zeros(1, 2, 26, 7))
    assert sizes == [(10, 7)] * 3


def test_large_results_go_to_a_temporary_file(monkeypatch):
    monkeypatch.setattr("dubio.nn.live.windows.SPILL_BYTES", 100)
    logits = torch.randn(1, 3, 20, 20, generator=torch.Generator().manual_seed(0))
    result = SlidingWindows(PlainSoftmax(nn.Identity()), window=8)(logits)
    torch.testing.assert_close(result.probabilities, logits.softmax(1))
    assert not result.probabilities.untyped_storage().resizable()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (nn.Identity(), {"window": 4}, "Wrap yours in PlainSoftmax"),
        (PlainSoftmax(nn.MaxPool2d(2, stride=1)), {"window": 4}, "Resize the model's output"),
        (PlainSoftmax(nn.Identity()), {"window": (4, 4, 4)}, "does not fit"),
        (PlainSoftmax(nn.Identity()), {"window": 0}, "at least 1"),
        (PlainSoftmax(nn.Identity()), {"window": 4, "overlap": 1}, "overlap cannot be 1"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(InputError, match=message):
        SlidingWindows(model, **options)(torch.zeros(1, 2, 8, 8))
