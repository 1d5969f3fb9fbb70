"""Runs with images and an encoder: resumed, on a cluster, and within the memory."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dubio
from dubio.cases.memory import memory_needed
from dubio.run import cluster as running
from dubio.sources.options import ReadOptions
from dubio.table.files import read_table
from tests.cases.made import save, settled
from tests.evidence.cases import texture
from tests.evidence.encoders import save_resnet
from tests.refusals import refused
from tests.run.test_cluster import cluster  # noqa: F401 - a fixture

CASES = ["p00", "p01", "p02"]


@pytest.fixture
def pictured(predict):
    """Three predictions in `p`, and their images in `images`."""
    predict("p", CASES)
    for seed, name in enumerate(CASES):
        save(Path(f"images/{name}.png"), texture(12, 16, 3, seed=seed))


@pytest.fixture
def run(pictured, cli, scored):
    """Score them into t.csv, and say which were not recalled."""

    def score(*flags):
        scored.clear()
        outcome = cli("score", "p", "--images", "images", "-o", "t.csv", *flags)
        assert outcome.code == 0, outcome.err
        return sorted(scored)

    return score


def test_a_resumed_run_gives_the_same_table(run):
    assert run() == CASES
    first = Path("t.csv").read_bytes()
    assert b"image.edge.1" in first
    assert run() == []
    assert Path("t.csv").read_bytes() == first


def test_a_case_is_scored_again_when_its_image_changes_goes_or_comes(run):
    run()
    save(Path("images/p01.png"), np.full((12, 16), 100, np.uint8))
    assert run() == ["p01"]
    assert read_table("t.csv")["image.brightness"][1] == pytest.approx(np.arcsinh(100), rel=1e-5)
    Path("images/p02.png").rename("away.png")
    assert run() == ["p02"]
    assert read_table("t.csv")["image.brightness"].isna().tolist() == [False, False, True]
    Path("away.png").rename("images/p02.png")
    assert run() == ["p02"]


def test_other_evidence_is_scored_again(run):
    assert run("--evidence", "shape") == CASES
    assert not {"avg", "image.brightness"} & set(read_table("t.csv"))
    assert run("--evidence", "image,shape") == CASES
    assert run("--evidence", "shape,image") == []
    assert "image.brightness" in read_table("t.csv")


def test_other_weights_are_scored_again(run):
    save_resnet(Path("model"))
    assert run("--encoder", "model") == CASES
    first = read_table("t.csv")
    save_resnet(Path("model"))
    assert run("--encoder", "model") == []
    pd.testing.assert_frame_equal(read_table("t.csv"), first, check_exact=True)
    save_resnet(Path("model"), seed=1)
    assert run("--encoder", "model") == CASES
    for column in ("encoder_weights", "embedding.0"):
        assert (read_table("t.csv")[column] != first[column]).all()


def test_a_kind_that_is_asked_for_and_cannot_be_had_is_named(pictured, cli):
    said = cli("score", "p", "--evidence", "shape,image", "-o", "t.csv").err
    assert said.count("without image evidence, which needs --images.") == 1
    assert "without shape" not in said
    assert "without" not in cli("score", "p", "-o", "t.csv").err


def test_an_image_whose_reader_is_not_installed_stops_the_run(predict, monkeypatch):
    import zarr

    zarr.save_array("images/p00.zarr", texture(12, 16))
    monkeypatch.setitem(sys.modules, "zarr", None)
    with refused("needs zarr, which is not installed"):
        dubio.score(predict("p", 1), images="images")


def test_a_cluster_gives_the_local_table_with_relative_paths(pictured, cluster):  # noqa: F811
    Path("images/p01.png").write_bytes(b"no picture")
    save_resnet(Path("model"))
    options = {"images": "images", "encoder": "model"}
    local = dubio.score("p", **options)
    assert local["embedding.0"].notna().tolist() == [True, False, True]
    assert local["note"][1].startswith(f"no evidence from the image: {Path('images/p01.png')}")
    pd.testing.assert_frame_equal(dubio.score("p", scheduler=cluster(), **options), local)


def test_a_worker_without_the_clients_encoder_is_refused(pictured, cluster, monkeypatch):  # noqa: F811
    save_resnet(Path("model"))
    options = {"images": "images", "encoder": "model", "scheduler": cluster()}
    monkeypatch.setattr(running, "check_encoder", lambda _: "of another revision")
    with refused("a worker has other weights"):
        dubio.score("p", **options)
    monkeypatch.setattr(running, "anchored", lambda _: str(Path("not mounted").absolute()))
    with refused("on a worker: .* there is no such folder"):
        dubio.score("p", **options)


def test_the_memory_estimate_counts_the_image(pictured):
    options = ReadOptions(images="images")
    case = settled("p", options)[0]
    colours_as_floats = 12 * 16 * 3 * 4
    assert (
        memory_needed(case, options) > memory_needed(replace(case, image=None), options) + colours_as_floats
    )
