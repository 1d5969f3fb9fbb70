import struct

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import dubio
from dubio.errors import DubioWarning
from dubio.nn.data import sets
from dubio.nn.data.places import own_test_set, read_images
from dubio.nn.data.published import CORRUPTIONS, NAMED
from dubio.nn.training.classification import prepare_classifier
from tests.nn.small import recipe, stripes


def pixels(found):
    return (255 * found.read(np.arange(len(found)), found.natural_shape())).round().byte().numpy()


def write_picture(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path)


@pytest.mark.parametrize("kept_bytes", [0, 2**30])
def test_a_folder_for_each_class(tmp_path, monkeypatch, kept_bytes):
    monkeypatch.setattr(sets, "KEPT_BYTES", kept_bytes)
    images = stripes(4)[0]
    for image, name in zip(images, ["10/a.png", "10/deep/b.png", "9/a.png", "9/b.tif"], strict=True):
        write_picture(tmp_path / name, image)
    (tmp_path / "9" / "._a.png").write_text("macOS leaves these")
    model, training, _ = prepare_classifier(
        recipe({"data": {"validation": 0, "normalize": False}}), read_images(tmp_path), 0
    )
    batch, targets = training.batch(torch.arange(4), augment=False)
    assert (model.classes, targets.tolist()) == (["9", "10"], [1, 1, 0, 0])
    np.testing.assert_allclose(batch[:, 0], images / 255, rtol=1e-6)


def test_pictures_in_other_formats_are_not_left_out_silently(tmp_path):
    write_picture(tmp_path / "cat" / "a.png", stripes(1)[0][0])
    for name in ("a.HEIC", "b.HEIC", "._b.HEIC", "notes.txt"):
        (tmp_path / "cat" / name).touch()
    with pytest.warns(DubioWarning, match=r"leaving out 1 picture .* such as .*b\.HEIC"):
        assert len(read_images(tmp_path)) == 1


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1)])
def test_channels_come_first_or_last_and_labels_may_be_text(tmp_path, order):
    images = np.random.default_rng(0).integers(256, size=(2, 3, 5, 6), dtype=np.uint8)
    np.savez(tmp_path / "a.npz", images=images.transpose(order), labels=["dog", "cat"])
    found = read_images(tmp_path / "a.npz")
    np.testing.assert_array_equal(pixels(found), images)
    assert found.targets(found.class_names()).tolist() == [1, 0]
    with pytest.raises(dubio.InputError, match="the class 'dog', which the training data lacks"):
        found.targets(["cat", "fox"])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.zeros((2, 4, 4))}, "no array `images`, only: x"),
        ({"images": np.zeros((2, 4, 4))}, "has no labels"),
        ({"images": np.zeros((2, 4, 4)), "labels": [0, 1, 1]}, "2 images and `labels` of shape"),
        ({"images": np.zeros((2, 4, 4)), "labels": [0.5, 1]}, "not all whole numbers"),
        ({"images": np.zeros((2, 4, 4)), "labels": np.array([{}, {}])}, "`labels` cannot be read"),
        ({"images": np.zeros((2, 4, 4)), "labels": [1, 1]}, "only one class"),
        ({"images": np.full((2, 4, 4), np.nan), "labels": [0, 1]}, "NaN"),
        ({"images": np.zeros((2, 1, 4, 4, 4)), "labels": [0, 1]}, "has images of shape"),
    ],
)
def test_a_wrong_npz_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(dubio.InputError, match=rf"a\.npz: .*{message}"):
        prepare_classifier(recipe(), read_images(tmp_path / "a.npz"), 0)


@pytest.mark.parametrize("folders", [("images", "truth"), ("train/cat", "test/cat"), ("cat", "")])
def test_folders_that_are_not_classes_are_refused(tmp_path, folders):
    for folder in folders:
        write_picture(tmp_path / folder / "a.png", stripes(1)[0][0])
    with pytest.raises(dubio.InputError, match="has no labels"):
        prepare_classifier(recipe(), read_images(tmp_path), 0)


def test_a_torchvision_set_by_name(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))

    def offline(self):
        if not self._check_exists():
            raise RuntimeError("no network")

    monkeypatch.setattr("torchvision.datasets.MNIST.download", offline)
    with pytest.raises(dubio.InputError, match=r"cannot be downloaded \(no network\)"):
        read_images("fashion-mnist")
    raw = tmp_path / "datasets" / "FashionMNIST" / "raw"
    raw.mkdir(parents=True)
    for part, count in (("train", 5), ("t10k", 3)):
        images, labels = stripes(count)
        (raw / f"{part}-images-idx3-ubyte").write_bytes(
            struct.pack(">4i", 2051, count, 6, 6) + images.tobytes()
        )
        (raw / f"{part}-labels-idx1-ubyte").write_bytes(struct.pack(">2i", 2049, count) + bytes(list(labels)))
    assert list(read_images("fashion-mnist").labels) == list("01010")
    np.testing.assert_array_equal(pixels(read_images("FashionMNIST", "test"))[:, 0], images)


def test_cifar_c_gives_fifteen_corruptions_at_severity_one(tmp_path):
    np.save(tmp_path / "labels.npy", np.tile([3, 4], 5))
    for number, name in enumerate([*CORRUPTIONS, "spatter"]):
        severities = np.repeat(np.arange(5, dtype=np.uint8), 2)[:, None, None, None]
        np.save(tmp_path / f"{name}.npy", np.broadcast_to(10 * number + severities, (10, 4, 4, 3)))
    found = read_images(tmp_path, "shifted")
    assert pixels(found)[:, 0, 0, 0].tolist() == np.repeat(range(0, 150, 10), 2).tolist()
    assert list(found.labels) == ["3", "4"] * 15
    (tmp_path / "fog.npy").unlink()
    with pytest.raises(dubio.InputError, match=r"fog\.npy: does not exist"):
        read_images(tmp_path)


def test_camelyon_splits_by_hospital(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    with pytest.raises(dubio.InputError, match=r"Camelyon17: is not in .*camelyon17_v1\.0"):
        read_images("camelyon17")
    tmp_path = tmp_path / "datasets" / "camelyon17_v1.0"
    tmp_path.mkdir(parents=True)
    columns = {"center": [0, 3, 4, 1, 2, 2], "split": [0, 0, 1, 0, 0, 1], "tumor": [0, 1, 1, 0, 0, 1]}
    pd.DataFrame(columns).assign(patient="004", node=4, x_coord=range(6), y_coord=9).to_csv(
        tmp_path / "metadata.csv"
    )
    for x in range(6):
        name = f"patches/patient_004_node_4/patch_patient_004_node_4_x_{x}_y_9.png"
        write_picture(tmp_path / name, np.full((4, 4, 4), x, np.uint8))
    parts = {
        part: pixels(read_images(tmp_path, part))[:, 2, 0, 0].tolist()
        for part in ("train", "test", "shifted")
    }
    assert parts == {"train": [0, 1], "test": [2], "shifted": [4, 5]}
    assert own_test_set(tmp_path) == str(tmp_path)
    monkeypatch.setitem(NAMED, "Camelyon17", NAMED["Camelyon17"]._replace(test=1))
    (sampled,) = read_images("Camelyon17", "shifted").items
    assert sampled in read_images(tmp_path, "shifted").items and len(read_images("Camelyon17")) == 2
    sampled.unlink()
    with pytest.raises(dubio.InputError, match=f"lacks the patch .*{sampled.name}"):
        read_images("Camelyon17", "shifted")


def test_a_test_set_is_found_only_by_its_name(tmp_path):
    for name in ("a_train.npz", "a_test.npz", "b_train.npz", "strain.npz", "stest.npz"):
        (tmp_path / name).touch()
    found = [own_test_set(tmp_path / name) for name in ("a_train.npz", "b_train.npz", "strain.npz")]
    assert found == [str(tmp_path / "a_test.npz"), None, None]


@pytest.mark.parametrize(("stored", "wanted"), [((7,), (1, 1, 5)), ((36,), (1, 6, 6)), ((6, 6), (1, 1, 36))])
def test_rows_are_never_resized(tmp_path, stored, wanted):
    np.savez(tmp_path / "rows.npz", images=np.ones((2, *stored)))
    with pytest.raises(dubio.InputError, match="not resized"):
        read_images(tmp_path / "rows.npz").read(np.arange(2), wanted)


def test_labels_stored_as_bytes_are_utf8(tmp_path):
    np.savez(tmp_path / "set.npz", images=np.ones((2, 3)), labels=np.array(["é".encode(), b"a"]))
    assert read_images(tmp_path / "set.npz").class_names() == ["a", "é"]
