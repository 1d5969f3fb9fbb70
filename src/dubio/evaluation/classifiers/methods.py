"""What is compared for a classifier: the default monitor, each score, and the distances to the reference."""

from collections.abc import Sequence

import pandas as pd

from dubio.errors import InputError
from dubio.evaluation.classifiers.dataset import EMBEDDING, ClassifierSet, Split, left_out
from dubio.evaluation.methods import DEFAULT_MONITOR, Judged, description
from dubio.evaluation.remarks import unheard
from dubio.messages import listed
from dubio.table.classifier import ENERGY, ENTROPY, MARGIN_LOSS, MAX_SOFTMAX_LOSS, embedding_columns
from dubio.table.columns import CLASS_DISTANCE, NEIGHBOUR_DISTANCE
from dubio.table.values import numbers_in

DISTANCES = (NEIGHBOUR_DISTANCE, CLASS_DISTANCE)
#: What needs neither a reference nor dubio.
BASELINE = MAX_SOFTMAX_LOSS
#: Among the curves of risk, the order that accepts every right prediction first.
IDEAL = "ideal"

_WORDS = {
    MAX_SOFTMAX_LOSS: "max softmax",
    MARGIN_LOSS: "the margin between the two likeliest classes",
    ENTROPY: "the entropy of the probabilities",
    ENERGY: "the energy of the logits",
    "predictive": "the model's predictive uncertainty",
    "aleatoric": "the model's aleatoric uncertainty",
    "epistemic": "the model's epistemic uncertainty",
    "gmm_all": "the aggregation paper's mixture over the model's own scores",
    NEIGHBOUR_DISTANCE: "the distance to the nearest reference cases",
    CLASS_DISTANCE: "the distance to the reference's classes",
}


def classifier_description(method: str) -> str:
    return _WORDS.get(method) or description(method)


def judge(data: ClassifierSet, split: Split) -> Judged:
    """Each case on all that it has, as in a review. NaN where it lacks what a method reads."""
    return _judged(split.table, split.checked, data.scores)


def judge_alike(data: ClassifierSet, splits: Sequence[Split]) -> list[Judged]:
    """Each split on what every case of them all has, and so without the methods that read more.

    Otherwise the monitor could tell the splits apart by which of them has embeddings.
    """
    lacking = left_out(splits)
    if not lacking:
        return [judge(data, split) for split in splits]
    if all(name in lacking for name in splits[0].has if name in (*data.monitor.scores, EMBEDDING)):
        raise InputError(
            f"No score is common to all cases of {listed(split.name for split in splits)}, so they cannot "
            "be compared. Save the same outputs for them all."
        )
    scores, judged = [name for name in data.scores if name not in lacking], []
    for split in splits:
        unused = lacking + (embedding_columns(split.table) if EMBEDDING in lacking else [])
        table = split.table.drop(columns=unused, errors="ignore")
        with unheard():
            judged.append(_judged(table, data.monitor.check(table, alpha=0.5).cases, scores))
    return judged


def _judged(table: pd.DataFrame, checked: pd.DataFrame, scores: list[str]) -> Judged:
    distances = [name for name in DISTANCES if name in checked]
    judged: Judged = {}
    for rows, names in ((checked, DEFAULT_MONITOR), (table, scores), (checked, distances)):
        judged |= dict(zip(names, numbers_in(rows, names).T, strict=True))
    return judged
