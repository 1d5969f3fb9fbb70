"""Finds a mask's objects in one pass over its slabs, and shows in a second where each of them lies."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import prod

import numpy as np

from dubio.evidence.runs import Runs, linked_runs
from dubio.evidence.slabs import Slab

#: A piece takes nearly 1 kB, so the memory of a case allows so many, and one more for so many pixels.
_PIECES_OF_ANY_CASE, _PIXELS_FOR_A_PIECE = 150_000, 100
MOST_PIECES = 500_000
#: What a pixel holds in place of its object's index + 1.
NO_OBJECT, IGNORED = 0, -1

#: The columns of an object's sums. Position and its products are along the axes of a slab.
SIZE, SURFACE, EXPOSED, ON_BORDER = range(4)
POSITION, PRODUCTS = slice(4, 7), slice(7, 13)
PAIRS_OF_AXES = tuple(combinations_with_replacement(range(3), 2))


class TooManyPiecesError(Exception):
    """The mask has more than its `most_pieces`."""


def most_pieces(grid: tuple[int, ...]) -> int:
    return min(_PIECES_OF_ANY_CASE + prod(grid) // _PIXELS_FOR_A_PIECE, MOST_PIECES)


@dataclass(frozen=True, kw_only=True)
class SlabbedMask:
    #: One pass over its labels.
    slabs: Callable[[], Iterable[Slab]]
    depth: int
    #: From `face_areas`.
    areas: np.ndarray
    background: int | None
    ignore: int | None
    most_pieces: int

    def runs(self) -> Iterator[Runs]:
        return linked_runs(self.slabs(), self.depth, self.areas, self.background)


@dataclass(frozen=True, kw_only=True)
class Objects:
    """A mask's objects, in the order of their labels and then of their first pixels."""

    mask: SlabbedMask
    labels: np.ndarray
    sums: np.ndarray
    largest_piece: np.ndarray
    #: For each slab, what the pixels of each of its pieces hold.
    owners: list[np.ndarray]

    def __len__(self) -> int:
        return len(self.labels)

    def by_label(self) -> "Objects":
        """The same pixels, with one object for each label however many pieces it has."""
        labels, places = np.unique(self.labels, return_inverse=True)
        largest = np.zeros(len(labels))
        np.maximum.at(largest, places, self.largest_piece)
        owner = np.concatenate([[NO_OBJECT], places + 1, [IGNORED]]).astype(np.int32)
        return Objects(
            mask=self.mask,
            labels=labels,
            sums=_added(self.sums.T, places, len(labels)),
            largest_piece=largest,
            owners=[owner[each] for each in self.owners],
        )

    def painted(self) -> Iterator[Slab]:
        """A pass over the mask, in which each object's pixels hold its index + 1."""
        for runs, owners in zip(self.mask.runs(), self.owners, strict=True):
            labels = runs.slab.classes
            painted = np.repeat(owners[runs.pieces], runs.lengths)
            if self.mask.background is not None:
                in_runs, painted = painted, np.full(labels.size, NO_OBJECT, np.int32)
                painted[labels.ravel() != self.mask.background] = in_runs
            yield Slab(runs.slab.first, painted.reshape(labels.shape))


def pieces_of(mask: SlabbedMask) -> Objects:
    """Each connected piece of a label as one object."""
    labels, sums, firsts, links = [], [], [], []
    open_sums, open_firsts = np.empty((0, PRODUCTS.stop)), np.empty(0, np.int64)
    finished = runs_seen = 0
    for runs in mask.runs():
        count = len(runs.piece_labels)
        own = _added(_terms(runs), runs.pieces, count) + _added(open_sums.T, runs.continued, count)
        first = np.full(count, np.iinfo(np.int64).max)
        np.minimum.at(first, runs.pieces, runs_seen + np.arange(len(runs.pieces)))
        np.minimum.at(first, runs.continued, open_firsts)
        open_sums, open_firsts = own[runs.is_open], first[runs.is_open]
        runs_seen += len(runs.pieces)

        is_object = (
            ~runs.is_open if mask.ignore is None else ~runs.is_open & (runs.piece_labels != mask.ignore)
        )
        owners = np.full(count, IGNORED, np.int32)
        owners[is_object] = finished + 1 + np.arange(is_object.sum())
        finished += int(is_object.sum())
        if finished > mask.most_pieces:
            raise TooManyPiecesError
        labels.append(runs.piece_labels[is_object])
        sums.append(own[is_object])
        firsts.append(first[is_object])
        links.append((owners, runs.is_open, runs.continued.astype(np.int32)))

    # A piece that was open belongs to whatever it went on in, which is known from the last slab backwards.
    for (owners, is_open, _), (later, _, continued) in zip(links[-2::-1], links[:0:-1], strict=True):
        owners[is_open] = later[continued]
    order = np.lexsort([np.concatenate(firsts), np.concatenate(labels)])
    owner = np.concatenate([[NO_OBJECT], np.argsort(order) + 1, [IGNORED]]).astype(np.int32)
    ordered = np.concatenate(sums)[order]
    return Objects(
        mask=mask,
        labels=np.concatenate(labels)[order],
        sums=ordered,
        largest_piece=ordered[:, SIZE],
        owners=[owner[owners] for owners, _, _ in links],
    )


def _terms(runs: Runs) -> Iterator[np.ndarray]:
    """Each run's part in each column of the sums. Pixels count as solid boxes, so no object is flat."""
    lengths = runs.lengths.astype(np.float64)
    centres = runs.z, runs.y, runs.starts + (lengths - 1) / 2
    sides = 1, 1, lengths
    yield from (lengths, runs.surfaces, runs.exposed, runs.on_border)
    yield from (lengths * centre for centre in centres)
    for one, other in PAIRS_OF_AXES:
        own_spread = sides[one] ** 2 / 12 if one == other else 0
        yield lengths * (centres[one] * centres[other] + own_spread)


def _added(columns: Iterable[np.ndarray], places: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` places, a row of the columns' sums."""
    return np.column_stack([np.bincount(places, column, count) for column in columns]).astype(np.float64)
