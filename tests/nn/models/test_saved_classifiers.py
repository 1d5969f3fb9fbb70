"""tests/data/model-v1 was written once, in format 1. Never write it again: users have such folders."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import dubio.nn
from dubio.errors import DubioWarning
from dubio.nn.predicting import predict_files
from tests.nn.small import stripes, write_stripes

SAVED = Path(__file__).parents[2] / "data" / "model-v1"


@pytest.mark.parametrize("head", ["natpn", "due", "ddu", "sngp"])
def test_format_1_loads_and_predicts_the_same(head, tmp_path, cli):
    images = write_stripes(tmp_path / "new.npz", count=4, seed=1)
    assert cli("predict", SAVED / head, images, "-o", tmp_path / "out.csv").code == 0
    found, expected = pd.read_csv(tmp_path / "out.csv"), pd.read_csv(SAVED / f"{head}.csv")
    pd.testing.assert_frame_equal(found, expected, rtol=1e-3, atol=1e-4)
    assert list(found) == [
        "case",
        "prediction",
        "predictive",
        "aleatoric",
        "epistemic",
        "probability_0",
        "probability_1",
    ]
    assert found["aleatoric"].isna().all() == (head == "sngp")


def rewrite(folder, change):
    description = json.loads((folder / "model.json").read_text())
    change(description)
    (folder / "model.json").write_text(json.dumps(description))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model.json").unlink(), "not a trained model"),
        (lambda folder: (folder / "model.json").write_text("{"), "damaged"),
        (lambda folder: (folder / "model.json").write_text("[]"), "damaged"),
        (lambda folder: (folder / "weights.safetensors").unlink(), "damaged"),
        (lambda folder: shutil.copy(SAVED / "ddu" / "weights.safetensors", folder), "is not the file"),
        (lambda folder: rewrite(folder, lambda d: d.update(format=2)), "Upgrade dubio"),
        (lambda folder: rewrite(folder, lambda d: d["model"].pop("mean")), "lacks 'mean'"),
        (lambda folder: rewrite(folder, lambda d: d["recipe"]["encoder"].update(latent=9)), "damaged"),
    ],
)
def test_a_damaged_folder_is_refused(tmp_path, damage, message):
    damage(shutil.copytree(SAVED / "due", tmp_path / "model"))
    with pytest.raises(dubio.InputError, match=message):
        dubio.nn.load(tmp_path / "model")


def test_a_folder_of_mixed_and_broken_files(tmp_path, cli):
    images, folder = stripes(4, seed=1)[0], tmp_path / "new"
    (folder / "inner").mkdir(parents=True)
    Image.fromarray(images[0]).save(folder / "007.png")
    Image.fromarray(images[1]).convert("RGBA").save(folder / "008.png")
    (folder / "009.png").write_bytes(b"not a picture")
    Image.fromarray(images[2].astype(np.uint16) * 257).save(folder / "010.tif")
    Image.fromarray(images[3]).resize((30, 18)).save(folder / "inner" / "007.jpg")
    done = cli("predict", SAVED / "ddu", folder, "-o", tmp_path / "out.csv")
    assert done.code == 3 and "009.png" in done.err
    table = pd.read_csv(tmp_path / "out.csv", dtype={"case": str})
    assert list(table["case"]) == ["007", "008", "009", "010", "inner/007"]
    assert list(table["prediction"].isna()) == [False, False, True, False, False]
    expected = pd.read_csv(SAVED / "ddu.csv")["epistemic"][:3]
    np.testing.assert_allclose(table["epistemic"][[0, 1, 3]], expected, rtol=1e-3)


def test_pixels_on_another_scale_are_warned_of(tmp_path):
    model, images = dubio.nn.load(SAVED / "natpn"), stripes(1)[0]
    np.savez(tmp_path / "floats.npz", images=images.astype(np.float32))
    with pytest.warns(DubioWarning, match="Only 8- and 16-bit pixels are scaled"):
        predict_files(SAVED / "natpn", tmp_path / "floats.npz", tmp_path / "out.csv")
    with pytest.raises(dubio.InputError, match="Divide 8-bit pixels by 255"):
        model(torch.from_numpy(images)[:, None])
