"""The signs of trouble in a classifier's case, and how they join into novelty and doubt.

Every sign counts on one side only: higher is more suspicious.

With z for a sign on the reference's scale, novelty is z of entropy plus the mean z of the two distances and
of `epistemic`. Doubt is z of the log odds against the prediction, plus a quarter of z of the rivalry: how
much nearer the neighbours of other classes are.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from dubio.monitor.aspects import middle_and_spread
from dubio.monitor.classifier.memory import DISTANCES, RIVALRY
from dubio.table.classifier import ENTROPY, HEAD_SCORES, MAX_SOFTMAX_LOSS
from dubio.table.columns import CLASS_DISTANCE, NEIGHBOUR_DISTANCE

EPISTEMIC = "epistemic"
#: A value for each case, by the sign's name. NaN where the case lacks it.
Signs = Mapping[str, np.ndarray]

#: The columns that are read unless others are chosen. A head's doubts count only for a case with no entropy.
USUAL_SCORES = (MAX_SOFTMAX_LOSS, ENTROPY, *HEAD_SCORES)
#: These say how unfamiliar a case is, whatever the model makes of it.
_UNFAMILIAR = (EPISTEMIC, NEIGHBOUR_DISTANCE, CLASS_DISTANCE)
#: The weights are part of the file's format, and tests/data/monitor-v2 pins them.
_RIVALRY_WEIGHT = 0.25
#: A sign that varies less than this in the reference counts as varying by so much.
_LEAST_SPREAD = 1e-3
_TINY = 1e-12


@dataclass(frozen=True)
class Scale:
    """Puts a sign on the scale that all share: in the reference it has median 0 and spread 1."""

    name: str
    held_out: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        middle, spread = middle_and_spread(self._straightened(self.held_out), _LEAST_SPREAD)
        return (self._straightened(values) - middle) / spread

    def _straightened(self, values: np.ndarray) -> np.ndarray:
        if self.name == MAX_SOFTMAX_LOSS:
            # A loss of 0 has no log odds. Losses under the reference's least keep their order, down to half.
            least = self.held_out[self.held_out > 0].min(initial=1)
            least = least if least < 1 else _TINY
            loss = np.minimum(
                np.where(values < least, (np.maximum(values, 0) + least) / 2, values), 1 - _TINY
            )
            return np.log(loss) - np.log1p(-loss)
        if self.name == CLASS_DISTANCE:
            return np.log(values + _LEAST_SPREAD)
        if self.name == EPISTEMIC:
            # Each head has a scale of its own, and a density's has no end.
            low, middle, high = np.quantile(self.held_out, [0.05, 0.5, 0.95])
            return np.arcsinh((values - middle) / max((high - low) / 2, _TINY))
        return values


def novelty_weights(names: Collection[str], *, is_chosen: bool) -> dict[str, float]:
    """For a case with these signs. The model's doubt counts once, and those of unfamiliarity once together.

    Doubt is entropy, unless the user has chosen the scores.
    """
    unfamiliar = [name for name in names if name in _UNFAMILIAR]
    doubts = [name for name in names if name not in (*_UNFAMILIAR, RIVALRY)]
    if not is_chosen and ENTROPY in doubts:
        doubts = [ENTROPY]
    return {name: 1 / len(side) for side in (doubts, unfamiliar) for name in side}


def doubt_weights(names: Collection[str], *, is_chosen: bool) -> dict[str, float]:
    """The same for how likely the prediction is to be wrong."""
    scores = [name for name in names if name not in DISTANCES]
    if not is_chosen and MAX_SOFTMAX_LOSS in scores:
        scores = [MAX_SOFTMAX_LOSS]
    return {name: 1 / len(scores) for name in scores} | (
        {RIVALRY: _RIVALRY_WEIGHT} if RIVALRY in names else {}
    )


def weighted(z: Signs, weights: Mapping[str, float]) -> np.ndarray:
    return np.sum([weight * z[name] for name, weight in weights.items()], axis=0)
