"""Values worked out by hand, odd inputs and refusals."""

import numpy as np
import pytest

import dubio
from dubio.scores.catalog import PRESETS, find
from dubio.scores.locate import worst_patch


def test_ties_do_not_collapse_the_top_mean(aggregate):
    u = np.zeros((32, 32), "f")
    u[:4, :4] = 0.8
    assert aggregate(u, "aqa_0.9")["aqa_0.9"] == pytest.approx(12.8 / 103)


def test_a_rank_is_not_lost_to_float_rounding(aggregate):
    assert 0.55 * 100 > 55
    assert aggregate(np.arange(101, dtype="f")[None] / 100, "aqa_0.55")["aqa_0.55"] == pytest.approx(0.775)


def test_a_total_miss_scores_its_largest_value(aggregate):
    found = aggregate(np.array([[0.1, 0.6], [0, 0]], "f"), "bca,ica,qfr", labels=np.zeros((2, 2), int))
    assert found == pytest.approx({"bca": 0.6, "ica": 0.6, "qfr": 0.6})


def test_class_means(aggregate):
    u, labels = np.array([[0.9, 0.1, 0.2], [0.3, 0.8, 0]], "f"), np.array([[0, 1, 1], [1, 2, 0]])
    found = aggregate(u, "bca,ica,qfr,foreground", labels=labels)
    assert found == pytest.approx({"bca": 0.5, "ica": 0.35, "qfr": 0.55, "foreground": 4 / 6})


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (4, 4), (64, 64), (5, 6, 7)], ids=str)
@pytest.mark.parametrize("value", [0, 0.1, 0.2, 0.5, 0.7, 1])
def test_constant_maps(aggregate, shape, value):
    expected = dict.fromkeys(PRESETS["intensity"], value) | {"mor": float(value > 0), "eds": 0, "ent": 0}
    expected |= {f"ata_{threshold}": 0 for threshold in (0.3, 0.5, 0.7) if value < threshold}
    assert aggregate(np.full(shape, value), labels=np.ones(shape, int)) == pytest.approx(expected, abs=1e-6)


def test_one_bright_pixel(aggregate):
    u = np.zeros((5, 5), "f")
    u[2, 2] = 1
    # Only its own window counts. Moran's I is negative, the eight neighbours are edges, and 1 in 9 is high.
    entropy = -(np.log(1 / 9) / 9 + 8 / 9 * np.log(8 / 9)) / np.log(4)
    assert aggregate(u, "spatial") == pytest.approx({"mor": 0, "eds": 8 / 9, "ent": entropy})


def test_ignored_pixels_count_for_nothing(aggregate):
    labels = np.tile([1, 1, 255], (6, 2))
    found = aggregate(np.where(labels == 1, 0.1, 0.9), labels=labels, ignore=255)
    assert [found[name] for name in ("avg", "bca", "ica", "plm_10", "mor")] == pytest.approx([0.1] * 4 + [1])


def test_rounding_and_negative_zero_change_nothing(aggregate):
    clean = np.random.default_rng(0).choice(np.array([0, 0.4, 1], "f"), (20, 40))
    rough = np.select([clean == 0, clean == 1], [np.float32(-0.0), np.float32(1.0000001)], clean)
    assert aggregate(rough) == aggregate(clean)


FORMS = {
    "float64": lambda a: a.astype("f8"),
    "float16": lambda a: a.astype("f2"),
    "big-endian": lambda a: a.astype(">f4"),
    "Fortran order": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "leading axis": lambda a: a[None],
    "singleton axes": lambda a: a[:, None, :, None],
    "list": lambda a: a.tolist(),
}


@pytest.mark.parametrize("form", FORMS)
def test_equal_values_give_equal_scores(form):
    rng = np.random.default_rng(0)
    u, labels = rng.integers(0, 257, (24, 35)).astype("f") / 256, rng.integers(0, 3, (24, 35))
    assert dubio.aggregate(FORMS[form](u), labels=FORMS[form](labels)) == dubio.aggregate(u, labels=labels)


@pytest.mark.parametrize("kind", ["u1", "u2", ">u2"])
def test_unsigned_maps_are_scaled_and_say_so(kind, caplog):
    top = np.iinfo(kind).max
    with caplog.at_level("INFO", "dubio"):
        assert dubio.aggregate(np.array([[0, top]], kind), "avg") == {"avg": 0.5}
    assert f"divided by {top}" in caplog.text


@pytest.mark.parametrize("labels", [[-5, 7, 7], [2**40, 7, 7], np.array([200, 7, 7], "u2")])
def test_labels_need_not_be_small(labels):
    assert dubio.aggregate([[0.1, 0.4, 0.6]], "bca", labels=[labels])["bca"] == pytest.approx(0.3)


def test_presets_drop_what_needs_labels():
    assert set(PRESETS["paper"]) - set(dubio.aggregate([[0.5]])) == {"bca", "ica", "qfr"}


def test_own_functions():
    def spread(values, labels):
        return np.ptp(values[labels > 0])

    found = dubio.aggregate(
        [[0, 0.25, 1]], ["avg", spread, {"first": lambda u, _: u[0, 0]}], labels=[[0, 1, 1]]
    )
    assert found == pytest.approx({"avg": 1.25 / 3, "spread": 0.75, "first": 0})


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([[0.1, np.nan]], {}, "NaN or infinity"),
        ([[0.1, 1e300]], {}, "NaN or infinity"),
        ([[0.1, 1.09]], {}, "nats"),
        ([[-3.0, 0.5]], {}, "logits"),
        ([["a"]], {}, "real numbers"),
        (np.zeros((0, 3)), {}, "no pixels"),
        (np.zeros((2, 2, 2, 2)), {}, "two or three axes"),
        (np.zeros((2, 3)), {"labels": np.zeros((3, 2))}, "one grid"),
        ([[0.5]], {"labels": [[0.5]]}, "whole numbers"),
        ([[0.5]], {"labels": [[1]], "ignore": 1}, "nothing is left"),
        ([[0.5]], {"labels": [[1]], "background": "0"}, "no label"),
        ([[0.5]], {"ignore": 1}, "no mask"),
        ([[0.5]], {"scores": "bca"}, "labels="),
        ([[0.5]], {"scores": "soft_dice_loss"}, "class probabilities"),
        ([[0.5]], {"scores": "avgg"}, "Did you mean avg"),
        ([[0.5]], {"scores": "ata_2"}, "threshold from 0 to 1"),
        ([[0.5]], {"scores": "plm_0"}, "1 pixel or more"),
        ([[0.5]], {"scores": []}, "No scores"),
        ([[0.5]], {"scores": [lambda u, labels: 0]}, "needs a name"),
        ([[0.5]], {"scores": {"dice": lambda u, labels: 0}}, "another name"),
        ([[0.5]], {"scores": {"mine": lambda u, labels: np.nan}}, "finite"),
        ([[0.5]], {"scores": {"mine": lambda u, labels: u.fill(0)}}, "leave them unchanged"),
        (np.zeros((2, 2, 2)), {"spacing": (1, 1)}, "for each axis"),
        (np.zeros((2, 2, 2)), {"spacing": (1, 1, 0)}, "positive"),
    ],
)
def test_refusals(values, options, message):
    with pytest.raises(dubio.InputError, match=message):
        dubio.aggregate(values, **options)


def test_the_catalog_agrees_with_the_supplements_table():
    def row(name):
        s = find(name)
        return "".join(
            "-x"[flag] for flag in (s.parameter_free, s.monotonic, s.proportion_invariant, s.local)
        )

    names = ("avg", "ata_0.5", "aqa_0.9", "plm_10", "wca_0:1_1:1")
    assert [row(name) for name in names] == ["xx--", "--x-", "-x--", "-xxx", "-x--"]


def test_the_worst_patch_is_the_one_that_plm_measures():
    u = np.random.default_rng(0).random((7, 30, 25)).astype("f")
    patch = u[worst_patch(u, 10)]
    assert patch.shape == (7, 10, 10)
    assert patch.mean() == pytest.approx(dubio.aggregate(u, "plm_10")["plm_10"])


@pytest.mark.parametrize(
    ("predicted", "truth", "options", "expected"),
    [
        ([0, 0], [0, 0], {}, 1),
        ([0, 0], [0, 1], {}, 0),
        ([1, 1, 1, 2, 0], [1, 1, 1, 0, 3], {}, 1 / 3),
        ([1, 1, 1, 2, 0], [1, 1, 1, 0, 3], {"average": "micro"}, 6 / 8),
        ([0, 0, 1], [0, 1, 1], {"background": None}, 2 / 3),
        ([1, 1, 2], [1, 255, 255], {"ignore": 255}, 1),
        ([True, True], [1.0, 0.0], {}, 2 / 3),
        ([-1, 10**9], [-1, 0], {}, 1 / 2),
    ],
)
def test_dice(predicted, truth, options, expected):
    assert dubio.dice(predicted, truth, **options) == pytest.approx(expected)


def test_dice_refusals():
    with pytest.raises(dubio.InputError, match="same grid"):
        dubio.dice(np.zeros((2, 3)), np.zeros((3, 2)))
    with pytest.raises(dubio.InputError, match="macro or micro"):
        dubio.dice([1], [1], average="mean")
