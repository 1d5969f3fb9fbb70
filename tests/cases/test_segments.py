"""3D Slicer's segmentations, whose numbers belong to one file."""

import numpy as np
import pytest

from tests.cases.made import nnunet, one, save, table, view
from tests.cases.test_names import case_of

pytest.importorskip("nrrd")

LIVER, SPLEEN, CYST = np.zeros((3, 6, 8, 10), np.uint8)
LIVER[1:5, 1:4, 1:6], SPLEEN[1:4, 5:7, 5:9], CYST[2:4, 2:3, 2:4] = 1, 1, 1


def slicer(path, *segments, is_old=False):
    """Each segment is its name, its voxels in Z, Y, X, its value, and perhaps its layer."""
    segments = [(*segment, 0)[:4] for segment in segments]
    layers = np.zeros((*LIVER.shape, max(layer for *_, layer in segments) + 1), np.uint8)
    is_layered = layers.shape[-1] > 1
    lines = [
        "NRRD0004\ntype: unsigned char\nencoding: raw\nspace: left-posterior-superior",
        f"dimension: {3 + is_layered}",
        "sizes: " + " ".join(map(str, layers.shape[::-1][not is_layered :])),
        f"kinds: {'list ' * is_layered}domain domain domain",
        f"space directions: {'none ' * is_layered}(1,0,0) (0,1,0) (0,0,2)",
    ]
    for number, (name, voxels, value, layer) in enumerate(segments):
        layers[voxels > 0, layer] = value
        fields = {"ID": f"Segment_{number}", "Name": name, "Color": "1 0 0.2"}
        fields |= {} if is_old else {"LabelValue": value, "Layer": layer}
        lines += [f"Segment{number}_{field}:={text}" for field, text in fields.items()]
    path = path.with_name(f"{path.name}.seg.nrrd")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes("\n".join([*lines, "", ""]).encode() + layers.tobytes())
    return path


def organs(path, liver=1, spleen=2):
    return slicer(path, ("liver", LIVER, liver), ("spleen", SPLEEN, spleen))


def test_names_and_colours(tmp_path):
    case = case_of(slicer(tmp_path / "a", ("Nebenhöhle: links", LIVER, 3), ("11", SPLEEN, 255)))
    assert case.convention.class_names == ((3, "Nebenhöhle: links"), (255, "11"))
    assert case.convention.class_colours[0] == (3, "#ff0033") and case.convention.named_classes
    assert (case.spacing, case.millimetres, case.orientation, case.notes) == ((2, 1, 1), 1, "SPL", ())


def test_cases_that_number_their_segments_differently_score_alike(tmp_path):
    organs(tmp_path / "a"), organs(tmp_path / "b", 7, 1)
    rows = table(tmp_path, evidence="shape").select_dtypes("number")
    assert any("liver" in column for column in rows)
    np.testing.assert_allclose(rows.loc["a"].astype(float), rows.loc["b"].astype(float))


def test_truth_is_matched_by_name(tmp_path):
    path = organs(tmp_path / "a")
    row = one(path, truth=slicer(tmp_path / "t/a", ("Spleen", SPLEEN, 1), ("LIVER", LIVER, 2)))
    assert (row["dice"], row["note"]) == (1, "")
    swapped = slicer(tmp_path / "t/a", ("spleen", LIVER, 1), ("liver", SPLEEN, 2))
    assert one(path, truth=swapped)["dice"] == 0


def test_a_segment_that_only_the_truth_has_is_missed(tmp_path):
    path, truth = slicer(tmp_path / "a", ("liver", LIVER, 1)), organs(tmp_path / "t/a", 2, 1)
    row = one(path, truth=truth)
    assert row["dice"] == 0.5 and "only the truth has spleen" in row["note"]
    assert view(path, truth=truth).class_names == {1: "liver", 2: "spleen"}


def test_truth_is_matched_with_nnunets_names(tmp_path):
    p = np.stack([np.where(label == LIVER + 2 * SPLEEN, 0.8, 0.1) for label in range(3)]).astype(np.float32)
    out = nnunet(tmp_path / "out", p, labels={"background": 0, "liver": 1, "spleen": 2, "ignore": 3})
    assert one(out, truth=organs(tmp_path / "t/case", 3, 1))["dice"] == 1
    binary = np.stack([0.9 - 0.8 * LIVER, 0.1 + 0.8 * LIVER]).astype(np.float32)
    out = nnunet(tmp_path / "binary", binary, labels={"background": 0, "liver": 1})
    assert one(out, truth=tmp_path / "t")["dice"] == 0.5
    assert one(out, truth=tmp_path / "t", ignore=1)["status"] == "ok"


def test_without_names_on_both_sides_the_comparison_by_number_is_said(tmp_path, said):
    plain, named = save(tmp_path / "p/a.nii.gz", (LIVER + 2 * SPLEEN).T), organs(tmp_path / "n/a")
    unlike = slicer(tmp_path / "u/a", ("Segment_1", LIVER, 1), ("Segment_2", SPLEEN, 2))
    for path, truth in ((plain, named), (named, plain), (named, unlike)):
        row = one(path, truth=truth)
        assert row["dice"] == 1 and "compared by number" in row["note"]
    assert said().count("Dice is wrong unless") == 3
    lone = slicer(tmp_path / "lone/a", ("Segment_1", LIVER, 1))
    assert "by number" not in one(save(tmp_path / "q/a.nii.gz", LIVER.T), truth=lone)["note"]


def test_members_vote_by_name(tmp_path):
    members = [
        slicer(tmp_path / "0/a", ("spleen", SPLEEN, 1)),
        organs(tmp_path / "1/a"),
        organs(tmp_path / "2/a", 5, 4),
    ]
    seen = view([path.parent for path in members], ensemble=True)
    assert seen.class_names == {1: "spleen", 2: "liver"}
    np.testing.assert_array_equal(seen.labels, SPLEEN + 2 * LIVER)
    np.testing.assert_array_equal(seen.uncertainty > 0, LIVER > 0)
    plain = save(tmp_path / "3/a.nii.gz", LIVER.T)
    assert "compared by number" in one([members[1].parent, plain.parent], ensemble=True)["note"]


def test_a_finished_maps_labels(tmp_path):
    source = save(tmp_path / "a.nii.gz", np.full(LIVER.T.shape, 0.2, np.float32))
    given = {
        "kind": "uncertainty",
        "labels": organs(tmp_path / "l/a"),
        "truth": organs(tmp_path / "t/a", 2, 1),
    }
    assert one(source, **given)["dice"] == 1 and case_of(source, **given).convention.named_classes


@pytest.mark.parametrize("is_old", [False, True])
def test_layers_become_one_map_in_which_the_smaller_segment_shows(tmp_path, is_old):
    spleen = ("spleen", SPLEEN, 1, 2) if is_old else ("spleen", SPLEEN, 2, 0)
    path = slicer(tmp_path / "a", ("cyst", CYST, 1, 0), ("liver", LIVER, 1, 1), spleen, is_old=is_old)
    seen = view(path)
    voxels = {name: seen.labels == label for label, name in seen.class_names.items()}
    for name, wanted in {"cyst": CYST, "liver": LIVER - CYST, "spleen": SPLEEN}.items():
        np.testing.assert_array_equal(voxels[name], wanted)
    truth = slicer(tmp_path / "t/a", ("liver", LIVER, 1), ("spleen", SPLEEN, 2), ("cyst", CYST, 3))
    row = one(path, truth=truth)
    assert row["dice"] == 1 and "several layers" in row["note"]


def test_segments_of_one_name_are_one_class(tmp_path):
    path = slicer(tmp_path / "a", ("lesion", LIVER, 1), ("lesion", SPLEEN, 2))
    np.testing.assert_array_equal(view(path).labels, LIVER + SPLEEN)
    row = one(path, truth=slicer(tmp_path / "t/a", ("lesion", LIVER + SPLEEN, 4)))
    assert row["dice"] == 1 and "count as one class: lesion" in row["note"]


def test_damaged_fields_cost_only_the_names(tmp_path):
    path = organs(tmp_path / "a")
    path.write_bytes(path.read_bytes().replace(b"LabelValue:=2", b"LabelValue:=x"))
    case = case_of(path)
    assert not case.convention.class_names and "gives no names" in case.notes[0]


def test_a_label_without_a_name_is_not_matched_by_guessing(tmp_path):
    organs(tmp_path / "p/a"), organs(tmp_path / "p/b"), organs(tmp_path / "t/a")
    truth = organs(tmp_path / "t/b", 2, 1)
    truth.write_bytes(truth.read_bytes()[:-1] + b"\x09")
    assert (
        "label 9, which its header does not name"
        in table(tmp_path / "p", truth=tmp_path / "t").loc["b", "note"]
    )
