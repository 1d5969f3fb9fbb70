"""The page of an evaluation."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from dubio.evaluation.bootstrap import RESAMPLES
from dubio.evaluation.classifiers.findings import (
    are_of_classifiers,
    classifier_findings,
    error_findings,
    label_cautions,
    shift_findings,
)
from dubio.evaluation.classifiers.methods import DISTANCES, classifier_description
from dubio.evaluation.findings import METRIC_TITLES, findings, kind_findings, left_out_findings
from dubio.evaluation.methods import BY_KIND, MONITORS, description
from dubio.evaluation.splits import REFERENCE
from dubio.report import evaluation_grids as grids
from dubio.report.evaluation_charts import curve_charts, histogram_charts, split_colours
from dubio.report.evaluation_classifier import accuracy_grid, classifier_curves, reliability_charts
from dubio.report.evaluation_grids import Tables
from dubio.report.page import render
from dubio.table.classifier import CORRECT, ENTROPY, LABEL, PREDICTION

_TESTS = ("p_bootstrap_holm", "p_wilcoxon")
#: The scatter shows at most this many cases of each split.
_SCATTERED = 400


def evaluation_page(tables: Tables, other_pages: Mapping[str, str] | None = None) -> str:
    """Render the tables of one kind of model. A suite's other kinds have `other_pages`."""
    cases = tables["cases"]
    several = cases["dataset"].nunique() > 1
    template, particulars = ("evaluation.html", _of_segmenters)
    if are_of_classifiers(tables):
        template, particulars = ("evaluation_classifier.html", _of_classifiers)
    return render(
        template,
        several=several,
        other_pages=other_pages or {},
        sizes={
            name: rows["split"].value_counts(sort=False)
            for name, rows in cases.groupby("dataset", sort=False)
        },
        resamples=RESAMPLES,
        monitors=list(MONITORS),
        flags=grids.flag_grid(tables, several),
        gradual=grids.gradual_grid(tables, several),
        invalid=tables["invalid"].to_dict("records") if "invalid" in tables else [],
        **particulars(tables, several),
    )


def _of_segmenters(tables: Tables, several: bool) -> dict[str, Any]:
    cases = tables["cases"]
    methods = list(cases.columns.drop(["dataset", "split", "case", "dice"]))
    methods = [name for name in MONITORS if name in methods] + [m for m in methods if m not in MONITORS]
    histograms = tables["histograms"].groupby("dataset", sort=False) if "histograms" in tables else ()
    averages = set(tables["metrics"]["dice_average"]) - {""} if "metrics" in tables else set()
    axes = [*methods, "dice"] if cases["dice"].notna().any() else methods
    return {
        "findings": findings(tables),
        "kind_findings": kind_findings(tables),
        "left_out": left_out_findings(tables),
        "has_map": "histograms" in tables,
        "has_kinds": any(method in methods for method in BY_KIND.values()),
        "dice": " or ".join(sorted(averages)),
        "titles": {name: description(name) for name in methods},
        "metrics": {name: grids.metric_grid(tables, name, several) for name in ("auroc", "eaurc", "aurc")},
        "tests": {test: list(grids.test_grids(tables, test)) for test in (*_TESTS, "p_wilcoxon_resamples")},
        "kinds": grids.kind_grid(tables, several),
        "roc": list(curve_charts(tables, "roc", several)),
        "risk_coverage": list(curve_charts(tables, "risk_coverage", several)),
        "ablations": {
            name: list(grids.ablation_grids(tables, name, several)) for name in ("without", "alone")
        },
        "scalings": grids.scaling_grid(tables, several),
        "shapley": list(grids.shapley_grids(tables, several)),
        "histograms": {name: list(histogram_charts(rows)) for name, rows in histograms},
        "scatter": _scatter(cases, axes, ["mor", "eds"]),
    }


def _of_classifiers(tables: Tables, several: bool) -> dict[str, Any]:
    cases = tables["cases"]
    methods = list(cases.columns.drop(["dataset", "split", "case", PREDICTION, LABEL, CORRECT]))
    methods = [name for name in methods if name != "dice"]
    return {
        "findings": classifier_findings(tables),
        "shift_findings": shift_findings(tables),
        "error_findings": error_findings(tables),
        "left_out": left_out_findings(tables, noun=""),
        "cautions": label_cautions(tables),
        "titles": {name: classifier_description(name) for name in methods},
        "metrics": {name: grids.metric_grid(tables, name, several) for name in METRIC_TITLES},
        "roc": list(classifier_curves(tables, "roc", several)),
        "risk_coverage": list(classifier_curves(tables, "risk_coverage", several)),
        "tests": {test: list(grids.test_grids(tables, test)) for test in _TESTS},
        "accuracy": accuracy_grid(tables, several),
        "reliability": list(reliability_charts(tables, several)),
        # A reference case is among its own neighbours, so its distances would mislead.
        "scatter": _scatter(cases[cases["split"] != REFERENCE], methods, [ENTROPY, DISTANCES[0]]),
    }


def _scatter(cases: pd.DataFrame, axes: list[str], preferred: list[str]) -> dict[str, Any]:
    """The points of the scatter plot, whose axes the reader chooses."""
    sets = []
    for dataset, rows in cases.groupby("dataset", sort=False):
        colours = split_colours(list(dict.fromkeys([REFERENCE, *rows["split"]])))
        for split, some in rows.groupby("split", sort=False):
            some = some.sample(min(len(some), _SCATTERED), random_state=0)
            values = [[float(f"{v:.4g}") if pd.notna(v) else None for v in some[axis]] for axis in axes]
            sets.append(
                {"dataset": dataset, "split": split, "colour": colours[split]}
                | {"cases": list(some["case"]), "values": values}
            )
    start = preferred if set(preferred) <= set(axes) else axes[-2:]
    return {"axes": axes, "start": start, "sets": sets, "most": _SCATTERED}
