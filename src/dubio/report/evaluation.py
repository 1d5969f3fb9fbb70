"""The page of an evaluation."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from dubio.evaluation.bootstrap import RESAMPLES
from dubio.evaluation.findings import findings, kind_findings, left_out_findings
from dubio.evaluation.methods import BY_KIND, MONITORS, description
from dubio.report import evaluation_grids as grids
from dubio.report.evaluation_charts import curve_charts, histogram_charts, split_colours
from dubio.report.page import render

_TESTS = ("p_bootstrap_holm", "p_wilcoxon", "p_wilcoxon_resamples")
#: The scatter shows at most this many cases of each split.
_SCATTERED = 400


def evaluation_page(tables: Mapping[str, pd.DataFrame]) -> str:
    """Render the tables that `dubio.evaluate` returns."""
    cases = tables["cases"]
    several = cases["dataset"].nunique() > 1
    methods = list(cases.columns.drop(["dataset", "split", "case", "dice"]))
    methods = [name for name in MONITORS if name in methods] + [m for m in methods if m not in MONITORS]
    histograms = tables["histograms"].groupby("dataset", sort=False) if "histograms" in tables else ()
    averages = set(tables["metrics"]["dice_average"]) - {""} if "metrics" in tables else set()
    return render(
        "evaluation.html",
        findings=findings(tables),
        kind_findings=kind_findings(tables),
        left_out=left_out_findings(tables),
        has_map="histograms" in tables,
        has_kinds=any(method in methods for method in BY_KIND.values()),
        several=several,
        sizes={
            name: rows["split"].value_counts(sort=False)
            for name, rows in cases.groupby("dataset", sort=False)
        },
        resamples=RESAMPLES,
        dice=" or ".join(sorted(averages)),
        titles={name: description(name) for name in methods},
        monitors=list(MONITORS),
        metrics={name: grids.metric_grid(tables, name, several) for name in ("auroc", "eaurc", "aurc")},
        tests={test: list(grids.test_grids(tables, test)) for test in _TESTS},
        kinds=grids.kind_grid(tables, several),
        flags=grids.flag_grid(tables, several),
        roc=list(curve_charts(tables, "roc", several)),
        risk_coverage=list(curve_charts(tables, "risk_coverage", several)),
        ablations={name: list(grids.ablation_grids(tables, name, several)) for name in ("without", "alone")},
        scalings=grids.scaling_grid(tables, several),
        shapley=list(grids.shapley_grids(tables, several)),
        gradual=grids.gradual_grid(tables, several),
        histograms={name: list(histogram_charts(rows)) for name, rows in histograms},
        scatter=_scatter(cases, [*methods, "dice"] if cases["dice"].notna().any() else methods),
        invalid=tables["invalid"].to_dict("records") if "invalid" in tables else [],
    )


def _scatter(cases: pd.DataFrame, axes: list[str]) -> dict[str, Any]:
    """The points of the scatter plot, whose axes the reader chooses."""
    sets = []
    for dataset, rows in cases.groupby("dataset", sort=False):
        colours = split_colours(list(rows["split"].unique()))
        for split, some in rows.groupby("split", sort=False):
            some = some.sample(min(len(some), _SCATTERED), random_state=0)
            values = [[float(f"{v:.4g}") if pd.notna(v) else None for v in some[axis]] for axis in axes]
            sets.append(
                {"dataset": dataset, "split": split, "colour": colours[split]}
                | {"cases": list(some["case"]), "values": values}
            )
    start = ["mor", "eds"] if {"mor", "eds"} <= set(axes) else axes[-2:]
    return {"axes": axes, "start": start, "sets": sets, "most": _SCATTERED}
