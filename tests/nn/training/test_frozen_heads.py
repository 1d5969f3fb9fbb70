"""Why heads fail above a frozen backbone: each test has features on which one cause would show."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.linalg import subspace_angles
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from torch import nn

import dubio.nn
from dubio.errors import DubioWarning
from dubio.nn.encoders.backbones import BACKBONES, Backbone
from dubio.nn.encoders.fitted import discriminants
from dubio.nn.heads.flows import ClassMixture
from tests.nn.exported import exported, largest_gap

WIDTH, CLASSES = 128, 4
#: Frozen only by implication, with the default rates.
PLAIN = {"encoder": {"name": "mlp", "latent": 8}, "pretraining.epochs": 0, "data.validation": 0}
PLAIN |= {"training": {"scheme": "sequential", "epochs": 2, "warmup_epochs": 2, "finetune_epochs": 2}}


def features(count, seed, strength=2.0):
    """Each class excites four features of many. An unfamiliar image, of strength 0, excites none."""
    labels = np.arange(count) % CLASSES
    rows = np.random.default_rng(seed).normal(size=(count, WIDTH)).astype(np.float32)
    rows[:, : 4 * CLASSES] += strength * np.eye(CLASSES)[labels].repeat(4, 1)
    return rows, labels


@pytest.fixture
def measured(tmp_path, monkeypatch):
    """Train on those features, through a backbone that changes nothing, and give the metrics."""
    monkeypatch.setitem(BACKBONES, "mlp", lambda *_: Backbone(WIDTH, nn.Flatten()))

    def measure(head, count=400):
        sets = {"train": features(count, 0), "test": features(200, 1), "other": features(200, 2, 0)}
        for name, (rows, labels) in sets.items():
            np.savez(tmp_path / f"{name}.npz", images=rows, labels=labels)
        train, test, other = (tmp_path / f"{name}.npz" for name in sets)
        dubio.nn.train(PLAIN | {"head": head}, train, tmp_path / "model", test=test, ood=[other])
        return pd.read_csv(tmp_path / "model" / "metrics.csv").max(numeric_only=True)

    return measure


def test_due_keeps_what_tells_the_classes_apart_and_starts_confident(measured):
    metrics = measured({"name": "due"})
    assert metrics["accuracy"] > metrics["baseline_accuracy"] - 0.02  # a random projection loses that
    assert metrics["brier"] < 0.2  # a few steps from the prior leave it near 0.75


def test_natpn_finds_images_that_lie_amid_the_classes(measured, tmp_path):
    metrics = measured({"name": "natpn", "flow": "radial", "flow_layers": 1, "flow_base": "mixture"})
    assert metrics["auroc_epistemic"] > 0.8  # unless rows have one length, their density is as high as any
    assert metrics["accuracy"] > 0.95 and metrics["brier"] < 0.3
    model, rows = dubio.nn.load(tmp_path / "model"), torch.from_numpy(features(9, 3)[0])[:, None, None]
    assert largest_gap(model, exported(model, rows[:3], tmp_path / "model.onnx", dynamo=False), rows) < 1e-4


def test_natpn_has_evidence_for_new_images_after_two_examples_a_class(measured):
    with pytest.warns(DubioWarning, match="fewer than 5 training images"):
        metrics = measured({"name": "natpn", "flow": "radial", "flow_layers": 1, "flow_base": "mixture"}, 8)
    assert metrics["accuracy"] > 0.7 and metrics["brier"] < 0.65  # with none, it is 0.75


def test_the_first_directions_are_those_of_shrunk_discriminant_analysis():
    rows, labels = features(4000, 0, strength=10)
    rows = rows[:, :24].astype(np.float64) @ (
        np.eye(24) + 0.1 * np.random.default_rng(1).normal(size=(24, 24))
    )
    rows -= rows.mean(0)
    found = discriminants(torch.from_numpy(rows), torch.from_numpy(labels), 30).numpy()
    reference = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.5).fit(rows, labels).coef_
    assert subspace_angles(found[:3].T, reference[:3].T).max() < 0.01
    assert found[23].any() and not found[24:].any()


def test_the_mixture_is_an_equal_one_of_gaussians():
    random, mixture = np.random.default_rng(0), ClassMixture(5, 3)
    means, points = random.normal(size=(3, 5)), random.normal(size=(7, 5))
    mixture.double().start_at(torch.from_numpy(means), torch.tensor(0.25))
    expected = logsumexp([multivariate_normal(mean, 0.25).logpdf(points) for mean in means], 0, b=1 / 3)
    np.testing.assert_allclose(mixture(torch.from_numpy(points)).detach(), expected, atol=1e-5)
