"""What the page of a classifier's evaluation shows of its labels: accuracy, reliability and risk."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dubio.evaluation.classifiers.methods import BASELINE, IDEAL
from dubio.evaluation.methods import DEFAULT_MONITOR
from dubio.report.evaluation_charts import GREY, INK, Chart, Line, curves_by_setting
from dubio.report.evaluation_grids import Cell, Grid, Tables, figure_cell, heading
from dubio.report.page import PALETTE

_FIGURES = {"accuracy": "Accuracy", "brier": "Brier score", "calibration_error": "Calibration error"}
_SIZE = 360, 280


def accuracy_grid(tables: Tables, several: bool) -> Grid | None:
    if "accuracy" not in tables:
        return None
    table, rows = tables["accuracy"], {}
    for title, row in zip(heading(table, "split", several), table.to_dict("records"), strict=True):
        counts = [Cell(f"{row[name]:,}") for name in ("labelled", "errors")]
        rows[title] = [*counts, Cell(f"{row['confidence']:.3f}"), *(figure_cell(row, n, 0) for n in _FIGURES)]
    return Grid("", ["Labelled", "Errors", "Mean confidence", *_FIGURES.values()], rows)


@dataclass(frozen=True)
class Bin:
    """A point of a reliability diagram, in the chart's own coordinates."""

    x: float
    y: float
    radius: float
    #: The middle of the bin, where its count stands.
    middle: float
    cases: int
    hint: str


def reliability_charts(tables: Tables, several: bool) -> Iterator[tuple[Chart, list[Bin]]]:
    """For each labelled split, accuracy against confidence, and the bins that hold any case."""
    if "reliability" not in tables:
        return
    table, ends = tables["reliability"], np.array([0.0, 1.0])
    table = table[table["cases"] > 0]
    for title, rows in table.groupby(heading(table, "split", several), sort=False):
        lines = [
            Line("calibrated", ends, ends, "var(--grey)", "dotted"),
            Line(
                "this model", rows["confidence"].to_numpy(), rows["accuracy"].to_numpy(), PALETTE[0], "line"
            ),
        ]
        labels = "Confidence: the largest probability", "Share of predictions that are right"
        chart = Chart(str(title), labels, (360, 320), (0, 1), 1, lines, headroom=40)
        yield chart, [_bin(chart, row, rows["cases"].max()) for _, row in rows.iterrows()]


def _bin(chart: Chart, row: pd.Series, most: int) -> Bin:
    x, y = chart.place(row["confidence"], row["accuracy"])
    middle, _ = chart.place((row["left"] + row["right"]) / 2, 0)
    hint = f"Cases: {row['cases']:,}; confidence {row['confidence']:.3f}; accuracy {row['accuracy']:.3f}"
    return Bin(x, y, round(2 + 5 * (row["cases"] / most) ** 0.5, 1), middle, row["cases"], hint)


def classifier_curves(tables: Tables, name: str, several: bool) -> Iterator[Chart]:
    """One chart for each setting: the monitor, the baseline and the ideal order in colour."""
    labels = ("Share of test cases flagged", "Share of shifted cases flagged")
    labels = labels if name == "roc" else ("Share of cases accepted", "Share of those that are wrong")
    colours = {IDEAL: INK, BASELINE: PALETTE[2]} | dict(zip(DEFAULT_MONITOR, PALETTE, strict=False))
    for title, curves in curves_by_setting(tables, name, several):
        lines = [Line(method, x, y, GREY) for method, (x, y) in curves.items() if method not in colours]
        for method in [each for each in colours if each in curves]:
            x, y = curves[method]
            lines.append(Line(method, x, y, colours[method], "dotted" if method == IDEAL else "line"))
        # One early error would otherwise set the scale, since the risk of one wrong case is 1.
        top = 1.0 if name == "roc" else min(1.0, 1.05 * max(y[x >= 0.1].max() for x, y in curves.values()))
        yield Chart(title, labels, _SIZE, (0, 1), top, lines)
