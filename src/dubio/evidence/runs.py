"""Sums up each class of a mask: its size, centre, surface and connected pieces.

A run is a stretch of one label along a row. There are far fewer runs than pixels, so everything but finding
them is cheap. Pixels are connected through their faces.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from dubio.evidence.slabs import Slab
from dubio.jit import frozen, inline, kernel


@dataclass
class ClassSums:
    size: float = 0.0
    #: The sum of its pixels' positions along each axis of a slab.
    position: np.ndarray = field(default_factory=lambda: np.zeros(3))
    #: The area that it has against other classes and against the border.
    surface: float = 0.0
    #: The sum of size · log(size) over its pieces.
    concentration: float = 0.0


@kernel
def _count_runs(rows: np.ndarray, firsts: np.ndarray) -> None:
    """Fill in the index of each row's first run, and at the end the number of all runs."""
    for row in range(rows.shape[0]):
        changes = 0
        for x in range(1, rows.shape[1]):
            changes += rows[row, x] != rows[row, x - 1]
        firsts[row + 1] = firsts[row] + changes + 1


@kernel
def _find_runs(rows: np.ndarray, ends: np.ndarray, labels: np.ndarray) -> None:
    run, width = 0, rows.shape[1]
    for row in range(rows.shape[0]):
        for x in range(1, width + 1):
            if x == width or rows[row, x] != rows[row, x - 1]:
                ends[run], labels[run] = x, rows[row, x - 1]
                run += 1


@inline
def _root(parents: np.ndarray, run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


@kernel
def _link(
    firsts: np.ndarray,
    ends: np.ndarray,
    labels: np.ndarray,
    rows: np.ndarray,
    distance: int,
    area: float,
    parents: np.ndarray,
    surfaces: np.ndarray,
) -> None:
    """Walk each of `rows` beside the row `distance` before it. Join equal labels, and give others surface."""
    for row in rows:
        ours, theirs, x = firsts[row], firsts[row - distance], 0
        while ours < firsts[row + 1]:
            end = min(ends[ours], ends[theirs])
            if labels[ours] == labels[theirs]:
                first, second = _root(parents, ours), _root(parents, theirs)
                parents[max(first, second)] = min(first, second)
            else:
                surfaces[ours] += area * (end - x)
                surfaces[theirs] += area * (end - x)
            x = end
            ours, theirs = ours + (ends[ours] == end), theirs + (ends[theirs] == end)
    for run in range(len(parents)):  # a parent comes before its children, so it already points at the root
        parents[run] = parents[parents[run]]


@dataclass(frozen=True)
class _Seam:
    """The last plane of a slab, where its pieces may go on into the next."""

    plane: np.ndarray
    #: For each of the plane's runs: the first of them in the same piece, and on that one the piece's size.
    parents: np.ndarray
    sizes: np.ndarray


def class_sums(slabs: Iterable[Slab], depth: int, areas: np.ndarray) -> dict[int, ClassSums]:
    """The sums of every label in a volume of `depth` planes. `areas` is from `face_areas`."""
    sums: dict[int, ClassSums] = defaultdict(ClassSums)
    seam = None
    for slab in slabs:
        seam = _add_slab(sums, slab, seam, depth, areas)
    return dict(sorted(sums.items()))


def _add_slab(
    sums: dict[int, ClassSums], slab: Slab, seam: _Seam | None, depth: int, areas: np.ndarray
) -> _Seam:
    volume = slab.classes if seam is None else np.concatenate([seam.plane, slab.classes])
    planes, height, _ = volume.shape
    firsts, ends, labels = _runs_of(volume)
    row = np.repeat(np.arange(planes * height), np.diff(firsts))
    starts = np.roll(ends, 1)
    starts[firsts[:-1]] = 0
    lengths = (ends - starts).astype(np.float64)
    z, y = np.divmod(row, height)
    z += slab.first - (seam is not None)

    # The seam's runs were counted with the slab before. They are here only to be linked.
    parents, counted = np.arange(len(ends)), 0 if seam is None else len(seam.parents)
    lengths[:counted] = 0
    sizes = lengths.copy()
    if seam is not None:
        parents[:counted], sizes[:counted] = seam.parents, seam.sizes
    at_border = areas[0] * (1.0 * (z == 0) + (z == depth - 1)) + areas[1] * (
        1.0 * (y == 0) + (y == height - 1)
    )
    surfaces = lengths * at_border + 2 * areas[2] * (lengths > 0)
    rows = np.arange(0 if seam is None else height, planes * height)
    _link(firsts, ends, labels, rows[rows % height > 0], 1, areas[1], parents, surfaces)
    _link(firsts, ends, labels, rows[rows >= height], height, areas[0], parents, surfaces)

    pieces = np.bincount(parents, sizes, len(parents))
    open_pieces, first_runs, piece_of_run = np.unique(
        parents[firsts[-1 - height] :], return_index=True, return_inverse=True
    )
    open_sizes = np.zeros(len(piece_of_run))
    open_sizes[first_runs] = pieces[open_pieces]
    if slab.first + len(slab.classes) < depth:
        pieces[open_pieces] = 0

    found, index = np.unique(labels, return_inverse=True)
    positions = [lengths * (centre + 0.5) for centre in (z, y, (starts + ends - 1) / 2)]
    columns = lengths, surfaces, pieces * np.log(np.maximum(pieces, 1)), *positions
    totals = np.column_stack([np.bincount(index, column) for column in columns])
    for label, total in zip(found.tolist(), totals, strict=True):
        sums[label].size += total[0]
        sums[label].surface += total[1]
        sums[label].concentration += total[2]
        sums[label].position += total[3:]
    return _Seam(volume[-1:].copy(), first_runs[piece_of_run], open_sizes)


def _runs_of(volume: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The index of each row's first run, and each run's end and label."""
    # Two types of label are enough, and each takes its time to compile.
    rows = frozen(np.asarray(volume, np.uint8 if volume.dtype == np.uint8 else np.int32, order="C"))
    rows = rows.reshape(-1, volume.shape[2])
    firsts = np.zeros(len(rows) + 1, np.intp)
    _count_runs(rows, firsts)
    ends, labels = np.empty((2, firsts[-1]), np.int32)
    _find_runs(rows, ends, labels)
    return firsts, ends, labels
