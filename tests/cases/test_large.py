"""Blocks and bands, brought down to a few pixels, change no result and bound what is read at once."""

import tracemalloc

import numpy as np
import pytest

from dubio.cases import memory
from dubio.cases import view as views
from dubio.cases.memory import memory_needed
from dubio.cases.resolve import resolve
from dubio.formats import streams
from dubio.maps import blocks, probe
from dubio.run.one_case import score_case
from dubio.sources.options import ReadOptions
from dubio.sources.search import find_cases
from tests.cases.made import (
    argmax,
    assert_scores,
    entropy,
    logits,
    nnunet,
    one,
    probabilities,
    save,
    view,
)


def shrink(monkeypatch, *, block=2000, giant=None, band=300):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block)
    monkeypatch.setattr(probe, "BLOCK_BYTES", block)
    monkeypatch.setattr(memory, "HELD_BYTES", 0)
    monkeypatch.setattr(memory, "HELD_PER_VOXEL", 0)
    if giant:
        monkeypatch.setattr(memory, "GIANT_PIXELS", giant)
        monkeypatch.setattr(memory, "BAND_PIXELS", band)


def reoriented(folder):
    p = probabilities(3, 10, 10, 10)
    affine = np.diag([-1.0, 1, -1, 1])
    save(folder / "truth/case.nii.gz", argmax(probabilities(3, 10, 10, 10, seed=1)), affine=affine)
    return nnunet(folder / "out", p, mask=argmax(p).T[::-1, :, ::-1], affine=affine), {}


def ensemble(folder):
    save(folder / "truth/a.npy", argmax(probabilities(4, 30, 31)))
    members = [save(folder / f"{seed}/a.npz", probabilities(4, 30, 31, seed=seed)) for seed in range(3)]
    return members, {"ensemble": True, "measure": "mutual_information"}


def chunked(folder):
    p = probabilities(3, 40, 30)
    labels = argmax(p)
    labels[5:19, 3:9] = 255
    save(folder / "truth/a.h5", argmax(probabilities(3, 40, 30, seed=1)), chunks=(16, 16))
    options = {"kind": "uncertainty", "labels": save(folder / "a.png", labels), "ignore": 255}
    return save(folder / "a.h5", entropy(p), chunks=(8, 8)), options


def upsampled(folder):
    save(folder / "truth/a.png", argmax(probabilities(3, 36, 40)))
    return save(folder / "a.npy", logits(3, 9, 10)), {"kind": "logits"}


def nibabel_order(folder):
    save(folder / "truth/a.npy", argmax(probabilities(2, 9, 10, 11, seed=1)))
    return save(folder / "a.npz", probabilities(2, 9, 10, 11)), {"axes": "CXYZ"}


@pytest.mark.parametrize("giant", [None, 500])
@pytest.mark.parametrize("make", [reoriented, ensemble, chunked, upsampled, nibabel_order])
def test_pieces_give_the_result_of_the_whole(tmp_path, monkeypatch, make, giant):
    source, options = make(tmp_path)
    whole = one(source, truth=tmp_path / "truth", **options)
    shrink(monkeypatch, giant=giant)
    assert_scores(one(source, truth=tmp_path / "truth", **options), whole, 1e-6)


def test_a_giant_is_viewed_in_strides(tmp_path, monkeypatch):
    source, options = chunked(tmp_path)
    options |= {"truth": tmp_path / "truth", "images": save(tmp_path / "i.npy", logits(1, 40, 30))}
    whole = view(source, **options)
    shrink(monkeypatch, giant=500)
    monkeypatch.setattr(views, "STRIDED_PIXELS", 150)
    strided = view(source, **options)
    assert strided.step == 3
    for name in ("uncertainty", "labels", "truth", "image"):
        assert np.array_equal(getattr(strided, name), getattr(whole, name)[::3, ::3])


@pytest.mark.parametrize("giant", [None, 1000])
def test_memory_follows_the_blocks_and_not_the_classes(tmp_path, monkeypatch, giant):
    p = probabilities(60, 256, 256)
    options = ReadOptions()
    (case,) = find_cases([save(tmp_path / "a.npy", p)], options)
    assert p.nbytes < memory_needed(case, options) < 4 * p.nbytes
    shrink(monkeypatch, block=2**19, giant=giant, band=2**13)
    score_case(case, options)  # compiles
    tracemalloc.start()
    try:
        row = score_case(case, options).row
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_scores(row, {"avg": entropy(p).mean()})
    assert peak < p.nbytes / 2


def test_a_compressed_case_of_a_few_blocks_is_inflated_once(tmp_path, monkeypatch):
    p = probabilities(14, 12, 24, 24)
    np.savez_compressed(tmp_path / "a.npz", probabilities=p)
    shrink(monkeypatch, block=p.nbytes // 3)
    monkeypatch.setattr(memory, "HELD_BYTES", 2 * p.nbytes // 3)
    monkeypatch.setattr(streams, "_AT_ONCE", 0)
    inflated, add = [], streams.Crc.add
    monkeypatch.setattr(
        streams.Crc, "add", lambda crc, at, piece: (inflated.append(len(piece)), add(crc, at, piece))
    )
    options = ReadOptions()
    (case,) = find_cases([tmp_path / "a.npz"], options)
    assert_scores(score_case(case, options).row, {"avg": entropy(p).mean()})
    assert p.nbytes < sum(inflated) < 1.01 * p.nbytes


@pytest.mark.parametrize(("name", "is_held"), [("a.npz", True), ("a.h5", False)])
def test_only_a_reader_that_makes_no_copy_gets_more_room(tmp_path, monkeypatch, name, is_held):
    p = probabilities(14, 12, 24, 24)
    shrink(monkeypatch, block=p.nbytes // 3)
    monkeypatch.setattr(memory, "HELD_BYTES", 2 * p.nbytes // 3)
    (files,) = find_cases([save(tmp_path / name, p)], ReadOptions())
    with resolve(files, ReadOptions()) as case:
        assert (case.predictions.first.decoded.values is not None) == is_held


@pytest.mark.parametrize("chunks", [None, (4, 3, 5), (9, 9, 9)])
@pytest.mark.parametrize("pixels", [1, 7, 70, 200, 10**6])
def test_blocks_cover_a_region_once(chunks, pixels):
    covered, region = np.zeros((12, 7, 9), int), (slice(2, 11), slice(0, 7), slice(0, 9))
    for block in blocks.blocks(region, pixels, chunks):
        assert covered[block].size <= pixels
        covered[block] += 1
    assert (covered[region] == 1).all() and covered.sum() == 9 * 7 * 9
