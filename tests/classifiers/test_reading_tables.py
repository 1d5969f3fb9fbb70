"""A classifier's outputs in tables, and its score table read again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

import dubio
from dubio.errors import DubioWarning
from dubio.sources.classifiers import sheets
from dubio.table.classifier import classes_of, embeddings_of, is_classifier_table, probabilities_of
from dubio.table.files import read_table, write_table
from tests.classifiers import made_up
from tests.refusals import refused

MADE = made_up.outputs(40)
LOGITS = MADE["logits"].astype(float)
PROBABILITIES = special.softmax(LOGITS, axis=1)
NAMES, NUMBERS = list(made_up.NAMES), ["0", "1", "2", "3"]


def sheet(pattern="probability_{}", classes=NAMES, values=PROBABILITIES, **others):
    columns = dict(zip(map(pattern.format, classes), values.T, strict=True))
    return pd.DataFrame({"case": MADE["cases"], **columns, **others})


@pytest.mark.parametrize(
    ("pattern", "classes", "values"),
    [
        ("logit_{}", NUMBERS, LOGITS),
        ("Logits {}", NAMES, LOGITS),
        ("prob_{}", NUMBERS, PROBABILITIES),
        ("p{}", NUMBERS, PROBABILITIES),
        ("p_{}", NAMES, PROBABILITIES),
        ("{}_score", NAMES, PROBABILITIES * 100),
        ("{}", NAMES, PROBABILITIES),
        ("{}", NUMBERS, PROBABILITIES),
    ],
)
def test_headings(tmp_path, pattern, classes, values):
    frame = sheet(pattern, classes, values, label=MADE["labels"], age=np.arange(40))
    frame.drop(columns="case").to_csv(tmp_path / "out.csv")
    for table in (dubio.score(frame), dubio.score(tmp_path / "out.csv")):
        assert classes_of(table) == classes
        assert np.allclose(probabilities_of(table), PROBABILITIES)
        assert table["correct"].tolist() == (LOGITS.argmax(1) == MADE["labels"]).tolist()
        assert table["age"][7] == "7"
    assert table["case"][7] == "out_7"


def test_a_spreadsheets_csv(tmp_path):
    frame = sheet(prediction=NAMES * 10, site="007", group="a").rename(columns={"case": "Filename"})
    text = frame.to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "out.csv").write_text(f"My results\n\n{text}", encoding="utf-8-sig")
    table = dubio.score(tmp_path / "out.csv")
    assert np.allclose(probabilities_of(table), PROBABILITIES)
    assert table.loc[1, ["case", "user_prediction", "site", "group"]].tolist() == [
        "case_0001",
        "dog",
        "007",
        "a",
    ]


@pytest.mark.parametrize("pattern", ["logit_{}", "logit_class_{}"])
def test_numbered_columns_go_in_their_order(pattern):
    values = np.random.default_rng(0).normal(size=(40, 12))
    frame = sheet(pattern, range(12), values, **{f"emb{place}": values[:, place] for place in range(12)})
    table = dubio.score(frame.assign(logit_max=values.max(axis=1)).sort_index(axis="columns"))
    assert np.allclose(probabilities_of(table), special.softmax(values, axis=1))
    assert np.allclose(embeddings_of(table), values)


def test_cells_of_lists_and_names_in_the_index(tmp_path):
    frame = pd.DataFrame({"logits": LOGITS.tolist(), "embedding": LOGITS.tolist()}, MADE["cases"])
    frame.to_csv(tmp_path / "out.csv")
    frame.to_parquet(tmp_path / "out.parquet")
    for source in (frame, tmp_path / "out.csv", tmp_path / "out.parquet"):
        table = dubio.score(source)
        assert np.allclose(probabilities_of(table), PROBABILITIES)
        assert np.allclose(embeddings_of(table), LOGITS)
        assert table["case"][0] == "case_0000"


def test_where_two_readings_remain():
    among_others = sheet("{}", doubt=LOGITS[:, 0])
    with refused("cat, dog, fox, owl sum to 1.*--kind probabilities.*--scores cat,dog,fox,owl,doubt"):
        dubio.score(among_others)
    assert classes_of(dubio.score(among_others, kind="probabilities")) == NAMES
    assert not is_classifier_table(dubio.score(among_others, scores="cat,doubt"))
    lone = pd.DataFrame({"case": MADE["cases"], "probability": PROBABILITIES[:, 0]})
    with refused("--kind probabilities.*--scores probability"):
        dubio.score(lone.assign(label=1))
    assert classes_of(dubio.score(among_others.assign(label="cat"))) == NAMES
    assert np.allclose(dubio.score(lone, kind="probabilities")["probability_1"], PROBABILITIES[:, 0])
    with refused("multi-label.*--scores"):
        dubio.score(sheet(values=special.expit(LOGITS)))
    with refused("without its probability_ columns"):
        dubio.score(made_up.table(20).filter(regex="^(?!probability_)"))
    with refused("'Mean' looks like a summary"):
        dubio.score(sheet().replace("case_0039", "Mean"))


def test_other_tables_stay_what_they_were(tmp_path):
    assert not is_classifier_table(dubio.score(sheet("prob_{}", ["mean", "max"], PROBABILITIES[:, :2])))
    assert not is_classifier_table(dubio.score(sheet("{}", values=LOGITS)))
    np.save(tmp_path / "map.npy", np.full((8, 8), 0.3))
    assert "avg" in dubio.score(sheet(prediction=str(tmp_path / "map.npy"))[:2])


@pytest.mark.parametrize(
    "columns",
    [
        {"probability": PROBABILITIES[:, 0]},
        {"prob_error": PROBABILITIES[:, 0], "prob_ood": PROBABILITIES[:, 1]},
        {"logit_norm": LOGITS[:, 0], "logit_gap": LOGITS[:, 1]},
        {"confidence": PROBABILITIES[:, 0], "uncertainty": 1 - PROBABILITIES[:, 0]},
        {"mine": LOGITS[:, 0], "dice": PROBABILITIES[:, 0], "error": 1 - PROBABILITIES[:, 0]},
        {"mine": LOGITS[:, 0], **{f"{name}_fraction": PROBABILITIES[:, at] for at, name in enumerate(NAMES)}},
        {"mine": LOGITS[:, 0], "features": "[a, b]", "prob_map": "a.npy", "prob_tool": "b"},
    ],
)
def test_a_users_scores_stay_scores(columns):
    table = dubio.score(pd.DataFrame({"case": MADE["cases"], **columns}))
    assert not is_classifier_table(table)
    assert set(columns) <= set(table)


def test_a_class_that_is_never_predicted_stays():
    values = np.pad(PROBABILITIES, ((0, 0), (1, 1)))
    frame = sheet("{}", ["ant", *NAMES, "yak"], values, label=MADE["labels"] + 1, doubt=LOGITS[:, 0])
    assert classes_of(dubio.score(frame)) == ["ant", *NAMES, "yak"]


def test_labels_that_count_the_classes_in_another_order_are_doubted():
    with pytest.warns(DubioWarning, match="0% of the predictions .* 100% would"):
        dubio.score(sheet(label=3 - LOGITS.argmax(axis=1)))


def test_a_stray_word_leaves_the_other_labels_numbers():
    labels = ["unsure", *(f"{label:e}" for label in MADE["labels"][1:])]
    with pytest.warns(DubioWarning, match="1 case is none of the classes"):
        table = dubio.score(sheet(label=labels))
    assert table["label"].tolist() == ["unsure", *(NAMES[label] for label in MADE["labels"][1:])]


def test_a_cell_that_is_no_number_is_named_and_an_empty_row_is_invalid(tmp_path):
    (tmp_path / "out.csv").write_text("case,p0,p1\na,0.2,0.8\nb,,\n")
    assert dubio.score(tmp_path / "out.csv")["status"].tolist() == ["ok", "invalid"]
    (tmp_path / "out.csv").write_text("case,p0,p1\na,0.2,0.8\nb,high,0.1\n")
    with refused("out.csv: line 3: 'high' in column 'p0'"):
        dubio.score(tmp_path / "out.csv")


@pytest.mark.parametrize(("suffix", "bulk_bytes"), [(".csv", 0), (".tsv", 2**20), (".parquet", 0)])
def test_a_score_table_reads_back_the_same(tmp_path, monkeypatch, suffix, bulk_bytes):
    monkeypatch.setattr(sheets, "_BULK_BYTES", bulk_bytes)
    names = ["01", "NA", "None", "=1 "]
    logits, labels = LOGITS.copy(), np.array(names)[MADE["labels"]]
    logits[0], labels[1] = np.nan, ""
    arrays = {**MADE, "logits": logits, "labels": labels, "classes": names, "site": ["007"] * 40}
    np.savez(tmp_path / "out.npz", **arrays)
    table = dubio.score(tmp_path / "out.npz")
    assert set(table["label"]) == {"", *names}
    write_table(table, path := tmp_path / f"table{suffix}")
    for again in (dubio.score(path), dubio.score(table), read_table(path)):
        pd.testing.assert_frame_equal(again, table, check_exact=True)


def test_a_review_reads_back_the_same(tmp_path):
    known, new = made_up.saved(tmp_path / "known.npz", 60), tmp_path / "new.npz"
    np.savez(new, **MADE, site=["a", "b"] * 20)
    dubio.review(new, reference=known, output=tmp_path / "review", by="site", pictures=0)
    again = dubio.score(tmp_path / "review" / "review.csv").sort_values("case", ignore_index=True)
    pd.testing.assert_frame_equal(again, dubio.score(new))


@pytest.mark.parametrize("head", ["natpn", "sngp"])
def test_the_table_of_release_1_is_completed(head):
    path = Path(__file__).parents[1] / "data" / "model-v1" / f"{head}.csv"
    written, table = pd.read_csv(path), dubio.score(path)
    assert np.allclose(table["max_softmax_loss"], written.filter(like="probability_").min(axis=1), atol=1e-6)
    assert np.allclose(table["epistemic"], written["epistemic"])
    assert table["prediction"].tolist() == written["prediction"].astype(str).tolist()


def test_a_monitor_takes_no_probabilities_for_scores():
    frame = sheet("{}").set_axis(range(100, 140))
    monitor = dubio.Monitor.fit(frame)
    assert not set(NAMES) & set(monitor.scores)
    assert np.allclose(monitor.check(frame)["priority"], monitor.check(dubio.score(frame))["priority"])


def predicted_by_1_0(**others):
    doubt = special.entr(PROBABILITIES).sum(axis=1)
    columns = {"prediction": LOGITS.argmax(axis=1), "predictive": doubt, "aleatoric": np.nan}
    return sheet(classes=NUMBERS, **columns, **others)


def test_a_predicted_table_keeps_its_dice_and_its_empty_columns():
    assert "aleatoric" in dubio.score(predicted_by_1_0())
    frame = predicted_by_1_0(dice=PROBABILITIES.max(axis=1))
    checked = dubio.Monitor.fit(frame).check(frame)
    assert checked["expected_dice"].corr(frame["dice"]) > 0.8


@pytest.mark.parametrize("column", ["mine", "probability_0"])
def test_any_number_in_a_predicted_table_can_be_named_as_a_score(column):
    frame, scores = predicted_by_1_0(mine=LOGITS[:, 1]), [column, "predictive"]
    assert set(dubio.Monitor.fit(frame, scores=scores).scores) == set(scores)
    assert np.allclose(dubio.score(frame, scores=scores)[column], frame[column])
