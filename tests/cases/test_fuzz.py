"""Odd combinations of shapes, types, options and JSON give finite scores or a message, and nothing else."""

import json
import random

import numpy as np
import pytest
from scipy.special import softmax

from dubio import InputError
from tests.cases.made import nnunet, one, probabilities, save, view

CHOICES = {
    "kind": ["auto", "auto", "probabilities", "logits", "uncertainty"],
    "background": [0, 0, 1, None],
    "ignore": [None, None, 0, 1, 255, -1, 2**40],
    "spacing": [None, None, (4, 1, 1), (1, 2)],
}


def odd_case(folder, seed):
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


def test_odd_cases(tmp_path):
    scored = 0
    for seed in range(300):
        source, options = odd_case(tmp_path / str(seed), seed)
        try:
            row = one(source, **options)
        except InputError:
            continue
        scored += 1
        assert np.isfinite([value for value in row.values() if isinstance(value, float)]).all(), seed
        if "dice" in row or "truth" not in options:
            seen = view(source, **options)
            for mask in (seen.labels, seen.truth):
                assert mask is None or mask.shape == seen.uncertainty.shape, seed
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
