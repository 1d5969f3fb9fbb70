"""The signs that an object is wrong, which need no truth, and the words for them.

An object is wrong in one of two ways: it is poorly drawn or not there at all, or it is several in one. Each
way's log-odds are a sum of signs, and the priority is the chance of either.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dubio.monitor.objects.norms import Norms, column, company
from dubio.monitor.objects.odds import expit

MERGED = "probably two or more objects merged"
FRAGMENT = "perhaps a fragment of its neighbour"
UNSURE = "the model is unsure of it"
CUT_OFF = "cut off by the border"
SMALL, SMALL_ALONE = "much smaller than the others in its image", "much smaller than usual for its class"
LARGE, LARGE_ALONE = "much larger than the others in its image", "much larger than usual for its class"
TINY = "only a few pixels"
MISSHAPEN = "its shape is irregular"
IN_PIECES = "it lies in several pieces"
FAINT = "it hardly stands out in the image"
UNEVEN = "the image is uneven inside it"

#: The log-odds of an object that shows no sign.
_BASE = -4.0
#: A sign that adds less than this to the log-odds is not named.
_WORTH_NAMING = 0.5
#: From this chance on, an object is more likely merged than not.
_PROBABLY = 0.5
#: With so many others in its image, the signs that rest on comparing it with them count by half.
_CROWD = 2.0
#: Beyond this `seam`, the image shows a line between an object and its neighbours.
_CLEAR_SEAM = 0.3


@dataclass(frozen=True)
class Signs:
    #: What each sign adds to the log-odds of being poorly drawn, under its words.
    poor: pd.DataFrame
    merged: pd.DataFrame
    is_alone: np.ndarray
    is_cut_off: np.ndarray

    @property
    def by_way(self) -> tuple[np.ndarray, np.ndarray]:
        """The log-odds of being poorly drawn, and of being merged."""
        return _log_odds(self.poor), _log_odds(self.merged)

    @property
    def log_odds(self) -> np.ndarray:
        """Of being wrong in either way."""
        poor, merged = self.by_way
        return np.logaddexp(np.logaddexp(poor, merged), poor + merged)

    def reasons(self) -> np.ndarray:
        """The strongest sign of the likelier way to be wrong, or no text if none is worth naming."""
        poor, merged = self.by_way
        is_merged = merged > poor
        reasons = np.where(is_merged, _strongest(self.merged), _strongest(self.poor))
        reasons[is_merged & (expit(merged) > _PROBABLY)] = MERGED
        is_small = (reasons == SMALL) | (reasons == TINY)
        reasons[is_small & self.is_cut_off] = CUT_OFF
        is_fragment = (self.poor[FRAGMENT] > _WORTH_NAMING) & (self.poor[UNSURE] < self.poor[FRAGMENT])
        reasons[is_small & is_fragment.to_numpy()] = FRAGMENT
        for words, alone in ((SMALL, SMALL_ALONE), (LARGE, LARGE_ALONE)):
            reasons[(reasons == words) & self.is_alone] = alone
        return reasons


def signs_of(objects: pd.DataFrame, norms: Norms) -> Signs:
    """A score that an object lacks counts as usual."""
    # Beyond a few spreads, more says little.
    z = 2 * np.arcsinh(norms.departures(objects)[1].fillna(0) / 2)
    above, below = z.clip(lower=0), (-z).clip(lower=0)
    others = company(objects)
    crowded = others / (others + _CROWD)
    border = np.nan_to_num(column(objects, "border"))
    is_numbered = ~np.isnan(column(objects, "object"))  # what a connected piece touches is of another class
    may_be_fragment = is_numbered & (z["size"] < 0) & ~(column(objects, "seam") > _CLEAR_SEAM)
    poor = {
        UNSURE: (4 - 2 * crowded) * np.nan_to_num(norms.relative_doubt(objects)),  # more, for want of others
        SMALL: 0.75 * below["size"] * (1 - border),  # the border excuses a small object
        TINY: 3 / np.sqrt(np.fmax(column(objects, "size"), 1)),
        FRAGMENT: 0.75 * above["contact"] * may_be_fragment,
        LARGE: 0.5 * above["size"] * (1 - crowded),
        MISSHAPEN: 0.25 * below["fill"],
        IN_PIECES: 10 * np.clip(np.nan_to_num(column(objects, "detached")), 0, 0.4),
        FAINT: 0.25 * below["contrast"] * crowded,
        UNEVEN: 0.25 * z["variation"] * crowded,
    }
    merged = {
        LARGE: 1.5 * z["size"] * crowded,
        MISSHAPEN: (0.25 * z["elongation"] - 0.75 * z["fill"]) * crowded,
        UNEVEN: 0.25 * z["hollow"] * crowded,
    }
    return Signs(pd.DataFrame(poor), pd.DataFrame(merged), others < _CROWD, border > 0)


def _log_odds(signs: pd.DataFrame) -> np.ndarray:
    return sum((signs[name].to_numpy() for name in signs), np.full(len(signs), _BASE))


def _strongest(signs: pd.DataFrame) -> np.ndarray:
    values = signs.to_numpy()
    words = signs.columns.to_numpy(object)[values.argmax(axis=1)]
    return np.where(values.max(axis=1) > _WORTH_NAMING, words, "")
