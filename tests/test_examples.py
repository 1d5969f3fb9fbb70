import re
import runpy
from pathlib import Path

import pandas as pd
import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)

    def run(name):
        return runpy.run_path(EXAMPLES / name), capsys.readouterr().out

    return run


def test_monitor_my_model(run):
    pytest.importorskip("torch")
    checked = run("monitor_my_model.py")[0]["checked"]
    assert checked.case[checked.flagged].tolist() == ["noisy_1", "noisy_2"]
    review = pd.read_csv("my-model/review/review.csv")
    assert sorted(review.case[review.flagged]) == ["noisy_1", "noisy_2"]


def test_add_a_head(run):
    pytest.importorskip("torch")
    figures = re.findall(r"([\d.]+) on the spoilt half, ([\d.]+)", run("add_a_head.py")[1])
    assert len(figures) == 2
    assert all(float(spoilt) > 2 * float(rest) for spoilt, rest in figures)


def test_add_a_score(run):
    _, printed = run("add_a_score.py")
    assert "The monitor reads: avg qfr doubtful_objects" in printed
    assert re.search(r"unsure +True", printed)
