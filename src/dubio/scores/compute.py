"""Scores a map that is whole, or that arrives in bands."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dubio.errors import InputError
from dubio.jit import frozen
from dubio.maps.overlap import Overlap
from dubio.maps.values import unit_map
from dubio.messages import option
from dubio.scores.catalog import Score, plan_of
from dubio.scores.cpu.measure import measure
from dubio.scores.cpu.slabs import LabelledMap
from dubio.scores.grid import Grid, grid_of
from dubio.scores.labels import check_label, check_same_grid, whole_labels
from dubio.scores.statistics import Statistics


@dataclass(frozen=True)
class Scored:
    """Named scores of one case."""

    values: dict[str, float]
    #: Remarks for the case's row.
    notes: list[str]


def apply_formulas(
    scores: Sequence[Score], statistics: Statistics, whole: Callable[[], LabelledMap]
) -> dict[str, float]:
    """Each score's value. `whole` gives the map and its labels, and is called only for a user's function."""
    if not statistics.count:
        raise InputError(
            "Every pixel has the ignore label, so nothing is left to score. Check ", option("ignore"), "."
        )
    return {s.name: s.of(statistics) if s.function is None else _call(s, *whole()) for s in scores}


def _call(score: Score, values: np.ndarray, labels: np.ndarray | None) -> float:
    assert score.function is not None
    try:
        result = float(score.function(values, labels))
    except Exception as error:
        raise InputError(
            f"Your score {score.name} failed ({type(error).__name__}: {error}). It must take "
            "(values, labels), leave them unchanged, and return one number."
        ) from error
    if not math.isfinite(result):
        raise InputError(
            f"Your score {score.name} gave {result}. Make it return a finite number for every case."
        )
    return result


def score_bands(
    bands: Callable[[], Iterable[LabelledMap]],
    shape: Sequence[int],
    scores: Sequence[Score],
    *,
    background: int | None,
    ignore: int | None,
    spacing: Sequence[float] | None,
    overlap: Callable[[], Overlap | None] = lambda: None,
) -> Scored:
    """Score the map that `bands()` yields with its labels, in consecutive pieces along the first axis.

    `bands` is called a second time only if there is more than one piece. The result does not depend on the
    pieces. `overlap` is called after the first pass, since its sums are taken along the way.
    """
    check_label("background", background)
    check_label("ignore", ignore)
    grid, plan = grid_of(shape, spacing), plan_of(scores)
    own_functions = any(score.function is not None for score in scores)
    whole: list[LabelledMap] = []

    def checked() -> Iterator[LabelledMap]:
        for values, labels in bands():
            values = unit_map(values)
            if labels is not None:
                labels = whole_labels(labels, "The mask")
                check_same_grid(labels.shape, values.shape)
                labels = frozen(labels).reshape(-1, *grid.shape[1:])
            band = frozen(values).reshape(-1, *grid.shape[1:]), labels
            if own_functions:
                if len(band[0]) != grid.shape[0]:
                    raise InputError(
                        "This map is too large to hold at once, and your own score functions need it whole. "
                        "Use the catalog's scores for it, or cut it into several cases."
                    )
                whole.append(band)
            yield band

    statistics = measure(checked, grid.shape, plan, background=background, ignore=ignore, thick=grid.thick)
    statistics.overlap = overlap()
    return scored_from(scores, statistics, lambda: whole[0], grid)


def scored_from(
    scores: Sequence[Score], statistics: Statistics, whole: Callable[[], LabelledMap], grid: Grid
) -> Scored:
    """The values and notes of a map, from any back end's statistics."""
    values = apply_formulas(scores, statistics, whole)
    notes = ["empty"] if plan_of(scores).classes and not len(statistics.foreground.labels) else []
    if grid.thick is not None:
        notes.append("thick slices, scored in plane")
    return Scored(values, notes)
