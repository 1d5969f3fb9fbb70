"""Collects the rows of an evaluation's tables, one data set after the other."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dubio.evaluation.bootstrap import SIGNS, Setting, summary
from dubio.evaluation.comparison import compare
from dubio.evaluation.metrics import risk_coverage_curve, roc_curve
from dubio.evaluation.splits import Cases
from dubio.table.kept import with_kept

#: Every table that an evaluation can give. Those that the data do not allow are left out.
TABLES = (
    *("metrics", "ranks", "comparisons", "flags", "accuracy", "reliability", "roc", "risk_coverage"),
    *("ablations", "scalings", "shapley", "gradual", "histograms", "cases", "invalid"),
)
_CURVE_POINTS = 501

Row = dict[str, Any]
#: For each metric that applies in a setting and each method, its value on the cases and on each resample.
Measured = dict[str, dict[str, np.ndarray]]


class Collector:
    def __init__(self) -> None:
        self.parts: dict[str, list[pd.DataFrame]] = defaultdict(list)
        #: For the tables of cases, the user's other columns of the same rows.
        self._kept: dict[str, list[pd.DataFrame]] = defaultdict(list)
        #: For each metric, every setting's resampled values.
        self._measured: dict[str, list[dict[str, np.ndarray]]] = defaultdict(list)

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables of `TABLES` that have rows, by name."""
        for metric in SIGNS:
            if self._measured[metric]:
                ranks, pairs = compare(metric, self._measured[metric])
                self.parts["ranks"].append(ranks)
                self.parts["comparisons"].append(pairs)
        tables = {name: pd.concat(self.parts[name], ignore_index=True) for name in TABLES if self.parts[name]}
        for name, cells in self._kept.items():
            tables[name] = with_kept(tables[name], pd.concat(cells))
        return tables

    def keep(self, table: str, rows: Iterable[Row]) -> None:
        if rows := list(rows):
            self.parts[table].append(pd.DataFrame(rows))

    def keep_cases(self, dataset: str, split: Cases, columns: Mapping[str, Any]) -> None:
        identity = {"dataset": dataset, "split": split.name, "case": split.cases}
        self.parts["cases"].append(pd.DataFrame({**identity, **columns}))
        self._kept["cases"].append(split.kept.loc[split.cases])

    def keep_invalid(self, dataset: str, split: Cases) -> None:
        identity = {"dataset": dataset, "split": split.name}
        self.keep("invalid", (identity | {"case": c, "note": note} for c, note in split.invalid.items()))
        if split.invalid:
            self._kept["invalid"].append(split.kept.loc[list(split.invalid)])

    def keep_metrics(
        self, setting: Setting, measured: Measured, metrics: Sequence[str], remarks: Row
    ) -> None:
        """A row for each method, with those of `metrics` that were measured, and then the `remarks`."""
        for metric, values in measured.items():
            self._measured[metric].append(values)
        rows = []
        for method in next(iter(measured.values()), {}):
            row = _identity(setting, method) | {"cases": len(setting.shifted)}
            for metric in metrics:
                row |= summary(metric, measured[metric][method] if metric in measured else np.full(2, np.nan))
            rows.append(row | remarks)
        self.keep("metrics", rows)

    def keep_curves(self, setting: Setting, methods: Mapping[str, np.ndarray]) -> None:
        for method, score in methods.items():
            identity = _identity(setting, method)
            if setting.shifted.any():
                axes = "false_positive_rate", "true_positive_rate"
                self.parts["roc"].append(_curve(identity, axes, roc_curve(score, setting.shifted)))
            if setting.risk is not None:
                curve = risk_coverage_curve(score, setting.risk)
                self.parts["risk_coverage"].append(_curve(identity, ("coverage", "risk"), curve))


def _identity(setting: Setting, method: str) -> Row:
    return {"dataset": setting.dataset, "shift": setting.shift, "method": method}


def _curve(identity: Row, axes: tuple[str, str], curve: tuple[np.ndarray, np.ndarray]) -> pd.DataFrame:
    kept = np.linspace(0, len(curve[0]) - 1, min(len(curve[0]), _CURVE_POINTS)).round().astype(int)
    return pd.DataFrame(identity | {axis: values[kept] for axis, values in zip(axes, curve, strict=True)})
