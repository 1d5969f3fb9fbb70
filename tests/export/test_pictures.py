import numpy as np
import pytest
import tifffile

from dubio.cases import memory, whole_layers
from dubio.formats import open_array, tiff_writer
from tests.cases.made import argmax, entropy, logits, probabilities, save
from tests.export.exports import exported
from tests.formats.geotiffs import geotiff

P = probabilities(3, 20, 30)
LABELS = argmax(P)
GEO_TAGS, METADATA, NODATA = (33550, 33922, 34264, 34735, 34737), 42112, 42113


def tags(path):
    with tifffile.TiffFile(path) as file:
        return {tag.code: tag.value for tag in file.pages.first.tags}


@pytest.mark.parametrize("steps", [(10, -20), (10, 20)])
def test_a_geotiff_keeps_its_tags_and_each_file_has_its_own_mark(tmp_path, steps):
    p = P.copy()
    p[:, :4] = -9999
    own = {NODATA: "-9999", 34737: "WGS 84 / UTM zone 33N|", METADATA: "<GDALMetadata/>"}
    source = geotiff(tmp_path / "p/tile.tif", p, steps=steps, tags=own)
    save(tmp_path / "images/tile.png", LABELS)
    row = exported(tmp_path / "p", tmp_path, images=tmp_path / "images").iloc[0]
    for path, mark in ((row["mask"], "255"), (row["uncertainty"], "nan")):
        assert [tags(path).get(code) for code in GEO_TAGS] == [tags(source).get(code) for code in GEO_TAGS]
        assert (tags(path)[NODATA], METADATA in tags(path)) == (mark, False)
    mask, doubt = tifffile.imread(row["mask"]), tifffile.imread(row["uncertainty"])
    assert (mask[:4] == 255).all() and np.isnan(doubt[:4]).all()
    np.testing.assert_array_equal(mask[4:], LABELS[4:])
    np.testing.assert_allclose(doubt[4:], entropy(P)[4:], atol=1e-5)


def test_a_prediction_with_no_tags_takes_its_images_but_not_their_mark(tmp_path):
    save(tmp_path / "p/tile.npy", P)
    image = geotiff(tmp_path / "images/tile.tif", LABELS, tags={NODATA: "0"})
    row = exported(tmp_path / "p", tmp_path, images=tmp_path / "images").iloc[0]
    assert tags(row["mask"])[33922] == tags(image)[33922]
    assert NODATA not in tags(row["mask"])


def test_coarse_logits_on_a_map_cover_the_same_ground(tmp_path):
    geotiff(tmp_path / "p/tile.tif", logits(3, 20, 30))
    save(tmp_path / "labels/tile.png", LABELS.repeat(2, 0).repeat(2, 1))
    row = exported(tmp_path / "p", tmp_path, labels=tmp_path / "labels", kind="logits").iloc[0]
    finer = geotiff(tmp_path / "finer.tif", LABELS, steps=(5, -10))
    with open_array(row["mask"]) as ours, open_array(finer) as wanted:
        np.testing.assert_allclose(ours.affine, wanted.affine)


@pytest.mark.parametrize("zoom", [1, 3])
def test_a_giant_goes_by_bands_through_scratch_files(tmp_path, monkeypatch, zoom):
    monkeypatch.setattr(memory, "GIANT_PIXELS", 100)
    monkeypatch.setattr(memory, "BAND_PIXELS", 200)
    monkeypatch.setattr(whole_layers, "HELD_PIXELS", 100)
    monkeypatch.setattr(tiff_writer, "_MOST_IN_STRIPS", 100)
    monkeypatch.setattr(tiff_writer, "_TILE", 16)
    second = np.random.default_rng(0).random(LABELS.shape, np.float32)
    save(tmp_path / "p/a.npz", P, epistemic=second)
    save(tmp_path / "images/a.png", np.zeros((20 * zoom, 30 * zoom), np.uint8))
    row = exported(tmp_path / "p", tmp_path, images=tmp_path / "images", evidence="map").iloc[0]
    for kind, wanted in (("mask", LABELS), ("uncertainty", entropy(P)), ("epistemic", second)):
        np.testing.assert_allclose(
            tifffile.imread(row[kind]), wanted.repeat(zoom, 0).repeat(zoom, 1), atol=1e-5
        )
    assert len([path for path in (tmp_path / "out").iterdir() if ".dubio" not in path.name]) == 4


def test_masks_keep_their_own_numbers(tmp_path):
    objects = np.random.default_rng(0).permutation(600).reshape(20, 30).astype(np.uint16)
    foreground = P[0].clip(0.01, 0.99)
    masks = {
        "from_one": (P, LABELS + 1),
        "binary": (foreground, np.uint8(255) * (foreground > 0.5)),
        "objects": (foreground, (objects + 1) * (foreground > 0.5)),
    }
    for name, (p, mask) in masks.items():
        save(tmp_path / f"p/{name}.npy", p)
        save(tmp_path / f"labels/{name}.tif", mask)
    table = exported(tmp_path / "p", tmp_path, labels=tmp_path / "labels")
    for name, (_, mask) in masks.items():
        np.testing.assert_array_equal(tifffile.imread(table["mask"][name]), mask)


def test_a_finished_map_alone_has_no_mask(tmp_path):
    save(tmp_path / "p/a.npy", P[0])
    row = exported(tmp_path / "p", tmp_path, kind="uncertainty").iloc[0]
    assert not row["mask"]
    np.testing.assert_array_equal(tifffile.imread(row["uncertainty"]), P[0])


def test_the_colour_tables_name_the_labels_as_the_mask_numbers_them(tmp_path):
    save(tmp_path / "p/a.npy", P)
    save(tmp_path / "labels/a.tif", LABELS + 1)
    names = tmp_path / "names.csv"
    names.write_text("label,name,colour\n1,sky,#010203\n2,left lung,#ff0010\n3,road,#000000\n")
    exported(tmp_path / "p", tmp_path, labels=tmp_path / "labels", names=names)
    assert "2 left_lung 255 0 16 255" in (tmp_path / "out/labels-slicer.ctbl").read_text().splitlines()
    assert '2 255 0 16 1 1 1 "left lung"' in (tmp_path / "out/labels-itksnap.txt").read_text().splitlines()


@pytest.mark.parametrize(("background", "name"), [(0, "Background"), (None, "sky"), (2, "sky")])
def test_label_0_has_its_own_name_where_it_is_a_class(tmp_path, background, name):
    save(tmp_path / "p/a.npy", P)
    names = tmp_path / "names.csv"
    names.write_text("label,name\n0,sky\n1,road\n2,car\n")
    row = exported(tmp_path / "p", tmp_path, names=names, background=background).iloc[0]
    lines = (tmp_path / "out/labels-slicer.ctbl").read_text().splitlines()
    assert [line.split()[1] for line in lines[1:]] == [name, "road", "car"]
    is_named = '"sky"' in (tmp_path / "out/labels-itksnap.txt").read_text()
    assert is_named == ("viewers hide label 0" in row["note"]) == (name == "sky")
