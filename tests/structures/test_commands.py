"""Structures and objects from the command line, and in a review's folder."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import dubio
from dubio.cli import main
from tests.cases.made import save
from tests.structures.cohort import faulty, numbered, patients, write_masks, write_names


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(each) for each in arguments])
    return stop.value.code


def cells(folder, count, seed, *, merged=False, ending="_cp_masks"):
    """Images of 16 numbered discs and their truth. `merged` gives the first two of the first one number."""
    rng, (y, x) = np.random.default_rng(seed), np.mgrid[:64, :64]
    for case in range(count):
        truth = np.zeros((64, 64), np.uint16)
        numbers = rng.permutation(40)[: rng.integers(10, 17)] + 1
        for place, number in enumerate(numbers):
            row, column = divmod(place, 4)
            truth[np.hypot(y - 10 - 14 * row, x - 12 - 11 * column) < rng.uniform(5, 6)] = number
        mask = np.where(truth == numbers[1], numbers[0], truth) if merged and not case else truth
        save(folder / "masks" / f"c{seed}_{case}{ending}.tif", mask.astype(np.uint16))
        save(folder / "truth" / f"c{seed}_{case}_masks.tif", truth)
    return folder / "masks"


def test_a_review_writes_structures_and_says_which_are_flagged(tmp_path, capsys):
    *known, last = (each.mask() for each in patients(21, 0))
    reference = write_masks(tmp_path / "known", numbered(known))
    new = write_masks(tmp_path / "new", {"a": faulty(last, "missing"), "b": last})
    out, names = tmp_path / "out", write_names(tmp_path)
    assert run("review", new, "--reference", reference, "--names", names, "--pictures", 1, "-o", out) == 0
    assert "Flagged structures: left adrenal gland in 1 case." in capsys.readouterr().out
    rows = pd.read_csv(out / "structures.csv")
    assert list(rows)[:12] == [
        *("rank", "case", "label", "structure", "priority", "flagged", "reason"),
        *("size", "volume", "unit", "pieces", "touches_border"),
    ]
    assert list(rows["rank"]) == list(range(1, 29)) and rows["priority"].is_monotonic_decreasing

    assert run("score", new, "--names", names, "--level", "structure", "-o", tmp_path / "s.csv") == 0
    scores, same = pd.read_csv(tmp_path / "s.csv"), rows.sort_values(["case", "label"], ignore_index=True)
    assert list(scores) == [name for name in rows if name not in ("rank", "priority", "flagged", "reason")]
    assert_frame_equal(scores[scores["size"] > 0], same.loc[same["size"] > 0, list(scores)])

    # A table takes names too, and the rows of structures are no source.
    names.write_text("label,name\n2,=1+1\n")
    assert (
        run(
            "review",
            out / "review.csv",
            "--monitor",
            out / "monitor.json",
            "--names",
            names,
            "-o",
            tmp_path / "again",
        )
        == 0
    )
    assert pd.read_csv(tmp_path / "again" / "structures.csv")["structure"][0] == "'=1+1"
    assert run("review", out / "structures.csv", "-o", tmp_path / "third") == 2
    assert "a row for each structure" in capsys.readouterr().err


def test_objects_from_a_reference_a_saved_monitor_and_python(tmp_path):
    reference, new = cells(tmp_path / "known", 20, 0), cells(tmp_path / "new", 2, 1, merged=True)
    truth, out = "{source}/../truth", tmp_path / "out"
    assert run("fit", reference, "--objects", "-o", tmp_path / "m.json") == 0
    arguments = ("review", new, "--objects", "--truth", truth, "--pictures", 1, "-o", out)
    assert run(*arguments, "--reference", reference) == 0
    rows, table = pd.read_csv(out / "objects.csv"), pd.read_csv(out / "review.csv").set_index("case")
    assert (rows["case"][0], rows["reason"][0]) == ("c1_0_cp_masks", "probably two or more objects merged")
    assert rows["iou"][0] < 0.6 and (rows["iou"][1:] == 1).all()
    assert list(table["dice"]) == [1, 1]
    assert table["object_f1"]["c1_0_cp_masks"] < 0.97 and table["object_f1"]["c1_1_cp_masks"] == 1

    assert run(*arguments, "--monitor", tmp_path / "m.json") == 0  # resumed from the journal
    assert_frame_equal(pd.read_csv(out / "objects.csv"), rows)
    monitor = dubio.Monitor.fit(dubio.score(reference), objects=dubio.score(reference, level="object"))
    checked = monitor.check(dubio.score(new, level="object"), level="object")
    assert list(checked["priority"]) == pytest.approx(list(rows["priority"]))


def test_asking_for_objects_settles_that_numbers_with_gaps_are_no_classes(tmp_path):
    source = cells(tmp_path, 3, 1, merged=True, ending="")
    rows = dubio.score(source, level="object")
    assert set(rows["label"]) == {1} and rows["object"].max() > 16

    names = tmp_path / "names.csv"
    names.write_text("label,name\n" + "".join(f"{label},kind {label}\n" for label in range(1, 41)))
    assert list(dubio.score(source, level="object", names=names)["label"]) == list(rows["object"])


def test_numbers_that_run_on_are_objects_and_tracked_ones_get_advice(tmp_path):
    numbers = np.random.default_rng(0).permutation(16).reshape(4, 4)
    frame = np.kron(numbers, np.pad(np.ones((6, 6)), 1)).astype(np.uint16)
    for time in range(3):
        save(tmp_path / "running" / f"{time}.tif", (frame + 15 * time) * (frame > 0))
        save(tmp_path / "tracked" / f"{time}.tif", frame)
        save(tmp_path / "renamed" / f"{time}_cp_masks.tif", frame)
    assert list(dubio.score(tmp_path / "running", level="object")["object"]) == list(range(1, 46))
    with pytest.warns(dubio.DubioWarning, match="end the files' names in _cp_masks"):
        dubio.score(tmp_path / "tracked", level="object")
    assert list(dubio.score(tmp_path / "renamed", level="object")["object"]) == 3 * list(range(1, 16))


def test_a_monitor_of_objects_notices_numbers_that_are_read_as_classes(tmp_path):
    known, new = (cells(tmp_path / str(seed), count, seed, ending="") for seed, count in ((0, 20), (1, 2)))
    assert run("fit", known, "--objects", "-o", tmp_path / "m.json") == 0
    with pytest.warns(dubio.DubioWarning, match="and 1 in the reference.*If the labels number objects"):
        dubio.review(new, monitor=tmp_path / "m.json")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: rows.drop(columns="size"), "no table of objects"),
        (lambda rows: rows.assign(label=1.5), "label must hold whole numbers"),
        (lambda rows: rows.assign(size=np.nan), "size must hold whole numbers"),
    ],
)
def test_a_damaged_table_of_objects_is_refused(tmp_path, change, words):
    source = cells(tmp_path, 10, 0)
    with pytest.raises(dubio.InputError, match=words):
        dubio.Monitor.fit(dubio.score(source), objects=change(dubio.score(source, level="object")))


def test_tables_of_an_earlier_review_are_set_aside_but_not_the_users_own(tmp_path):
    new, out = cells(tmp_path, 2, 1), tmp_path / "out"
    dubio.review(new, objects=True, output=out, pictures=0)
    dubio.review(new, output=out, pictures=0)
    assert not (out / "objects.csv").exists() and (out / "earlier-objects-1.csv").exists()
    (out / "objects.csv").write_text("mine")
    dubio.review(new, output=out, pictures=0)
    assert (out / "objects.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"level": "organ"}, "choose one of case, structure, object"),
        ({"level": "structure", "scores": "avg"}, "Leave it out"),
        ({"level": "structure", "evidence": "image"}, "have no structures"),
    ],
)
def test_a_level_that_cannot_be_had_is_refused(tmp_path, options, words):
    with pytest.raises(dubio.InputError, match=words):
        dubio.score(cells(tmp_path, 1, 0), **options)


def test_a_table_holds_no_objects(tmp_path):
    with pytest.raises(dubio.InputError, match="holds no objects"):
        dubio.review(dubio.score(cells(tmp_path, 2, 0)), objects=True)


def test_an_invalid_case_has_no_rows_and_is_named(tmp_path):
    source = cells(tmp_path, 2, 0)
    (source / "broken_cp_masks.tif").write_bytes(b"no picture")
    with pytest.warns(dubio.DubioWarning, match="broken_cp_masks could not be scored"):
        assert len(dubio.score(source, level="structure")) == 2


def test_no_reason_contradicts_itself(tmp_path):
    assert run("review", cells(tmp_path, 24, 0), "--pictures", 0, "-o", tmp_path / "out") == 0
    reasons = pd.read_csv(tmp_path / "out" / "review.csv")["reason"]
    assert reasons.str.contains("but the mask's shape is a little unusual").any()
    assert reasons.str.count("as a whole").max() == 1
    assert "like the other cases" in set(pd.read_csv(tmp_path / "out" / "structures.csv")["reason"])
