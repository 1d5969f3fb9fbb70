"""Cuts a mask into runs, and links those into connected pieces, a slab at a time.

A run is a stretch of one label along a row. There are far fewer runs than pixels, so everything but finding
them is cheap. Pixels are connected through their faces.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from dubio.evidence.slabs import Slab
from dubio.jit import at, frozen, inline, kernel

#: No mask has this label.
_NO_LABEL = -(2**31)


@dataclass(frozen=True, kw_only=True)
class Runs:
    """The runs of one slab but the background's, in the order of their pixels.

    The first runs repeat the last plane of the slab before, since they gain surface here. Their length is 0.
    """

    slab: Slab
    labels: np.ndarray
    #: Each run's plane in the whole volume, its row, and its first column.
    z: np.ndarray
    y: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    #: Its area against all that is not its own label, and the parts of that against background and border.
    surfaces: np.ndarray
    exposed: np.ndarray
    on_border: np.ndarray
    #: Its piece. The slab's pieces count from 0.
    pieces: np.ndarray
    #: For each piece, its label, and whether it may go on in the next slab.
    piece_labels: np.ndarray
    is_open: np.ndarray
    #: For each open piece of the slab before, in their order, the piece that it is a part of here.
    continued: np.ndarray

    def sums_of(self, values: np.ndarray) -> np.ndarray:
        """Each run's sum of these values, which have the slab's shape."""
        _, height, width = values.shape
        firsts = ((self.z - self.slab.first) * height + self.y) * width + self.starts
        sums = np.zeros(len(firsts))
        _sum_runs(frozen(np.asarray(values, np.float32)).ravel(), firsts, self.lengths, sums)
        return sums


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
    first_row: int,
    height: int,
    areas: np.ndarray,
    background: int,
    parents: np.ndarray,
    faces: np.ndarray,
) -> None:
    """Walk each row beside the one before it, in its plane and then across the planes.

    Equal labels are joined, and others get surface. The first row of `faces` is that against other classes,
    and the second that against background.
    """
    for axis, distance in ((1, 1), (0, height)):
        for row in range(max(first_row, distance), len(firsts) - 1):
            if axis == 1 and row % height == 0:
                continue
            ours, theirs, x = firsts[row], firsts[row - distance], 0
            while ours < firsts[row + 1]:
                end = min(ends[ours], ends[theirs])
                if labels[ours] != labels[theirs]:
                    faces[int(labels[theirs] == background), ours] += areas[axis] * (end - x)
                    faces[int(labels[ours] == background), theirs] += areas[axis] * (end - x)
                elif labels[ours] != background:
                    first, second = _root(parents, ours), _root(parents, theirs)
                    parents[max(first, second)] = min(first, second)
                x = end
                ours, theirs = ours + (ends[ours] == end), theirs + (ends[theirs] == end)
    for run in range(len(parents)):  # a parent comes before its children, so it already points at the root
        parents[run] = parents[parents[run]]


@kernel
def _describe(
    firsts: np.ndarray,
    ends: np.ndarray,
    labels: np.ndarray,
    first_row: int,
    height: int,
    areas: np.ndarray,
    background: int,
    faces: np.ndarray,
    first_plane: int,
    depth: int,
    places: np.ndarray,
    surfaces: np.ndarray,
) -> None:
    """Fill a column of `places` and of `surfaces` for each run but background's.

    Their rows are the fields of `Runs`: from `z` to `lengths`, and from `surfaces` to `on_border`.
    """
    kept = 0
    for row in range(len(firsts) - 1):
        z, y, is_new = first_plane + row // height, row % height, row >= first_row
        sides = areas[0] * ((z == 0) + (z == depth - 1)) + areas[1] * ((y == 0) + (y == height - 1))
        tip = areas[2] * is_new
        for run in range(firsts[row], firsts[row + 1]):
            if labels[run] == background:
                continue
            at_left, at_right = run == firsts[row], run == firsts[row + 1] - 1
            start = 0 if at_left else ends[run - 1]
            length = (ends[run] - start) * is_new
            is_open_left = not at_left and labels[run - 1] == background
            is_open_right = not at_right and labels[run + 1] == background
            places[0, kept], places[1, kept], places[2, kept], places[3, kept] = z, y, start, length
            surfaces[0, kept] = faces[0, run] + faces[1, run] + length * sides + 2 * tip
            surfaces[1, kept] = faces[1, run] + tip * (is_open_left + is_open_right)
            surfaces[2, kept] = length * sides + tip * (at_left + at_right)
            kept += 1


@kernel
def _sum_runs(values: np.ndarray, firsts: np.ndarray, lengths: np.ndarray, sums: np.ndarray) -> None:
    for run in range(len(firsts)):
        total = 0.0
        for place in range(firsts[run], firsts[run] + lengths[run]):
            total += at(values, place)
        sums[run] = total


@dataclass(frozen=True)
class _Seam:
    """The last plane of a slab, where its pieces may go on into the next."""

    plane: np.ndarray
    #: For each of the plane's runs, the first of them in the same piece.
    parents: np.ndarray
    #: For each open piece, one of those runs.
    witnesses: np.ndarray


def linked_runs(
    slabs: Iterable[Slab], depth: int, areas: np.ndarray, background: int | None
) -> Iterator[Runs]:
    """The runs of each slab of a volume of `depth` planes. `areas` is from `face_areas`."""
    seam = None
    for slab in slabs:
        runs, seam = _linked(slab, seam, depth, areas, _NO_LABEL if background is None else int(background))
        yield runs


def _linked(
    slab: Slab, seam: _Seam | None, depth: int, areas: np.ndarray, background: int
) -> tuple[Runs, _Seam | None]:
    """The slab's runs, and its seam unless it is the last."""
    volume = slab.classes if seam is None else np.concatenate([seam.plane, slab.classes])
    height = volume.shape[1]
    firsts, ends, labels = _runs_of(volume)
    parents, faces = np.arange(len(ends)), np.zeros((2, len(ends)))
    first_plane, first_row = slab.first, 0
    if seam is not None:
        parents[: len(seam.parents)] = seam.parents
        first_plane, first_row = slab.first - 1, height
    of_slab = (firsts, ends, labels, first_row, height, areas, background)
    _link(*of_slab, parents, faces)

    is_kept = labels != background
    count = np.count_nonzero(is_kept)
    places, surfaces = np.empty((4, count), np.intp), np.empty((3, count))
    _describe(*of_slab, faces, first_plane, depth, places, surfaces)

    is_root = is_kept & (parents == np.arange(len(parents)))
    piece_of_root, piece_labels = is_root.cumsum() - 1, labels[is_root]
    is_open, next_seam = np.zeros(len(piece_labels), bool), None
    if slab.first + len(slab.classes) < depth:
        in_last_plane = parents[firsts[-1 - height] :]
        roots, witnesses, place = np.unique(in_last_plane, return_index=True, return_inverse=True)
        is_open[piece_of_root[roots[is_kept[roots]]]] = True
        next_seam = _Seam(volume[-1:].copy(), witnesses[place], witnesses[is_kept[roots]])
    runs = Runs(
        slab=slab,
        labels=labels[is_kept],
        z=places[0],
        y=places[1],
        starts=places[2],
        lengths=places[3],
        surfaces=surfaces[0],
        exposed=surfaces[1],
        on_border=surfaces[2],
        pieces=piece_of_root[parents[is_kept]],
        piece_labels=piece_labels,
        is_open=is_open,
        continued=np.empty(0, np.intp) if seam is None else piece_of_root[parents[seam.witnesses]],
    )
    return runs, next_seam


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
