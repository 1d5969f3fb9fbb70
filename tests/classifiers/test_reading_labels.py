"""A classifier's labels and class names, from its own file and from the options."""

import numpy as np
import pandas as pd
import pytest

import dubio
from dubio.errors import DubioWarning
from dubio.table.classifier import classes_of, labels_of
from tests.classifiers import made_up
from tests.refusals import refused

MADE = made_up.outputs(60)
LABELS, NAMES = MADE["labels"], np.array(made_up.NAMES)
RIGHT = (MADE["logits"].argmax(1) == LABELS).tolist()


@pytest.fixture
def score(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"label": range(4), "name": NAMES}).to_csv("names.csv", index=False)

    def of(options=None, **arrays):
        np.savez("out.npz", **{"logits": MADE["logits"], "cases": MADE["cases"], **arrays})
        return dubio.score("out.npz", **options or {})

    return of


@pytest.mark.parametrize(
    ("arrays", "options"),
    [
        ({"labels": LABELS.astype(float)}, {}),
        ({"targets": LABELS[:, None]}, {}),
        ({"labels": np.eye(4)[LABELS]}, {}),
        ({"labels": LABELS.astype("S")}, {}),
        ({"labels": NAMES[LABELS]}, {}),
        ({"labels": NAMES[LABELS]}, {"names": "names.csv"}),
        ({"labels": np.char.upper(NAMES[LABELS]), "classes": NAMES}, {}),
        ({"labels": LABELS, "class_names": NAMES}, {}),
        ({"labels": LABELS + 1}, {"truth_map": -1}),
        ({"labels": 2 * LABELS + 3, "classes": [3, 5, 7, 9]}, {}),
    ],
)
def test_labels_in_any_form(score, arrays, options):
    table = score(options, **arrays)
    assert labels_of(table).tolist() == LABELS.tolist()
    assert table["correct"].tolist() == RIGHT


@pytest.mark.parametrize(("unknown", "options"), [(-1, {}), (-100, {}), (np.nan, {}), (255, {"ignore": 255})])
def test_unknown_labels(score, unknown, options):
    table = score(options, labels=[unknown, *LABELS[1:]])
    assert table["label"][0] == ""
    assert table["correct"].isna().tolist() == [True] + [False] * 59


def test_a_label_outside_the_classes_counts_as_wrong(score):
    with pytest.warns(DubioWarning, match="1 case is none of the classes.*: 17"):
        table = score(labels=[17, *LABELS[1:]])
    assert (table["label"][0], table["correct"][0], labels_of(table)[0]) == ("17", 0, -1)


def test_labels_that_leave_two_readings(score):
    with refused("from 1 to 4.*--truth-map -1"):
        score(labels=LABELS + 1)
    with refused("--names"):
        score(labels=NAMES[::-1][LABELS])
    binary = {"logits": MADE["logits"][:, 0], "labels": np.where(MADE["logits"][:, 0] > 0, 1, -1)}
    with refused("--truth-map -1=0.*--ignore -1"):
        score(**binary)
    assert score({"truth_map": "-1=0"}, **binary)["correct"].tolist() == [1] * 60


def test_names_never_swap_the_files_own(score):
    table = score({"names": "names.csv"}, logits=MADE["logits"][:, ::-1], classes=NAMES[::-1], labels=LABELS)
    assert classes_of(table) == NAMES[::-1].tolist()
    assert table["correct"].tolist() == RIGHT
    with refused("'cat' in another place"):
        score({"names": "names.csv"}, classes=["a", "cat", "b", "c"])
    with refused("names the label 3"):
        score({"names": "names.csv"}, logits=MADE["logits"][:, :3])
    assert classes_of(score(classes=["crane", "crane", "a", "b"]))[:2] == ["crane (0)", "crane (1)"]


def test_names_and_truth_apply_to_a_score_table(score):
    pd.DataFrame({"image": [f"{case}.png" for case in MADE["cases"]], "label": NAMES[LABELS]})[::-1].to_csv(
        "t.csv"
    )
    table = dubio.score(score(), names="names.csv", truth="t.csv")
    pd.testing.assert_frame_equal(table, score({"names": "names.csv"}, labels=LABELS))


def test_truth_as_class_folders(score, tmp_path):
    for place, name in enumerate(NAMES):
        made_up.pictures(tmp_path / "photos" / name, MADE["cases"][1:][LABELS[1:] == place])
    table = score({"truth": "{source}/photos", "names": "names.csv"})
    assert table["label"].tolist() == ["", *NAMES[LABELS[1:]]]
    made_up.pictures(tmp_path / "photos" / "other", MADE["cases"][1:2])
    with refused("case_0001 several labels"):
        score({"truth": "photos"})


def test_truth_by_row_must_agree_with_the_predictions(score):
    np.save("labels.npy", LABELS)
    assert score({"truth": "labels.npy"})["correct"].tolist() == RIGHT
    np.save("labels.npy", np.roll(LABELS, 7))
    with pytest.warns(DubioWarning, match="its rows do not match"):
        assert "label" not in score({"truth": "labels.npy"})


def test_truth_by_name_that_is_no_better_than_chance_is_doubted(score):
    pd.DataFrame({"case": MADE["cases"], "label": np.roll(LABELS, 7)}).to_csv("other.csv")
    with pytest.warns(DubioWarning, match="hardly better than chance"):
        score({"truth": "other.csv"})


def test_a_binary_classifiers_named_column():
    frame = pd.DataFrame({"probability_ill": [0.9, 0.2, 0.7], "label": ["ill", "well", "well"]})
    assert dubio.score(frame, kind="probabilities")["correct"].tolist() == [1, 1, 0]
