"""`predict_folder`. The model thresholds its input, so a map that lies rightly equals the image's own."""

import json

import nibabel
import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from scipy.ndimage import gaussian_filter
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torchvision.transforms import ToTensor

import dubio
from dubio import DubioWarning, InputError
from dubio.nn import (
    Augmented,
    Ensemble,
    MCDropout,
    PlainSoftmax,
    SlidingWindows,
    add_density,
    predict_folder,
    score_batch,
)
from dubio.nn.predicting.alignment import align

AFFINE = np.diag([-0.5, 2.0, 3.0, 1.0])


class Threshold(nn.Module):
    def forward(self, images):
        return 8 * (images[:, :1] - 0.5)


def threshold():
    return PlainSoftmax(Threshold(), kind="logits")


def scaled(image):
    return image / 255


def field(seed, shape):
    values = gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2.5)
    return ((values - values.min()) / np.ptp(values)).astype("f")


def pictures(folder, shape=(40, 40), names="ab"):
    """Square by default, so that only their content shows a transpose."""
    (folder / "images").mkdir(exist_ok=True)
    files = [folder / "images" / f"{name}.png" for name in names]
    for seed, file in enumerate(files):
        Image.fromarray((255 * field(seed, shape)).astype("u1")).save(file)
    return files


def pixels(file):
    return torch.from_numpy(np.array(Image.open(file)))[None] / 255


def seen(folder, case):
    """The image as the stored map shows it, by the inverse of `Threshold`."""
    return torch.logit(torch.from_numpy(np.load(folder / f"{case}.npz")["probabilities"][1])) / 8 + 0.5


def notes(folder):
    return json.loads((folder / "dubio.json").read_text())


class MetaTensor(torch.Tensor):
    """Stands in for MONAI's."""


def monai_batch(image, file, affine, original=None, shape=None):
    batch = image[None].as_subclass(MetaTensor)
    batch.meta = {"filename_or_obj": [str(file)], "affine": torch.tensor(affine)[None]}
    if original is not None:
        batch.meta |= {
            "original_affine": torch.tensor(original)[None],
            "spatial_shape": torch.tensor([shape]),
        }
    return {"image": batch, "label": torch.zeros(1)}


@pytest.fixture
def scan(tmp_path):
    """A cube, in its file's order X, Y, Z, and its truth."""
    values = field(0, (16, 16, 16))
    for name, array in (("images/liver_0000", values), ("truth/liver", (values > 0.5).astype("u1"))):
        (tmp_path / name).parent.mkdir()
        nibabel.save(nibabel.Nifti1Image(array, AFFINE), tmp_path / f"{name}.nii.gz")
    return tmp_path / "images/liver_0000.nii.gz", torch.from_numpy(values)[None]


def test_a_folder_of_volumes_pairs_with_its_truth_and_keeps_its_spacing(scan, tmp_path):
    def x_first(image):
        return image.permute(0, 3, 2, 1)

    output = predict_folder(threshold(), tmp_path / "images", tmp_path / "out", preprocess=x_first)
    table = dubio.score(output, truth=tmp_path / "truth", workers=1)
    assert table.dice.tolist() == [1]
    assert any(column.startswith("image.") for column in table)
    assert notes(output)["spacing"] == {"liver_0000": [3, 2, 0.5]}


@pytest.mark.parametrize(
    ("step", "tolerance"),
    [
        (lambda x: x.transpose(1, 2), 1e-4),
        (lambda x: x.flip(2).numpy(), 1e-4),
        (lambda x: F.pad(x, (0, 8, 0, 3)), 1e-4),
        (lambda x: F.pad(x, (2, 3, 4, 4)), 1e-4),
        (lambda x: F.pad(x.flip(2), (7, 0, 1, 2), value=-1), 1e-4),
        (lambda x: F.pad(F.interpolate(x[None], (57, 57), mode="bilinear")[0], (0, 7, 0, 7)), 0.04),
        (lambda x: {"pixel_values": F.interpolate(x[None], (64, 90), mode="bilinear")}, 0.04),
        (lambda x: F.interpolate(x.flip(1)[None], (30, 30), mode="bilinear")[0], 0.1),
    ],
)
def test_what_preprocessing_did_to_the_grid_is_undone(step, tolerance, tmp_path):
    (file,) = pictures(tmp_path, names="a")
    predict_folder(threshold(), file.parent, tmp_path / "out", preprocess=lambda x: step(x / 255))
    torch.testing.assert_close(seen(tmp_path / "out", "a"), pixels(file)[0], atol=tolerance, rtol=0)


@pytest.mark.parametrize("step", [lambda x: x[:, 4:-4, 4:-4], lambda x: x.roll(5, 2)])
def test_a_step_that_cannot_be_undone_is_refused(step, tmp_path):
    pictures(tmp_path)
    with pytest.raises(InputError, match=r"a\.png: its pixels.*cannot be found"):
        predict_folder(threshold(), tmp_path / "images", tmp_path / "out", preprocess=step)
    assert not (tmp_path / "out").exists()


def awkward(kind):
    image = torch.rand(6 if kind == "bands" else 1, 90, 90, generator=torch.Generator().manual_seed(0))
    if kind == "speck":
        image = torch.zeros(1, 700, 700)
        image[0, 100, 400] = 1
    if kind == "hot pixel":
        image = torch.from_numpy(field(0, (90, 90)))[None]
        image[0, 5, 9] = 1000
    return image


@pytest.mark.parametrize(
    ("kind", "step", "expected"),
    [
        ("bands", lambda x: x[5:].flip(2), [(0, 1, 0), (1, -1, 89)]),
        ("speck", lambda x: x.flip(2), [(0, 1, 0), (1, -1, 699)]),
        ("grain", lambda x: x[:, ::3, ::3].flip(1), [(0, -1 / 3, 29 + 1 / 3), (1, 1 / 3, -1 / 3)]),
        ("hot pixel", lambda x: F.pad(x, (0, 2, 2, 0)), [(0, 1, 2), (1, 1, 0)]),
    ],
)
def test_awkward_images_are_found_in_the_models_input(kind, step, expected):
    image = awkward(kind)
    np.testing.assert_allclose(align(image, step(image), None), expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["grain", "hot pixel"])
def test_awkward_images_are_not_found_in_a_crop(kind):
    with pytest.raises(InputError, match="cannot be found"):
        align(awkward(kind), awkward(kind)[:, :-3, :-5], None)


def test_a_blank_image_may_be_padded():
    blank = torch.full((1, 20, 20), 7.0)
    assert [axis.source for axis in align(blank, F.pad(blank, (0, 12, 0, 12)), None)] == [0, 1]


def test_a_size_that_the_model_rounds_loses_only_its_own_case(tmp_path):
    pictures(tmp_path, (41, 40), names="a")
    folder = pictures(tmp_path, names="b")[0].parent
    with pytest.warns(DubioWarning, match=r"1 case as invalid.*a\.png.*no whole stride"):
        predict_folder(
            network(nn.Upsample(scale_factor=2), stride=2), folder, tmp_path / "out", preprocess=scaled
        )


def test_images_that_a_loader_drops_are_warned_of(tmp_path):
    loader = DataLoader(Files(pictures(tmp_path, names="abc")), 2, drop_last=True)
    with pytest.warns(DubioWarning, match="2 of its 3 images"):
        predict_folder(threshold(), loader, tmp_path / "out")


def test_an_array_is_one_batch(tmp_path):
    with pytest.warns(DubioWarning, match="No image file"):
        predict_folder(threshold(), field(0, (2, 1, 4, 5, 6)), tmp_path / "out")
    assert seen(tmp_path / "out", "00001").shape == (4, 5, 6)


@pytest.mark.parametrize("swaps", [True, False])
def test_monais_reader_may_swap_a_pictures_axes_with_the_same_metadata(swaps, tmp_path):
    (file,) = pictures(tmp_path, names="a")
    image = pixels(file).transpose(1, 2) if swaps else pixels(file)
    predict_folder(threshold(), [monai_batch(image, file, np.eye(4))], tmp_path / "out")
    torch.testing.assert_close(seen(tmp_path / "out", "a"), pixels(file)[0], atol=1e-4, rtol=0)


@pytest.mark.parametrize("form", ["meta", "meta_dict", "transposed", "no file"])
def test_monais_flip_and_crop_are_undone(form, scan, tmp_path):
    file, values = scan
    to_file = np.array([[-1, 0, 0, 15], [0, 1, 0, 3], [0, 0, 1, 0], [0, 0, 0, 1.0]])
    image, file = values.flip(1)[:, :, 3:], file.parent.parent / file.name if form == "no file" else file
    image = image.transpose(1, 3) if form == "transposed" else image  # which leaves the affine as it was
    batch = monai_batch(image, file, AFFINE @ to_file, AFFINE, (16, 16, 16))
    if form == "meta_dict":
        batch = {"image": image[None], "image_meta_dict": batch["image"].meta}
    with pytest.warns(DubioWarning) as caught:
        output = predict_folder(threshold(), [batch], tmp_path / "out")
    assert "stored as background" in str(caught[-1].message)
    assert len(caught) == 1 + (form == "no file")
    found = seen(output, "liver_0000")
    torch.testing.assert_close(found[:, 3:], values[0].permute(2, 1, 0)[:, 3:], atol=1e-4, rtol=0)
    assert (np.load(output / "liver_0000.npz")["probabilities"][:, :, :3].T == [1, 0]).all()
    assert notes(output)["spacing"] == {"liver_0000": [3, 2, 0.5]}


def test_a_loaders_cases_are_named_by_files_or_else_numbered(tmp_path):
    files = pictures(tmp_path)
    data = TensorDataset(torch.stack([pixels(file) for file in files]), torch.zeros(2))
    output = predict_folder(threshold(), DataLoader(data, 2), tmp_path / "out", cases=files)
    assert (list(notes(output)["spacing"]), notes(output)["images"]) == (["a", "b"], "../images")
    with pytest.warns(DubioWarning, match="No image file is known for 2 cases"):
        predict_folder(threshold(), [{"pixel_values": data.tensors[0]}], output)
    assert dubio.score(output, workers=1).case.tolist() == ["00000", "00001"]
    before = {file: file.read_bytes() for file in output.glob("[!.]*")}
    for loader, options, said in [
        (DataLoader(data, 2), {"cases": files[::-1]}, "cannot be found"),
        (DataLoader(data, 2, shuffle=True), {"cases": files}, "shuffle=False"),
        (DataLoader(data, 2), {"cases": files[:1]}, "more images than the 1"),
        (DataLoader(data, 2), {"cases": [*files, "c"]}, "cases= has 3"),
        ([(data.tensors[0], ["x", "X"])], {}, "Two of the loader's images are named X"),
        ([data.tensors[0][:, 0]], {}, r"of shape \(2, 40, 40\)"),
        ([{"scan": 1, "mask": 2}], {}, "Put the images under 'image'"),
        (DataLoader(data), {"preprocess": scaled}, "prepares its own"),
        (files, {"preprocess": scaled}, "a list of files"),
        (files[0], {"preprocess": ToTensor()}, "Start it with torchvision's ToPILImage"),
        ([], {}, "gave no images"),
    ]:
        with pytest.raises(InputError, match=said):
            predict_folder(threshold(), loader, output, **options)
    assert {file: file.read_bytes() for file in output.glob("[!.]*")} == before


class Files(torch.utils.data.Dataset):
    def __init__(self, files):
        self.data = [{"image": file} for file in files]

    def __len__(self):
        return len(self.data)

    def __getitem__(self, index):
        return pixels(self.data[index]["image"]), str(self.data[index]["image"])


@pytest.mark.parametrize("is_loader", [False, True])
def test_an_unreadable_image_is_invalid_and_the_rest_go_on(is_loader, tmp_path):
    files = pictures(tmp_path, names="abc")
    files[0].write_bytes(b"no picture")
    images, options = (
        (DataLoader(Files(files), 2), {}) if is_loader else (files[0].parent, {"preprocess": scaled})
    )
    with pytest.warns(DubioWarning, match=r"1 case as invalid.*a\.png"):
        output = predict_folder(threshold(), images, tmp_path / "out", **options)
    assert dubio.score(output, workers=1).status.tolist() == ["invalid", "ok", "ok"]


def test_a_rerun_leaves_no_stale_case_and_spares_other_files(tmp_path):
    files, output = pictures(tmp_path), tmp_path / "out"
    with pytest.warns(DubioWarning, match="as 0 to 255"):
        predict_folder(threshold(), files[0].parent, output)
    files[1].unlink()
    predict_folder(threshold(), files[0].parent, output, preprocess=scaled)
    assert {file.name for file in output.glob("[!.]*")} == {"a.npz", "dubio.json"}
    np.savez(output / "mine.npz", np.zeros(2))
    with pytest.raises(InputError, match=r"already holds mine\.npz"):
        predict_folder(threshold(), files[0].parent, output, preprocess=scaled)


def test_an_array_with_three_unnamed_axes_needs_the_model_or_the_user_to_say_which(tmp_path):
    np.save(tmp_path / "a.npy", field(0, (9, 8, 3)))
    with pytest.raises(InputError, match="dimensions=3"):
        predict_folder(threshold(), tmp_path / "a.npy", tmp_path / "out")
    for model, options, shape in [
        (threshold(), {"dimensions": 3}, (2, 9, 8, 3)),
        (PlainSoftmax(nn.Conv2d(3, 2, 1), kind="logits"), {}, (2, 9, 8)),
    ]:
        output = predict_folder(model, tmp_path / "a.npy", tmp_path / "out", **options)
        assert np.load(output / "a.npz")["probabilities"].shape == shape


def network(*last, stride=1):
    torch.manual_seed(len(last))
    layers = [nn.Conv2d(1, 4, 3, stride, 1), nn.BatchNorm2d(4), nn.Dropout(0.2), nn.Conv2d(4, 3, 1)]
    nn.init.normal_(layers[-1].weight, std=10)
    return nn.Sequential(*layers, *last)


WRAPPERS = {
    "bare": lambda images: network(),
    "dropout": lambda images: MCDropout(network(), samples=2),
    "windows": lambda images: SlidingWindows(Ensemble([network(), network(nn.Identity())]), window=24),
    "density": lambda images: add_density(network(), images, layer="0", positions=500),
    "sigmoids": lambda images: Augmented(network(nn.Sigmoid()), augmentations="mirror", kind="probabilities"),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_the_folder_scores_as_the_live_prediction_does(name, tmp_path):
    files = pictures(tmp_path, (30, 41))
    images = torch.stack([pixels(file) for file in files])
    model = WRAPPERS[name](images)
    output = predict_folder(model, files[0].parent, tmp_path / "out", preprocess=scaled)
    assert all(layer.training for layer in model.modules() if isinstance(layer, nn.BatchNorm2d | nn.Dropout))
    live, stored = (
        score_batch((PlainSoftmax(model) if name == "bare" else model)(images)),
        dubio.score(output, workers=1),
    )
    columns = ["avg", "qfr", "classes", "samples", *(["epistemic_avg"] if name != "bare" else [])]
    pd.testing.assert_frame_equal(stored[columns], live[columns], check_dtype=False, rtol=1e-3)


def test_models_that_give_no_usable_maps_are_refused(tmp_path):
    folder = pictures(tmp_path)[0].parent
    for model, said in [
        (nn.Sequential(nn.Flatten(), nn.Linear(1600, 3)), r"gives no maps.*which dubio review reads\.$"),
        (network(nn.Softmax(1)), r"look like probabilities.*PlainSoftmax\(model, kind="),
        (nn.Conv2d(1, 2, 7), "no whole stride explains"),
        (nn.Conv2d(3, 2, 1), r"a\.png: For an input of shape \(1, 1, 40, 40\), the model failed"),
    ]:
        with pytest.raises(InputError, match=said):
            predict_folder(model, folder, tmp_path / "out", preprocess=scaled)


def test_coarse_logits_are_upsampled_before_the_softmax(tmp_path):
    (file,) = pictures(tmp_path, (30, 41), names="a")
    model, images = network(stride=4).eval(), pixels(file)[None]
    with torch.no_grad():
        logits = F.interpolate(model(images), (30, 41), mode="bilinear")
    output = predict_folder(model, file, tmp_path / "out", preprocess=scaled)
    np.testing.assert_allclose(np.load(output / "a.npz")["probabilities"], logits.softmax(1)[0], atol=1e-5)
    sigmoids = PlainSoftmax(model, output=torch.sigmoid, kind="probabilities")
    density = add_density(model, images, head="energy")
    for wrapper, expected in [(sigmoids, logits.sigmoid()), (density, logits.softmax(1))]:
        result = SlidingWindows(wrapper, window=50)(images)
        torch.testing.assert_close(result.probabilities, expected, atol=1e-3, rtol=0)
        assert wrapper(images).predictive.shape == (1, 8, 11)  # called directly, it keeps the model's size
    assert SlidingWindows(density, window=(13, 18))(images).epistemic.shape == (1, 30, 41)


def test_hard_probabilities_and_a_coarse_head_are_upsampled_too():
    images = torch.rand(1, 3, 12, 12, generator=torch.Generator().manual_seed(0))
    hard = PlainSoftmax(nn.MaxPool2d(2), output=lambda y: (y[:, :1] > 0.8).float(), kind="probabilities")
    for model in (hard, nn.Sequential(nn.MaxPool2d(2), dubio.nn.DUE(3, 2)).eval()):
        result = SlidingWindows(model, window=8)(images)
        torch.testing.assert_close(result.probabilities.sum(1), torch.ones(1, 12, 12))


def test_an_untrained_models_tiny_logits_are_no_sigmoids():
    logits = 1e-4 * torch.randn(1, 3, 9, 9, generator=torch.Generator().manual_seed(0)) + 5e-5
    torch.testing.assert_close(PlainSoftmax(nn.Identity())(logits).probabilities, logits.softmax(1))
