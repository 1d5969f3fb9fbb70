"""The whole evaluation of some segmenters' data sets, as tables."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from dubio.errors import within
from dubio.evaluation.ablations import GMM_ALL, STEPS, ablate, shapley_rows
from dubio.evaluation.bootstrap import Setting, make_setting
from dubio.evaluation.collector import Collector
from dubio.evaluation.dataset import DataSet, Split, left_out, shared_aspects
from dubio.evaluation.flagged import flag_rows
from dubio.evaluation.gradual import rising_shares
from dubio.evaluation.methods import Fitted, fit_mixtures, joined, judge, judge_alike
from dubio.progress import progress
from dubio.table.columns import JUDGED_ON

_METRICS = ("auroc", "aurc", "eaurc")


def evaluate_datasets(datasets: Sequence[DataSet], seed: int) -> dict[str, pd.DataFrame]:
    """The tables that these data sets allow, by name."""
    evaluation = _Evaluation(seed)
    with progress("Comparing", STEPS * len(datasets)) as advance:
        for data in datasets:
            with within(data.name):
                evaluation.add(data, advance)
    return evaluation.tables()


class _Evaluation(Collector):
    def __init__(self, seed: int) -> None:
        super().__init__()
        self.seed = seed

    def add(self, data: DataSet, advance: Callable[[int], None]) -> None:
        mixtures = fit_mixtures(data, self.seed)
        for name, levels in data.series.items():
            shares = rising_shares(levels, judge_alike(data, mixtures, levels))
            self.keep("gradual", ({"dataset": data.name, "series": name} | row for row in shares))
        for split in data.splits:
            self.keep_cases(data.name, split, {"dice": split.dice} | judge(data, mixtures, split))
        for split in (*data.splits, *data.levels):
            self.keep_invalid(data.name, split)

        self._measure(data, mixtures, [data.test])
        settings = {shift.name: self._measure(data, mixtures, [data.test, shift]) for shift in data.shifts}
        self.keep("flags", flag_rows(data))
        self.keep("shapley", shapley_rows(data, mixtures.get(GMM_ALL), self.seed))
        if data.scores:
            monitors = ["novelty", *mixtures]
            ablate(self, data, mixtures, settings, self.seed, monitors=monitors, advance=advance)
        else:
            advance(STEPS)

    def _measure(self, data: DataSet, mixtures: dict[str, Fitted], splits: list[Split]) -> Setting:
        """Keep each method's metrics and curves in the setting that these splits make up."""
        dice = np.concatenate([split.dice for split in splits])
        setting = make_setting(data.name, splits, None if np.isnan(dice).any() else 1 - dice, self.seed)
        methods = joined(judge_alike(data, mixtures, splits))
        evidence = {JUDGED_ON: " ".join(shared_aspects(splits)), "left_out": " ".join(left_out(splits))}
        remarks = {"dice_average": data.dice_average} | evidence
        self.keep_metrics(setting, setting.measure(methods), _METRICS, remarks)
        self.keep_curves(setting, methods)
        return setting
