"""Sums up each class of a mask in one pass: its size, centre, spread, surface, pieces and uncertainty."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from dubio.evidence.runs import Runs, linked_runs
from dubio.evidence.slabs import Slab

_PAIRS = np.triu_indices(3)


class ClassSums(NamedTuple):
    """Positions are in pixels along the axes of a slab, from the grid's corner."""

    size: float
    #: The sum of its pixels' positions.
    position: np.ndarray
    #: The sum of their outer products.
    moments: np.ndarray
    #: The area that it has against all else, and the parts of that against background and border.
    surface: float
    exposed: float
    on_border: float
    uncertainty: float
    pieces: int
    #: The size of those of its pieces that touch the border.
    cut_size: float
    #: The sum of size · log(size) over its pieces.
    concentration: float
    #: For each axis, the sum of size · centre² over its pieces.
    piece_moments: np.ndarray


def class_sums(
    slabs: Iterable[Slab], depth: int, areas: np.ndarray, background: int | None
) -> dict[int, ClassSums]:
    """The sums of every label but background in a volume of `depth` planes. `areas` is from `face_areas`."""
    of_runs: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(14))
    of_pieces: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(6))
    still_open = np.empty((0, 5))
    for runs in linked_runs(slabs, depth, areas, background):
        _add_by_label(of_runs, runs.labels, _terms(runs))
        # What depends on a whole piece waits until that has ended.
        terms = chain(islice(_terms(runs), 4), [runs.on_border])
        pieces = np.array([np.bincount(runs.pieces, each, len(runs.is_open)) for each in terms], float).T
        np.add.at(pieces, runs.continued, still_open)
        still_open, pieces = pieces[runs.is_open], pieces[~runs.is_open]
        _add_by_label(of_pieces, runs.piece_labels[~runs.is_open], _terms_of_pieces(*pieces.T))
    return {label: _named(of_runs[label], of_pieces[label]) for label in sorted(of_runs)}


def _terms(runs: Runs) -> Iterator[np.ndarray]:
    """What each run adds to its class, first to its size and position.

    A speckled mask has many runs, so these come one at a time.
    """
    lengths = runs.lengths.astype(float)
    centre = (runs.z + 0.5, runs.y + 0.5, runs.starts + lengths / 2)
    yield lengths
    yield from (lengths * each for each in centre)
    for one, other in zip(*_PAIRS, strict=True):
        within_run = (lengths**2 - 1) / 12 if one == other == 2 else 0
        yield lengths * (centre[one] * centre[other] + within_run)
    yield from (runs.surfaces, runs.exposed, runs.on_border)
    yield np.zeros(len(lengths)) if runs.slab.values is None else runs.sums_of(runs.slab.values)


def _terms_of_pieces(
    size: np.ndarray, z: np.ndarray, y: np.ndarray, x: np.ndarray, on_border: np.ndarray
) -> Iterator[np.ndarray]:
    yield from (np.ones_like(size), size * (on_border > 0), size * np.log(size))
    yield from (position**2 / size for position in (z, y, x))


def _add_by_label(sums: dict[int, np.ndarray], labels: np.ndarray, columns: Iterable[np.ndarray]) -> None:
    found, place = np.unique(labels, return_inverse=True)
    totals = np.column_stack([np.bincount(place, column) for column in columns])
    for label, total in zip(found.tolist(), totals, strict=True):
        sums[label] += total


def _named(of_runs: np.ndarray, of_pieces: np.ndarray) -> ClassSums:
    moments = np.empty((3, 3))
    moments[_PAIRS] = moments.T[_PAIRS] = of_runs[4:10]
    surface, exposed, on_border, uncertainty = of_runs[10:].tolist()
    return ClassSums(
        size=float(of_runs[0]),
        position=of_runs[1:4],
        moments=moments,
        surface=surface,
        exposed=exposed,
        on_border=on_border,
        uncertainty=uncertainty,
        pieces=int(of_pieces[0]),
        cut_size=float(of_pieces[1]),
        concentration=float(of_pieces[2]),
        piece_moments=of_pieces[3:],
    )
