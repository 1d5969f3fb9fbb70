"""Gives each object a priority and a reason."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from dubio.monitor.objects.lessons import Lesson, learn
from dubio.monitor.objects.norms import Norms, column, company, fit_norms
from dubio.monitor.objects.odds import expit
from dubio.monitor.objects.signs import Signs, signs_of

#: The scores of each kind of evidence. An object has the kind if it has the first of them.
SCORES = {
    "map": ("uncertainty", "core_uncertainty"),
    "shape": ("fill", "elongation", "roughness", "detached", "contact", "border"),
    "image": ("contrast", "edge", "variation", "hollow", "seam"),
}
#: An object is wrong if its IoU with every true one is below this.
WRONG_BELOW = 0.5
ORDINARY = "an ordinary object"
_SLIGHTLY_ODD = "slightly unusual in several ways"
_AS_LEARNT = "like objects that were wrong in the reference"
_ORDINARY_BELOW = 0.2
#: Nothing is learnt from fewer wrong objects than this, or fewer right ones.
_FEWEST = 20
#: More objects than this would slow the fit and hardly change it.
_MOST_TO_LEARN_FROM = 30_000


@dataclass(frozen=True)
class ObjectMonitor:
    norms: Norms
    #: The kinds of evidence that the reference's objects had.
    kinds: list[str]
    #: One for each choice among those kinds on which its truth taught something.
    lessons: list[Lesson]

    def check(self, objects: pd.DataFrame) -> pd.DataFrame:
        """The `priority`, from 0 to 1, and the `reason` of each row. It needs all objects of a row's case."""
        log_odds, reasons = np.empty(len(objects)), np.empty(len(objects), object)
        if len(objects):
            signs = signs_of(objects, self.norms)
            log_odds, reasons = signs.log_odds, signs.reasons()
            reasons[(reasons == "") & (expit(log_odds) >= _ORDINARY_BELOW)] = _SLIGHTLY_ODD
        for lesson in self.lessons:
            if (rows := self._rows_for(lesson, objects)).any():
                features, signs = _features(objects, lesson.kinds, self.norms)
                log_odds[rows] = lesson.corrected(features[rows], signs.log_odds[rows])
        priority = expit(log_odds)
        reasons[reasons == ""] = _AS_LEARNT
        reasons[priority < _ORDINARY_BELOW] = ORDINARY
        return pd.DataFrame({"priority": priority, "reason": reasons}, index=objects.index)

    def try_out(self) -> None:
        """Raise a ValueError if the parts do not fit together."""
        self.norms.try_out()
        if not set(self.kinds) <= set(SCORES):
            raise ValueError("the objects have an unknown kind of evidence")
        one = pd.DataFrame({"case": [""], "label": [1], "size": [1]})
        for lesson in self.lessons:
            if not set(lesson.kinds) <= set(self.kinds):
                raise ValueError("what was learnt of objects needs a kind of evidence that they lack")
            lesson.try_out(_features(one, lesson.kinds, self.norms)[0].shape[1])

    def _rows_for(self, lesson: Lesson, objects: pd.DataFrame) -> np.ndarray:
        """The objects that share with the reference just the lesson's kinds."""
        rows = np.ones(len(objects), bool)
        for kind in self.kinds:
            rows &= _has(objects, kind) == (kind in lesson.kinds)
        return rows


def fit_objects(objects: pd.DataFrame, groups: np.ndarray, seed: int) -> ObjectMonitor:
    """Learn what is usual from the reference's objects and, where they have an `iou`, which were wrong.

    `groups` has a number for each row. Rows that share one are held out together.
    """
    norms = fit_norms(objects)
    kinds = [kind for kind in SCORES if _has(objects, kind).any()]
    iou, rng = column(objects, "iou"), np.random.default_rng(seed)
    lessons = []
    for chosen in (each for count in range(len(kinds) + 1) for each in combinations(kinds, count)):
        rows = np.flatnonzero(np.all([~np.isnan(iou), *(_has(objects, kind) for kind in chosen)], axis=0))
        rows = np.sort(rng.permutation(rows)[:_MOST_TO_LEARN_FROM])
        is_wrong, own_groups = iou[rows] < WRONG_BELOW, np.asarray(groups)[rows]
        if min(is_wrong.sum(), (~is_wrong).sum()) < _FEWEST:
            continue
        features, signs = _features(objects, chosen, norms)
        lessons.append(learn(list(chosen), features[rows], signs.log_odds[rows], is_wrong, own_groups, rng))
    return ObjectMonitor(norms, kinds, [lesson for lesson in lessons if lesson])


def rank_objects(objects: pd.DataFrame) -> pd.DataFrame:
    """As `ObjectMonitor.check`, with the batch itself saying what is usual."""
    return ObjectMonitor(fit_norms(objects), [], []).check(objects)


def _has(objects: pd.DataFrame, kind: str) -> np.ndarray:
    return ~np.isnan(column(objects, SCORES[kind][0]))


def _features(objects: pd.DataFrame, kinds: Collection[str], norms: Norms) -> tuple[np.ndarray, Signs]:
    """What a lesson reads, and the signs, from these kinds alone."""
    names = ["size", *(name for kind in SCORES if kind in kinds for name in SCORES[kind])]
    objects = objects.reindex(columns=["case", "object", "label", *names])
    signs, gaps = signs_of(objects, norms), norms.departures(objects)[0]
    usual_size = np.log(np.fmax(column(objects, "size"), 1)) - gaps["size"].to_numpy()
    scores = [column(objects, name) for name in names]
    relative = [gaps[name].to_numpy() for name in names if name in gaps]
    return np.column_stack([*scores, *relative, *signs.by_way, usual_size, company(objects)]), signs
