"""A model with a sigmoid on each channel gives what its saved outputs give."""

import math

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import dubio
from dubio.errors import DubioWarning, InputError
from dubio.nn import Augmented, Ensemble, PlainSoftmax, SlidingWindows, add_density, score_batch

IMAGES = 4 * torch.randn(2, 1, 12, 16, generator=torch.Generator().manual_seed(0))


def network(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Conv2d(1, 3, 1), nn.Sigmoid()).requires_grad_(False)


def test_they_are_recognised_and_each_piece_of_advice_works():
    model = network()
    with pytest.warns(DubioWarning, match="independent sigmoids.*kind='probabilities'.*kind='logits'"):
        guessed = PlainSoftmax(model)(IMAGES)
    with pytest.raises(InputError, match=r"kind='logits'.*kind='probabilities' and output=torch\.sigmoid"):
        PlainSoftmax(model[0], kind="probabilities")(IMAGES)
    told = PlainSoftmax(model, kind="probabilities")
    sigmoids = model(IMAGES)
    largest = torch.distributions.Bernoulli(sigmoids).entropy().amax(1)
    for prediction in (
        guessed,
        told(IMAGES),
        PlainSoftmax(model[0], kind="probabilities", output=torch.sigmoid)(IMAGES),
        Augmented(told)(IMAGES),
        SlidingWindows(told, window=8)(IMAGES),
        add_density(model, IMAGES, layer="0", kind="probabilities")(IMAGES),
    ):
        torch.testing.assert_close(prediction.probabilities, sigmoids)
        torch.testing.assert_close(prediction.predictive, largest)
        assert score_batch(prediction)["classes"].tolist() == [4, 4]
    torch.testing.assert_close(PlainSoftmax(model, kind="logits")(IMAGES).probabilities, sigmoids.softmax(1))


@pytest.mark.parametrize("members", [1, 3])
def test_the_table_is_that_of_the_files(tmp_path, members):
    models = [network(seed) for seed in range(members)]
    for case, samples in enumerate(torch.stack([model(IMAGES) for model in models], 1)):
        np.save(tmp_path / f"{case}.npy", samples.numpy())
    from_files = dubio.score(tmp_path, kind="probabilities", axes="SCYX").drop(columns="source")
    sampler = (
        Ensemble(models, kind="probabilities") if members > 1 else PlainSoftmax(*models, kind="probabilities")
    )
    live = score_batch(sampler(IMAGES))
    pd.testing.assert_frame_equal(live[from_files.columns], from_files, rtol=1e-3, atol=1e-5)


def test_a_first_sample_that_sums_to_one_by_chance():
    class Constant(nn.Module):
        def __init__(self, *values):
            super().__init__()
            self.values = torch.tensor([values])

        def forward(self, images):
            return self.values

    result = Ensemble([Constant(1.0, 0.0), Constant(1.0, 1.0)], kind="probabilities")(torch.zeros(1, 1))
    assert result.probabilities.tolist() == [[1, 0.5]]
    assert [values.item() for values in result[1:]] == pytest.approx([math.log(2), 0, 1])


def test_energy_is_refused():
    with pytest.warns(DubioWarning), pytest.raises(InputError, match="Energy needs logits"):
        add_density(network(), IMAGES, head="energy")


def test_a_broken_image_or_rounding_does_not_make_them_a_softmax():
    sigmoids = network()(IMAGES)
    sigmoids[0, 0, 0, 0], sigmoids[1] = 1.0000002, torch.nan
    prediction = PlainSoftmax(nn.Identity(), kind="probabilities")(sigmoids)
    torch.testing.assert_close(prediction.probabilities[0], sigmoids[0])
    with pytest.warns(DubioWarning, match="independent sigmoids"):
        torch.testing.assert_close(PlainSoftmax(nn.Identity())(sigmoids).probabilities[0], sigmoids[0])


@pytest.mark.filterwarnings("ignore:The model's outputs were taken as logits")
@pytest.mark.parametrize("blank", [slice(0, 8), slice(8, 16)])
def test_the_logits_of_a_blank_window_are_no_sigmoids(blank):
    logits = 4 * torch.randn(1, 2, 12, 16, generator=torch.Generator().manual_seed(0))
    logits[..., blank] = torch.tensor([0.7, 0.2])[:, None, None]
    prediction = SlidingWindows(PlainSoftmax(nn.Identity()), window=(12, 8), overlap=0)(logits)
    torch.testing.assert_close(prediction.probabilities, logits.softmax(1))


def test_a_guess_that_proves_wrong_is_taken_back():
    logits = 4 * torch.randn(1, 3, 12, 16, generator=torch.Generator().manual_seed(0))
    logits[..., :8] = logits[..., :8].sigmoid()
    with pytest.warns(DubioWarning, match="logits after all|sigmoids|taken as logits"):
        prediction = SlidingWindows(PlainSoftmax(nn.Identity()), window=(12, 8), overlap=0)(logits)
    torch.testing.assert_close(prediction.probabilities, logits.softmax(1))


def test_the_advice_for_a_model_that_returns_a_dict():
    class Wrapped(nn.Identity):
        def forward(self, logits):
            return {"out": logits}

    logits = network()[0](IMAGES)
    with pytest.raises(InputError, match=r"output=lambda y: y\['out'\]\.sigmoid\(\)"):
        PlainSoftmax(Wrapped(), kind="probabilities")(logits)
    told = PlainSoftmax(Wrapped(), kind="probabilities", output=lambda y: y["out"].sigmoid())
    torch.testing.assert_close(told(logits).probabilities, logits.sigmoid())


def test_a_masked_softmax_does_not_turn_later_batches_into_sigmoids():
    probabilities = network()[0](IMAGES).softmax(1)
    wrapper = PlainSoftmax(nn.Identity(), kind="probabilities")
    before = wrapper(probabilities).predictive
    wrapper(probabilities * (torch.arange(16) > 3))
    torch.testing.assert_close(wrapper(probabilities).predictive, before)
