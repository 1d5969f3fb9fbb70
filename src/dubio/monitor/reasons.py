"""Words for the scores of the map in which a case stands out most."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from dubio.scores.catalog import find
from dubio.table.columns import EPISTEMIC_PREFIX, subject

#: For each family of scores: a topic, what a rise means and what a fall means. {} takes "far " or nothing.
#: A sentence never names one topic twice.
_PHRASES = {
    "avg": ("level", "uncertainty is {}higher overall", "uncertainty is {}lower overall"),
    "aqa": ("level", "the least sure pixels are {}more uncertain", "even the least sure pixels are {}surer"),
    "ata": ("peaks", "uncertainty peaks {}higher", "uncertainty peaks {}lower"),
    "plm": ("patch", "the worst patch is {}more uncertain", "even the worst patch is {}surer"),
    "bca": ("objects", "the predicted classes are {}more uncertain", "the predicted classes are {}surer"),
    "ica": ("objects", "the foreground is {}more uncertain", "the foreground is {}surer"),
    "qfr": (
        "objects",
        "uncertainty is {}higher for the objects' size",
        "uncertainty is {}lower for the objects' size",
    ),
    "mor": ("clusters", "uncertainty is {}more clustered", "uncertainty is {}less clustered"),
    "eds": ("edges", "uncertainty lies along edges {}more", "uncertainty lies along edges {}less"),
    "ent": ("texture", "uncertainty is {}more speckled", "uncertainty is {}smoother"),
    "foreground": ("size", "the predicted foreground is {}larger", "the predicted foreground is {}smaller"),
    "soft_dice_loss": ("objects", "the model expects {}more errors", "the model expects {}fewer errors"),
    "pairwise_dice_loss": ("samples", "the samples disagree {}more", "the samples disagree {}less"),
}

#: Distances from the reference's median, in units of the distance to its 5% or 95% quantile.
UNUSUAL, _FAR = 0.8, 2.0
#: A second cause is named if it weighs this share of the first.
_SECOND = 0.3

#: Up to this p-value, or alpha if that is larger, a case's reason explains its novelty.
NOTABLE = 0.1

TYPICAL = "like the reference cases"


@lru_cache(maxsize=1024)
def _phrases(score: str) -> tuple[str, str, str]:
    """A score's entry of `_PHRASES`, made from its name if it has none."""
    known = find(score)
    if known is not None and known.family in _PHRASES:
        return _PHRASES[known.family]
    words = subject(score).replace("{", "{{").replace("}", "}}")
    topic = "epistemic" if score.startswith(EPISTEMIC_PREFIX) else score
    return topic, f"{words} is {{}}higher", f"{words} is {{}}lower"


def deviations(values: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """Signed distances from the median that are 1 at the 95% quantile and −1 at the 5%.

    `ranges` has a row for each score: minimum, 5%, median, 95% and maximum.
    """
    least, low, median, high, most = ranges.T
    reach = np.where(values > median, high - median, median - low)
    return (values - median) / np.maximum(reach, np.maximum((most - least) / 10, 1e-100))


def sentences(
    scores: Sequence[str], weights: np.ndarray, away: np.ndarray, against: str = "the reference"
) -> list[str]:
    """For each case, a sentence from the scores of greatest weight. `away` comes from `deviations`."""
    phrases = [_phrases(score) for score in scores]
    orders = np.argsort(-weights, axis=1, kind="stable")[:, :6].tolist()
    cases = zip(orders, weights.tolist(), away.tolist(), strict=True)
    return [_sentence(phrases, *case, against) for case in cases]


def _sentence(
    phrases: list[tuple[str, str, str]],
    order: list[int],
    weights: list[float],
    away: list[float],
    against: str,
) -> str:
    """Up to two clauses on different topics, for the weightiest scores that are unusual by themselves."""
    clauses: dict[str, str] = {}
    for place in order:
        topic, rise, fall = phrases[place]
        leads = weights[place] >= _SECOND * weights[order[0]]
        if leads and abs(away[place]) >= UNUSUAL and len(clauses) < 2:
            phrase = rise if away[place] > 0 else fall
            clauses.setdefault(topic, phrase.format("far " if abs(away[place]) > _FAR else ""))
    if clauses:
        comma = "," if len(clauses) > 1 else ""
        return f"{', and '.join(clauses.values())}{comma} than in {against}"
    _, rise, fall = phrases[order[0]]
    return (rise if away[order[0]] > 0 else fall).format("") + " than the case's other scores would suggest"
