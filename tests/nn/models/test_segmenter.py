"""From a folder of images and truth to a review."""

import copy
import json
import shutil

import nibabel
import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import dubio
from dubio import InputError
from dubio.errors import DubioWarning

torch = pytest.importorskip("torch")
from dubio.nn import MCDropout, load, score_batch, train  # noqa: E402
from dubio.nn.predicting import predict_files  # noqa: E402
from dubio.nn.training.segmentation import prepare_segmenter  # noqa: E402

HEADS = {
    "ddu": {},
    "natpn": {"flow": "radial", "flow_layers": 2},
    "due": {"samples": 8, "inducing_points": 4},
    "sngp": {"random_features": 64},
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory, make_folder, tiny):
    root = tmp_path_factory.mktemp("segmenter")
    train(tiny, make_folder(root / "train", range(10)), root / "model")
    return root / "model"


def write_volumes(folder, draw, seeds):
    for seed in seeds:
        for name, values in zip(("images", "truth"), draw(seed, (14, 12, 10)), strict=True):
            (folder / name).mkdir(parents=True, exist_ok=True)
            nibabel.save(
                nibabel.Nifti1Image(values, np.diag([1, 2, 2.5, 1])), folder / name / f"{seed}.nii.gz"
            )
    return folder


def test_review_reads_the_predictions_with_no_flags(trained, make_folder, cli, tmp_path):
    make_folder(tmp_path / "reference", range(20, 44))
    make_folder(tmp_path / "new", range(50, 54))
    make_folder(tmp_path / "new", [99], lambda image, truth: (255 - image, truth))
    for name in ("reference", "new"):
        assert cli("predict", trained, tmp_path / name / "images", "-o", tmp_path / name / "out").code == 0
    outcome = cli(
        "review", tmp_path / "new/out", "--reference", tmp_path / "reference/out", "-o", tmp_path / "review"
    )
    assert outcome.code == 0
    first = pd.read_csv(tmp_path / "review/review.csv").iloc[0]
    assert (first.case, first.flagged) == (99, True)
    table = dubio.score(tmp_path / "new/out", truth=tmp_path / "new/truth", workers=1)
    assert table.dice[:4].min() > 0.9
    assert table.epistemic_avg[4] > 2 * table.epistemic_avg[:4].max()

    # A monitor fitted on files takes the rows of a live model.
    live = score_batch(
        load(trained)(torch.tensor(np.array(Image.open(tmp_path / "new/images/099.png")))[None, None])
    )
    monitor = dubio.Monitor.load(tmp_path / "review/monitor.json")
    without_images = monitor.check(dubio.score(tmp_path / "new/out", evidence="map,shape", workers=1))
    assert monitor.check(live).novelty[0] == pytest.approx(without_images.novelty[4], rel=1e-3)


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("head", HEADS)
def test_every_head_learns_to_segment_by_itself(head, dimensions, tiny, make_folder, draw, tmp_path):
    data = make_folder(tmp_path, range(4)) if dimensions == 2 else write_volumes(tmp_path, draw, range(4))
    recipe = tiny.changed(
        {
            "head": {"name": head, **HEADS[head]},
            "pretraining.epochs": 0,
            "training": {"scheme": "joint", "epochs": 2, "encoder.rate": 0.03, "head.rate": 0.03},
            "segmentation": {
                "probabilities": "head",
                "stride": 1,
                "layers": ["up0"],
                "patch": 8,
                "positions": 256,
            },
        }
    )
    image, truth = draw(9, (14, 12, 10)[:dimensions])
    result = train(recipe, data, tmp_path / "model")(torch.tensor(image)[None, None])
    assert dubio.dice(result.probabilities[0].argmax(0), truth) > 0.85
    assert result.epistemic.shape == (1, *truth.shape)
    assert 0 < result.epistemic.min() < result.epistemic.max() < 1


def test_volumes_keep_their_orientation_and_spacing(tiny, draw, cli, tmp_path):
    data = write_volumes(tmp_path / "data", draw, range(4))
    changes = {"patch": 8, "window": [8, 8, 12], "standardize_each": True}
    train(tiny.changed({"segmentation": changes}), data, tmp_path / "model")
    assert cli("predict", tmp_path / "model", data / "images", "-o", tmp_path / "out").code == 0
    assert np.load(tmp_path / "out/0.npz")["probabilities"].shape == (2, 10, 12, 14)
    assert json.loads((tmp_path / "out/dubio.json").read_text())["spacing"]["0"] == [2.5, 2, 1]
    assert dubio.score(tmp_path / "out", truth=data / "truth", workers=1).dice.min() > 0.85


def test_the_constraints_train_and_reload(tiny, make_folder, draw, tmp_path):
    recipe = tiny.changed({"encoder": {"constraint": "bi-lipschitz", "reconstruction": 1.0}})
    model, (image, truth) = train(recipe, make_folder(tmp_path, range(4)), tmp_path / "model"), draw(9)
    assert dubio.dice(model(torch.tensor(image)[None, None]).probabilities[0].argmax(0), truth) > 0.85


def test_training_reports_the_dice_of_held_out_images(trained, draw):
    model = load(trained)
    masks = [
        (model(torch.tensor(x)[None, None]).probabilities[0].argmax(0), y) for x, y in map(draw, range(10))
    ]
    reported = pd.read_csv(trained / "metrics.csv").dice.item()  # of the one image in ten that was held out
    assert min(abs(dubio.dice(*pair) - reported) for pair in masks) < 1e-9


def test_windows_agree_with_one_pass(trained, draw):
    model, images = load(trained), torch.tensor(draw(9, (90, 100))[0])[None, None]
    whole = model(images)
    model.window = (48, 48)
    tiled = model(images)
    assert 0 < (tiled.probabilities - whole.probabilities).abs().mean() < 0.01
    assert (tiled.epistemic - whole.epistemic).abs().mean() < 0.05


def test_a_segmenter_can_be_copied_exported_sampled_and_halved(trained, draw):
    model, images = load(trained), torch.tensor(draw(9)[0])[None, None].float()
    expected = model(images)
    torch.testing.assert_close(copy.deepcopy(model)(images), expected)
    torch.testing.assert_close(torch.export.export(model, (images,)).module()(images), expected)
    assert MCDropout(model, samples=3)(images).epistemic.max() > 0
    assert (model.bfloat16()(images).epistemic - expected.epistemic).abs().mean() < 0.05


def test_a_bad_image_is_an_invalid_case(trained, make_folder, draw, cli, tmp_path):
    images = make_folder(tmp_path, [1]) / "images"
    (images / "cut.png").write_bytes((images / "001.png").read_bytes()[:99])
    np.save(images / "nan.npy", np.full((9, 9), np.nan))
    np.save(images / "volume.npy", np.zeros((5, 9, 9)))
    Image.fromarray(draw(1)[0]).convert("RGB").save(images / "grey.png")
    outcome = cli("predict", trained, images, "-o", tmp_path / "out")
    assert outcome.code == 3
    assert "takes 2-D images with 1 channel" in outcome.err
    table = dubio.score(tmp_path / "out", workers=1).set_index("case")
    assert table.index[table.status == "invalid"].tolist() == ["cut", "nan", "volume"]
    assert "nan.npy: holds NaN" in table.note["nan"]
    assert table.avg["grey"] == table.avg["001"]


def test_predictions_are_never_mixed_with_other_files(trained, make_folder, cli, tmp_path):
    images = make_folder(tmp_path, [1, 2]) / "images"
    assert "images alone" in cli("predict", trained, tmp_path, "-o", tmp_path / "out").err
    assert "already holds 001.png" in cli("predict", trained, images, "-o", images).err
    assert [cli("predict", trained, images, "-o", tmp_path / "out").code for _ in range(2)] == [0, 0]
    (images / "002.png").unlink()
    assert "already holds 002.npz" in cli("predict", trained, images, "-o", tmp_path / "out").err


def prepared(recipe, folder, **settings):
    model, training, _ = prepare_segmenter(recipe.changed({"segmentation": settings}), folder, 0)
    return model, training.pairs[0]


@pytest.mark.parametrize(
    ("relabel", "settings", "expected"),
    [([0, 255], {}, [0, 1]), ([0, 7], {"binary": True}, [0, 1]), ([0, 2], {}, [0, 2])],
)
def test_labels(relabel, settings, expected, tiny, make_folder, draw, tmp_path):
    make_folder(tmp_path, [0], lambda image, truth: (image, np.array(relabel, "u1")[truth]))
    model, pair = prepared(tiny, tmp_path, **settings)
    np.testing.assert_array_equal(pair.truth, np.array(expected)[draw(0)[1]])
    assert model.head.classes == max(expected) + 1


def test_void_must_be_named_and_is_then_left_out(tiny, make_folder, tmp_path):
    make_folder(
        tmp_path, [0], lambda image, truth: (image, np.where(np.arange(40) < 38, np.uint8(255), truth))
    )
    make_folder(tmp_path, [1])
    with pytest.raises(InputError, match="set ignore = 255"):
        prepared(tiny, tmp_path)
    model, _ = prepared(tiny, tmp_path, ignore=255)
    targets = torch.full((1, 16, 16), -1)
    targets[0, :2, :6] = 1
    assert model.head.classes == 2
    assert model.embed(torch.zeros(1, 1, 16, 16), targets)[1].tolist() == [1, 1, 1]


@pytest.mark.parametrize("axis", [0, 2])
def test_channels_are_found_at_either_end(axis, tiny, make_folder, draw, tmp_path):
    (make_folder(tmp_path, [0]) / "images/000.png").unlink()
    channels = [draw(seed)[0] for seed in range(5)]
    tifffile.imwrite(tmp_path / "images/000.tif", np.stack(channels, axis), photometric="minisblack")
    np.testing.assert_array_equal(prepared(tiny, tmp_path)[1].image, channels)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: shutil.rmtree(folder / "truth"), "must hold the folders"),
        (lambda folder: (folder / "truth/001.png").unlink(), "001.png: has no mask"),
        (lambda folder: Image.new("L", (9, 9)).save(folder / "truth/001.png"), "on one grid"),
        (lambda folder: Image.new("L", (9, 9)).save(folder / "images/001.bmp"), "same case name"),
        (lambda folder: [Image.new("L", (40, 32)).save(p) for p in folder.glob("truth/*")], "two classes"),
    ],
)
def test_unusable_data_is_refused(spoil, message, tiny, make_folder, tmp_path):
    spoil(make_folder(tmp_path, range(2)))
    with pytest.raises(InputError, match=message):
        prepared(tiny, tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"segmentation.layers": ["up5"]}, "no layer 'up5'"),
        ({"segmentation.stride": 3}, "power of two"),
        ({"segmentation.patch": [8, 8, 8]}, "has 3 sides"),
        ({"segmentation.background": "sky"}, "background cannot be"),
        ({"segmentation.background": 4}, "classes end at 1"),
        ({"segmentation.augmentations": ["flop"]}, "Did you mean 'flip'"),
        ({"data.flip": True}, "for classifiers"),
        ({"encoder.pretrained": True}, "no pretrained weights"),
        ({"encoder.name": "unet2"}, "no encoder 'unet2'"),
        ({"encoder.name": "test_vit"}, "strides that double"),
    ],
)
def test_unusable_recipes_are_refused(changes, message, tiny, make_folder, tmp_path):
    with pytest.raises(InputError, match=message):
        prepare_segmenter(tiny.changed(changes), make_folder(tmp_path, [0]), 0)


def test_a_recipe_that_never_trains_the_network_is_refused(tiny, make_folder, tmp_path):
    with pytest.raises(InputError, match="would never train"):
        train(tiny.changed({"pretraining.epochs": 0}), make_folder(tmp_path, range(2)), tmp_path / "model")


def test_grey_levels_do_not_become_classes_in_silence(tiny, make_folder, tmp_path):
    make_folder(tmp_path, range(2), lambda image, truth: (image, 128 * truth))
    with pytest.warns(DubioWarning, match="129 classes have no pixel"):
        prepare_segmenter(tiny, tmp_path, 0)


def test_images_on_another_scale_get_a_warning(trained, make_folder, tmp_path):
    make_folder(tmp_path, range(2), lambda image, truth: (257 * image.astype("u2"), truth))
    with pytest.warns(DubioWarning, match="as the training images were stored"):
        predict_files(trained, tmp_path / "images", tmp_path / "out")


def test_a_segmenter_writes_no_table(trained, make_folder, tmp_path):
    with pytest.raises(InputError, match="writes a folder"):
        predict_files(trained, make_folder(tmp_path, [0]) / "images", tmp_path / "out.csv")
