"""What the server gives of a case: its windows, places and sums, for each kind of input."""

import os
import shutil

import numpy as np
import pytest

from dubio.cases import held_array, memory
from dubio.serve.viewer import places
from dubio.table.files import read_table
from tests.cases.made import argmax, entropy, nnunet, probabilities, save
from tests.serve.scans import named, review, reviewed, row_of, scan, told_of, window
from tests.serve.servers import serving

REGIONS = [np.s_[:, :, :], np.s_[5:6, :, :], np.s_[:, 11:12, :], np.s_[1:8:3, 3:19:2, 7:8]]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    with serving(reviewed(folder, {"a": scan(), "b": scan(1)}, names=named(folder))) as started:
        yield started


def assert_shows(client, told, arrays):
    for region in REGIONS:
        got = window(client, told, region)
        for layer, part in {"0": "images", "labels": "labels", "truth": "truth"}.items():
            np.testing.assert_array_equal(got[layer], arrays[part][region])
        np.testing.assert_allclose(got["uncertainty"] / 255, arrays["maps"][region], atol=0.5 / 255)


def place(client, told, query):
    return client.ask(f"/cases/{told['row']}/place?stamp={told['stamp']}&{query}").json()


def test_windows_equal_each_cases_own_arrays(client):
    for name, shift in {"a": 0, "b": 1}.items():
        assert_shows(client, told_of(client, row_of(client, name)), scan(shift))


def test_a_giant_volume_comes_from_scratch_files_alike(tmp_path, monkeypatch):
    folder = reviewed(tmp_path, {"a": scan()})
    monkeypatch.setattr(memory, "GIANT_PIXELS", 1000)
    monkeypatch.setattr(memory, "BAND_PIXELS", 1500)
    monkeypatch.setattr(held_array, "SLAB_PIXELS", 1000)
    with serving(folder) as client:
        told = told_of(client)
        assert_shows(client, told, scan())
        assert place(client, told, "label=2")["profiles"]["missed"] == [[6, 7], [], []]


def test_the_bar_sums_a_structures_doubt_and_tells_where_it_is_missed(client):
    told = told_of(client, row_of(client, "a"))
    spleen = place(client, told, "label=2")
    by_z, by_y, by_x = spleen["profiles"]["sums"]
    assert by_z == pytest.approx([0, 0, 0, 0, 48 * 0.4, 48 * 0.8, 0, 0])
    assert by_y == pytest.approx([0] * 10 + [6 * 1.2] * 8 + [0] * 2)
    assert by_x == pytest.approx([0] * 14 + [8 * 1.2] * 6 + [0] * 4)
    assert spleen["profiles"]["missed"] == [[6, 7], [], []]
    assert (spleen["subject"], spleen["box"]) == ("spleen", [[5, 6], [10, 18], [14, 20]])
    assert place(client, told, "")["profiles"]["sums"][0] == pytest.approx(
        [12, 9.6, 9.6, 9.6, 19.2, 38.4, 0, 0]
    )


def test_a_class_that_only_the_truth_has_is_found_there(tmp_path):
    arrays = scan()
    arrays["labels"][arrays["labels"] == 2] = 0
    with serving(reviewed(tmp_path, {"a": arrays}, names=named(tmp_path))) as client:
        told = told_of(client)
        spleen = place(client, told, "label=2")
    assert [(each["name"], each["isPredicted"]) for each in told["legend"]] == [
        ("liver", True),
        ("spleen", False),
    ]
    assert (spleen["subject"], spleen["box"][1:]) == ("spleen is not predicted", [[10, 18], [14, 20]])
    assert spleen["profiles"]["missed"][0] == [4, 5, 6, 7]


def test_a_mask_alone_has_a_bar_of_area_and_no_letters(tmp_path):
    with serving(reviewed(tmp_path, {"a": {"labels": scan()["labels"]}})) as client:
        told = told_of(client)
        assert list(window(client, told)) == ["labels"]
        liver = place(client, told, "label=1")["profiles"]
    assert (liver["of"], liver["sums"][0]) == ("area", [0, 48, 48, 48, 0, 0, 0, 0])
    assert [plane["letters"] for plane in told["planes"]] == [None] * 3
    assert told["notes"] == ["Give --images to dubio review to see the image too."]


def test_a_map_alone_opens_on_its_most_uncertain_slice(tmp_path):
    with serving(reviewed(tmp_path, {"a": {"maps": scan()["maps"]}})) as client:
        told = told_of(client)
        assert list(window(client, told)) == ["uncertainty"]
    assert (told["legend"], told["place"]["point"][0]) == ([], 5)


def test_probabilities_are_shown_as_their_entropy_and_argmax(tmp_path):
    p = probabilities(3, 8, 20, 24)
    with serving(review(nnunet(tmp_path / "predictions", p), tmp_path)) as client:
        got = window(client, told_of(client))
    np.testing.assert_array_equal(got["labels"], argmax(p))
    np.testing.assert_allclose(got["uncertainty"] / 255, entropy(p), atol=0.51 / 255)


@pytest.mark.parametrize("dtype", [bool, np.int64, np.float16, ">f4"])
def test_an_image_keeps_its_values(tmp_path, dtype):
    arrays = {part: values[0] for part, values in scan().items()}
    image = arrays["images"] = (arrays["images"] / 4).astype(dtype)
    if image.dtype.kind == "f":
        image[0, :2] = np.nan, np.inf
    with serving(reviewed(tmp_path, {"a": arrays})) as client:
        np.testing.assert_array_equal(
            window(client, told_of(client))["0"], image * 255 if dtype is bool else image
        )


def test_a_finer_truth_and_image_keep_all_their_pixels(tmp_path):
    p = probabilities(3, 20, 24)
    truth = np.kron(argmax(p), np.ones((2, 2), np.uint8))
    truth[3, 5] = (truth[3, 5] + 1) % 3
    image = np.random.default_rng(0).integers(0, 255, (80, 96, 3), np.uint8)
    save(tmp_path / "predictions/a.npy", p)
    partners = {
        "truth": save(tmp_path / "truth/a.png", truth),
        "images": save(tmp_path / "images/a.png", image),
    }
    with serving(review(tmp_path / "predictions", tmp_path, **partners)) as client:
        told = told_of(client)
        got = window(client, told)
    assert (told["shape"], told["predictedShape"], told["image"]["isColoured"]) == ([80, 96], [20, 24], True)
    np.testing.assert_array_equal(np.dstack([got[channel] for channel in "012"]), image)
    np.testing.assert_array_equal(got["truth"], np.kron(truth, np.ones((2, 2))))


@pytest.mark.parametrize(
    "path",
    [
        "/cases/2",
        "/cases/-1",
        "/cases/a",
        "/cases/a.npy",
        "/cases/0/summary.json",
        "/cases/0/window",
        "/cases/0/window?stamp=old&box=0:1:1,0:1:1,0:1:1",
        "/cases/1/window?{stamp}&box=0:1:1,0:1:1,0:1:1",
        "/cases/0/window?{stamp}",
        "/cases/0/window?{stamp}&box=0:1:1,0:1:1",
        "/cases/0/window?{stamp}&box=0:9:1,0:1:1,0:1:1",
        "/cases/0/window?{stamp}&box=1:1:1,0:1:1,0:1:1",
        "/cases/0/window?{stamp}&box=0:1:0,0:1:1,0:1:1",
        "/cases/0/window?{stamp}&box=0:1:1,0:1:1,0:1:1&channels=1",
        "/cases/0/place?{stamp}&label=9",
        "/cases/0/place?{stamp}&label=liver",
        "/cases/0/place?{stamp}&object=1",
        "/cases/0/objects?start=1.5",
    ],
)
def test_a_bad_request_is_refused(client, path):
    assert client.ask(path.format(stamp=f"stamp={told_of(client)['stamp']}")).status in (404, 422)


def test_a_changed_prediction_is_refused_until_it_is_put_back(tmp_path):
    with serving(reviewed(tmp_path, {"a": scan()})) as client:
        told_of(client)
        save(tmp_path / "labels/a.npy", scan()["labels"][::-1])
        answer = client.ask("/cases/0")
        assert answer.status == 422
        assert "has changed since the review (its mask differs). Put back" in answer.text
        save(tmp_path / "labels/a.npy", scan()["labels"])
        assert_shows(client, told_of(client), scan())


def test_a_change_that_keeps_the_files_time_is_found_too(tmp_path):
    folder, file = reviewed(tmp_path, {"a": scan()}), tmp_path / "maps/a.npy"
    written = file.stat().st_mtime_ns
    os.utime(save(file, scan()["maps"] / 2), ns=(written, written))
    with serving(folder) as client:
        assert "its uncertainty differs" in client.ask("/cases/0/check").text
        assert client.ask("/cases/0").status == 422


def test_a_changed_or_lost_partner_is_a_warning(tmp_path):
    with serving(reviewed(tmp_path, {"a": scan(), "b": scan(1)})) as client:
        assert told_of(client, row_of(client, "a"))["warnings"] == []
        save(tmp_path / "truth/a.npy", scan()["labels"])
        save(tmp_path / "images/a.npy", scan()["images"] // 3)
        truth, image = told_of(client, row_of(client, "a"))["warnings"]
        assert "whose Dice no longer holds" in truth
        assert "which saw another image" in image
        for part in ("truth", "images"):
            (tmp_path / part / "b.npy").unlink()
        told = told_of(client, row_of(client, "b"))
        assert ["is no longer there" in each for each in told["warnings"]] == [True, True]
        assert list(window(client, told)) == ["labels", "uncertainty"]


def test_a_map_that_is_mirrored_under_its_mask_is_refused(tmp_path):
    with serving(reviewed(tmp_path, {"a": scan()})) as client:
        save(tmp_path / "maps/a.npy", scan()["maps"][..., ::-1])
        assert "its uncertainty differs" in client.ask("/cases/0/check").text


def test_an_image_that_its_header_puts_elsewhere_is_said_to(tmp_path):
    affine = np.diag([1.0, 1, 4, 1])
    affine[:3, 3] = -30, -40, 100
    moved, arrays = affine.copy(), scan()
    moved[0, 3] += 5
    images = {
        "fits": (arrays["images"], affine, ""),
        "moved": (arrays["images"], moved, "the image's header gives it another place"),
        "wider": (np.tile(arrays["images"], (2, 2, 2)), affine, "the image has more voxels of the same size"),
    }
    for name, (values, header, _) in images.items():
        save(tmp_path / f"images/{name}.nii.gz", values, affine=header)
    cases = {name: {"labels": arrays["labels"]} for name in images}
    folder = reviewed(tmp_path, cases, ".nii.gz", affine=affine, images=tmp_path / "images")
    notes = read_table(folder / "review.csv").set_index("case")["note"].fillna("")
    with serving(folder) as client:
        for name, (_, _, words) in images.items():
            for said in (notes[name], "".join(told_of(client, row_of(client, name))["warnings"])):
                assert words in said and bool(said) == bool(words)


def test_specks_in_a_giant_are_found(tmp_path, monkeypatch):
    labels = np.zeros((400, 400), np.uint8)
    labels[100:200, 100:200] = 1
    labels[[1, 201, 399], [397, 1, 203]] = 2
    folder = reviewed(tmp_path, {"a": {"labels": labels}})
    monkeypatch.setattr(memory, "GIANT_PIXELS", 1000)
    monkeypatch.setattr(places, "STRIDED_PIXELS", 300**2)
    with serving(folder) as client:
        assert place(client, told_of(client), "label=2")["box"] == [[1, 2], [397, 398]]


def test_an_object_brings_its_class_and_bar(tmp_path):
    with serving(reviewed(tmp_path, {"a": scan()}, objects=True)) as client:
        told = told_of(client)
        found = [place(client, told, f"object={rank}") for rank in (1, 2)]
        assert sorted(each["label"] for each in found) == [1, 2]
        for each in found:
            assert each["profiles"] == place(client, told, f"label={each['label']}")["profiles"]


def test_a_moved_folder_is_named(tmp_path):
    with serving(reviewed(tmp_path, {"a": scan()})) as client:
        told_of(client)
        shutil.move(tmp_path / "maps", tmp_path / "elsewhere")
        answer = client.ask("/cases/0")
    assert answer.status == 422
    assert f"{tmp_path / 'maps'}: the review read it, and it is no longer there. Put back" in answer.text
