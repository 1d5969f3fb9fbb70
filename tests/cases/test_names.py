"""Names and colours reach a case's classes: from the option, from dataset.json and from NIfTI headers."""

import json
import struct

import nibabel
import numpy as np
import pandas as pd
import pytest

from dubio.cases.resolve import resolve
from dubio.run.batch import Running
from dubio.sources.options import ReadOptions
from dubio.workflows.score import score_to_file
from tests.cases.made import argmax, nnunet, one, probabilities, save, settled, table
from tests.refusals import refused

P = probabilities(3, 16, 16)
ORGANS = np.zeros((6, 8, 10), np.uint8)
ORGANS[1:4, 1:4, 1:5], ORGANS[1:4, 5:7, 5:9] = 1, 5


def case_of(source, **options):
    reading = ReadOptions(**options)
    with resolve(settled(source, reading)[0], reading) as case:
        return case


def names_of(source, **options):
    return dict(case_of(source, **options).convention.class_names)


@pytest.fixture
def names_file(tmp_path):
    def write(*rows):
        (tmp_path / "names.csv").write_text("\n".join(["label,name,colour", *rows]))
        return tmp_path / "names.csv"

    return write


def caret(names):
    labels = "\n".join(
        f'<Label Key="{label}" Red="1.0" Green="0.5019607843137255" Blue="0.0"><![CDATA[{name}]]></Label>'
        for label, name in names.items()
    )
    volume = f'<VolumeInformation Index="0"> <LabelTable>{labels}</LabelTable> </VolumeInformation>'
    return f'<?xml version="1.0" encoding="UTF-8"?> <CaretExtension>{volume}</CaretExtension>\n  '


def with_extensions(path, array, *texts, header=None):
    image = nibabel.Nifti1Image(array, np.eye(4), header)
    for text in texts:
        image.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, text.encode()))
    path.parent.mkdir(exist_ok=True)
    nibabel.save(image, path)
    return path


def test_the_option_overrides_the_files_and_changes_no_score(tmp_path, names_file):
    out = nnunet(tmp_path / "out", P[:, None])
    truth = save(tmp_path / "truth/case.nii.gz", np.roll(argmax(P), 1).T[..., None]).parent
    names = names_file("2,left kidney,#102030")
    convention = case_of(out, names=names).convention
    assert dict(convention.class_names) == {0: "background", 1: "class 1", 2: "left kidney"}
    assert convention.class_colours == ((2, "#102030"),)
    plain, named = (table(out, truth=truth, evidence="map,shape", names=each) for each in (None, names))
    assert list(plain) == list(named)
    pd.testing.assert_frame_equal(plain.select_dtypes("number"), named.select_dtypes("number"))


@pytest.mark.parametrize("first", [0, 1])
def test_masks_that_count_from_one(tmp_path, names_file, first):
    source = save(tmp_path / "a.npy", P)
    labels = save(tmp_path / "labels/a.png", argmax(P) + 1)
    names = names_file(*(f"{label},{name}" for label, name in enumerate("xyz", first)))
    assert names_of(source, labels=labels, names=names) == dict(enumerate("xyz"))
    export = save(tmp_path / "b.h5", P, key="exported_data")
    assert names_of(export, names=names) == dict(enumerate("xyz"))
    assert any("lower every label" in each.python for each in case_of(source, names=names).remarks) == first


@pytest.mark.parametrize("count", [2, 3, 4])
def test_a_list_of_another_length_than_the_classes_is_remarked_on(tmp_path, count):
    (tmp_path / "names.txt").write_text("\n".join(["background", "x", "y", "z"][:count]))
    remarks = case_of(save(tmp_path / "a.npy", P), names=tmp_path / "names.txt").remarks
    said = f"lists {count} classes, and the model has 3"
    assert [said in each.python for each in remarks] == [True] * (count != 3)


@pytest.mark.parametrize("label", [1, 255])
def test_binary_masks(tmp_path, names_file, label):
    p, names = probabilities(2, 16, 16), names_file("0,air", f"{label},lesion")
    mask, source = save(tmp_path / "labels/a.png", argmax(p) * 255), save(tmp_path / "a.npy", p)
    for given in ({"source": mask}, {"source": source}, {"source": source, "labels": mask}):
        assert names_of(names=names, **given) == {0: "air", 1: "lesion"}


def test_numbered_objects_are_not_named_after_label_one(tmp_path, names_file):
    case = case_of(save(tmp_path / "a_cp_masks.png", argmax(P)), names=names_file("1,incisor", "2,canine"))
    assert not case.convention.class_names and "is not used" in case.remarks[0].python


def test_organ_files_keep_their_names_and_take_colours(tmp_path, names_file):
    for name, label in (("liver", 1), ("spleen", 5)):
        with_extensions(tmp_path / f"s1/{name}.nii.gz", np.uint8(label == ORGANS), caret({1: "other"}))
    convention = case_of(tmp_path / "s1", names=names_file("1,spleen,#ff0000")).convention
    assert dict(convention.class_names) == {0: "background", 1: "liver", 2: "spleen"}
    assert convention.class_colours == ((2, "#ff0000"),)


def test_a_changed_file_is_not_resumed_and_a_faulty_one_stops_the_run(tmp_path, names_file, said):
    source = save(tmp_path / "a.npy", P)
    for name, resumed in (("x", 0), ("x", 1), ("y", 1)):
        options = ReadOptions(names=names_file(f"1,{name}"))
        score_to_file(source, tmp_path / "out.csv", options, None, Running(1))
        assert said().count("Resuming") == resumed
    with refused("names.csv: line 2"):
        one(source, names=names_file("x,1"))


def test_the_output_may_not_replace_the_file(tmp_path, names_file):
    names = names_file("1,x")
    with refused("is also an input"):
        score_to_file(save(tmp_path / "a.npy", P), names, ReadOptions(names=names), None, Running(1))


@pytest.mark.parametrize("kind", ["auto", "masks"])
def test_nnunets_masks_alone_of_regions(tmp_path, kind):
    folder = save(tmp_path / "a.nii.gz", ORGANS).parent
    dataset = {"labels": {"background": 0, "kidney": [1, 5], "cyst": 5}, "regions_class_order": [1, 5]}
    (folder / "dataset.json").write_text(json.dumps(dataset))
    assert names_of(folder, kind=kind) == {0: "background", 1: "kidney without cyst", 5: "cyst"}


@pytest.mark.parametrize("order", "<>")
def test_totalsegmentators_header(tmp_path, order):
    names, header = {1: "spleen", 2: "<b>é", 5: "liver"}, nibabel.Nifti1Header(endianness=order)
    path = with_extensions(
        tmp_path / "a.nii.gz", ORGANS, caret({1: "old"}), "{}", caret(names), header=header
    )
    case = case_of(path)
    assert dict(case.convention.class_names) == names and not case.convention.named_classes
    assert dict(case.convention.class_colours)[5] == "#ff8000" and not case.notes


def test_a_header_settles_that_many_labels_are_classes(tmp_path):
    """Without it, these would be numbered objects, or probabilities."""
    names, rng = {label: f"organ {label}" for label in range(1, 118)}, np.random.default_rng(0)
    for highest in (30, 70, 117):
        labels = rng.permutation(np.arange(216) % (highest + 1)).reshape(6, 6, 6).astype(np.uint8)
        with_extensions(tmp_path / f"specks/s{highest}.nii.gz", labels, caret(names))
        large = np.kron(labels, np.ones((3, 3, 3), np.uint8))
        with_extensions(tmp_path / f"regions/s{highest}.nii.gz", large, caret(names))
    for folder in ("specks", "regions"):
        case = case_of(tmp_path / folder)
        assert dict(case.convention.class_names) == names
        assert len(np.unique(next(case.bands()).classes)) == 118


@pytest.mark.parametrize("scale", [1, 255])
def test_probabilities_under_a_copied_header_stay_probabilities(tmp_path, scale):
    p = probabilities(2, 16, 16)[1]
    values = p if scale == 1 else (255 * p).astype(np.uint8)
    case = case_of(with_extensions(tmp_path / "a.nii.gz", values, caret({1: "spleen"})))
    assert case.classes == 2


ENTITIES = '<!DOCTYPE CaretExtension [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]>'


@pytest.mark.parametrize(
    "text",
    [
        caret({1: "a"})[:-40],
        caret({"x": "a"}),
        caret({1: "a", "01": "b"}),
        caret({1: "a"}).replace("<CaretExtension>", ENTITIES + "<CaretExtension>&b;"),
        caret({1: "a" * 2**21}),
        None,
    ],
    ids=["cut", "key", "twice", "entities", "huge", "length"],
)
def test_a_damaged_table_costs_only_the_names(tmp_path, text):
    path = with_extensions(tmp_path / "a.nii", ORGANS, text or caret({1: "a"}))
    if text is None:
        content = path.read_bytes()
        path.write_bytes(content[:352] + struct.pack("<i", 2**31 - 16) + content[356:])
    case = case_of(path)
    assert not case.convention.class_names and "gives no names" in case.notes[0]


def test_headers_that_number_an_organ_differently_are_noted(tmp_path):
    path = with_extensions(tmp_path / "a.nii.gz", ORGANS, caret({1: "spleen", 5: "liver"}))
    truth = with_extensions(tmp_path / "truth/a.nii.gz", ORGANS, caret({5: "spleen", 1: "liver"}))
    assert "compared by number" in one(path, truth=truth)["note"]
