"""The reason for a classifier's case: what is unfamiliar in it, and how sure the model is."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dubio.monitor.classifier.geometry import smallest
from dubio.monitor.classifier.memory import RIVALRY
from dubio.monitor.classifier.signs import EPISTEMIC, Signs
from dubio.monitor.reasons import TYPICAL
from dubio.table.classifier import classes_of, probabilities_of
from dubio.table.columns import CLASS_DISTANCE, NEIGHBOUR_DISTANCE

TYPICAL_OF_BATCH = "like the rest of the batch"
#: From this z on, a sign is named for a novel case.
_HIGH = 1.5
#: Doubt is named where this share of the reference has less.
_UNSURE = 0.75
#: The model is sure of a class from this probability on.
_SURE = 0.9


@dataclass(frozen=True)
class Standing:
    """How some cases stand against the reference."""

    signs: Signs
    z: Signs
    novel: np.ndarray
    #: The share of the reference that has less doubt.
    surer: np.ndarray
    #: The classes that no reference case was predicted as.
    unseen: set[str]
    #: What the cases fitted on are called: "reference" or "other".
    others: str


def sentences(table: pd.DataFrame, standing: Standing) -> np.ndarray:
    """One for each row. That of an unusable case means nothing."""
    typical = TYPICAL if standing.others == "reference" else TYPICAL_OF_BATCH
    why = np.full(len(table), typical, object)
    rivalry = standing.signs.get(RIVALRY, np.zeros(len(table)))
    for row, (leading, on_doubt) in enumerate(on_confidence(table)):
        is_unsure = standing.surer[row] >= _UNSURE
        clauses = _on_novelty(standing, row, leading) if standing.novel[row] else []
        if is_unsure or standing.novel[row]:
            clauses.append(on_doubt)
        if is_unsure and len(clauses) == 1 and rivalry[row] > 0:
            clauses.append(f"nearer to {standing.others} cases predicted as other classes")
        why[row] = "; ".join(clauses) or typical
    return why


def _on_novelty(standing: Standing, row: int, leading: str) -> list[str]:
    others, clauses = standing.others, []
    high = {name for name, z in standing.z.items() if z[row] >= _HIGH}
    if not high:  # then its signs add up, and the highest speaks for them
        high = {max(standing.z, key=lambda name: np.nan_to_num(standing.z[name][row], nan=-np.inf))}
    if leading in standing.unseen:
        clauses.append(f"no {others} case was predicted as {leading}")
    elif NEIGHBOUR_DISTANCE in high:
        clauses.append(f"far from every {others} case predicted as {leading}")
    elif CLASS_DISTANCE in high:
        clauses.append("its embedding is unusual for every class")
    if EPISTEMIC in high:
        clauses.append("the model finds it unfamiliar (high epistemic uncertainty)")
    return clauses


def on_confidence(table: pd.DataFrame) -> list[tuple[str, str]]:
    """For each case, its leading class, and words for how sure of it the model is."""
    names, probabilities = classes_of(table), np.nan_to_num(probabilities_of(table))
    places = smallest(-probabilities, 2)
    shares = np.take_along_axis(probabilities, places, axis=1).tolist()
    return [
        (names[first], _on_two(names[first], most, names[second], next_most))
        for (first, second), (most, next_most) in zip(places.tolist(), shares, strict=True)
    ]


def _on_two(first: str, most: float, second: str, next_most: float) -> str:
    leader, rival = f"{first} ({percent(most)})", f"{second} ({percent(next_most)})"
    if most >= _SURE:
        return f"the model is sure of {leader}"
    if most + next_most < 2 / 3:
        return f"unsure among several classes, led by {leader} and {rival}"
    return f"torn between {leader} and {rival}" if most < 2 * next_most else f"leans to {leader} over {rival}"


def percent(probability: float) -> str:
    """No probability is rounded to certainty."""
    if probability > 0.995:
        return "over 99%"
    return "under 1%" if probability < 0.005 else f"{probability:.0%}"
