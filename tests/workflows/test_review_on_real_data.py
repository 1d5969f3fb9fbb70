"""The main job, and each real task with the flags that its files need."""

import json
import re

import pandas as pd
import pytest

CAMVID = ["--kind", "uncertainty", "--labels", "{source}/../labels", "--background", "none", "--ignore", 11]


def test_the_main_job_flags_histology_and_spares_fluorescence(cli, data, tmp_path):
    test, stained, reference = (
        data / "segmentation" / "nuclei" / split / "predictions" for split in ("test", "ood_he", "reference")
    )
    outcome = cli("review", test, stained, "--reference", reference, "-o", tmp_path, "--pictures", 3)
    table = pd.read_csv(tmp_path / "review.csv", dtype={"case": str})
    is_stained = table["case"].isin([file.stem for file in stained.iterdir()])
    assert outcome.code == 0
    assert (is_stained.sum(), len(table)) == (107, 257)
    assert table["flagged"][is_stained].mean() >= 0.7
    assert table["flagged"][~is_stained].mean() <= 0.1
    assert table["case"][0] in outcome.out
    assert (tmp_path / "monitor.json").is_file()


@pytest.mark.parametrize(
    ("task", "shift", "outputs", "flags", "dice"),
    [
        ("nuclei", "ood_brightfield", "predictions", [], 0.033),
        ("worms", "ood_fluorescence", "predictions", ["--axes", "SYX"], 0.028),
        ("camvid", "ood_dusk", "uncertainty", CAMVID, 0.270),
        ("hippocampus", "ood_degraded", "predictions", [], 0.674),
    ],
)
def test_each_task_is_reviewed_with_pictures(cli, data, tmp_path, task, shift, outputs, flags, dice):
    folder = data / "segmentation" / task
    partners = ["--truth", "{source}/../truth", "--images", "{source}/../images", "--pictures", 3]
    sources = [folder / shift / outputs, "--reference", folder / "reference" / outputs]
    assert cli("review", *sources, *flags, *partners, "-o", tmp_path).code == 0
    table = pd.read_csv(tmp_path / "review.csv")
    assert table["dice"].mean() == pytest.approx(dice, abs=0.002)
    assert table["flagged"].mean() >= 0.5

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    pictures = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])["pictures"]
    has_images = (folder / shift / "images").is_dir()
    assert [bool(picture["frames"][0]["image"]) for _, picture in pictures] == [has_images] * 3
