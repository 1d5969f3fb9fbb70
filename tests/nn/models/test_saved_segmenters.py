"""tests/data/segmenter-v1 was written once, in format 1. Never write it again: users have such files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import dubio
import dubio.nn

SAVED = Path(__file__).parents[2] / "data" / "segmenter-v1"


def images():
    y, x = torch.meshgrid(torch.arange(16.0), torch.arange(20.0), indexing="ij")
    return (110 + 70 * torch.sin(y / 3) * torch.cos(x / 4))[None, None]


def own_model():
    model = torch.nn.Sequential(
        torch.nn.Conv2d(1, 3, 3, padding=1), torch.nn.Tanh(), torch.nn.Conv2d(3, 2, 1)
    )
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.copy_(torch.arange(parameter.numel()).square().cos().reshape(parameter.shape))
    return model


def predictions():
    with torch.no_grad():
        yield "model", dubio.nn.load(SAVED / "model")(images())
        yield "density", dubio.nn.load_density(own_model(), SAVED / "density.safetensors")(images() / 255)


def test_a_segmenter_and_a_density_head_give_what_they_gave():
    with np.load(SAVED / "expected.npz") as expected:
        for name, prediction in predictions():
            for field in ("probabilities", "epistemic"):
                np.testing.assert_allclose(getattr(prediction, field), expected[f"{name}_{field}"], atol=2e-3)


def test_a_folder_of_predictions_scores_as_it_did():
    found = dubio.score(SAVED / "predictions").select_dtypes("floating")
    expected = pd.read_csv(SAVED / "scores.csv")
    assert "epistemic_avg" in expected
    assert found[expected.columns].to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-5)
