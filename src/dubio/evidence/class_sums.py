"""Sums up each class of a mask in one pass: its size, centre, spread, surface, pieces and uncertainty."""

from collections.abc import Iterable
from math import log
from typing import NamedTuple

import numpy as np

from dubio.evidence.runs import linked_runs
from dubio.evidence.slabs import Slab
from dubio.jit import kernel

#: The columns of a class's sums. A piece has those before _SURFACE.
_SIZE, _POSITION, _ON_BORDER, _SURFACE, _EXPOSED, _UNCERTAINTY, _MOMENTS = 0, 1, 4, 5, 6, 7, 8
_PIECES, _CUT_SIZE, _CONCENTRATION, _PIECE_MOMENTS, _COLUMNS = 17, 18, 19, 20, 23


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
    totals: dict[int, np.ndarray] = {}
    still_open = np.empty((0, _SURFACE))
    for runs in linked_runs(slabs, depth, areas, background):
        labels = np.unique(runs.piece_labels)
        row_of_piece = labels.searchsorted(runs.piece_labels)
        of_classes, of_pieces = np.zeros((len(labels), _COLUMNS)), np.zeros((len(runs.is_open), _SURFACE))
        values = runs.slab.values
        _add_runs(
            *(runs.z, runs.y, runs.starts, runs.lengths, runs.surfaces, runs.exposed, runs.on_border),
            np.zeros(len(runs.labels)) if values is None else runs.sums_of(values),
            *(runs.pieces, row_of_piece, of_pieces, of_classes),
        )
        if len(still_open):
            np.add.at(of_pieces, runs.continued, still_open)
        _add_pieces(of_pieces, runs.is_open, row_of_piece, of_classes)
        still_open = of_pieces[runs.is_open]
        for label, sums in zip(labels.tolist(), of_classes, strict=True):
            totals[label] = totals[label] + sums if label in totals else sums
    return {label: _named(totals[label]) for label in sorted(totals)}


@kernel
def _add_runs(
    z: np.ndarray,
    y: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    surfaces: np.ndarray,
    exposed: np.ndarray,
    on_border: np.ndarray,
    uncertainty: np.ndarray,
    pieces: np.ndarray,
    row_of_piece: np.ndarray,
    of_pieces: np.ndarray,
    of_classes: np.ndarray,
) -> None:
    for run in range(len(pieces)):
        piece, length = pieces[run], float(lengths[run])
        row, centre = row_of_piece[piece], (z[run] + 0.5, y[run] + 0.5, starts[run] + length / 2)
        of_pieces[piece, _SIZE] += length
        of_pieces[piece, _ON_BORDER] += on_border[run]
        of_classes[row, _SURFACE] += surfaces[run]
        of_classes[row, _EXPOSED] += exposed[run]
        of_classes[row, _UNCERTAINTY] += uncertainty[run]
        for one in range(3):
            of_pieces[piece, _POSITION + one] += length * centre[one]
            for other in range(3):
                within_run = (length * length - 1) / 12 if one == 2 and other == 2 else 0.0
                of_classes[row, _MOMENTS + 3 * one + other] += length * (
                    centre[one] * centre[other] + within_run
                )


@kernel
def _add_pieces(
    of_pieces: np.ndarray, is_open: np.ndarray, row_of_piece: np.ndarray, of_classes: np.ndarray
) -> None:
    """Add the pieces that have ended, since much depends on the whole of one."""
    for piece in range(len(is_open)):
        if is_open[piece]:
            continue
        row, size = row_of_piece[piece], of_pieces[piece, _SIZE]
        for column in range(_SURFACE):
            of_classes[row, column] += of_pieces[piece, column]
        of_classes[row, _PIECES] += 1
        of_classes[row, _CUT_SIZE] += size * (of_pieces[piece, _ON_BORDER] > 0)
        of_classes[row, _CONCENTRATION] += size * log(size)
        for axis in range(3):
            position = of_pieces[piece, _POSITION + axis]
            of_classes[row, _PIECE_MOMENTS + axis] += position * position / size


def _named(sums: np.ndarray) -> ClassSums:
    numbers = sums.tolist()
    return ClassSums(
        size=numbers[_SIZE],
        position=sums[_POSITION:_ON_BORDER],
        moments=sums[_MOMENTS:_PIECES].reshape(3, 3),
        surface=numbers[_SURFACE],
        exposed=numbers[_EXPOSED],
        on_border=numbers[_ON_BORDER],
        uncertainty=numbers[_UNCERTAINTY],
        pieces=int(numbers[_PIECES]),
        cut_size=numbers[_CUT_SIZE],
        concentration=numbers[_CONCENTRATION],
        piece_moments=sums[_PIECE_MOMENTS:],
    )
