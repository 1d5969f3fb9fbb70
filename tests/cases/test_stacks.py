"""Several cases in one array."""

import numpy as np
import pytest

import dubio
from tests.cases.made import argmax, entropy, probabilities, save, table
from tests.refusals import refused

STACK = np.stack([probabilities(3, 12, 14, seed=seed) for seed in range(5)])
TRUTH = np.stack([argmax(p * np.array([1, 2, 1])[:, None, None]) for p in STACK])


@pytest.mark.parametrize(
    ("suffix", "axes", "arrange"),
    [
        (".npy", "NCYX", lambda each: each),
        (".npz", "NCYX", lambda each: each),
        (".h5", "NYXC", lambda each: np.moveaxis(each, 1, -1) if each.ndim == 4 else each),
        (".npy", "CYXN", lambda each: np.moveaxis(each, 0, -1)),
    ],
)
def test_a_stack_gives_the_rows_of_its_cases_as_files(tmp_path, suffix, axes, arrange):
    arrays = {"out": STACK, "truth": TRUTH, "labels": STACK.argmax(axis=1), "images": STACK[:, 1]}
    for role, array in arrays.items():
        save(tmp_path / f"stacked/{role}/a{suffix}", arrange(array))
        for place, layer in enumerate(array):
            save(tmp_path / f"apart/{role}/a_{place}.npy", layer)
    partners = {role: f"{{source}}/../{role}" for role in ("truth", "labels", "images")}
    stacked, apart = (
        table(tmp_path / "stacked/out", axes=axes, **partners),
        table(tmp_path / "apart/out", **partners),
    )
    assert stacked.drop(columns="source").equals(apart.drop(columns="source"))
    assert stacked["avg"].tolist() == pytest.approx([entropy(p).mean() for p in STACK])


def test_a_bad_case_or_stack_takes_no_other_with_it(tmp_path):
    damaged = STACK.copy()
    damaged[2, :, 3, 3] = np.nan
    save(tmp_path / "a.npy", damaged)
    (tmp_path / "b.npy").write_bytes(b"cut")
    rows = table(tmp_path, axes="NCYX")
    assert rows.index[rows["status"] == "invalid"].tolist() == ["a_2", "b"] and len(rows) == 6


def test_members_may_be_stacks(tmp_path):
    members = [save(tmp_path / "x/a.npy", STACK).parent, save(tmp_path / "y/a.npy", STACK[::-1]).parent]
    rows = table(members, axes="NCYX", ensemble=True)
    assert rows["avg"].tolist() == pytest.approx([entropy(p).mean() for p in (STACK + STACK[::-1]) / 2])


@pytest.mark.parametrize("truth", [TRUTH[:4], TRUTH[0]])
def test_truth_must_stack_the_same_cases(tmp_path, truth):
    with refused("truth.npy: its shape .* is no stack of 5 cases"):
        table(save(tmp_path / "a.npy", STACK), axes="NCYX", truth=save(tmp_path / "truth.npy", truth))


def test_a_stack_of_volumes_is_offered_beside_samples(tmp_path, said):
    table(save(tmp_path / "a.npy", np.stack([probabilities(3, 4, 5, 6)] * 2)))
    assert 'axes SCZYX (for a stack of cases: axes="NCZYX")' in said()


@pytest.mark.parametrize(
    ("values", "kind", "right"),
    [
        (STACK, "auto", entropy(STACK.swapaxes(0, 1))),
        (7 * STACK, "scores", entropy(STACK.swapaxes(0, 1))),
        (STACK.max(axis=1, keepdims=True), "confidence", 1 - STACK.max(axis=1)),
    ],
)
def test_in_memory_a_stack_gives_a_map_for_each_case(values, kind, right):
    assert dubio.uncertainty(values, axes="NCYX", kind=kind) == pytest.approx(right, abs=1e-6)
