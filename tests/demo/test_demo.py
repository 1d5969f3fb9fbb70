import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import dubio
from dubio.demo.folders import MISLABELLED
from dubio.demo.micrographs import BEAD, FAULTS, NUCLEI, draw


def test_faulty_images_are_flagged_and_ranked_first(demo):
    table = pd.read_csv(demo / "review.csv")
    clean = table["case"].str.startswith("clean")
    assert table["flagged"][~clean].mean() >= 0.9
    assert table["flagged"][clean].mean() <= 0.15
    assert not clean.head(10).any()
    assert table["dice"][clean].mean() > 0.95 > table["dice"][~clean].mean()


def test_one_structure_is_confidently_wrong_and_is_flagged_by_name(demo):
    table = pd.read_csv(demo / "review.csv", index_col="case")
    assert table["flagged"][MISLABELLED]
    assert table["reason"][MISLABELLED].startswith("calibration bead is missing")
    assert table["worst_structure"][MISLABELLED] == "calibration bead"
    bead = np.asarray(Image.open(demo / "new/truth" / f"{MISLABELLED}.png")) == BEAD
    probabilities = np.load(demo / "new/predictions" / f"{MISLABELLED}.npy")
    assert np.median(probabilities[NUCLEI][bead]) > 0.999


def test_it_says_that_it_is_synthetic_and_prints_a_command_that_repeats_it(demo, cli, tmp_path):
    printed = (demo.parent / "printed.txt").read_text(encoding="utf-8")
    assert "synthetic" in printed
    command = shlex.split(printed[printed.index("dubio review") :].replace("\\\n", ""))
    assert cli(*command[1:-1], tmp_path, "--pictures", 0).code == 0
    for name in ("review.csv", "structures.csv", "monitor.json"):
        assert (tmp_path / name).read_bytes() == (demo / name).read_bytes()


def test_its_folders_are_read_with_no_flags(demo):
    familiar, shifted = (
        set(dubio.score(demo / name / "predictions")["case"]) for name in ("familiar", "shifted")
    )
    assert (len(familiar), len(shifted)) == (45, 15)
    new = {file.stem for file in (demo / "new" / "predictions").iterdir()}
    assert new == familiar | shifted | {MISLABELLED}


def test_it_does_not_write_into_a_users_own_folders(demo, cli, tmp_path):
    shutil.copytree(demo / "shifted", tmp_path / "reference")
    outcome = cli("demo", "-o", tmp_path)
    assert outcome.code == 2
    assert "Choose another folder" in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["reference"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_changes_the_image_and_not_the_truth(fault):
    clean, faulty = draw(np.random.default_rng(3)), draw(np.random.default_rng(3), fault)
    assert np.array_equal(clean.truth, faulty.truth)
    assert np.abs(clean.image.astype(int) - faulty.image).max() > 50
