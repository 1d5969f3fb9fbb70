"""The reason for a classifier's case: what is unfamiliar in it, and how sure the model is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dubio.monitor.classifier.geometry import row_blocks, smallest
from dubio.monitor.classifier.memory import RIVALRY
from dubio.monitor.classifier.reading import has_outputs
from dubio.monitor.classifier.signs import EPISTEMIC, Signs
from dubio.monitor.reasons import TYPICAL
from dubio.table.classifier import ENERGY, classes_of, probabilities_of
from dubio.table.columns import CLASS_DISTANCE, NEIGHBOUR_DISTANCE

TYPICAL_OF_BATCH = "like the rest of the batch"
#: From this z on, a sign is named for a novel case, and from that one with no softening word.
_HIGH, _VERY_HIGH = 1.5, 2.0
#: The model is sure of a class from this probability on.
_SURE = 0.9


@dataclass(frozen=True)
class Standing:
    """How some cases stand against the reference."""

    signs: Signs
    z: Signs
    novel: np.ndarray
    #: The classes that no reference case was predicted as, by their `spoken` names.
    unseen: set[str]
    #: What the cases fitted on are called: "reference" or "other".
    others: str


class Lead(NamedTuple):
    """A case's two likeliest classes, and their probabilities."""

    first: str
    second: str
    most: float
    next_most: float

    def __str__(self) -> str:
        leader, rival = f"{self.first} ({percent(self.most)})", f"{self.second} ({percent(self.next_most)})"
        if self.most >= _SURE:
            return f"the model is sure of {leader}"
        if self.most + self.next_most < 2 / 3:
            return f"unsure among several classes, led by {leader} and {rival}"
        if self.most < 2 * self.next_most:
            return f"torn between {leader} and {rival}"
        return f"leans to {leader} over {rival}"


def leads(table: pd.DataFrame) -> list[Lead]:
    """One for each row. That of an invalid case means nothing."""
    names, probabilities, found = list(map(spoken, classes_of(table))), probabilities_of(table), []
    for rows in row_blocks(*probabilities.shape):
        block = np.nan_to_num(probabilities[rows])
        places = smallest(-block, 2)
        shares = np.take_along_axis(block, places, axis=1).tolist()
        for (first, second), (most, next_most) in zip(places.tolist(), shares, strict=True):
            found.append(Lead(names[first], names[second], most, next_most))
    return found


def sentences(table: pd.DataFrame, standing: Standing) -> np.ndarray:
    if not has_outputs(table):
        return np.array([_without_classes(standing, row) for row in range(len(table))], object)
    return np.array([_sentence(standing, row, lead) for row, lead in enumerate(leads(table))], object)


def _without_classes(standing: Standing, row: int) -> str:
    if not standing.novel[row]:
        return TYPICAL
    return "; ".join(_on_novelty(standing, row, "")) or "the model is less sure than of most reference cases"


def _sentence(standing: Standing, row: int, lead: Lead) -> str:
    others = standing.others
    if standing.novel[row] and (clauses := _on_novelty(standing, row, lead.first)):
        return "; ".join([*clauses, str(lead)])
    if lead.most < _SURE:
        has_rival = RIVALRY in standing.signs and standing.signs[RIVALRY][row] > 0
        return f"{lead}; nearer to cases predicted as another class" if has_rival else str(lead)
    if standing.novel[row]:
        return f"less sure of {lead.first} ({percent(lead.most)}) than of most {others} cases"
    return TYPICAL if others == "reference" else TYPICAL_OF_BATCH


def _on_novelty(standing: Standing, row: int, predicted: str) -> list[str]:
    """Empty if its doubt is all that makes the case novel."""
    z = {name: each[row] for name, each in standing.z.items() if name != RIVALRY and not np.isnan(each[row])}
    # Where no sign is high they add up, and the highest speaks for them.
    high = {name for name in z if z[name] >= min(_HIGH, max(z.values()))}
    clauses = []
    if predicted in standing.unseen:
        clauses.append(f"no {standing.others} case was predicted as {predicted}")
    elif NEIGHBOUR_DISTANCE in high:
        far = "far" if z[NEIGHBOUR_DISTANCE] >= _VERY_HIGH else "rather far"
        clauses.append(f"{far} from the {standing.others} cases predicted as {predicted}")
    elif CLASS_DISTANCE in high:
        unusual = "unusual" if z[CLASS_DISTANCE] >= _VERY_HIGH else "somewhat unusual"
        clauses.append(f"its embedding is {unusual} for every class")
    if EPISTEMIC in high:
        clauses.append("the model finds it unfamiliar (high epistemic uncertainty)")
    if ENERGY in high:
        clauses.append("its logits are unusually low (high energy)")
    return clauses


def spoken(name: str) -> str:
    """A class in a sentence, where a bare number would be lost among the others."""
    return f"class {name}" if name.isdecimal() else name


def percent(probability: float) -> str:
    """No probability is rounded to certainty."""
    if probability >= 0.995:
        return "over 99%"
    return "under 1%" if probability < 0.01 else f"{probability:.0%}"
