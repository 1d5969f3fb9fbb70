"""The whole evaluation of some classifiers' data sets, as tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dubio.errors import InputError, within
from dubio.evaluation.bootstrap import Setting, make_setting
from dubio.evaluation.classifiers.dataset import ClassifierSet, Split, left_out
from dubio.evaluation.classifiers.labelled import (
    accuracy_row,
    error_aurocs,
    errors_of,
    labelled_setting,
    reliability_rows,
)
from dubio.evaluation.classifiers.methods import IDEAL, judge, judge_alike
from dubio.evaluation.classifiers.mixture import OwnMixture, own_mixture
from dubio.evaluation.collector import Collector
from dubio.evaluation.flagged import flag_row
from dubio.evaluation.gradual import rising_shares
from dubio.evaluation.methods import MONITORS, Judged, joined
from dubio.evaluation.splits import can_flag, warn_of_left_out
from dubio.progress import progress
from dubio.table.classifier import CORRECT, LABEL, PREDICTION
from dubio.table.geometry import texts_in

_METRICS = ("auroc", "error_auroc", "aurc", "eaurc")


def evaluate_classifiers(datasets: Sequence[ClassifierSet], seed: int) -> dict[str, pd.DataFrame]:
    """The tables that these data sets allow, by name."""
    collector = Collector()
    with progress("Comparing", len(datasets)) as advance:
        for data in datasets:
            with within(data.name):
                _add(collector, data, seed)
            advance(1)
    return collector.tables()


def _add(collector: Collector, data: ClassifierSet, seed: int) -> None:
    if taken := [name for name in data.scores if name in (IDEAL, *MONITORS)]:
        raise InputError(f"A score is named {taken[0]}, as one of the methods is. Rename that column.")
    lacking = [(split.name, left_out([split])) for split in (data.test, *data.shifts, *data.levels)]
    warn_of_left_out(data.name, lacking)
    mixture = own_mixture(data, seed)
    for name, levels in data.series.items():
        shares = rising_shares(levels, _judged_alike(data, mixture, levels))
        collector.keep("gradual", ({"dataset": data.name, "series": name} | row for row in shares))
    for split in data.splits:
        described = {name: texts_in(split.table, name) for name in (PREDICTION, LABEL)}
        correct = {CORRECT: pd.array(split.correct, "Int64")}
        by_mixture = {"dice": np.nan} | mixture.judge(split) if mixture else {}
        collector.keep_cases(data.name, split, described | correct | judge(data, split) | by_mixture)
    for split in (*data.splits, *data.levels):
        collector.keep_invalid(data.name, split)
        if split.labelled.any():
            collector.keep("accuracy", [accuracy_row(data.name, split, seed)])
            collector.keep("reliability", reliability_rows(data.name, split))
    settings = [_measure(collector, data, mixture, splits, seed) for splits in data.settings]
    if mixture:
        mixture.keep_ablations(collector, {setting.shift: setting for setting in settings}, seed)
    if can_flag(data.monitor.size):
        collector.keep("flags", (flag_row(data.name, data.monitor, s) for s in (data.test, *data.shifts)))


def _judged_alike(data: ClassifierSet, mixture: OwnMixture | None, splits: Sequence[Split]) -> list[Judged]:
    pairs = zip(splits, judge_alike(data, splits), strict=True)
    return [judged | (mixture.judge(split) if mixture else {}) for split, judged in pairs]


def _measure(
    collector: Collector, data: ClassifierSet, mixture: OwnMixture | None, splits: list[Split], seed: int
) -> Setting:
    """Keep each method's metrics and curves in the setting that these splits make up."""
    methods = joined(_judged_alike(data, mixture, splits))
    setting = make_setting(data.name, splits, None, seed)
    measured = setting.measure(methods)
    collector.keep_curves(setting, methods)

    errors = errors_of(splits)
    if 0 < errors.sum() < len(errors):  # or else no order is better than another
        rows = np.concatenate([split.labelled for split in splits])
        of_labelled = {name: values[rows] for name, values in methods.items()}
        labelled = labelled_setting(setting, splits, seed)
        measured |= labelled.measure(of_labelled) | error_aurocs(data.name, splits, of_labelled, seed)
        collector.keep_curves(labelled, of_labelled | {IDEAL: errors})
    remarks = {"labelled": len(errors), "errors": int(errors.sum()), "left_out": " ".join(left_out(splits))}
    collector.keep_metrics(setting, measured, _METRICS, remarks | ({"dice_average": ""} if mixture else {}))
    return setting
