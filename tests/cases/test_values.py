"""What the values are taken for, and what is refused."""

import math

import numpy as np
import pytest

import dubio
from dubio.errors import AmbiguousInputError
from dubio.scores.catalog import PRESETS
from tests.cases.made import (
    argmax,
    assert_scores,
    both,
    entropy,
    expected,
    logits,
    one,
    probabilities,
    save,
    table,
)
from tests.refusals import refused

P = np.round(probabilities(2, 5, 6, 7)[1] * 512) / 512  # exact in half precision


@pytest.mark.parametrize("p", [both(P), both(P[0])], ids=["volume", "plane"])
def test_equal_values_give_equal_results(tmp_path, p):
    forms = {
        "plain.npy": p,
        "big_endian.npy": p.astype(">f4"),
        "fortran.npy": np.asfortranarray(p),
        "half.npy": p.astype(np.float16),
        "double.npz": p.astype(">f8"),
        "batch.npy": p[None],
        "singles.h5": p[None, :, None, ..., None],
        "pages.tif": p,
        "nifti.nii.gz": p.T,
        "monai.nii.gz": p.T[..., None, :],
        "lone.nii.gz": p[1].T,
        "lone_with_channel.nii.gz": p[1].T[..., None],
    }
    if p.ndim == 3:
        forms["last.npy"] = np.moveaxis(p, 0, -1)
    for name, array in forms.items():
        save(tmp_path / name, array)
    rows = table(tmp_path)
    assert_scores(rows.loc["plain"], expected(p))
    of_storage = rows.columns.intersection(["stored_as", "voxel_size", "voxel_mm", "patient_axes"])
    assert len(rows) == len(forms) and len(rows.drop(columns=of_storage).drop_duplicates()) == 1


@pytest.mark.parametrize("kind", [np.float32, np.float16])
@pytest.mark.parametrize(("p", "value"), [([1, 0], 0), ([0.5, 0.5, 0], math.log(2) / math.log(3))])
def test_zero_times_log_zero_is_zero(tmp_path, kind, p, value):
    save(tmp_path / "a.npy", np.tile(np.array(p, kind)[:, None, None], (1, 4, 5)))
    save(tmp_path / "b.npy", probabilities(len(p), 4, 5))
    assert table(tmp_path).loc["a", "avg"] == pytest.approx(value, abs=1e-6)


def test_rounding_at_the_ends_of_a_map_changes_nothing(tmp_path):
    clean = P[0].copy()
    clean[0, :2] = 0, 1
    rounded = clean.copy()
    rounded[0, :2] = -0.0, 1.0000001
    save(tmp_path / "clean.npy", clean)
    save(tmp_path / "rounded.npy", rounded)
    assert len(table(tmp_path, kind="uncertainty").drop_duplicates()) == 1


@pytest.mark.parametrize(("kind", "top"), [(np.uint8, 255), (np.uint16, 65535)])
def test_integer_maps_are_scaled_and_it_is_said(tmp_path, kind, top, said):
    stored = (P[0] * top).astype(kind)
    save(tmp_path / "a.png", stored)
    assert_scores(one(tmp_path, kind="uncertainty"), dubio.aggregate(stored / top))
    assert f"scaled by {top}" in said()


def test_one_map_out_of_range_stops_the_run(tmp_path, cli):
    save(tmp_path / "maps/a.npy", P[0])
    save(tmp_path / "maps/b.npy", P[0] * math.log(19))
    outcome = cli("score", tmp_path / "maps", "--kind", "uncertainty", "-o", tmp_path / "scores.csv")
    assert outcome.code == 2
    assert all(word in outcome.err for word in ("b.npy", "nats", "--scale", "--kind logits", "unbounded"))


@pytest.mark.parametrize("kind", ["auto", "uncertainty", "logits"])
def test_damaged_cases_are_invalid_and_the_others_finish(tmp_path, kind):
    values = 8 * P[0] - 4 if kind == "logits" else P[0]
    out = save(tmp_path / "out/good.npy", values).parent
    for name, value in (("nan", np.nan), ("infinite", np.inf)):
        save(out / f"{name}.npy", np.where(P[0] > 0.9, value, values))
    (out / "empty.npy").touch()
    (out / "cut.npy").write_bytes((out / "good.npy").read_bytes()[:-9])
    np.save(out / "objects.npy", np.array([{}, {}]))
    with (out / "terabyte.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": (2**19,) * 2}
        )
    for name in ("no_truth", "small_truth", "soft_truth"):
        save(out / f"{name}.npy", values)
    for file in out.iterdir():
        mask = {"small_truth": P[0, 1:] > 0.5, "soft_truth": P[0]}.get(file.stem, P[0] > 0.5)
        save(tmp_path / "truth" / file.name, mask)
    (tmp_path / "truth/no_truth.npy").unlink()
    rows = table(out, kind=kind, **{"labels" if kind == "uncertainty" else "truth": tmp_path / "truth"})
    assert list(rows.index[rows["status"] == "ok"]) == ["good"]
    for name, note in rows["note"].drop("good").items():
        assert name in note
    assert "NaN" in rows.loc["nan", "note"] and "missing" in rows.loc["no_truth", "note"]


@pytest.mark.parametrize("shape", [(10, 10), (2, 2), (1, 10, 10), (1, 10), (10, 1), (1, 1), (10,)])
@pytest.mark.parametrize("value", [0.1, 0.5, 0.0])
def test_constant_and_tiny_maps(tmp_path, shape, value):
    save(tmp_path / "a.npy", np.full(shape, value, np.float32))
    row = one(tmp_path, kind="uncertainty")
    assert_scores(row, {"avg": value, "plm_50": value, "mor": float(value > 0)})
    if value:  # they sum to 1 along an axis, by chance
        assert_scores(one(tmp_path), {"avg": float(entropy(both(np.array(value)))), "classes": 2})


def test_a_constant_volume_keeps_its_named_depth(tmp_path):
    save(tmp_path / "a.nii.gz", np.full((10, 10, 10), 0.1, np.float32))
    assert_scores(one(tmp_path), {"classes": 2, "dimensions": 3})


def test_uniform_maps_score_alike_at_any_size(tmp_path):
    for side in (8, 64):
        save(tmp_path / f"maps/{side}.npy", np.full((side, side), 0.2, np.float32))
        save(tmp_path / f"labels/{side}.png", np.ones((side, side), np.uint8))
    rows = table(tmp_path / "maps", kind="uncertainty", labels=tmp_path / "labels")
    assert_scores(rows.loc["8"], rows.loc["64", list(PRESETS["paper"])].to_dict(), 1e-6)


def test_masks_among_probabilities_are_scored_with_a_note(tmp_path):
    mask = (P[0] > 0.5).astype(np.uint8)
    forms = {"a.png": mask, "b.png": mask * 255, "c.npy": mask > 0, "d.npy": mask.astype(np.int64)}
    forms |= {"e.npy": both(mask), "f.npy": both(mask).astype(np.float32)}
    for name, array in forms.items():
        assert "measure" not in one(save(tmp_path / name, array))
    save(tmp_path / "soft.npy", P[0])
    rows = table(tmp_path)
    assert (rows["status"] == "ok").all()
    assert list(rows.index[~rows["note"].str.contains("only 0 and 1")]) == ["soft"]


def test_low_probabilities_are_scored_when_said_to_be_so(tmp_path):
    stored = (P[0] * 20).astype(np.uint8)
    save(tmp_path / "a.png", stored)
    assert_scores(one(tmp_path, kind="probabilities"), expected(both(stored / 255)))


def test_labels_that_contradict_a_lone_channel(tmp_path, said):
    p = probabilities(2, 32, 32)
    save(tmp_path / "maps/a.npy", entropy(p))
    save(tmp_path / "foreground/a.npy", p[1])
    save(tmp_path / "labels/a.png", argmax(p))
    with refused("--kind uncertainty", AmbiguousInputError):
        one(tmp_path / "maps", labels=tmp_path / "labels")
    assert_scores(one(tmp_path / "maps", labels=tmp_path / "labels", kind="uncertainty"), expected(p))
    assert_scores(one(tmp_path / "foreground", labels=tmp_path / "labels"), expected(p))
    assert "foreground probability" in said()


@pytest.mark.parametrize(
    ("array", "options", "remedy"),
    [
        (P, {}, "--axes SYX .samples. or --axes ZYX"),
        (np.stack([both(P[0])] * 3), {}, "--axes SCYX .samples. or --axes ZCYX"),
        (logits(3, 6, 7), {}, "--kind logits"),
        (logits(3, 6, 7), {"kind": "logits"}, "--axes CYX"),
        (logits(3, 6, 7), {"axes": "CYX"}, "--kind logits"),
        (logits(1, 6, 7), {}, "--kind logits"),
        (P, {"axes": "CYX"}, "--kind probabilities"),
        (both(P[0]), {"axes": "CYX", "kind": "uncertainty"}, "Leave out --kind"),
        (np.full((4, 4, 4), 0.25), {}, "more than one axis"),
        (P[0], {"measure": "mutual_information"}, "--ensemble"),
        (P[0], {"background": 2}, "--background none"),
        (P[0], {"kind": "uncertainty", "scores": "bca"}, "--labels"),
        (P, {"axes": "ZYX", "spacing": (1, 1)}, "three numbers"),
    ],
)
def test_two_readings_stop_the_run_and_name_the_flag(tmp_path, array, options, remedy):
    save(tmp_path / "a.npy", array)
    with refused(remedy, AmbiguousInputError):
        table(tmp_path, **options)


def test_a_time_axis_is_not_taken_for_depth(tmp_path):
    save(tmp_path / "a.tif", P, imagej=True, metadata={"axes": "TYX"})
    with pytest.raises(AmbiguousInputError, match="time series"):
        table(tmp_path)
    assert one(tmp_path, axes="SYX")["samples"] == 5


def test_classes_that_a_writer_called_slices(tmp_path):
    p = probabilities(3, 8, 9)
    save(tmp_path / "imagej.tif", p, imagej=True, metadata={"axes": "ZYX"})
    save(tmp_path / "nifti.nii.gz", p.T)
    for _, row in table(tmp_path).iterrows():
        assert_scores(row, expected(p))


def test_a_mask_settles_samples_against_slices(tmp_path):
    stack = np.stack([probabilities(2, 6, 7, seed=seed) for seed in range(3)])
    save(tmp_path / "out/a.npy", stack)
    save(tmp_path / "flat/a.npy", argmax(stack.mean(axis=0)))
    save(tmp_path / "deep/a.npy", stack.argmax(axis=1))
    assert_scores(one(tmp_path / "out", labels=tmp_path / "flat"), expected(stack.mean(axis=0)))
    assert_scores(one(tmp_path / "out", labels=tmp_path / "deep"), expected(stack.swapaxes(0, 1)))


def test_log_probabilities_and_independent_sigmoids(tmp_path):
    p = probabilities(3, 6, 7)
    assert_scores(one(save(tmp_path / "log.npy", np.log(p))), expected(p))
    row = one(save(tmp_path / "sigmoids.npy", P), axes="CYX", kind="probabilities")
    assert_scores(row, {"avg": entropy(both(P)).max(axis=0).mean()})
    assert "do not sum to 1" in row["note"]


def test_three_members_with_masks_empty_empty_and_a(tmp_path):
    members = [np.full((6, 6), 0.1, np.float32) for _ in range(3)]
    members[2][:3] = 0.9
    folders = [save(tmp_path / f"{i}/a.npy", member).parent for i, member in enumerate(members)]
    assert one(folders, ensemble=True)["pairwise_dice_loss"] == pytest.approx(1 - 1 / 3)


def test_the_member_at_fault_is_named(tmp_path):
    p = probabilities(2, 30, 30)
    spoilt = p.copy()
    spoilt[0, 0, 0] = np.nan
    for name, second in {
        "good": p,
        "nan": spoilt,
        "grid": p[:, 1:],
        "log": np.log(p),
        "absent": None,
    }.items():
        save(tmp_path / f"first/{name}.npy", p)
        if second is not None:
            save(tmp_path / f"second/{name}.npy", second)
    rows = table([tmp_path / "first", tmp_path / "second"], ensemble=True)
    assert list(rows.index[rows["status"] == "ok"]) == ["good"]
    assert rows["note"].drop("good").str.startswith(str(tmp_path / "second")).all()
