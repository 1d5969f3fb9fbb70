"""An array named epistemic beside the probabilities, with no dubio.json."""

from contextlib import nullcontext

import h5py
import numpy as np
import pytest
import safetensors.numpy
import zarr

import dubio
from tests.cases.made import assert_scores, expected, one, probabilities, save

P = probabilities(3, 6, 6, 6)
SECOND = np.ascontiguousarray(probabilities(2, 6, 6, 6, seed=1)[0])


def container(path, **arrays):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".npz":
        np.savez(path, **arrays)
    elif path.suffix == ".safetensors":
        safetensors.numpy.save_file(arrays, path)
    elif path.suffix == ".zarr":
        zarr.save_group(str(path), **arrays)
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)
    return path


@pytest.mark.parametrize("suffix", [".npz", ".h5", ".zarr", ".safetensors"])
def test_it_is_scored(tmp_path, said, suffix):
    row = one(container(tmp_path / f"a{suffix}", probabilities=P, epistemic=SECOND))
    assert_scores(row, expected(P) | {"epistemic_avg": SECOND.mean()})
    assert "second map" in said()


def test_it_lies_as_the_probabilities_do(tmp_path):
    plain = one(container(tmp_path / "a.npz", probabilities=P, epistemic=SECOND))
    arrays = {"run/softmax": P.T, "run/epistemic": SECOND.T[None], "other": P}
    turned = one(container(tmp_path / "a.h5", **arrays), key="run/softmax", axes="XYZC")
    assert_scores(turned, {name: value for name, value in plain.items() if name.startswith("epistemic_")})


@pytest.mark.parametrize(("second", "cause"), [(5 * SECOND, "leave [0, 1]"), (P, "one value for each pixel")])
def test_one_that_is_no_map_is_left_out(tmp_path, said, second, cause):
    row = one(container(tmp_path / "a.npz", probabilities=P, epistemic=second))
    assert_scores(row, expected(P))
    assert "epistemic_avg" not in row and cause in row["note"] and "is not used" in said()


def test_an_ensemble_says_that_it_is_not_used(tmp_path, said):
    save(tmp_path / "one/a.npz", P)
    save(tmp_path / "two/a.npz", P, epistemic=SECOND)
    members = [tmp_path / "one", tmp_path / "two"]
    assert "epistemic_avg" not in one(members, ensemble=True) and "mutual_information" in said()
    assert_scores(one(members, ensemble=True, measure="mutual_information"), {"avg": 0})


def test_it_is_used_for_all_cases_or_for_none(tmp_path):
    save(tmp_path / "a.npz", P, epistemic=SECOND)
    save(tmp_path / "b.npz", P, epistemic=5 * SECOND)
    with pytest.warns(dubio.DubioWarning, match="not used for any case, since b"):
        assert "epistemic_avg" not in dubio.score(tmp_path, workers=1)


def test_a_stack_of_cases(tmp_path):
    path = save(tmp_path / "a.npz", np.moveaxis(P, 1, 0), epistemic=SECOND)
    rows = dubio.score(path, axes="NCYX", workers=1)
    assert list(rows["epistemic_avg"]) == pytest.approx(SECOND.mean(axis=(1, 2)))


def test_another_key(tmp_path, said):
    path = save(tmp_path / "a.npz", P, teacher=P, epistemic=SECOND)
    assert "epistemic_avg" not in one(path, key="teacher") and "another array than teacher" in said()
    alone = one(path, key="epistemic", kind="uncertainty")
    assert "epistemic_avg" not in alone and alone["avg"] == pytest.approx(SECOND.mean())


@pytest.mark.parametrize("side", ["old", "new"])
def test_a_review_where_only_one_side_has_it(tmp_path, side):
    for seed in range(23):
        folder = "old" if seed < 20 else "new"
        p = probabilities(3, 12, 14, seed=seed)
        save(tmp_path / f"{folder}/{seed}.npz", p, **({"epistemic": p[0] * p[1]} if folder == side else {}))
    with pytest.warns(dubio.DubioWarning, match="not used") if side == "old" else nullcontext():
        rows = dubio.review(tmp_path / "new", reference=tmp_path / "old", workers=1)
    assert rows["p_value"].notna().all()
