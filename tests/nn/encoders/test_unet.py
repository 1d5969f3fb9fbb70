import numpy as np
import pytest

from dubio.errors import InputError

torch = pytest.importorskip("torch")
from dubio.nn.data.patches import Moments, Pair, Patches  # noqa: E402
from dubio.nn.encoders.unet import UNet  # noqa: E402
from dubio.nn.models.pixel_encoder import segmentation_loss  # noqa: E402
from dubio.nn.models.segmenter import Segmenter  # noqa: E402
from dubio.nn.recipes.sections import SegmentationSettings  # noqa: E402


@pytest.mark.parametrize("shape", [(1, 1), (17, 30), (2, 9, 13)])
def test_any_size_comes_back_whatever_the_batch(shape):
    torch.manual_seed(0)
    unet, images = UNet(2, len(shape), (4, 6, 8)).eval(), torch.randn(2, 2, *shape)
    with torch.no_grad():  # one volume takes another kernel than two
        together, alone = unet(images), unet(images[1:])
    assert together["up0"].shape == (2, 4, *shape)
    assert together["down2"].shape == (2, 8, *(-(-length // 4) for length in shape))
    torch.testing.assert_close(together["up0"][1:], alone["up0"])


@pytest.mark.parametrize("name", ["resnet10t", "convnext_atto", "swin_tiny_patch4_window7_224"])
def test_timm_encoders_take_any_size_and_get_gradients(tiny, name):
    torch.manual_seed(0)
    model = Segmenter(tiny.changed({"encoder.name": name}), {"channels": 1, "dimensions": 2, "classes": 3})
    images = torch.randn(2, 1, 36, 44)
    model.embed(images, (images[:, 0] > 0).long())[2].backward()
    assert next(model.encoder.unet.backbone.parameters()).grad.abs().sum() > 0
    with torch.no_grad():
        assert model.eval()(torch.randn(1, 1, 45, 70)).probabilities.shape == (1, 3, 45, 70)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("hiera_tiny_224", r"cannot take images of shape \(1, 64, 64\).*made for 224×224"),
        ("legacy_xception", "cuts a margin off"),
    ],
)
def test_timm_encoders_that_do_not_fit_are_refused(tiny, name, message, monkeypatch):
    monkeypatch.setattr(torch.nn.Module, "apply", lambda module, initialize: module)  # the slowest part
    model = Segmenter(tiny.changed({"encoder.name": name}), {"channels": 1, "dimensions": 2, "classes": 3})
    with pytest.raises(InputError, match=message):
        model.encoder(torch.zeros(2, 1, 64, 64))


def test_an_encoder_that_cuts_a_margin_runs_where_the_padding_covers_it(tiny, monkeypatch):
    """As in release 1.0, whose models of such sizes must still predict."""
    monkeypatch.setattr(torch.nn.Module, "apply", lambda module, initialize: module)
    settings = tiny.changed({"encoder.name": "legacy_xception"})
    model = Segmenter(settings, {"channels": 1, "dimensions": 2, "classes": 3}).eval()
    with torch.no_grad():
        assert model(torch.zeros(1, 1, 40, 36)).probabilities.shape == (1, 3, 40, 36)
        with pytest.raises(InputError, match="cuts a margin off"):
            model(torch.zeros(1, 1, 40, 64))


def test_the_loss_by_hand():
    logits = torch.tensor([[0.75, 0.5, 0.01], [0.25, 0.5, 0.99]]).log().view(1, 2, 1, 3)
    dice = [(2 * 0.75 + 1) / (1.25 + 1 + 1), (2 * 0.5 + 1) / (0.75 + 1 + 1)]
    expected = -np.log([0.75, 0.5]).mean() + 1 - np.mean(dice)
    assert segmentation_loss(logits, torch.tensor([[[0, 1, -1]]])).item() == pytest.approx(expected)


def test_cells_line_up_with_the_positions_of_the_features(tiny):
    model = Segmenter(tiny, {"channels": 1, "dimensions": 2, "classes": 2})
    cells = model.encoder.cells(torch.arange(1.0, 10).view(1, 1, 3, 3))
    assert cells.tolist() == [[1, 2, 4, 5], [3, 0, 6, 0], [7, 8, 0, 0], [9, 0, 0, 0]]


@pytest.mark.parametrize(("shape", "sides"), [((9, 30), (12, 8)), ((5, 9, 11), (4, 6, 5))])
def test_patches_keep_image_and_truth_together(shape, sides):
    torch.manual_seed(0)
    truth = np.random.default_rng(0).integers(0, 5, shape)
    settings = SegmentationSettings(augmentations=("flip", "rotate"))
    patches = Patches(
        [Pair(truth[None] + 1, truth)], [Moments(torch.zeros(1), torch.ones(1))], sides, settings, 1
    )
    images, targets = patches.batch(torch.arange(40), augment=True)
    assert targets.shape == (40, *sides)
    assert torch.equal(images[:, 0], targets + 1.0)  # padding is 0 in the image and ignored in the truth
    assert len(targets.unique(dim=0)) > 30


def test_rare_foreground_is_sampled():
    torch.manual_seed(0)
    truth = np.zeros((300, 300), "i2")
    truth[200, 17] = 1
    pair, moments = Pair(truth[None], truth), Moments(torch.zeros(1), torch.ones(1))
    targets = Patches([pair], [moments], (8, 8), SegmentationSettings(), 1).batch(
        torch.arange(150), augment=True
    )[1]
    assert 35 < targets.sum() < 65


def test_moments_pool_images_of_different_sizes():
    random = np.random.default_rng(0)
    images = [random.integers(0, high, (2, side, 7)).astype("u2") for high, side in ((60000, 3), (900, 20))]
    pooled, moments = np.concatenate(images, 1), Moments.of(images)
    np.testing.assert_allclose(
        [moments.mean, moments.deviation], [pooled.mean((1, 2)), pooled.std((1, 2))], 1e-5
    )
    assert Moments.of([np.full((1, 5, 5), 0.1)]).deviation == 1
