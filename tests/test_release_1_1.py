"""What release 1.1 stored and 1.0 did not. Never write these files again: users have their like.

Its monitors and marks are opened in tests/monitor, tests/signoff, tests/classifiers and tests/report.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

import dubio
from tests.nn.small import write_stripes
from tests.serve.servers import serving

STORED = Path(__file__).with_name("data")


@pytest.fixture
def project(tmp_path):
    """Four scans with their images, their review and an export. The folder has moved since."""
    return shutil.copytree(STORED / "review-v1", tmp_path / "project")


def assert_keeps(found, stored, **tolerance):
    """A later release may add columns."""
    expected = pd.read_csv(stored, dtype={"case": str}).select_dtypes("number").dropna(axis="columns")
    assert len(expected.columns) > 5
    np.testing.assert_allclose(found[list(expected)].astype(float), expected, **tolerance)


def test_a_review_is_served_with_every_case_unchanged(project):
    with serving(project / "review") as client:
        answers = [client.ask(f"/cases/{row}{part}") for row in range(4) for part in ("", "/check")]
        assert [answer.status for answer in answers] == [200] * 8
        assert not any("differs" in answer.text for answer in answers)
        assert "spleen" in client.ask("/").text


def test_a_review_is_exported_over_its_earlier_export(project, cli):
    earlier = {path.name for path in (project / "export").iterdir()}
    assert cli("export", project / "review", "--top", 1, "-o", project / "export").code == 0
    assert {path.name for path in (project / "export").iterdir()} - earlier <= {".dubio.lock"}
    with np.load(project / "predictions" / "scan2.npz") as archive:
        predicted = archive["probabilities"].argmax(axis=0)
    np.testing.assert_array_equal(tifffile.imread(project / "export" / "0001_scan2_mask.tif"), predicted)


def test_the_table_of_a_review_gives_its_structures_again(project):
    folder = project / "review"
    dubio.review(folder / "review.csv", output=project / "again")
    columns = ["case", "structure", "size", "volume", "pieces", "soft_dice_loss"]
    found, stored = (
        pd.read_csv(each / "structures.csv")[columns].sort_values(columns[:2], ignore_index=True)
        for each in (project / "again", folder)
    )
    pd.testing.assert_frame_equal(found, stored)


def test_a_model_with_a_frozen_backbone_predicts_the_same(tmp_path, cli):
    folder, images = STORED / "model-v1-frozen", write_stripes(tmp_path / "new.npz", count=4, seed=1)
    assert cli("predict", folder / "model", images, "--embeddings", "-o", tmp_path / "out.csv").code == 0
    assert_keeps(pd.read_csv(tmp_path / "out.csv"), folder / "predicted.csv", rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", ["predicted.csv", "scores.csv"])
def test_the_tables_of_a_classifier_give_the_same_scores(name, tmp_path):
    folder = STORED / "model-v1-frozen"
    dubio.review(folder / name, output=tmp_path)
    found = pd.read_csv(tmp_path / "review.csv").sort_values("case")
    assert_keeps(found, folder / "scores.csv", rtol=1e-6)


def test_a_prediction_folder_of_sigmoids_scores_the_same():
    folder = STORED / "predictions-v1-sigmoids"
    assert_keeps(dubio.score(folder / "predictions"), folder / "scores.csv", rtol=1e-4, atol=1e-6)
