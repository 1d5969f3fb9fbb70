"""Several folds' masks: their majority, their disagreement and their Dice."""

import numpy as np
import pytest

from dubio import InputError
from tests.cases.made import assert_scores, one, save, view
from tests.cases.test_large import shrink

#: Three folds' labels for six columns.
VOTES = np.array([[0, 1, 1, 1, 2, 0], [0, 1, 1, 0, 2, 1], [0, 1, 0, 0, 2, 2]], np.uint8)
MAJORITY = [0, 1, 1, 0, 2, 0]
DISAGREEMENT = [0, 0, 2 / 3, 2 / 3, 0, 1]
#: For the pairs 0-1, 0-2 and 1-2, Dice of class 1 and of class 2.
PAIRWISE = 1 - (4 / 6 + 1 + 2 / 4 + 2 / 3 + 2 / 4 + 2 / 3) / 6
#: Class 1 has shares of 7/3 in all, 5/3 of them in its two columns. Class 2 has 4/3, and 1 in its column.
SOFT = 1 - (2 * (5 / 3) / (7 / 3 + 2) + 2 / (4 / 3 + 1)) / 2


def wide(row):
    return np.kron(row, np.ones((8, 4), np.uint8))


def folds(folder, votes=VOTES):
    return [save(folder / f"fold_{fold}/a.npy", wide(row)).parent for fold, row in enumerate(votes)]


@pytest.mark.parametrize("is_giant", [False, True])
@pytest.mark.parametrize("numbers", [(0, 1, 2), (0, 40, 300), (0, 5, 70_000)])
def test_three_folds(tmp_path, monkeypatch, numbers, is_giant):
    if is_giant:
        shrink(monkeypatch, giant=100, band=48)
    sources = folds(tmp_path, np.array(numbers, np.int32)[VOTES])
    save(tmp_path / "truth/a.npy", wide(np.array(numbers)[MAJORITY]))
    row = one(sources, ensemble=True, truth=tmp_path / "truth")
    wanted = {"avg": 7 / 18, "pairwise_dice_loss": PAIRWISE, "soft_dice_loss": SOFT, "dice": 1, "samples": 3}
    assert_scores(row, wanted)
    assert row["measure"] == "disagreement" and "classes" not in row
    assert view(sources, ensemble=True).uncertainty[0, ::4] == pytest.approx(DISAGREEMENT)


def test_the_order_of_the_folds_changes_nothing(tmp_path):
    assert list(view(folds(tmp_path)[::-1], ensemble=True).labels[0, ::4]) == MAJORITY


def test_folds_in_one_file(tmp_path):
    save(tmp_path / "a.npy", np.stack([wide(row) for row in VOTES]))
    assert_scores(one(tmp_path, kind="masks", axes="SYX"), {"pairwise_dice_loss": PAIRWISE, "samples": 3})


def test_an_ignored_label_is_no_class(tmp_path):
    votes = np.append(VOTES, [[255], [255], [1]], axis=1).astype(np.uint8)
    row = one(folds(tmp_path, votes), ensemble=True, ignore=255)
    assert_scores(row, {"avg": 7 / 18, "pairwise_dice_loss": PAIRWISE})


def test_binary_folds_that_are_valid_probabilities_stay_so(tmp_path, said):
    sources = folds(tmp_path, np.array([[0, 0], [0, 0], [0, 255]], np.uint8))
    for kind, measure in (("auto", "entropy"), ("masks", "disagreement")):
        row = one(sources, ensemble=True, kind=kind)
        assert (row["measure"], row["pairwise_dice_loss"]) == (measure, pytest.approx(2 / 3))
    assert 'pass kind="masks"' in said()


def test_a_fold_on_another_grid_is_named(tmp_path):
    sources = folds(tmp_path)
    for fold, source in enumerate(sources):
        save(source / "b.npy", wide(VOTES[fold])[: 8 - fold // 2])
    with pytest.raises(InputError, match=r"fold_2.b\.npy.*one grid"):
        one([source / "b.npy" for source in sources], ensemble=True)
