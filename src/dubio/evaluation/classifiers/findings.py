"""The answer of a classifier's evaluation, in words."""

from collections.abc import Iterator, Mapping

import pandas as pd

from dubio.evaluation.classifiers.methods import BASELINE, classifier_description
from dubio.evaluation.findings import best_methods, each_setting, figures_of
from dubio.evaluation.splits import REFERENCE, TEST
from dubio.messages import counted
from dubio.table.classifier import PREDICTION

Tables = Mapping[str, pd.DataFrame]

_QUESTIONS = {
    "auroc": "telling shifted cases from ordinary ones",
    "eaurc": "putting wrong predictions first",
}
#: With fewer errors than this, resampling them says little of the next batch's.
_FEW_ERRORS = 10


def are_of_classifiers(tables: Tables) -> bool:
    """Whether `dubio.evaluate` made these tables for classifiers. A user's own columns come later."""
    return tables["cases"].columns[3] == PREDICTION


def classifier_findings(tables: Tables) -> list[str]:
    """For each question that has data: the method with the best mean, and those it does not beat."""
    return best_methods(tables, _QUESTIONS, classifier_description)


def shift_findings(tables: Tables) -> list[str]:
    """For each shift, the monitor beside the baseline."""
    return [
        f"{name}: novelty has {figures_of(tables, rows, 'novelty', 'flagged')}{_baseline(rows, 'auroc')}."
        for name, rows in each_setting(tables)
        if rows["auroc"].notna().any()
    ]


def error_findings(tables: Tables) -> list[str]:
    """The same for each setting that has errors."""
    return [
        f"{name}{'' if rows['auroc'].isna().all() else ' and test'}: priority finds the "
        f"{counted(rows['errors'].iloc[0], 'error')} at AUROC {rows['error_auroc']['priority']:.3f}"
        f"{_baseline(rows, 'error_auroc')}."
        for name, rows in each_setting(tables)
        if rows["error_auroc"].notna().any()
    ]


def _baseline(rows: pd.DataFrame, metric: str) -> str:
    return f"; max softmax has AUROC {rows[metric][BASELINE]:.3f}" if BASELINE in rows.index else ""


def accuracy_findings(tables: Tables) -> list[str]:
    """For each labelled split but the reference, how good its predictions are."""
    return [
        f"{name}: accuracy {row['accuracy']:.3f} (95% interval {row['accuracy_low']:.3f} to "
        f"{row['accuracy_high']:.3f}), Brier score {row['brier']:.3f}, calibration error "
        f"{row['calibration_error']:.3f}."
        for name, row in _labelled_splits(tables)
        if row["split"] != REFERENCE
    ]


def label_cautions(tables: Tables) -> list[str]:
    """What a reader must know of the labels before trusting the figures."""
    found = []
    for name, row in _labelled_splits(tables):
        labelled, errors, outside = row["labelled"], row["errors"], row["outside_classes"]
        if labelled < row["cases"]:
            found.append(
                f"{name}: only {labelled:,} of {counted(row['cases'])} have a label, and all figures "
                "on errors and calibration are of those."
            )
        if outside:
            found.append(
                f"{name}: {outside:,} of {counted(labelled, 'label')} are none of the model's classes, "
                "and count as errors. If they are another data set's class numbers, leave all the labels "
                "out, since any that match do so by chance."
            )
        if row["split"] != TEST:
            continue
        if errors in (0, labelled):
            found.append(
                f"{name}: {'every' if errors else 'no'} labelled prediction is wrong, so no order of these "
                "cases is better than another, and they have no AURC or AUROC for errors."
            )
        elif errors < _FEW_ERRORS:
            found.append(
                f"{name}: with only {counted(errors, 'error')}, the methods' intervals are too narrow."
            )
    return found


def _labelled_splits(tables: Tables) -> Iterator[tuple[str, pd.Series]]:
    several = tables["cases"]["dataset"].nunique() > 1
    for _, row in tables.get("accuracy", pd.DataFrame()).iterrows():
        yield f"{row['dataset']} · {row['split']}" if several else row["split"], row
