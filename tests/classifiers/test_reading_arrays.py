"""A classifier's outputs in files of arrays: their scores, what the values are, and what is no classifier."""

import logging

import h5py
import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file
from scipy import ndimage, special, stats
from typer.testing import CliRunner

import dubio
from dubio.cli.app import app
from dubio.errors import DubioWarning
from dubio.scores.classifier import classified
from dubio.sources.classifiers import outputs as limits
from dubio.table.classifier import classes_of, embeddings_of, is_classifier_table, probabilities_of
from tests.classifiers import made_up
from tests.refusals import refused

MADE = made_up.outputs(60)
LOGITS = MADE["logits"].astype(float)
PROBABILITIES = special.softmax(LOGITS, axis=1)


@pytest.fixture
def score(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def of(arrays, **options):
        np.savez("out.npz", **arrays)
        return dubio.score("out.npz", **options)

    return of


def test_the_scores_match_scipy(score):
    table = score(MADE)
    ordered = np.sort(PROBABILITIES, axis=1)
    assert np.allclose(table["max_softmax_loss"], 1 - ordered[:, -1])
    assert np.allclose(table["margin_loss"], 1 - ordered[:, -1] + ordered[:, -2])
    assert np.allclose(table["entropy"], stats.entropy(PROBABILITIES, axis=1, base=4))
    assert np.allclose(table["energy"], -special.logsumexp(LOGITS, axis=1))
    assert table["correct"].tolist() == (LOGITS.argmax(1) == MADE["labels"]).tolist()
    assert table["case"].tolist() == MADE["cases"].tolist()
    assert np.array_equal(embeddings_of(table), MADE["embeddings"])


def test_confident_cases_do_not_tie():
    scores = classified(np.array([[100.0, 0, -np.inf], [1000, 950, 0]]), are_logits=True).scores
    assert np.allclose(scores["max_softmax_loss"], np.exp([-100, -50]), atol=0)
    assert np.allclose(scores["entropy"], np.exp([-100, -50]) * [101, 51] / np.log(3), atol=0)


@pytest.mark.parametrize(
    ("arrays", "options", "within"),
    [
        ({"probabilities": PROBABILITIES}, {}, 1e-6),
        ({"probs": PROBABILITIES.astype(np.float16)}, {}, 1e-3),
        ({"probabilities": PROBABILITIES.round(2)}, {}, 0.02),
        ({"probabilities": PROBABILITIES * 100}, {}, 1e-6),
        ({"probabilities": (PROBABILITIES * 255).round().astype(np.uint8)}, {}, 0.01),
        ({"probabilities": PROBABILITIES * 7}, {"scale": 7}, 1e-6),
        ({"probabilities": np.log(PROBABILITIES)}, {}, 1e-6),
        ({"logits": np.log(PROBABILITIES)}, {"kind": "logits"}, 1e-6),
        ({"logits": PROBABILITIES}, {}, 1e-6),
        ({"probabilities": PROBABILITIES[:, :, None, None], "labels": MADE["labels"]}, {}, 1e-6),
        ({"logits": -LOGITS, "probabilities": PROBABILITIES}, {"kind": "probabilities"}, 1e-6),
        ({"votes": np.exp(LOGITS)}, {"kind": "scores", "axes": "NC"}, 1e-6),
        ({"probabilities": PROBABILITIES.T}, {"axes": "CN"}, 1e-6),
        ({"logits": np.stack([LOGITS, LOGITS + 1])}, {"axes": "SNC"}, 1e-6),
    ],
)
def test_probabilities_in_any_form_have_no_energy(score, arrays, options, within):
    table = score(arrays, **options)
    assert np.allclose(probabilities_of(table), PROBABILITIES, atol=within)
    assert "energy" not in table
    assert table["case"][59] == "out_59"


@pytest.mark.parametrize(
    "arrays",
    [
        {"logits": LOGITS[:, 0]},
        {"logits": LOGITS[:, :1], "labels": np.arange(60)[:, None] % 2},
        {"probabilities": special.expit(LOGITS[:, 0])},
    ],
)
def test_one_column_is_a_binary_classifiers(score, arrays):
    table = score(arrays)
    assert np.allclose(table["probability_1"], special.expit(LOGITS[:, 0]))
    assert classes_of(table) == ["0", "1"]
    assert "energy" not in table


@pytest.mark.parametrize(
    ("arrays", "options", "pattern"),
    [
        ({"probabilities": special.expit(LOGITS)}, {}, "multi-label"),
        ({"logits": LOGITS, "labels": LOGITS > 0}, {}, "multi-label"),
        ({"probabilities": PROBABILITIES.T}, {}, "--axes CN"),
        ({"embeddings": LOGITS, "labels": MADE["labels"]}, {}, "no `logits` or `probabilities`"),
        ({"probabilities": LOGITS}, {}, "out.npz: .* For logits pass --kind logits"),
        ({"logits": PROBABILITIES}, {"kind": "logits"}, "Leave out --kind logits"),
        ({"logits": special.expit(LOGITS[:, 0])}, {}, "--kind logits.*--kind probabilities"),
        ({**MADE, "logits": np.eye(4)[MADE["labels"]]}, {}, "hold no uncertainty"),
        ({**MADE, "logits": LOGITS * np.nan}, {}, "every row"),
        ({**MADE, "labels": MADE["labels"][1:]}, {}, "`labels` has 59 rows"),
        ({**MADE, "embeddings": np.ones((60, 2, 2))}, {}, "one vector"),
        ({**MADE, "cases": MADE["cases"].astype(object)}, {}, r"never unpickles.*astype\(str\)"),
        ({**MADE, "cases": ["a"] * 60}, {}, "60 rows for the case a"),
        ({**MADE, "cases": ["", *MADE["cases"][1:]]}, {}, "row 1 names no case"),
        ({**MADE, "classes": ["a", "b"]}, {}, "4 classes, and names 2"),
        ({"val_logits": LOGITS, "test_logits": LOGITS}, {}, "--key"),
        (MADE, {"level": "structure"}, "no structures or objects"),
        (MADE, {"level": "object"}, "no structures or objects"),
        (MADE, {"scores": "paper"}, "some of: max_softmax_loss"),
        (MADE, {"ensemble": True}, "has only out.npz"),
        (MADE, {"kind": "masks"}, "--kind masks is for maps"),
    ],
)
def test_what_is_refused(score, arrays, options, pattern):
    with refused(pattern):
        score(arrays, **options)


def test_the_limit_is_checked_before_reading(score, monkeypatch):
    monkeypatch.setattr(limits, "MOST_OUTPUTS", 1_000)
    with refused("60 cases of 20 numbers each"):
        score(MADE)


def test_bad_rows_are_invalid_and_the_command_exits_with_3(score):
    logits, embeddings = LOGITS.copy(), MADE["embeddings"].copy()
    logits[0, 1], logits[1, 2], logits[2], logits[3, 0], embeddings[4, 0] = (
        np.nan,
        np.inf,
        -np.inf,
        -np.inf,
        np.inf,
    )
    table = score({**MADE, "logits": logits, "embeddings": embeddings})
    assert table["status"][:6].tolist() == ["invalid"] * 3 + ["ok", "invalid", "ok"]
    assert table.loc[[0, 1, 2, 4], ["entropy", "correct", "probability_0"]].isna().all(axis=None)
    assert CliRunner().invoke(app, ["score", "out.npz", "-o", "out.csv"]).exit_code == 3
    halved = PROBABILITIES * np.r_[0.5, np.ones(59)][:, None]
    assert score({"probabilities": halved})["note"][0] == "its probabilities sum to 0.5, not to 1"


def test_other_containers(score):
    expected = score(MADE).drop(columns="source")
    with h5py.File("out.h5", "w") as file:
        file.update({f"test/{key}": value for key, value in MADE.items() if key != "cases"})
        file["test/cases"] = MADE["cases"].tolist()
    pd.testing.assert_frame_equal(dubio.score("out.h5").drop(columns="source"), expected)
    in_bytes = score({**MADE, "cases": MADE["cases"].astype("S")})
    pd.testing.assert_frame_equal(in_bytes.drop(columns="source"), expected)
    save_file({"logits": MADE["logits"]}, "out.safetensors")
    assert dubio.score("out.safetensors")["energy"].equals(expected["energy"])
    both = {
        "val_logits": LOGITS,
        "val_labels": MADE["labels"],
        "test_logits": -LOGITS,
        "test_labels": [0] * 60,
    }
    assert score(both, key="val_logits")["correct"].equals(expected["correct"])


def test_an_npy_needs_axes_unless_its_rows_sum_to_one(score):
    np.save("logits.npy", LOGITS)
    np.save("softmax.npy", PROBABILITIES)
    np.save("one.npy", LOGITS[:1])
    for options in ({}, {"kind": "logits"}):
        with refused("--axes NC, and for a map --axes YX"):
            dubio.score("logits.npy", **options)
    np.save("few.npy", LOGITS[:10])
    with refused("--kind logits if it is one image's map.*--axes NC"):
        dubio.score("few.npy")
    assert len(dubio.score("logits.npy", axes="NC")) == len(dubio.score("softmax.npy")) == 60
    assert dubio.score("one.npy", axes="C", kind="logits")["case"].tolist() == ["one"]


def test_a_map_stays_a_map(score):
    noise = np.random.default_rng(0).normal(size=(160, 80))
    smooth = ndimage.gaussian_filter(noise, 3) * 20
    assert not is_classifier_table(score({"logits": smooth[:, :16]}, kind="logits"))
    assert not is_classifier_table(score({"probabilities": special.expit(smooth), "labels": smooth > 0}))
    assert not is_classifier_table(score({"probabilities": special.expit(noise)}))
    assert not is_classifier_table(score({"probabilities": np.tile(np.linspace(0, 1, 200), (50, 1))}))
    assert not is_classifier_table(score({"logits": LOGITS}, kind="logits", axes="YX"))
    assert not is_classifier_table(score({"logits": noise}, kind="logits"))
    assert not is_classifier_table(score({"probabilities": special.expit(smooth), "y": np.arange(160.0)}))
    assert not is_classifier_table(
        score({"probabilities": np.pad(special.expit(smooth[:, :1]), ((0, 0), (15, 0)))})
    )
    stripe = np.tile([0, 0.5, 0.5, 0], (40, 1))
    for sums_to_one in (stripe, (1 + noise / 100) / 80):
        assert not is_classifier_table(score({"probabilities": sums_to_one}))


@pytest.mark.parametrize(("shape", "files"), [((32, 128), 1), ((2, 40), 1), ((200, 2), 3), ((50,), 3)])
def test_random_and_thin_maps_stay_maps(tmp_path, shape, files):
    values = np.random.default_rng(0).random(shape)
    for place in range(files):
        np.save(tmp_path / f"{place}.npy", values)
        np.savez(tmp_path / f"{place}.npz", logits=special.logit(values))
    for pattern, kind in (("*.npy", "auto"), ("*.npz", "logits")):
        assert dubio.score(tmp_path / pattern, kind=kind, scores="avg")["avg"].notna().sum() == files


def test_a_file_for_each_case(tmp_path):
    for row in range(3):
        np.savez(tmp_path / f"flat{row}.npz", logits=LOGITS[row])
        np.savez(tmp_path / f"row{row}.npz", logits=LOGITS[[row]])
    with refused("--axes N, and for one case's classes --axes C"):
        dubio.score(tmp_path / "flat*")
    assert np.allclose(probabilities_of(dubio.score(tmp_path / "flat*", axes="C")), PROBABILITIES[:3])
    assert dubio.score(tmp_path / "row*")["case"].tolist() == ["row0", "row1", "row2"]


@pytest.mark.filterwarnings("ignore:The codec `vlen-utf8` is currently not part")  # says zarr 3.0
@pytest.mark.parametrize("version", [2, 3])
def test_zarr_with_text(score, version):
    zarr = pytest.importorskip("zarr", minversion="3")
    group = zarr.open_group("out.zarr", mode="w", zarr_format=version)
    for key, values in MADE.items():
        group.create_array(key, shape=values.shape, dtype=str if key == "cases" else values.dtype)[:] = values
    expected = score(MADE).drop(columns="source")
    pd.testing.assert_frame_equal(dubio.score("out.zarr").drop(columns="source"), expected)


def test_the_names_that_differ_and_the_labels_that_are_called_true_count(score):
    arrays = {"filenames": ["a"] * 60, "paths": MADE["cases"], "labels": [0] * 60, "y_true": MADE["labels"]}
    table = score({"logits": LOGITS, **arrays})
    assert table[["case", "label"]].equals(score(MADE)[["case", "label"]])
    with refused("'paths' holds Python objects"):
        score({"logits": LOGITS, "paths": MADE["cases"].astype(object)})


def test_other_arrays_are_kept_and_change_no_score(score):
    table = score({**MADE, "site": ["007", "NA"] * 30, "group": np.arange(60) // 2, "energy": np.ones(60)})
    assert table.loc[1, ["site", "group", "user_energy"]].tolist() == ["NA", "0", "1"]
    assert table["energy"].equals(score({"logits": LOGITS})["energy"])


def test_shards_and_their_row_numbers(tmp_path, caplog):
    for folder, rows in (("a", slice(40)), ("b", slice(40, 60))):
        (tmp_path / folder).mkdir()
        np.savez(tmp_path / folder / "out.npz", logits=LOGITS[rows])
        np.savez(tmp_path / folder / "images.npz", images=np.zeros((2, 4, 4)))
    with caplog.at_level(logging.INFO, "dubio"):
        table = dubio.score(tmp_path)
    assert table["case"].is_unique
    assert table["case"][[0, 39, 40]].tolist() == ["a/out_0", "out_39", "b/out_0"]
    assert np.allclose(probabilities_of(table), PROBABILITIES)
    assert "cases named by row" in caplog.text


def test_sources_that_do_not_belong_together(score):
    score(MADE)
    np.save("map.npy", np.full((8, 8), 0.3))
    np.savez("three.npz", logits=LOGITS[:, :3])
    np.savez("narrow.npz", logits=LOGITS, embeddings=LOGITS)
    np.savez("again.npz", **MADE)
    for other, pattern in {
        "map.npy": "Score them separately",
        "three.npz": "has 3",
        "narrow.npz": "different models",
        "again.npz": "--ensemble",
        "gone.npz": "no such file",
    }.items():
        with refused(pattern):
            dubio.score(["out.npz", other])


def test_an_ensemble_is_its_members_mean_by_name(score):
    score(MADE)
    np.savez("other.npz", logits=2 * LOGITS[::-1], cases=MADE["cases"][::-1])
    table = dubio.score(["out.npz", "other.npz"], ensemble=True)
    assert np.allclose(probabilities_of(table), (PROBABILITIES + special.softmax(2 * LOGITS, axis=1)) / 2)
    assert "correct" in table
    np.savez("other.npz", logits=LOGITS[1:], cases=MADE["cases"][1:])
    with refused("only one has case_0000"):
        dubio.score(["out.npz", "other.npz"], ensemble=True)


@pytest.mark.parametrize(
    "option", [{"encoder": "x"}, {"measure": "msp"}, {"labels": "x"}, {"images": "x"}, {"background": None}]
)
def test_an_option_for_maps_is_named(score, option):
    with pytest.warns(DubioWarning, match=f"{min(option)}= has no effect"):
        score(MADE, **option)


def test_scores_chooses_columns(score):
    table = score(MADE, scores="entropy")
    assert is_classifier_table(table)
    assert not {"energy", "embedding.0"} & set(table)
    assert "embedding.0" not in score(MADE, evidence="map")


@pytest.mark.parametrize("names", [["logits"], ["logits", "labels"], ["logits", "labels", "embeddings"]])
def test_stacked_batches_are_told_to_be_joined(score, names):
    stacked = {name: MADE[name].reshape(5, 12, *MADE[name].shape[1:]) for name in names}
    with refused(rf"batches, join them with numpy.concatenate into \(60, {LOGITS.shape[1]}\).*--axes NSC"):
        score(stacked)
    assert len(score({name: np.concatenate(values) for name, values in stacked.items()})) == 60


def test_a_smooth_map_of_logits_is_not_taken_for_batches(score):
    ramp = np.linspace(-4, 4, 20)[:, None] + np.zeros(20)
    with refused(r"^(?!.*batches).*--kind logits"):
        score({"logits": np.stack([ramp, -ramp, ramp.T])})


def test_a_noisy_map_with_missing_pixels_is_not_taken_for_batches(score):
    values = np.moveaxis(PROBABILITIES.reshape(6, 10, -1), 2, 0).copy()
    values[:, 0, 0] = -9999
    assert score({"map": values}, nodata=-9999, scores="avg")["status"].tolist() == ["ok"]
