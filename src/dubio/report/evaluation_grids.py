"""The evaluation page's coloured tables."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dubio.evaluation.findings import DECIMALS, METRIC_TITLES
from dubio.evaluation.flagged import FLAGGED_BY
from dubio.evaluation.methods import BY_KIND
from dubio.evaluation.splits import NO_SHIFT

_LEVEL = 0.05

Tables = Mapping[str, pd.DataFrame]
Row = dict[str, Any]


@dataclass(frozen=True)
class Cell:
    text: str = ""
    #: From −1 (orange, worse) through 0 (white) to 1 (blue, better).
    tone: float = 0.0
    small: str = ""
    hint: str = ""


@dataclass(frozen=True)
class Grid:
    title: str
    columns: list[str]
    rows: dict[str, list[Cell]]


def heading(table: pd.DataFrame, column: str, several: bool) -> pd.Series:
    """A name for each row's setting, split or series, with its data set's name if there are several."""
    names = table[column].replace(NO_SHIFT, "test alone") if column == "shift" else table[column]
    return table["dataset"] + " · " + names if several else names


def _grid(
    title: str, table: pd.DataFrame, rows: pd.Series, columns: pd.Series, cell: Callable[[Row], Cell]
) -> Grid:
    cells = {
        (r, c): cell(record) for r, c, record in zip(rows, columns, table.to_dict("records"), strict=True)
    }
    across = list(dict.fromkeys(columns))
    return Grid(title, across, {r: [cells.get((r, c), Cell()) for c in across] for r in dict.fromkeys(rows)})


def figure_cell(row: Row, name: str, tone: float) -> Cell:
    value, low, high, std = (f"{row[name + end]:.{DECIMALS[name]}f}" for end in ("", "_low", "_high", "_std"))
    return Cell(value, tone, f"± {std}", f"95% interval: {low} to {high}")


def _auroc(row: Row) -> Cell:
    return figure_cell(row, "auroc", 2 * row["auroc"] - 1)


def metric_grid(tables: Tables, metric: str, several: bool) -> Grid | None:
    """Methods by their mean. White is chance for AUROC, and the setting's mean for the others."""
    if "metrics" not in tables or tables["metrics"][metric].isna().all():
        return None
    table = tables["metrics"].dropna(subset=metric)
    columns = heading(table, "shift", several)
    if metric in ("auroc", "error_auroc"):
        tones = 2 * table[metric] - 1
    else:
        gains = table[metric].groupby(columns).transform("mean") - table[metric]
        tones = gains / gains.abs().groupby(columns).transform("max").clip(lower=1e-9)
    table = table.assign(tone=tones)
    grid = _grid(
        METRIC_TITLES[metric], table, table["method"], columns, lambda r: figure_cell(r, metric, r["tone"])
    )
    ranks = tables["ranks"][tables["ranks"]["metric"] == metric].set_index("method")
    overall = {
        name: [Cell(f"{r['mean']:.{DECIMALS[metric]}f}"), Cell(f"{r['mean_rank']:.1f}")]
        for name, r in ranks.iterrows()
    }
    rows = {name: grid.rows[name] + overall.get(name, [Cell()] * 2) for name in {**overall, **grid.rows}}
    if len(grid.columns) == 1:
        return Grid(grid.title, grid.columns, {name: grid.rows[name] for name in rows})
    return Grid(grid.title, [*grid.columns, "Mean", "Mean rank"], rows)


def kind_grid(tables: Tables, several: bool) -> Grid | None:
    """The default monitor on each split, whole and by each kind: its AUROC, and the share that it flags."""
    if "roc" not in tables:
        return None
    columns = {"All evidence": ("novelty", "flagged")}
    for kind, method in BY_KIND.items():
        if method in tables["cases"]:
            columns[kind.capitalize()] = method, FLAGGED_BY[kind]
    aurocs = {(r["dataset"], r["shift"], r["method"]): r for r in tables["metrics"].to_dict("records")}
    flags = {(r["dataset"], r["split"]): r for r in tables.get("flags", pd.DataFrame()).to_dict("records")}
    splits = tables["cases"][["dataset", "split"]].drop_duplicates()
    rows = {}
    for title, dataset, split in zip(heading(splits, "split", several), *splits.to_numpy().T, strict=True):
        cells = [
            _kind_cell(aurocs.get((dataset, split, method)), flags.get((dataset, split), {}).get(flagged))
            for method, flagged in columns.values()
        ]
        if cells[0] != Cell():
            rows[title] = cells
    return Grid("The default monitor: AUROC, and the share flagged", list(columns), rows)


def _kind_cell(row: Row | None, flagged: float | None) -> Cell:
    share = "" if pd.isna(flagged) else f"{flagged:.0%} flagged"
    return replace(Cell() if row is None else _auroc(row), small=share)


def test_grids(tables: Tables, test: str) -> Iterator[Grid]:
    """For AUROCs and E-AURC, the p-values that the row's method beats the column's."""
    for metric in ("auroc", "eaurc", "error_auroc") if "comparisons" in tables else ():
        pairs = tables["comparisons"][tables["comparisons"]["metric"] == metric]
        cells = {(row["method"], row["other"]): _test_cell(row, test) for row in pairs.to_dict("records")}
        order = list(tables["ranks"].loc[tables["ranks"]["metric"] == metric, "method"])
        if order:
            rows = {one: [cells.get((one, other), Cell()) for other in order] for one in order}
            yield Grid(METRIC_TITLES[metric], order, rows)


def _test_cell(row: Row, test: str) -> Cell:
    p_value = row[test]
    hint = (
        f"{row['method']} gains {row['gain']:.4f} on {row['other']}; "
        f"95% interval: {row['gain_low']:.4f} to {row['gain_high']:.4f}"
    )
    return Cell(_narrow(p_value), 0.8 * (p_value <= _LEVEL), hint=hint)


def _narrow(p_value: float) -> str:
    """With no leading zero, since the grid has a column for each method."""
    if p_value < 0.001:
        return "<.001"
    if p_value >= 0.995:
        return "1"
    decimals = 3 if p_value < 0.1 else 2
    return f"{p_value:.{decimals}f}".removeprefix("0")


def flag_grid(tables: Tables, several: bool) -> Grid | None:
    if "flags" not in tables:
        return None
    table = tables["flags"]
    shown = {
        "cases": ("Cases", "{:.0f}"),
        "flagged": ("Flagged", "{:.0%}"),
        **{column: (f"By {kind}", "{:.0%}") for kind, column in FLAGGED_BY.items()},
        "p_drift": ("Drift p-value", "{:.3f}"),
        "dice_covered": ("Dice inside its 95% interval", "{:.0%}"),
        "dice_width": ("Mean width", "{:.2f}"),
        "dice_error": ("Mean error of expected Dice", "{:.3f}"),
    }
    shown = {name: each for name, each in shown.items() if name in table}
    rows = {
        title: [_flag_cell(name, row[name], form) for name, (_, form) in shown.items()]
        for title, row in zip(heading(table, "split", several), table.to_dict("records"), strict=True)
    }
    return Grid("", [title for title, _ in shown.values()], rows)


def _flag_cell(name: str, value: float, form: str) -> Cell:
    if pd.isna(value):
        return Cell()
    return Cell("< 0.001" if name == "p_drift" and value < 0.001 else form.format(value))


def ablation_grids(tables: Tables, ablation: str, several: bool) -> Iterator[Grid]:
    """For each monitor, AUROC without each score or with it alone, toned against the AUROC with all."""
    for monitor, table in tables["ablations"].groupby("monitor", sort=False) if "ablations" in tables else ():
        table = table[table["ablation"].isin(["all", ablation])]
        columns = heading(table, "shift", several)
        whole = table["auroc"].where(table["ablation"] == "all").groupby(columns).transform("max")
        table = table.assign(tone=(table["auroc"] - whole) / (0.1 if ablation == "without" else 0.5))
        rows = table["score"].where(table["ablation"] != "all", "all scores")
        yield _grid(str(monitor), table, rows, columns, lambda row: figure_cell(row, "auroc", row["tone"]))


def scaling_grid(tables: Tables, several: bool) -> Grid | None:
    if "scalings" not in tables:
        return None
    table = tables["scalings"]
    return _grid(
        "", table, table["monitor"] + " · " + table["scaling"], heading(table, "shift", several), _auroc
    )


def shapley_grids(tables: Tables, several: bool) -> Iterator[Grid]:
    """Each score's share of a split's mean absolute Shapley values, whose sizes vary enormously."""
    for monitor, table in tables["shapley"].groupby("monitor", sort=False):
        if table["score"].nunique() == 1 and "histograms" not in tables:  # masks alone
            continue
        columns = heading(table, "split", several)
        totals = table["mean_absolute"].groupby(columns).transform("sum")
        table = table.assign(share=table["mean_absolute"] / np.maximum(totals, 1e-300))
        yield _grid(str(monitor), table, table["score"], columns, _shapley_cell)


def _shapley_cell(row: Row) -> Cell:
    hint = f"Mean absolute value {row['mean_absolute']:.3g}; mean {row['mean']:.3g}"
    return Cell(f"{row['share']:.0%}", 3 * row["share"], hint=hint)


def gradual_grid(tables: Tables, several: bool) -> Grid | None:
    if "gradual" not in tables:
        return None
    table = tables["gradual"]
    columns = heading(table, "series", several)
    return _grid(
        "", table, table["method"], columns, lambda r: Cell(f"{r['rising']:.2f}", 2 * r["rising"] - 1)
    )
