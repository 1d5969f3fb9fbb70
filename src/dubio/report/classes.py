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
    """Rows for the whole case, most uncertain first after any class that the prediction missed altogether.

    With no map, those with the lowest Dice come first, or else the largest.
    """
    if view.labels is None:
        return {"rows": [], "omitted": 0}
    has_map = view.uncertainty is not None
    values = np.broadcast_to(0.0, view.labels.size) if view.uncertainty is None else view.uncertainty.ravel()
    totals = _totals(values, view.labels.ravel()).drop([view.ignore], errors="ignore")
    figures = pd.DataFrame(
        {"share": totals["size"] / totals["size"].sum(), "mean": totals["sum"] / totals["size"]}
    )
    dice: dict[int, float] = {}
    if view.truth is not None:
        counts = DiceCounts(background=view.background, ignore=view.ignore)
        counts.add(view.labels if view.judged is None else view.judged, view.truth)
        dice = counts.by_class()
    if has_map:
        ordered = figures.sort_values("mean", ascending=False, kind="stable")
    else:
        by_size = figures.sort_values("share", ascending=False, kind="stable")
        ordered = by_size.loc[sorted(by_size.index, key=lambda label: dice.get(label, np.inf))]
    predicted = ordered.head(MOST_CLASSES)
    missed = sorted(set(dice) - set(figures.index))
    rows = [_row(view, label, 0.0, None, dice) for label in missed[: MOST_CLASSES // 3]]
    for label, share, mean in predicted.itertuples():
        rows.append(_row(view, int(label), share, mean if has_map else None, dice))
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
        "colour": None if background else class_colour(label, view.class_colours),
        "share": share,
        "mean": mean,
        "dice": dice.get(label),
    }
