"""The whole evaluation of some data sets, as tables."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd

from dubio.errors import within
from dubio.evaluation.ablations import Refits, Row, shapley_rows, variant_rows, variants
from dubio.evaluation.bootstrap import SIGNS, Setting, make_setting, summary
from dubio.evaluation.comparison import compare
from dubio.evaluation.dataset import DataSet
from dubio.evaluation.gradual import rising_shares
from dubio.evaluation.histograms import histograms
from dubio.evaluation.methods import Fitted, fit_mixtures, judge
from dubio.evaluation.metrics import risk_coverage_curve, roc_curve
from dubio.monitor.flags import cases_needed
from dubio.progress import progress

#: Every table that an evaluation can give. Those that the data do not allow are left out.
TABLES = (
    *("metrics", "ranks", "comparisons", "flags", "roc", "risk_coverage", "ablations", "scalings"),
    *("shapley", "gradual", "histograms", "cases", "invalid"),
)
ALPHA = 0.05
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
        #: For each metric, every setting's resampled values.
        self.measured: dict[str, list[dict[str, np.ndarray]]] = defaultdict(list)

    def tables(self) -> dict[str, pd.DataFrame]:
        for metric in SIGNS:
            if self.measured[metric]:
                ranks, pairs = compare(metric, self.measured[metric])
                self.parts["ranks"].append(ranks)
                self.parts["comparisons"].append(pairs)
        return {name: pd.concat(self.parts[name], ignore_index=True) for name in TABLES if self.parts[name]}

    def add(self, data: DataSet, advance: Callable[[int], None]) -> None:
        mixtures = fit_mixtures(data, self.seed)
        for name, levels in data.series.items():
            shares = rising_shares(levels, [judge(data, mixtures, level) for level in levels])
            self._keep("gradual", ({"dataset": data.name, "series": name} | row for row in shares))
        judged = {split.name: judge(data, mixtures, split) for split in data.splits}
        for split in data.splits:
            identity = {"dataset": data.name, "split": split.name, "case": split.cases, "dice": split.dice}
            self.parts["cases"].append(pd.DataFrame(identity | judged[split.name]))
        for split in (*data.splits, *(level for levels in data.series.values() for level in levels)):
            identity = {"dataset": data.name, "split": split.name}
            self._keep("invalid", (identity | {"case": c, "note": note} for c, note in split.invalid.items()))

        familiar = judged[data.test.name]
        self._measure(data, make_setting(data, None, self.seed), familiar)
        settings = [make_setting(data, shift, self.seed) for shift in data.shifts]
        for setting in settings:
            both = {name: np.concatenate([familiar[name], judged[setting.shift][name]]) for name in familiar}
            self._measure(data, setting, both)
        self._keep("flags", _flag_rows(data))
        self._keep("shapley", shapley_rows(data, mixtures["gmm_all"], self.seed))
        self._ablate(data, mixtures, settings, advance)

    def _keep(self, table: str, rows: Iterable[Row]) -> None:
        if rows := list(rows):
            self.parts[table].append(pd.DataFrame(rows))

    def _measure(self, data: DataSet, setting: Setting, methods: dict[str, np.ndarray]) -> None:
        """Keep each method's metrics and curves in one setting."""
        measured = setting.measure(methods)
        for metric, values in measured.items():
            self.measured[metric].append(values)
        rows = []
        for method, score in methods.items() if measured else ():
            identity = {"dataset": setting.dataset, "shift": setting.shift, "method": method}
            row: Row = identity | {"cases": len(score)}
            for metric in SIGNS:
                row |= summary(metric, measured[metric][method] if metric in measured else np.full(2, np.nan))
            rows.append(row | {"dice_average": data.dice_average})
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
        settings: list[Setting],
        advance: Callable[[int], None],
    ) -> None:
        """Refit the monitors with one thing changed at a time, and keep how they do."""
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


def _flag_rows(data: DataSet) -> Iterable[Row]:
    """What the default monitor flags, and how often its interval holds the true Dice of the other cases."""
    if data.monitor.size < cases_needed(ALPHA):
        return
    for split in (data.test, *data.shifts):
        checked = data.monitor.check(data.frame(split), alpha=ALPHA)
        row = {"dataset": data.name, "split": split.name, "cases": len(checked)}
        row |= {"flagged": checked["flagged"].mean(), "p_drift": data.monitor.drift(checked).p_value}
        judged = ~checked["flagged"].to_numpy() & ~np.isnan(split.dice)
        if "expected_dice" in checked and judged.any():
            dice, given = split.dice[judged], checked[judged]
            low, high = given["expected_dice_low"], given["expected_dice_high"]
            row |= {
                "dice_covered": ((low <= dice) & (dice <= high)).mean(),
                "dice_width": (high - low).mean(),
            }
            row |= {"dice_error": (given["expected_dice"] - dice).abs().mean()}
        yield row
