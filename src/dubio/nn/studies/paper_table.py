"""A study's table in the single-pass paper's layout, as Markdown."""

import math
import re
from collections.abc import Sequence

import pandas as pd

#: Each of that paper's metrics: its heading, its factor, and whether higher is better.
COLUMNS = {
    "accuracy": ("Accuracy", 100, True),
    "brier_paper": ("Brier score", 1, False),
    "ood_auroc_predictive": ("OOD Pred.", 100, True),
    "ood_auroc_epistemic": ("OOD Epis.", 100, True),
    "shifted_accuracy": ("Shifted accuracy", 100, True),
    "spread": ("Spread", 100, True),
}
LEGEND = (
    "Mean ± standard error over seeds, times 100. The Brier score is the single-pass paper's, from 0 to "
    "141.4. Each method's best mean is bold, even where it leads by less than the error."
)
OOD_LEGEND = " OOD is the AUROC of predictive or epistemic uncertainty, averaged over: {}."


def _as_text(name: object) -> str:
    """A user's words, with nothing left that Markdown would act on."""
    return re.sub(r"([\\`*_\[\]<>|&~#$])", r"\\\1", " ".join(str(name).split()))


def _cells(rows: pd.DataFrame, metric: str) -> list[str]:
    """One method's column. Means that print alike are all bold, or none is."""
    _, factor, higher_is_better = COLUMNS[metric]
    means, errors = (factor * rows[metric]).round(2), factor * rows[f"{metric}_se"]
    best = means.max() if higher_is_better else means.min()
    cells = []
    for mean, error in zip(means, errors, strict=True):
        text = " ± ".join(f"{value:.2f}" for value in (mean, error) if not math.isnan(value)) or "–"
        cells.append(f"**{text}**" if mean == best and len(rows) > 1 else text)
    return cells


def _variant(row: pd.Series) -> str:
    notes = [row["chosen"]] if row["chosen"] else []
    if row["diverged"]:
        notes.append(f"{row['diverged']} of {row['runs'] + row['diverged']} diverged")
    return _as_text(row["variant"] + (f" ({'; '.join(notes)})" if notes else ""))


def as_markdown(table: pd.DataFrame, title: str, ood_sets: Sequence[str] = ()) -> str:
    """A block of rows for each method, and a column for each of `COLUMNS` that the study has."""
    metrics = [metric for metric in COLUMNS if metric in table and table[metric].notna().any()]
    headings = [f"{COLUMNS[metric][0]} ({'↑' if COLUMNS[metric][2] else '↓'})" for metric in metrics]
    lines = [["Method", "Variant", *headings], ["---", "---", *["--:"] * len(metrics)]]
    for recipe, rows in table.groupby("recipe", sort=False):
        methods = [_as_text(recipe), *[""] * (len(rows) - 1)]
        variants = [_variant(row) for _, row in rows.iterrows()]
        lines += map(list, zip(methods, variants, *(_cells(rows, name) for name in metrics), strict=True))
    body = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    legend = LEGEND + (OOD_LEGEND.format(_as_text(", ".join(ood_sets))) if ood_sets else "")
    return f"# {_as_text(title)}\n\n{body}\n{legend}\n"
