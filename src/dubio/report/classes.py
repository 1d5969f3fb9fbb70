"""A case's figures for each class: its share of the pixels, its uncertainty and its Dice."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dubio.report.layers import class_colour
from dubio.scores.dice import DiceCounts

if TYPE_CHECKING:
    from dubio.cases.view import CaseView

#: An instance mask has thousands of labels. The most uncertain ones are listed.
MOST_CLASSES = 30
PIECE = 1 << 22


def class_figures(view: "CaseView") -> dict[str, Any]:
    """Rows for the whole case, most uncertain first after any class that the prediction missed altogether."""
    if view.labels is None:
        return {"rows": [], "omitted": 0}
    totals = _totals(view.uncertainty.ravel(), view.labels.ravel()).drop([view.ignore], errors="ignore")
    figures = pd.DataFrame(
        {"share": totals["size"] / totals["size"].sum(), "mean": totals["sum"] / totals["size"]}
    )
    dice: dict[int, float] = {}
    if view.truth is not None:
        counts = DiceCounts(background=view.background, ignore=view.ignore)
        counts.add(view.labels, view.truth)
        dice = counts.by_class()
    predicted = figures.sort_values("mean", ascending=False, kind="stable").head(MOST_CLASSES)
    missed = sorted(set(dice) - set(figures.index))
    rows = [_row(view, label, 0.0, None, dice) for label in missed[: MOST_CLASSES // 3]]
    rows += [_row(view, int(label), share, mean, dice) for label, share, mean in predicted.itertuples()]
    return {"rows": rows, "omitted": len(figures) + len(missed) - len(rows)}


def _totals(values: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    """Each label's pixel count and summed uncertainty, a piece at a time to bound the memory."""
    pieces = [
        pd.Series(values[start : start + PIECE], dtype=np.float64)
        .groupby(labels[start : start + PIECE].astype(np.int64))
        .agg(["size", "sum"])
        for start in range(0, values.size, PIECE)
    ]
    return pd.concat(pieces).groupby(level=0).sum()


def _row(
    view: "CaseView", label: int, share: float, mean: float | None, dice: dict[int, float]
) -> dict[str, Any]:
    background = label == view.background
    return {
        "name": view.class_names.get(label, "background" if background else f"class {label}"),
        "colour": None if background else class_colour(label),
        "share": share,
        "mean": mean,
        "dice": dice.get(label),
    }
