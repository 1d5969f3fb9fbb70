"""A monitor fitted on a live sampler's rows also judges rows that have no epistemic scores."""

import pandas as pd
import pytest

import dubio
from tests.monitor.tables import SCORES, table

EPISTEMIC = [f"epistemic_{name}" for name in SCORES]


def sampled(size, seed):
    return table(size, seed, scores=SCORES + EPISTEMIC).assign(samples=8)


@pytest.fixture(scope="module")
def monitor():
    return dubio.Monitor.fit(sampled(200, 0))


@pytest.mark.parametrize("dropped", [[], EPISTEMIC], ids=["live", "files"])
def test_drift_survives_rounding_and_a_file(monitor, dropped, tmp_path):
    checked = monitor.check(sampled(100, 1).drop(columns=dropped))
    checked.round(4).to_csv(tmp_path / "checked.csv", index=False)
    drift = monitor.drift(checked)
    assert not drift.drifted
    assert monitor.drift(checked.round(4)).p_value == pytest.approx(drift.p_value, abs=0.01)
    assert monitor.drift(tmp_path / "checked.csv").p_value == pytest.approx(drift.p_value, abs=0.01)


def test_drift_refuses_novelties_on_two_scales(monitor):
    new = sampled(20, 1)
    with pytest.raises(dubio.InputError, match="with and without an epistemic map"):
        monitor.drift(pd.concat([monitor.check(new), monitor.check(new.drop(columns=EPISTEMIC))]))


def test_the_report_says_that_epistemic_scores_were_missing(monitor, tmp_path):
    dubio.review(sampled(20, 1).drop(columns=EPISTEMIC), monitor=monitor, output=tmp_path)
    assert "no epistemic map" in (tmp_path / "report.html").read_text(encoding="utf-8")
