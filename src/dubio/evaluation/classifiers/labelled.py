"""What the labels say: how good the predictions are, and how well each method finds the wrong ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dubio.evaluation.bootstrap import Setting, resample, summary
from dubio.evaluation.calibration import CALIBRATION_BINS, Outcomes
from dubio.evaluation.classifiers.dataset import Split
from dubio.evaluation.collector import Measured, Row
from dubio.evaluation.methods import Judged
from dubio.evaluation.metrics import resampled_auroc
from dubio.table.classifier import labels_of, probabilities_of


def accuracy_row(dataset: str, split: Split, seed: int) -> Row:
    """Accuracy, Brier score and calibration error, on those cases of a split that have a label."""
    outcomes = _outcomes(split)
    row = {"dataset": dataset, "split": split.name, "cases": len(split.cases)}
    row |= {"labelled": len(outcomes.right), "errors": int((~outcomes.right).sum())}
    row |= {"outside_classes": int((labels_of(split.table)[split.labelled] < 0).sum())}
    row |= {"confidence": outcomes.confidence.mean(dtype=np.float64)}
    for name, values in outcomes.resampled(resample(dataset, split.name, len(outcomes.right), seed)).items():
        row |= summary(name, values)
    row["accuracy_low"], row["accuracy_high"] = _exact_interval(outcomes.right)
    return row


def _exact_interval(right: np.ndarray) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval of a share. Resamples of a set with no error would show no doubt."""
    from scipy.special import betaincinv

    hits, misses = int(right.sum()), int((~right).sum())
    low = betaincinv(hits, misses + 1, 0.025) if hits else 0.0
    high = betaincinv(hits + 1, misses, 0.975) if misses else 1.0
    return low, high


def reliability_rows(dataset: str, split: Split) -> Iterator[Row]:
    """For each bin of confidence, its count of labelled cases, and their mean confidence and accuracy."""
    outcomes = _outcomes(split)
    for place in range(CALIBRATION_BINS):
        inside = outcomes.bins == place
        count = int(inside.sum())
        yield {
            "dataset": dataset,
            "split": split.name,
            "left": place / CALIBRATION_BINS,
            "right": (place + 1) / CALIBRATION_BINS,
            "cases": count,
            "confidence": outcomes.confidence[inside].mean(dtype=np.float64) if count else np.nan,
            "accuracy": outcomes.right[inside].mean() if count else np.nan,
        }


def _outcomes(split: Split) -> Outcomes:
    rows = split.labelled
    outcomes = Outcomes.of(probabilities_of(split.table)[rows], labels_of(split.table)[rows])
    # The table chose its prediction before the probabilities were rounded, which can make two equal.
    return replace(outcomes, right=split.correct[rows] == 1)


def errors_of(splits: Sequence[Split]) -> np.ndarray:
    """1 or 0 for each labelled case of a setting. It has none unless each of its splits has some."""
    if not all(split.labelled.any() for split in splits):
        return np.empty(0)
    return np.concatenate([1 - split.correct[split.labelled] for split in splits])


def labelled_setting(whole: Setting, splits: Sequence[Split], seed: int) -> Setting:
    """The labelled cases of a setting, resampled among themselves. The risk of a wrong one is 1."""
    risk = errors_of(splits)
    counts = [resample(whole.dataset, split.name, int(split.labelled.sum()), seed) for split in splits]
    return replace(whole, shifted=np.zeros(len(risk), bool), risk=risk, counts=np.concatenate(counts))


def error_aurocs(dataset: str, splits: Sequence[Split], methods: Judged, seed: int) -> Measured:
    """How well each method's values for the labelled cases tell the wrong predictions from the right.

    Right and wrong are each drawn by themselves, as test cases and shifted ones are, or a resample could
    hold no error.
    """
    counts = []
    for split in splits:
        correct = split.correct[split.labelled] == 1
        drawn = [
            resample(dataset, f"{split.name}/{side}", int(rows.sum()), seed)
            for side, rows in (("wrong", ~correct), ("right", correct))
            if rows.any()
        ]
        places = np.argsort(np.argsort(correct, kind="stable"))
        counts.append(np.concatenate(drawn)[places])
    wrong, joined = errors_of(splits) == 1, np.concatenate(counts)
    return {"error_auroc": {name: resampled_auroc(score, wrong, joined) for name, score in methods.items()}}
