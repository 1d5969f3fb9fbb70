"""The file that `--names` gives."""

import json

import pandas as pd
import pytest

from dubio.evaluation.entries import Entry
from dubio.evaluation.suite import read_suite
from dubio.sources.class_names import read_names
from dubio.sources.classifiers.labels import named_classes
from dubio.sources.options import ReadOptions
from tests.refusals import refused

ODD = ["11", "NA", "=1+1", "<b>x", "a.b", "left, upper", "Nebenhöhle", "007", "1.50", "None", "label", "case"]


def written(path, text):
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


@pytest.mark.parametrize(
    "text",
    [
        "label,name,colour\n1,liver,#FF0000\n2,spleen,\n",
        "\ufeffLabel;Name;Color\r\n1;liver;#ff0000\r\n;;\r\n2;spleen\r\n",
        'My classes\n\n"name"\t"label"\t"color"\nspleen\t2,00\t\n liver \t1.0\t#ff0000',
        ",label, name, colour, remark\r0,1, liver, #ff0000, large\r1,2, spleen,,\r",
        "label,name,colour\n1,liver,#ff0000\nlabel,name,colour\n2,spleen,\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert read_names(written(tmp_path / "names.csv", text)) == ({1: "liver", 2: "spleen"}, {1: "#ff0000"})


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
def test_names_stay_text(tmp_path, suffix):
    frame, path = pd.DataFrame({"label": range(len(ODD)), "name": ODD}), tmp_path / f"names{suffix}"
    if suffix == ".parquet":
        pytest.importorskip("pyarrow")
        frame.to_parquet(path)
    else:
        frame.to_csv(path, sep="," if suffix == ".csv" else "\t", index=False)
    assert read_names(path).names == dict(enumerate(ODD))


@pytest.mark.parametrize(
    ("dataset", "names"),
    [
        ({"labels": {"background": 0, "11": 1, "ignore": 2}}, ["background", "11"]),
        ({"labels": {"0": "background", "1": "11"}}, ["background", "11"]),
        (
            {
                "labels": {"background": 0, "whole": [1, 2, 3], "core": [2, 3], "enhancing": 3},
                "regions_class_order": [1, 2, 3],
            },
            ["background", "whole without core", "core without enhancing", "enhancing"],
        ),
    ],
)
def test_dataset_json(tmp_path, dataset, names):
    assert read_names(written(tmp_path / "dataset.json", json.dumps(dataset))) == (dict(enumerate(names)), {})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "\ufeffbackground\r\nleft kidney\r\n12th rib\r\n\r\n"),
        ("a.txt", "# organs\n2 12th rib\n\n1\tleft kidney\n0: background"),
        ("a.txt", "label,name\n0,background\n1,left kidney\n2,12th rib\n"),
        ("a.json", '["background", "left kidney", "12th rib"]'),
        ("a.json", '{"2": "12th rib", "1": "left kidney", "0": "background"}'),
        ("a.json", '{"12th rib": 2, "left kidney": 1, "background": 0}'),
    ],
)
def test_lists_as_people_keep_them(tmp_path, name, text):
    names = read_names(written(tmp_path / name, text)).names
    assert names == {0: "background", 1: "left kidney", 2: "12th rib"}


def test_a_list_need_not_count_from_0_if_the_background_does_not(tmp_path):
    with refused("is label 0 or 1. Give each name its label"):
        read_names(written(tmp_path / "a.txt", "background\ncell\n"), background=1)


def test_a_classifiers_list_is_in_the_order_of_its_outputs(tmp_path):
    options = ReadOptions(names=written(tmp_path / "a.txt", "cat\ndog\n"))
    assert named_classes(None, 2, options) == (["cat", "dog"], ["0", "1"], {0: 0, 1: 1})
    assert named_classes(["2", "1"], 2, options) == (["cat", "dog"], ["2", "1"], {2: 0, 1: 1})
    with refused("lists 2 names, and the classifier has 3 classes"):
        named_classes(None, 3, options)
    assert named_classes(["cat", "dog"], 2, options).numbers == {0: 0, 1: 1}
    with refused("line 1 is 'cat', where the classifier's outputs have 'dog'"):
        named_classes(["dog", "cat"], 2, options)
    cranes = ReadOptions(names=written(tmp_path / "c.txt", "crane\rtype 2\rcrane"))
    assert named_classes(None, 3, cranes).names == ["crane (0)", "type 2", "crane (2)"]
    # Folders named by numbers are sorted as text.
    as_sorted = written(tmp_path / "b.txt", "\n".join(sorted(map(str, range(11)))))
    with refused("line 3 is '10', where the classifier's outputs have '2'"):
        named_classes(None, 11, ReadOptions(names=as_sorted))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "label,name\n1,a\n1,b\n", "line 3: label 1 is named twice"),
        ("a.csv", "label,name\n1,a\n2,a\n", "line 3: labels 1 and 2 are both named 'a'"),
        ("a.csv", "label,name\n1,\n", "line 2: label 1 has no name"),
        ("a.csv", "label,name\n,a\n", "line 2 names no label"),
        ("a.csv", "label,name\n1.5,a\n", "'1.5' is no whole number"),
        ("a.csv", "label,name\n1.000,a\n", "'1.000' is no whole number"),
        ("a.csv", "label,name\n1,left, upper\n", "Put quotes around"),
        ("a.csv", "label,name,colour\n1,a,red\n", "#rrggbb"),
        ("a.csv", "label,name,colour,color\n1,a,,\n", "two columns named 'colour'"),
        ("a.csv", "label,organ\n1,a\n", "no column `name`"),
        ("a.csv", "1,a\n2,b\n", "no header with a column `label`"),
        ("a.csv", "label,name\n", "names no class"),
        ("a.csv", "", "is empty"),
        ("a.csv", "label,name\n1,é\n".encode("cp1252"), "not UTF-8"),
        ("a.xlsx", "PK", "CSV UTF-8"),
        ("a.json", "{", "not readable JSON"),
        ("a.json", '{"name": "a"}', 'no entry "labels"'),
        ("a.json", '{"1": 2, "2": 1}', 'no entry "labels"'),
        ("a.json", '{"1": "a", "1": "b"}', "label 1 is named twice"),
        ("a.json", '["liver", "spleen"]', "'liver', is label 0 or 1"),
        ("a.txt", "liver\nspleen\n", "'liver', is label 0 or 1. If it is 1, put the name \"background\""),
        ("a.txt", "background\n\nspleen\n", "line 2: label 1 has no name"),
        ("a.txt", "background\n# organs\nspleen\n", "line 2 may be a comment"),
        ("a.txt", "id organ\n1 liver\n2 spleen\n", "line 1: 'id organ' is not a label and a name"),
        ("a.txt", "1 liver 255 0 0 255\n", "is not a label and a name alone"),
        ("a.txt", "1: 'liver',\n", "is not a label and a name alone"),
        ("a.txt", "1 é\n".encode("cp1252"), "not UTF-8"),
        ("a.txt", "\n", "names no class"),
        ("a.txt", "cat,1\ndog,0\n", "numbers its names in another order"),
        ("a.txt", "2. cat\n1. dog\n", "numbers its names in another order"),
        ("a.json", '{"labels": {"a": 1, "b": 1}}', "label 1 is named twice"),
        ("a.json", '{"labels": {"a": 1.5}}', "no whole number"),
        ("a.csv", None, "Check the path of --names"),
    ],
)
def test_faults_are_refused(tmp_path, name, text, cause):
    with refused(f"{name}: .*{cause}"):
        read_names(tmp_path / name if text is None else written(tmp_path / name, text))


def test_a_suite_finds_the_file_beside_it(tmp_path):
    suite = written(tmp_path / "suite.toml", 'names = "n.csv"\n[datasets.a]\nreference = "r"\ntest = "t"\n')
    (entry,) = read_suite(suite, Entry(name="data", options=ReadOptions()))
    assert entry.options.names == str(tmp_path / "n.csv")
