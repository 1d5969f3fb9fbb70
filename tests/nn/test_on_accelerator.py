"""Models train and predict on an accelerator, and give there what they give on the CPU.

`make gpu-check` runs these on a real one. They read no image file, so that they need few libraries.
"""

import copy
import importlib.util
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from pandas.testing import assert_frame_equal
from torch import nn
from torch.nn.functional import adaptive_avg_pool2d, adaptive_avg_pool3d

import dubio.nn
from dubio.evidence.encoder import Encoder
from dubio.nn.data.patches import Pair, Patches
from dubio.nn.data.sets import Stack
from dubio.nn.grids import resampled
from dubio.nn.heads.base import moved
from dubio.nn.models.segmenter import Segmenter
from dubio.nn.precision import full_precision
from dubio.nn.training.bench import Bench, Probe
from dubio.nn.training.classification import prepare_classifier
from dubio.nn.training.procedure import fit
from tests.accelerator import DEVICES, REAL, accelerator, placed
from tests.nn.conftest import blobs
from tests.nn.small import recipe, stripes

SAVED = Path(__file__).parents[1] / "data"
needs_zuko = pytest.mark.skipif(importlib.util.find_spec("zuko") is None, reason="zuko is not installed")
#: A step of each phase meets every operation. A real device has the time to learn too.
EPOCHS = {"pretraining.epochs": 1, "training.warmup_epochs": 1, "training.finetune_epochs": 1}
EPOCHS |= {"training.epochs": 30 if REAL else 1, "training.head.rate": 0.03}
FROZEN = {"encoder.frozen": True, "pretraining.epochs": 0, "training.scheme": "sequential"}


@pytest.fixture
def device():
    """Of the pretended devices, the one that refuses the most."""
    torch.manual_seed(0)
    return DEVICES[-1]


def assert_as_on_the_cpu(model, images, device, tolerance=2e-3):
    """`model` is on the CPU, and is moved."""
    with torch.no_grad():
        expected = model(images)
        with accelerator(device):
            found = model.to(device)(images.to(device))
            assert found.probabilities.device.type == device
            found = moved(found, "cpu")
    torch.testing.assert_close(tuple(found), tuple(expected), atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param({"encoder.reconstruction": 0.1}, id="natpn", marks=needs_zuko),
        pytest.param({"head.name": "due", "encoder.constraint": "bi-lipschitz"}, id="due"),
        pytest.param({"head.name": "ddu"}, id="ddu"),
        pytest.param({"head": {"name": "sngp", "random_features": 32}}, id="sngp"),
        pytest.param(FROZEN | {"head.name": "due"}, id="frozen due"),
        pytest.param(FROZEN | {"head.flow": "radial", "head.flow_base": "mixture"}, id="frozen natpn"),
    ],
)
def test_a_classifier_trains(device, changes, tmp_path):
    pixels, labels = stripes(64 if REAL else 16)
    images = Stack("stripes", pixels[:, None], labels.astype(str))
    model, training, validation = prepare_classifier(
        recipe({"encoder.width": 4} | EPOCHS | changes), images, 0
    )
    with accelerator(device):
        history = fit(model, training, validation)
        assert model.head.prepared.device.type == device
        figures = Bench(images, [Probe("again", images, True)]).measure(model)
        dubio.nn.save(model, tmp_path)
    assert np.isfinite([row["loss"] for row in history]).all()
    assert not REAL or figures["test"]["accuracy"] >= 0.8
    assert_as_on_the_cpu(dubio.nn.load(tmp_path), torch.from_numpy(pixels[:, None]) / 255, device)


@pytest.mark.parametrize("shape", [(13, 10), (5, 9, 10)])
def test_a_segmenter_trains_on_sizes_that_its_stride_does_not_divide(device, tiny, shape, tmp_path):
    changes = {"head.name": "ddu", "training.scheme": "joint", "pretraining.epochs": 0}
    settings = tiny.changed(changes | {"segmentation.window": 9})
    image, truth = blobs(0, shape)
    pair = Pair(image[None], truth.astype("i1"))
    with accelerator(device):
        model = Segmenter(settings, {"channels": 1, "dimensions": len(shape), "classes": 2})
        patches = Patches([pair], [model.moments(pair.image)], shape, settings.segmentation, 4)
        fit(model, patches, patches)
        assert model.mean.device.type == device
        dubio.nn.save(model, tmp_path)
        with torch.no_grad():  # as `dubio predict` calls it, on a file of float64
            assert model(torch.from_numpy(pair.image)[None].double()).epistemic.device.type == "cpu"
    assert_as_on_the_cpu(dubio.nn.load(tmp_path), torch.from_numpy(pair.image)[None], device, 0.02)


def test_training_resumes_from_a_checkpoint(device, tmp_path):
    pixels, labels = stripes(16)
    images, path = Stack("stripes", pixels[:, None], labels.astype(str)), tmp_path / "checkpoint"
    settings = recipe({"head.name": "softmax", "pretraining.epochs": 1, "training.epochs": 1})

    def interrupt(phase, epoch, model):
        if phase == "training":
            raise KeyboardInterrupt

    with accelerator(device):
        with pytest.raises(KeyboardInterrupt):
            fit(*prepare_classifier(settings, images, 0), checkpoint=path, on_epoch=interrupt)
        history = fit(*prepare_classifier(settings, images, 0), checkpoint=path)
    assert [row["phase"] for row in history] == ["pretraining", "training"]


@pytest.mark.parametrize("head", [pytest.param("natpn", marks=needs_zuko), "due", "ddu", "sngp"])
def test_classifiers_of_release_1_0(device, head):
    images = torch.from_numpy(stripes(4, seed=1)[0][:, None]) / 255
    assert_as_on_the_cpu(dubio.nn.load(SAVED / "model-v1" / head), images, device)


def network():
    layers = nn.Conv2d(1, 4, 3, padding=1), nn.Dropout(0.3), nn.Conv2d(4, 3, 3, 2, 1)
    return nn.Sequential(*layers).eval()


@pytest.mark.parametrize(
    "wrap",
    [
        lambda: dubio.nn.Ensemble([network(), network()]),
        lambda: dubio.nn.Augmented(network(), augmentations=["mirror", "contrast"]),
        lambda: dubio.nn.SlidingWindows(dubio.nn.PlainSoftmax(network()), window=12),
    ],
    ids=["ensemble", "augmented", "windows"],
)
def test_wrappers(device, wrap):
    assert_as_on_the_cpu(wrap(), 4 * torch.randn(2, 1, 12, 15), device, 1e-4)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model, images: dubio.nn.MCDropout(model, samples=2),
        lambda model, images: dubio.nn.add_density(model, images, layer=["0", "2"], latent=3),
        lambda model, images: dubio.nn.PlainSoftmax(model, output=torch.sigmoid, kind="probabilities"),
    ],
    ids=["dropout", "density", "sigmoids"],
)
def test_predictions_are_repeatable_and_score_as_on_the_cpu(device, wrap):
    model, images = network(), 4 * torch.randn(3, 1, 21, 23)
    with accelerator(device):
        model, images = model.to(device), images.to(device)
        wrapper = wrap(model, images)
        prediction = wrapper(images)
        assert prediction.predictive.device.type == device
        assert torch.equal(prediction.predictive, wrapper(images).predictive)
        table, on_the_cpu = dubio.nn.score_batch(prediction), placed(prediction, "cpu")
    assert_frame_equal(table, dubio.nn.score_batch(on_the_cpu), rtol=1e-5, atol=2e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_soft_dice_of_a_large_volume(device):
    """Every voxel is foreground with probability p, so the loss is 1 − 2p / (p + 1)."""
    probabilities = torch.tensor([0.0727, 0.9273]).view(1, 2, 1, 1, 1).expand(1, 2, 32, 256, 256)
    with accelerator(device):
        probabilities = probabilities.to(device)
        prediction = dubio.nn.Prediction(probabilities, probabilities[:, 0])
        table = dubio.nn.score_batch(prediction, scores="soft_dice_loss", evidence="map")
    assert table["soft_dice_loss"][0] == pytest.approx(0.0727 / 1.9273, abs=1e-6)  # 0.0377


@pytest.mark.parametrize(("shape", "grid"), [((17, 12), (5, 3)), ((7, 9, 10), (4, 9, 3)), ((11, 5), (1, 4))])
def test_pooling_is_torchs_adaptive_pooling(device, shape, grid):
    values, weights = torch.randn(2, 3, *shape, requires_grad=True), torch.randn(2, 3, *grid)
    expected = (adaptive_avg_pool3d if len(grid) == 3 else adaptive_avg_pool2d)(values, grid)
    with accelerator(device):
        found = resampled(values.to(device), grid).cpu()
        gradient = torch.autograd.grad(found, values, weights)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(gradient, torch.autograd.grad(expected, values, weights))


def test_auroc_takes_a_heads_scores_as_they_come(device):
    with accelerator(device):
        scores = torch.tensor([0.1, 0.4, 0.35, 0.8], device=device).requires_grad_()
        assert dubio.auroc(scores, torch.tensor([0, 0, 1, 1], device=device)) == 0.75


def test_an_encoder_of_images(device, tmp_path):
    narrow = {"channels": (8, 8, 16, 16), "stem_width": 8}
    model = timm.create_model("resnet10t", **narrow)
    timm.models._hub.save_for_hf(model, tmp_path, model_args=narrow, safe_serialization=True)
    pictures = np.random.default_rng(0).random((1, 3, 40, 40), np.float32)
    with accelerator(device):
        found = (encoder := Encoder(str(tmp_path))).embed(pictures)
        assert next(encoder._network.module.parameters()).device.type == device
        on_the_cpu = copy.copy(encoder)
        on_the_cpu._device, on_the_cpu._dtype = torch.device("cpu"), torch.float32
        encoder._network.module.float().cpu()
    np.testing.assert_allclose(found, on_the_cpu.embed(pictures), rtol=1e-3, atol=1e-4)


def attribute(name):
    return partial(getattr, MATMUL, name), partial(setattr, MATMUL, name)


MATMUL = torch.backends.cuda.matmul
SWITCHES = {
    "allow_tf32": (*attribute("allow_tf32"), True, False),
    "fp32_precision": (*attribute("fp32_precision"), "tf32", "ieee"),
    "matmul_precision": (
        torch.get_float32_matmul_precision,
        torch.set_float32_matmul_precision,
        "medium",
        "highest",
    ),
}


@pytest.mark.skipif(DEVICES[0] != "cuda", reason="TF32 is CUDA's")
@pytest.mark.parametrize("switch", SWITCHES)
def test_tf32_is_off_within_a_head_and_on_again_after_it(switch):
    if switch == "fp32_precision" and not hasattr(MATMUL, switch):
        pytest.skip("this torch has only the older switches")
    read, turn, on, off = SWITCHES[switch]
    before = read()
    turn(on)
    try:
        with accelerator() as device, full_precision(torch.zeros(1, device=device)):
            assert read() == off
        assert read() == on
    finally:
        turn(before)
