"""The whole evaluation of some data sets, as tables."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd

from dubio.errors import within
from dubio.evaluation.ablations import Refits, Row, shapley_rows, variant_rows, variants
from dubio.evaluation.bootstrap import SIGNS, Setting, make_setting, summary
from dubio.evaluation.comparison import compare
from dubio.evaluation.dataset import DataSet, Split, left_out, shared_aspects
from dubio.evaluation.flagged import flag_rows
from dubio.evaluation.gradual import rising_shares
from dubio.evaluation.histograms import histograms
from dubio.evaluation.methods import Fitted, fit_mixtures, judge, judge_alike
from dubio.evaluation.metrics import risk_coverage_curve, roc_curve
from dubio.progress import progress
from dubio.table.columns import JUDGED_ON
from dubio.table.kept import with_kept

#: Every table that an evaluation can give. Those that the data do not allow are left out.
TABLES = (
    *("metrics", "ranks", "comparisons", "flags", "roc", "risk_coverage", "ablations", "scalings"),
    *("shapley", "gradual", "histograms", "cases", "invalid"),
)
_CURVE_POINTS = 501
_STEPS = 100


def evaluate_datasets(datasets: Sequence[DataSet], seed: int) -> dict[str, pd.DataFrame]:
    """The tables of `TABLES` that these data sets allow, by name."""
    evaluation = _Evaluation(seed)
    with progress("Comparing", _STEPS * len(datasets)) as advance:
        for data in datasets:
            with within(data.name):
                evaluation.add(data, advance)
    return evaluation.tables()


class _Evaluation:
    """Collects the rows of every table, one data set after the other."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.parts: dict[str, list[pd.DataFrame]] = defaultdict(list)
        #: For the tables of cases, the user's other columns of the same rows.
        self.kept: dict[str, list[pd.DataFrame]] = defaultdict(list)
        #: For each metric, every setting's resampled values.
        self.measured: dict[str, list[dict[str, np.ndarray]]] = defaultdict(list)

    def tables(self) -> dict[str, pd.DataFrame]:
        for metric in SIGNS:
            if self.measured[metric]:
                ranks, pairs = compare(metric, self.measured[metric])
                self.parts["ranks"].append(ranks)
                self.parts["comparisons"].append(pairs)
        tables = {name: pd.concat(self.parts[name], ignore_index=True) for name in TABLES if self.parts[name]}
        return tables | {name: with_kept(tables[name], pd.concat(cells)) for name, cells in self.kept.items()}

    def add(self, data: DataSet, advance: Callable[[int], None]) -> None:
        mixtures = fit_mixtures(data, self.seed)
        for name, levels in data.series.items():
            shares = rising_shares(levels, judge_alike(data, mixtures, levels))
            self._keep("gradual", ({"dataset": data.name, "series": name} | row for row in shares))
        for split in data.splits:
            identity = {"dataset": data.name, "split": split.name, "case": split.cases, "dice": split.dice}
            self.parts["cases"].append(pd.DataFrame(identity | judge(data, mixtures, split)))
            self.kept["cases"].append(split.kept.loc[split.cases])
        for split in (*data.splits, *data.levels):
            identity = {"dataset": data.name, "split": split.name}
            self._keep("invalid", (identity | {"case": c, "note": note} for c, note in split.invalid.items()))
            if split.invalid:
                self.kept["invalid"].append(split.kept.loc[list(split.invalid)])

        self._measure(data, mixtures, make_setting(data, None, self.seed), [data.test])
        settings = {shift.name: make_setting(data, shift, self.seed) for shift in data.shifts}
        for shift in data.shifts:
            self._measure(data, mixtures, settings[shift.name], [data.test, shift])
        self._keep("flags", flag_rows(data))
        self._keep("shapley", shapley_rows(data, mixtures.get("gmm_all"), self.seed))
        self._ablate(data, mixtures, settings, advance)

    def _keep(self, table: str, rows: Iterable[Row]) -> None:
        if rows := list(rows):
            self.parts[table].append(pd.DataFrame(rows))

    def _measure(
        self, data: DataSet, mixtures: dict[str, Fitted], setting: Setting, splits: list[Split]
    ) -> None:
        """Keep each method's metrics and curves in the setting that these splits make up."""
        judged = judge_alike(data, mixtures, splits)
        methods = {name: np.concatenate([each[name] for each in judged]) for name in judged[0]}
        evidence = {JUDGED_ON: " ".join(shared_aspects(splits)), "left_out": " ".join(left_out(splits))}
        measured = setting.measure(methods)
        for metric, values in measured.items():
            self.measured[metric].append(values)
        rows = []
        for method, score in methods.items() if measured else ():
            identity = {"dataset": setting.dataset, "shift": setting.shift, "method": method}
            row: Row = identity | {"cases": len(score)}
            for metric in SIGNS:
                row |= summary(metric, measured[metric][method] if metric in measured else np.full(2, np.nan))
            rows.append(row | {"dice_average": data.dice_average} | evidence)
            if setting.shifted.any():
                axes = "false_positive_rate", "true_positive_rate"
                self.parts["roc"].append(_curve(identity, axes, roc_curve(score, setting.shifted)))
            if setting.risk is not None:
                curve = risk_coverage_curve(score, setting.risk)
                self.parts["risk_coverage"].append(_curve(identity, ("coverage", "risk"), curve))
        self._keep("metrics", rows)

    def _ablate(
        self,
        data: DataSet,
        mixtures: dict[str, Fitted],
        settings: dict[str, Setting],
        advance: Callable[[int], None],
    ) -> None:
        """Refit the monitors with one thing changed at a time, and keep how they do."""
        if not data.scores:
            advance(_STEPS)
            return
        refit, wanted = Refits(data, mixtures, self.seed), list(variants(data, mixtures, self.seed))
        steps = np.diff(np.linspace(0, _STEPS, len(wanted) + 1).astype(int))
        for variant, step in zip(wanted, steps, strict=True):
            fitted = refit(variant)
            table = "scalings" if variant.change == "scaling" else "ablations"
            self._keep(table, variant_rows(data, settings, variant, fitted))
            if (variant.monitor, variant.change) == ("gmm_all", "alone"):
                self.parts["histograms"].append(
                    histograms(data, variant.places[0], fitted, mixtures["gmm_all"])
                )
            advance(int(step))


def _curve(identity: Row, axes: tuple[str, str], curve: tuple[np.ndarray, np.ndarray]) -> pd.DataFrame:
    kept = np.linspace(0, len(curve[0]) - 1, min(len(curve[0]), _CURVE_POINTS)).round().astype(int)
    return pd.DataFrame(identity | {axis: values[kept] for axis, values in zip(axes, curve, strict=True)})
