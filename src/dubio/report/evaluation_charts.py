"""The evaluation page's line charts, as geometry for its SVG template.

A page holds about a hundred of them, which Matplotlib would take longer to draw than the evaluation takes.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dubio.evaluation.methods import BY_KIND, MONITORS
from dubio.report.evaluation_grids import heading
from dubio.report.page import PALETTE

#: These follow the theme. The palette is legible on both.
GREY, INK, _BROWN, _PURPLE = "var(--faint)", "var(--ink)", "var(--brown)", "var(--purple)"
_KIND_COLOURS = dict(zip(BY_KIND.values(), (INK, _BROWN, _PURPLE, "#1fa8c9"), strict=True))
_MARGINS = 46, 8, 14, 36  # left, top, right, bottom
_POINTS = 200


@dataclass(frozen=True)
class Line:
    name: str
    x: np.ndarray
    y: np.ndarray
    colour: str = GREY
    #: A class of the stylesheet: "line", "faint", "area" or "dotted".
    style: str = "faint"


@dataclass(frozen=True)
class Chart:
    title: str
    labels: tuple[str, str]
    size: tuple[int, int]
    x_range: tuple[float, float]
    y_top: float
    lines: list[Line]
    #: Room above the plotting area.
    headroom: int = 0

    @property
    def box(self) -> tuple[int, int, int, int]:
        """The plotting area's left, top, right and bottom."""
        left, top, right, bottom = _MARGINS
        return left, top + self.headroom, self.size[0] - right, self.size[1] - bottom

    def _x(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self.x_range, self.box[::2])

    def _y(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, (0, self.y_top), (self.box[3], self.box[1]))

    def place(self, x: float, y: float) -> tuple[float, float]:
        return round(float(self._x(np.array(x))), 1), round(float(self._y(np.array(y))), 1)

    def points(self, line: Line) -> str:
        kept = np.linspace(0, len(line.x) - 1, min(len(line.x), _POINTS)).round().astype(int)
        pairs = zip(self._x(line.x[kept]).tolist(), self._y(line.y[kept]).tolist(), strict=True)
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in pairs)

    def ticks(self, axis: str) -> list[tuple[float, str]]:
        low, high = self.x_range if axis == "x" else (0, self.y_top)
        power = 10 ** math.floor(math.log10((high - low) / 5))
        step = next(power * each for each in (1, 2, 5, 10) if (high - low) / (power * each) <= 5.001)
        values = step * np.arange(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        places = (self._x if axis == "x" else self._y)(values).round(1)
        return [(place, f"{value:.6g}") for place, value in zip(places.tolist(), values, strict=True)]


def curves_by_setting(
    tables: Mapping[str, pd.DataFrame], name: str, several: bool
) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    """Each setting's title, with the x and y of each method's curve in the table of this name."""
    if name not in tables:
        return
    for title, table in tables[name].groupby(heading(tables[name], "shift", several), sort=False):
        curves = {str(method): rows.iloc[:, -2:].to_numpy().T for method, rows in table.groupby("method")}
        yield str(title), curves


def curve_charts(tables: Mapping[str, pd.DataFrame], name: str, several: bool) -> Iterator[Chart]:
    """One chart for each setting: the monitors and the best single score in colour, the rest in grey."""
    if name not in tables:
        return
    is_roc, metrics = name == "roc", tables["metrics"]
    singles = metrics[~metrics["method"].isin(MONITORS)]
    singles = singles.sort_values("auroc" if is_roc else "eaurc", ascending=not is_roc, kind="stable")
    best = singles["method"].groupby(heading(singles, "shift", several)).first()
    labels = ("Share of test cases flagged", "Share of shifted cases flagged")
    labels = labels if is_roc else ("Share of cases accepted", "Mean 1 − Dice of those")
    for title, curves in curves_by_setting(tables, name, several):
        colours = _KIND_COLOURS | {"gmm_all": PALETTE[2], best.get(title, ""): PALETTE[3]}
        colours |= {"priority": PALETTE[1], "novelty": PALETTE[0]}
        lines = [Line(method, x, y) for method, (x, y) in curves.items() if method not in colours]
        for method in [name for name in colours if name in curves]:
            x, y = curves[method]
            lines.append(Line(method, x, y, colours[method], "dotted" if method in _KIND_COLOURS else "line"))
        top = 1.0 if is_roc else max(1e-3, 1.05 * max(risk.max() for _, risk in curves.values()))
        yield Chart(title, labels, (360, 280), (0, 1), top, lines)


def split_colours(splits: Sequence[str]) -> dict[str, str]:
    """Grey for the reference, which comes first, then the palette."""
    return {splits[0]: "#7d8896"} | {name: PALETTE[i % len(PALETTE)] for i, name in enumerate(splits[1:])}


def histogram_charts(table: pd.DataFrame) -> Iterator[Chart]:
    """One chart for each score of a data set."""
    for score, rows in table.groupby("score", sort=False):
        cases, lines = rows[rows["kind"] == "cases"], []
        colours = split_colours(list(cases["series"].unique()))
        for (kind, name), bins in rows.groupby(["kind", "series"], sort=False):
            left, right, density = bins[["left", "right", "density"]].to_numpy().T
            if kind == "cases":
                x = np.repeat(np.append(left, right[-1]), 2)
                lines.append(Line(name, x, np.pad(np.repeat(density, 2), 1), colours[name], "area"))
            elif name == "gmm_alone":
                lines.append(Line("mixture of this score alone", (left + right) / 2, density, INK, "line"))
            else:
                lines.append(Line("gmm_all's marginal", (left + right) / 2, density, INK, "dotted"))
        span = rows["left"].min(), rows["right"].max()
        yield Chart(str(score), ("", "Density"), (270, 170), span, 1.3 * cases["density"].max(), lines)
