"""Every piece of advice on reading a source is followed, and must give the number worked out with NumPy."""

import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.cases.made import argmax, both, entropy, logits, probabilities, save

P = probabilities(3, 24, 30)
MASK, AVG = argmax(P), entropy(P).mean()
FRONT = probabilities(2, 24, 30)[1]
PERCENT = np.rint(100 * FRONT / FRONT.max())
HAS_DATA = np.broadcast_to(np.arange(30) >= 9, (24, 30))
SCORES = P * np.linspace(0.8, 1.9, 30, dtype=np.float32)
SIGMOIDS = expit(logits(3, 24, 30))
SHARP = probabilities(3, 24, 30) ** 2 / (P**2).sum(axis=0)
STACK = np.stack([probabilities(3, 24, 30, seed=seed) for seed in range(4)])
FOLDS = np.stack([probabilities(3, 24, 30, seed=seed) for seed in (0, 1)])
COLOURS = np.array([[0, 0, 0], [255, 109, 4], [73, 156, 239]], np.uint8)
NAMES = "label,name,colour\n1,roof,#ff6d04\n2,road,#499cef\n"


def front_avg(front, where=...):
    return entropy(both(front))[where].mean()


def marked(values, mark, kind=np.float32):
    return np.where(HAS_DATA, values, mark).astype(kind)


def corner(values, mark, kind=np.float32):
    """So few pixels are marked that a sample misses them."""
    values = values.astype(kind)
    values[..., 0, 0] = mark
    return values


OFF_CORNER = np.arange(24 * 30).reshape(24, 30) > 0
IN_PERCENT = np.rint(100 * P)
PERCENT_AVG = entropy(IN_PERCENT / IN_PERCENT.sum(axis=0))

#: The files, the flags at first, each piece of advice in turn, and the right values.
TRIALS = {
    "percent in bytes": (
        {"pred/a.tif": PERCENT.astype("u1"), "truth/a.png": (PERCENT > 50).astype("u1")},
        "--truth truth",
        ["--scale 100"],
        {"avg": front_avg(PERCENT / 100), "dice": 1},
    ),
    "percent in floats": ({"pred/a.npy": PERCENT}, "", ["--scale 100"], {"avg": front_avg(PERCENT / 100)}),
    "percent in signed integers": (
        {"pred/a.tif": PERCENT.astype("i2")},
        "",
        ["--scale 100"],
        {"avg": front_avg(PERCENT / 100)},
    ),
    "ten thousandths in 16 bits": (
        {"pred/a.tif": (100 * PERCENT).astype("u2")},
        "",
        ["--scale 10000"],
        {"avg": front_avg(PERCENT / 100)},
    ),
    "bytes widened to 16 bits": (
        {"pred/a.png": np.rint(2.55 * PERCENT).astype("u2")},
        "",
        ["--scale 255"],
        {"avg": front_avg(np.rint(2.55 * PERCENT) / 255)},
    ),
    "percent in a finished map": (
        {"pred/a.tif": PERCENT.astype("u1")},
        "--kind uncertainty",
        ["--scale 100"],
        {"avg": PERCENT.mean() / 100},
    ),
    "percent in sigmoids": (
        {"pred/a.npy": 100 * SIGMOIDS},
        "--axes CYX --kind probabilities",
        ["--scale 100"],
        {"avg": entropy(both(SIGMOIDS)).max(axis=0).mean()},
    ),
    "percent with 255 for no data": (
        {"pred/a.tif": marked(PERCENT, 255, "u1")},
        "",
        ["--scale 100", "--nodata 255"],
        {"avg": front_avg(PERCENT / 100, HAS_DATA)},
    ),
    "classes in percent with 255 for no data": (
        {"pred/a.npy": marked(IN_PERCENT, 255, "u1")},
        "",
        ["--axes CYX", "--nodata 255"],
        {"avg": PERCENT_AVG[HAS_DATA].mean()},
    ),
    "the same in one pixel": (
        {"pred/a.npy": corner(IN_PERCENT, 255, "u1")},
        "",
        ["--nodata 255"],
        {"avg": PERCENT_AVG[OFF_CORNER].mean()},
    ),
    "a negative mark": (
        {"pred/a.npy": marked(P, -9999)},
        "",
        ["--nodata -9999"],
        {"avg": entropy(P)[HAS_DATA].mean()},
    ),
    "a mark in one pixel": (
        {"pred/a.npy": corner(P, -1)},
        "",
        ["--nodata -1"],
        {"avg": entropy(P)[OFF_CORNER].mean()},
    ),
    "the lowest float": (
        {"pred/a.tif": marked(FRONT, np.finfo("f4").min)},
        "",
        ["--nodata -3.4028235e+38"],
        {"avg": front_avg(FRONT, HAS_DATA)},
    ),
    "a high mark": (
        {"pred/a.tif": marked(FRONT, 9999)},
        "",
        ["--nodata 9999"],
        {"avg": front_avg(FRONT, HAS_DATA)},
    ),
    "NaN": ({"pred/a.npy": marked(P, np.nan)}, "", ["--nodata nan"], {"avg": entropy(P)[HAS_DATA].mean()}),
    "NaN in a finished map": (
        {"pred/a.npy": marked(FRONT, np.nan)},
        "--kind uncertainty",
        ["--nodata nan"],
        {"avg": FRONT[HAS_DATA].mean()},
    ),
    "logits with a mark": (
        {"pred/a.npy": marked(logits(3, 24, 30), -9999)},
        "--axes CYX",
        ["--nodata -9999", "--kind logits"],
        {"avg": entropy(P)[HAS_DATA].mean()},
    ),
    "logits": ({"pred/a.npy": logits(3, 24, 30)}, "", ["--axes CYX", "--kind logits"], {"avg": AVG}),
    "logits with classes last": (
        {"pred/a.npy": np.moveaxis(logits(3, 24, 30), 0, -1)},
        "",
        ["--axes YXC", "--kind logits"],
        {"avg": AVG},
    ),
    "a stack of logits": (
        {"pred/a.npy": 1 + np.log(STACK)},
        "",
        ["--axes NCYX", "--kind logits"],
        {"avg": [entropy(p).mean() for p in STACK]},
    ),
    "one logit": (
        {"pred/a.npy": logits(1, 24, 30)[0]},
        "",
        ["--kind logits"],
        {"avg": front_avg(expit(logits(1, 24, 30)[0]))},
    ),
    "scores": ({"pred/a.npy": SCORES}, "", ["--axes CYX", "--kind scores"], {"avg": AVG}),
    "scores below 1": ({"pred/a.npy": SCORES / 2}, "--axes CYX", ["--kind scores"], {"avg": AVG}),
    "tiles that were summed": (
        {"pred/a.npy": np.where(OFF_CORNER, P, P / 2)},
        "",
        ["--kind scores"],
        {"avg": AVG},
    ),
    "sigmoids": (
        {"pred/a.npy": SIGMOIDS},
        "",
        ["--axes CYX", "--kind probabilities"],
        {"avg": entropy(both(SIGMOIDS)).max(axis=0).mean()},
    ),
    "the winner's probability": (
        {"pred/a.tif": SHARP.max(axis=0), "labels/a.png": (MASK == 1).astype("u1")},
        "--labels labels",
        ["--kind confidence"],
        {"avg": 1 - SHARP.max(axis=0).mean()},
    ),
    "the same with no labels": (
        {"pred/a.tif": SHARP.max(axis=0)},
        "",
        ["--kind confidence"],
        {"avg": 1 - SHARP.max(axis=0).mean()},
    ),
    "the same taken for doubt": (
        {"pred/a.tif": SHARP.max(axis=0)},
        "--kind uncertainty",
        ["--kind confidence"],
        {"avg": 1 - SHARP.max(axis=0).mean()},
    ),
    "doubt taken for confidence": (
        {"pred/a.tif": 1 - SHARP.max(axis=0)},
        "--kind confidence",
        ["--kind uncertainty"],
        {"avg": 1 - SHARP.max(axis=0).mean()},
    ),
    "a finished map": (
        {"pred/a.tif": 1 - SHARP.max(axis=0), "labels/a.png": (MASK == 1).astype("u1")},
        "--labels labels",
        ["--kind uncertainty"],
        {"avg": 1 - SHARP.max(axis=0).mean()},
    ),
    "a stack": ({"pred/a.npy": STACK}, "", ["--axes NCYX"], {"avg": [entropy(p).mean() for p in STACK]}),
    "a stack with its truth": (
        {"pred/a.npy": STACK, "truth/a.npy": STACK.argmax(axis=1)},
        "--truth truth",
        ["--axes NCYX"],
        {"avg": [entropy(p).mean() for p in STACK], "dice": [1] * 4},
    ),
    "a stack of masks": (
        {"pred/a.npy": STACK.argmax(axis=1), "truth/a.npy": STACK.argmax(axis=1)},
        "--truth truth --kind masks",
        ["--axes NYX"],
        {"dice": [1] * 4},
    ),
    "samples": ({"pred/a.npy": FOLDS}, "", ["--axes SCYX"], {"avg": entropy(FOLDS.mean(axis=0)).mean()}),
    "truth from 1": (
        {"pred/a.npy": P, "truth/a.png": MASK + 1},
        "--truth truth",
        ["--truth-map -1"],
        {"dice": 1},
    ),
    "truth from 1, with 0 unlabelled": (
        {"pred/a.npy": np.concatenate([P, 0 * P]), "truth/a.png": marked(MASK + 1, 0, "u1")},
        "--truth truth --background none",
        ["--truth-map -1"],
        {"dice": 1, "avg": AVG * np.log(3) / np.log(6)},
    ),
    "a gap in the truth's labels": (
        {"pred/a.npy": P, "truth/a.png": np.choose(MASK, [0, 1, 4]).astype("u1")},
        "--truth truth",
        ["--truth-map 4=2"],
        {"dice": 1},
    ),
    "greys as truth": (
        {"pred/a.npy": P, "truth/a.png": np.choose(MASK, [0, 128, 255]).astype("u1")},
        "--truth truth",
        ["--truth-map 128=1,255=2"],
        {"dice": 1},
    ),
    "swapped classes, in masks alone": (
        {"pred/a.png": MASK, "truth/a.png": np.choose(MASK, [0, 2, 1]).astype("u1")},
        "--truth truth",
        ["--truth-map 1=2,2=1"],
        {"dice": 1},
    ),
    "an inverted truth": (
        {"pred/a.npy": FRONT, "truth/a.png": np.where(FRONT > 0.5, 0, 255).astype("u1")},
        "--truth truth",
        ["--truth-map 0=1,255=0"],
        {"dice": 1},
    ),
    "negative void": (
        {"pred/a.npy": P, "truth/a.npy": marked(MASK.astype(int), -100, "i8")},
        "--truth truth",
        ["--ignore -100"],
        {"dice": 1, "avg": AVG},
    ),
    "void beside 1": (
        {"pred/a.npy": FRONT, "truth/a.png": marked(FRONT > 0.5, 255, "u1")},
        "--truth truth",
        ["--ignore 255"],
        {"dice": 1},
    ),
    "void in predicted masks": (
        {"pred/a.npy": P, "labels/a.png": marked(MASK, 255, "u1")},
        "--labels labels",
        ["--ignore 255"],
        {"avg": entropy(P)[HAS_DATA].mean()},
    ),
    "colours": (
        {"pred/a.npy": P, "truth/a.png": COLOURS[MASK]},
        "--truth truth",
        ["--names| names.csv"],
        {"dice": 1},
    ),
    "confidence in percent": (
        {
            "pred/a.tif": np.rint(100 * SHARP.max(axis=0)).astype("u1"),
            "labels/a.png": (MASK == 1).astype("u1"),
        },
        "--labels labels",
        ["--scale 100", "--kind confidence"],
        {"avg": 1 - np.rint(100 * SHARP.max(axis=0)).mean() / 100},
    ),
    "a scale given twice": (
        {"pred/a.npy": FRONT},
        "--scale 100",
        ["--scale| 1"],
        {"avg": front_avg(FRONT)},
    ),
    "background as the last label": (
        {"pred/a.npy": P, "truth/a.png": np.choose(MASK, [3, 1, 2]).astype("u1")},
        "--truth truth",
        ["--truth-map -1", "--truth-map 3=0"],
        {"dice": 1},
    ),
    "sigmoids that nearly share out the pixels": (
        {"pred/a.npy": expit(logits(1, 24, 30) * [[[1]], [[-1]]] + 0.06 + ~OFF_CORNER)},
        "--axes CYX",
        ["|--kind probabilities"],
        {"classes": 3},
    ),
    "thresholded sigmoids": (
        {"pred/a.npy": (SIGMOIDS > 0.7).astype("f4"), "truth/a.npy": (SIGMOIDS > 0.7).astype("u1")},
        "--axes CYX --truth truth --kind probabilities",
        ["--kind masks"],
        {"dice": 1, "shape.classes": 3},
    ),
    "nats": (
        {"pred/a.npy": entropy(P) * np.log(19)},
        "--kind uncertainty",
        [f"--scale| {np.log(19)}"],
        {"avg": AVG},
    ),
    "masks given as probabilities": (
        {"pred/a.png": MASK, "truth/a.png": MASK},
        "--truth truth --kind probabilities",
        ["--kind masks"],
        {"dice": 1},
    ),
}


@pytest.mark.parametrize("name", TRIALS)
def test_advice_leads_to_the_right_number(tmp_path, monkeypatch, cli, name):
    """Of advice with a bar in it, the message names only what comes before the bar."""
    files, flags, advice, right = TRIALS[name]
    monkeypatch.chdir(tmp_path)
    for path, values in files.items():
        save(tmp_path / path, values)
    (tmp_path / "names.csv").write_text(NAMES)
    for piece in advice:
        assert piece.partition("|")[0] in cli("score", "pred", "-o", "s.csv", *shlex.split(flags)).err
        flags += " " + piece.replace("|", "")
    outcome = cli("score", "pred", "-o", "s.csv", *shlex.split(flags))
    assert outcome.code == 0 and "Warning" not in outcome.err
    rows = pd.read_csv("s.csv")
    for column, values in right.items():
        assert rows[column].tolist() == pytest.approx(np.atleast_1d(values).tolist(), abs=1e-5), column


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        *(
            (name, "--kind logits")
            for name in ("scores", "a negative mark", "percent in floats", "a high mark")
        ),
        ("logits with classes last", "--axes CYX"),
        ("the winner's probability", "--kind uncertainty"),
        ("a finished map", "--kind confidence"),
        ("a gap in the truth's labels", "--ignore"),
    ],
)
def test_advice_that_would_mislead_is_not_given(tmp_path, monkeypatch, cli, name, wrong):
    files, flags, _, _ = TRIALS[name]
    monkeypatch.chdir(tmp_path)
    for path, values in files.items():
        save(tmp_path / path, values)
    assert wrong not in cli("score", "pred", "-o", "s.csv", *shlex.split(flags)).err
