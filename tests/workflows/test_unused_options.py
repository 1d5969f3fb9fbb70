"""An option that can have no effect is warned of, and one that serves any source is not."""

import warnings
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

import dubio
from dubio.run.batch import Running
from dubio.sources.options import ReadOptions
from dubio.workflows.score import score_sources
from dubio.workflows.unused_options import warn_of_unused
from tests.cases.made import argmax, probabilities, save


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("unused")
    for seed in range(24):
        p = probabilities(3, 12, 14, seed=seed)
        save(root / f"{'old' if seed < 20 else 'new'}/{seed}.npy", p)
        save(root / f"truth/{seed}.png", argmax(p))
        save(root / f"images/{seed}.png", np.uint8(255 * p[0]))
    for name in ("old", "new"):
        dubio.score(root / name, workers=1).to_csv(root / f"{name}.csv", index=False)
    return root


def unused(function, *arguments, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        function(*arguments, **options)
    return [str(each.message).split("=")[0] for each in caught if "has no effect" in str(each.message)]


def test_every_reading_option_on_a_table(data):
    given = {
        "kind": "logits",
        "axes": "CYX",
        "key": "p",
        "scale": 100,
        "nodata": "nan",
        "truth_map": "-1",
        "labels": "l",
        "truth": "t",
        "images": "i",
        "spacing": "1,1",
        "dice": "micro",
        "ensemble": True,
        "encoder": "e",
    }
    wanted = [each.name for each in fields(ReadOptions) if each.name in given]
    assert unused(dubio.score, data / "old.csv", **given) == wanted


def test_in_every_command(data, tmp_path, cli):
    old, new = data / "old.csv", data / "new.csv"
    commands = {
        "s.csv": ("score", old),
        "m.json": ("fit", old),
        "review": ("review", new, "--reference", old),
        "evaluation": ("evaluate", "--reference", old, "--test", new, "--ood", new),
    }
    for output, command in commands.items():
        assert (
            cli(*command, "--images", data, "-o", tmp_path / output).err.count("--images has no effect") == 1
        )
    assert "--objects has no effect" in cli("fit", old, "--objects", "-o", tmp_path / "m.json").err


def test_an_option_need_serve_only_one_side_of_a_review(data):
    options = {"images": data / "images", "axes": "CYX", "truth": data / "truth", "dice": "micro"}
    assert not unused(dubio.review, data / "new", reference=data / "old.csv", **options)
    assert not unused(dubio.review, data / "new.csv", reference=data / "old", **options)


def test_on_files(data, tmp_path):
    new = data / "new"
    assert unused(dubio.score, new, key="p", dice="micro", spacing="2,2") == ["key", "dice"]
    assert unused(dubio.score, new, images=data / "images", evidence="shape", measure="msp") == [
        "images",
        "measure",
    ]
    listed = pd.DataFrame({"case": ["a"], "prediction": [new / "20.npy"], "truth": [data / "truth/20.png"]})
    assert unused(dubio.score, listed, truth=data / "truth", dice="micro") == ["truth"]
    save(tmp_path / "a.nii.gz", probabilities(2, 4, 6, 8)[0])
    assert unused(dubio.score, tmp_path, spacing="5,2,2") == ["spacing"]


def test_the_reviews_own_options(data):
    new = data / "new.csv"
    assert unused(dubio.review, new, alpha=0.1, pictures=5) == ["alpha", "pictures"]
    monitor = dubio.Monitor.fit(pd.read_csv(data / "old.csv"))
    assert unused(dubio.review, new, monitor=monitor, alpha=0.1, seed=1) == ["seed"]


def test_threads_beside_a_cluster(data):
    options, running = ReadOptions(), Running(2, "unused")
    scored = score_sources(data / "new", options, None, Running(1))
    assert unused(warn_of_unused, options, running, scored) == ["workers"]
    assert not unused(warn_of_unused, options, running, scored, has_pictures=True)
    assert unused(dubio.score, data / "new.csv", scheduler="unused") == ["scheduler"]
