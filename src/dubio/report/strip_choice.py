"""Chooses the slices of a strip: where there is doubt, and where prediction and truth differ."""

from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from dubio.report.planes import Plane, foreground, section_sums

if TYPE_CHECKING:
    from dubio.cases.view import CaseView

#: A slice's doubt matters from this part of the way between the least and the most of any slice.
_MATTERS = 0.05


def slices_that_matter(view: "CaseView", opening: Plane, chosen: int | None, most: int) -> list[int]:
    """Up to `most` slices, the most wanted first: the opening, its neighbours, then each measure in turn.

    Where more slices matter than can be had, each measure's are spread out and not all taken at its peak.
    """
    assert opening.axis is not None
    places = np.arange(view.shape[opening.axis])
    picked = [index for index in (opening.index, opening.index + 1, opening.index - 1) if index in places]
    measures = _measures(view, opening, chosen)
    mattering = np.union1d(picked, np.flatnonzero(np.any(measures, axis=0)))
    reach = 2 * len(mattering) / most
    turns = cycle(measures)
    while len(picked) < min(most, len(mattering)):
        distances = np.abs(places[:, None] - picked).min(axis=1)
        claims = next(turns) * np.minimum(distances / reach, 1)
        if claims.any():
            picked.append(int(claims.argmax()))
    return picked


def _measures(view: "CaseView", opening: Plane, chosen: int | None) -> list[np.ndarray]:
    """For each slice, how much there is to see by each measure, and 0 where that does not matter."""
    axis = opening.axis
    assert axis is not None
    own = None if view.labels is None or chosen is None else view.labels == chosen
    measures = []
    if view.uncertainty is None or opening.profile is None:
        measures.append(_counts(foreground(view.labels, view) if own is None else own, axis))
    else:
        if own is not None:
            measures.append(_above_the_rest(section_sums(view.uncertainty, axis, where=own)))
        measures.append(_above_the_rest(opening.profile))
    if view.labels is not None and view.truth is not None:
        judged = view.labels if view.judged is None else view.judged
        differs = judged != view.truth
        if view.ignore is not None:
            differs &= (view.truth != view.ignore) & (judged != view.ignore)
        if own is not None:
            measures.append(_counts(differs & (own | (view.truth == chosen)), axis))
        measures.append(_counts(differs, axis))
    return measures


def _counts(mask: np.ndarray, axis: int) -> np.ndarray:
    return np.array([np.count_nonzero(section) for section in np.moveaxis(mask, axis, 0)])


def _above_the_rest(doubt: np.ndarray) -> np.ndarray:
    """Every slice has some doubt, even of plain background. If all have about as much, all matter."""
    excess = doubt - min(doubt.min(), doubt.max() / 2)
    return np.where(excess >= _MATTERS * excess.max(), excess, 0)
