"""Cases in random forms. A valid one gives its known scores; a garbled one, finite scores or a message."""

import json
import random

import numpy as np
import pytest
from scipy.special import softmax

import dubio
from dubio import InputError
from dubio.table.classifier import is_classifier_table
from tests.cases.made import argmax, assert_scores, entropy, logits, nnunet, one, probabilities, save, view
from tests.scores import plain

#: One score of each family: they depend on the values, the labels, the neighbours and the axes.
KNOWN = ("avg", "bca", "ent", "eds", "foreground")
#: How values may be stored: from logits with the classes first, to the array and the options that it needs.
ENCODINGS = [
    lambda scores: (softmax(scores, axis=0), {}),
    lambda scores: (softmax(scores, axis=0).astype(">f8"), {}),
    lambda scores: (softmax(scores, axis=0) * 100, {}),
    lambda scores: (np.log(softmax(scores, axis=0)), {}),
    lambda scores: (scores, {"kind": "logits"}),
    lambda scores: (scores - 40.0, {"kind": "logits"}),
]


def plain_dice(labels, truth, background):
    present = set(np.unique([labels, truth])) - {background}
    overlaps = [2 * np.sum((labels == c) & (truth == c)) / np.sum([labels == c, truth == c]) for c in present]
    return np.mean(overlaps)


def save_mask(pick, path, mask, order):
    """In a random type and format. One that names no axes lies as the prediction, whose axes are `order`."""
    suffix = pick.choice([".npy", ".tif", ".h5", ".nii.gz"])
    mask = mask.astype(pick.choice(["u1", "i2", "u2", "f4", "i4"]))
    if suffix == ".nii.gz":
        mask = mask.T
    elif not (suffix == ".tif" and mask.ndim == 2):
        mask = mask.transpose(["ZYX"[-mask.ndim :].index(letter) for letter in order if letter != "C"])
    return save(path.with_suffix(suffix), mask)


@pytest.mark.parametrize("seed", range(150))
def test_a_valid_case_gives_its_known_scores_in_any_form(tmp_path, seed):
    pick = random.Random(seed)
    grid, classes = pick.sample(range(6, 15), pick.choice([2, 3])), pick.randint(2, 5)
    scores = logits(classes, *grid, seed=seed).astype(np.float64)
    p = softmax(scores, axis=0)
    labels, truth = argmax(p), argmax(scores + logits(classes, *grid, seed=seed + 1000))

    values, options = pick.choice(ENCODINGS)(scores)
    axes = "C" + "ZYX"[-len(grid) :]
    order = pick.choice([axes, axes[1:] + "C", "".join(pick.sample(axes, len(axes)))])
    if order != axes or "kind" in options or pick.random() < 0.3:
        options["axes"] = order
    values = values.transpose([axes.index(letter) for letter in order])
    values = pick.choice([np.ascontiguousarray, np.asfortranarray])(values)
    if "axes" not in options and pick.random() < 0.3:
        values = values[None]
    source = save(tmp_path / ("case" + pick.choice([".npy", ".npz", ".h5"])), values)

    background = options["background"] = pick.choice([0, 0, 1, None])
    wanted = {name: plain.score(name, entropy(p), labels, background) for name in KNOWN}
    if pick.random() < 0.5:
        options["labels"] = save_mask(pick, tmp_path / "labels" / "case", labels, order)
    if pick.random() < 0.7:
        options["truth"] = save_mask(pick, tmp_path / "truth" / "case", truth, order)
        wanted["dice"] = plain_dice(labels, truth, background)

    assert_scores(one(source, scores=KNOWN, **options), wanted | {"classes": classes})
    seen = view(source, **options)
    np.testing.assert_allclose(seen.uncertainty, entropy(p), atol=1e-4)
    np.testing.assert_array_equal(seen.labels, labels)


CHOICES = {
    "kind": ["auto", "auto", "probabilities", "logits", "uncertainty"],
    "background": [0, 0, 1, None],
    "ignore": [None, None, 0, 1, 255, -1, 2**40],
    "spacing": [None, None, (4, 1, 1), (1, 2)],
}


def garbled_case(folder, seed):
    pick, rng = random.Random(seed), np.random.default_rng(seed)
    shape = [pick.choice([1, 2, 3, 4, 4, 8]) for _ in range(pick.choice([1, 2, 3, 3, 4, 4, 5]))]
    classes = pick.randrange(len(shape))
    p = softmax(rng.normal(size=shape) * 3, axis=classes)
    values = pick.choice([p, p, p.astype("f4"), np.log(p), p / 2, (p * 255).astype("u1"), p.round()])
    options = {name: pick.choice(choices) for name, choices in CHOICES.items()}
    if pick.random() < 0.4:
        options["axes"] = "".join(pick.sample("SCZYX", pick.choice([len(shape), len(shape), 2])))
    for role in ("labels", "truth", "images"):
        mask = p.argmax(axis=classes)
        mask = pick.choice([mask, mask, mask.T, mask + 1, mask * 255, mask[..., None], p > 0.5, mask - 1])
        if pick.random() < 0.2 and mask.ndim:
            mask = np.kron(mask, np.ones((2,) * mask.ndim))
        if pick.random() < 0.5:
            mask = np.atleast_1d(mask).astype(pick.choice(["u1", "i2", "u2", "f4", "i4"]))
            options[role] = save(folder / (role + pick.choice([".npy", ".nii.gz"])), mask)
    return save(folder / ("a" + pick.choice([".npy", ".npz", ".nii.gz"])), values), options


@pytest.mark.filterwarnings("ignore::dubio.DubioWarning")
def test_a_garbled_case_gives_finite_scores_or_a_refusal(tmp_path):
    scored = 0
    for seed in range(300):
        source, options = garbled_case(tmp_path / str(seed), seed)
        try:
            table = dubio.score(source, workers=1, **options)
        except InputError:
            continue
        if is_classifier_table(table):  # its rows sum to 1
            assert np.isfinite(table["entropy"]).all(), seed
            continue
        (row,) = table.to_dict("records")
        scored += 1
        assert np.isfinite([value for value in row.values() if isinstance(value, float)]).all(), seed
        if "dice" in row or "truth" not in options:
            seen = view(source, **options)
            layers = (seen.labels, seen.truth, seen.uncertainty)
            assert len({layer.shape for layer in layers if layer is not None}) == 1, seed
    assert scored > 50


SIDECARS = {
    "dataset.json": {"labels": {"background": 0, "all": [1, 2], "core": 2}, "regions_class_order": [1, 2]},
    "plans.json": {"image_reader_writer": "NibabelIO"},
    "dubio.json": {"format": 1, "kind": "segmentation", "images": None, "background": 0, "ignore": None}
    | {"spacing": {"case": [1, 1, 1]}, "samples": 1, "names": {"0": "a"}, "invalid": {}},
}
ODD = [None, -1, 1e400, "x", "\0", [], [[1]], [70000, 1], {}, {"case": 1}, {"background": [[]]}, True]


@pytest.mark.parametrize("name", SIDECARS)
def test_odd_json(tmp_path, name):
    nnunet(tmp_path, probabilities(2, 3, 4, 5))
    refused = 0
    for key in SIDECARS[name]:
        for value in ODD:
            (tmp_path / name).write_text(json.dumps(SIDECARS[name] | {key: value}))
            try:
                assert np.isfinite(one(tmp_path)["avg"])
            except InputError:
                refused += 1
    assert refused
