"""The file that `--names` gives."""

import json

import pandas as pd
import pytest

from dubio.evaluation.entries import Entry
from dubio.evaluation.suite import read_suite
from dubio.sources.class_names import read_names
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
        ("a.json", '{"1": "a"}', 'no entry "labels"'),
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
