"""What the headers of two files say of how one grid lies on the other.

Many scripts save an identity affine, or a copy of another file's, so a header is believed only where the
two make sense together.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from dubio.formats.stored import StoredArray, World

#: The order of an affine's columns.
AFFINE_AXES = "XYZ"
ELSEWHERE = "gives it another place or voxel size; compared voxel by voxel"
#: How far a shift may be from whole voxels, anywhere in the box.
_OFF_GRID = 0.1


class Relation(NamedTuple):
    """One reading of two headers whose axes are parallel. All but `turn` is along the other's axes."""

    #: A row for each of the other's axes, with 1 or -1 for the axis that runs along it.
    turn: np.ndarray
    #: The length of a voxel, and where the box begins and ends, in the other's voxels from its own corner.
    steps: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    #: The other's shape.
    sides: np.ndarray

    @property
    def is_turned(self) -> bool:
        return not np.array_equal(self.turn, np.eye(3))

    @property
    def has_same_steps(self) -> bool:
        return bool(np.abs(self.steps - 1).max() < 0.01)

    @property
    def is_same_box(self) -> bool:
        """Resampling may round a side, or keep the first voxel's centre, so it may be a voxel off."""
        first, last = np.abs(self.starts), np.abs(self.ends - self.sides)
        is_kept = (self._lengths == self.sides) & (first <= 0.5 + 1e-6) & (last <= 1)
        has_other_steps = np.abs(self.steps - 1) * self._lengths > _OFF_GRID
        is_near = np.maximum(first, last) <= np.maximum(self.steps, 1) + _OFF_GRID
        is_resampled = (self._lengths != self.sides) & has_other_steps & is_near
        return bool((is_kept | is_resampled).all())

    @property
    def shift(self) -> np.ndarray | None:
        """Where the box begins, if both have the same voxels."""
        whole = np.round(self.starts)
        gaps = np.abs([self.starts - whole, self.ends - whole - self._lengths])
        return whole.astype(int) if gaps.max() <= _OFF_GRID and np.abs(whole).max() < 2**31 else None

    @property
    def overlap(self) -> np.ndarray:
        """How many of the other's voxels both cover along each axis."""
        return np.maximum(np.minimum(self.ends, self.sides) - np.maximum(self.starts, 0), 0)

    @property
    def _lengths(self) -> np.ndarray:
        return np.round((self.ends - self.starts) / self.steps)


def sides_of(stored: StoredArray) -> np.ndarray:
    """The lengths along X, Y and Z."""
    return np.array([stored.length(letter) for letter in AFFINE_AXES])


def has_origin(stored: StoredArray) -> bool:
    """Whether the header says where the grid lies. An origin of 0 is what one gets by saying nothing."""
    return stored.affine is not None and bool(stored.affine[:3, 3].any())


def is_blank(stored: StoredArray) -> bool:
    """Whether it has no affine, or an identity in RAS or LPS."""
    return stored.affine is None or np.array_equal(np.abs(stored.affine), np.eye(4))


def is_a_copy(stored: StoredArray, other: StoredArray) -> bool:
    """Whether both have one affine. On grids of two sizes, a script has most likely reused it."""
    return any(np.allclose(mapping, np.eye(4), atol=0.01) for mapping in index_maps(stored, other)[:1])


def are_on_maps(stored: StoredArray, other: StoredArray) -> bool:
    return stored.world is other.world is World.MAP


def index_maps(stored: StoredArray, other: StoredArray) -> list[np.ndarray]:
    """From the voxel indices of `stored` to those of `other`: by the sforms, then by a qform that differs."""
    if (
        stored.affine is None
        or other.affine is None
        or (stored.world is World.MAP) != (other.world is World.MAP)
    ):
        return []
    pairs = [(stored.affine, other.affine)]
    if stored.other_affine is not None or other.other_affine is not None:
        ours = stored.affine if stored.other_affine is None else stored.other_affine
        theirs = other.affine if other.other_affine is None else other.other_affine
        pairs.append((ours, theirs))
    return [_index_map(stored, other, *pair) for pair in pairs if all(map(_is_usable, pair))]


def _is_usable(affine: np.ndarray) -> bool:
    return bool(np.isfinite(affine).all() and abs(np.linalg.det(affine)) > 1e-30)


def _index_map(stored: StoredArray, other: StoredArray, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    mapping = np.linalg.solve(theirs, ours)
    if stored.millimetres and other.millimetres and stored.world is not World.MAP:
        # A unit is more often wrong than the numbers are, so it counts only if it brings the steps closer.
        factor = stored.millimetres / other.millimetres
        step = np.linalg.norm(mapping[:3, 0])
        if abs(np.log(step * factor)) < abs(np.log(step)):
            mapping = np.linalg.solve(theirs, np.diag([factor, factor, factor, 1]) @ ours)
    is_flat = stored.length("Z") == other.length("Z") == 1
    if is_flat and np.abs(mapping[2, :2]).max() < 0.01:  # some formats give a picture no height or thickness
        mapping[2], mapping[:2, 2] = (0, 0, 1, 0), 0
    return mapping


def relations(stored: StoredArray, other: StoredArray) -> list[Relation | None]:
    """One for each of `index_maps`; None where the axes are oblique to each other."""
    return [_relation(mapping, sides_of(stored), sides_of(other)) for mapping in index_maps(stored, other)]


def _relation(mapping: np.ndarray, own: np.ndarray, sides: np.ndarray) -> Relation | None:
    lengths = np.linalg.norm(mapping[:3, :3], axis=0)
    directions = mapping[:3, :3] / lengths
    turn = np.round(directions)
    if np.abs(directions - turn).max() >= 0.01 or not np.array_equal(turn @ turn.T, np.eye(3)):
        return None
    corners = np.array(list(product(*[(-0.5, side - 0.5) for side in own])))
    places = corners @ mapping[:3, :3].T + mapping[:3, 3] + 0.5
    return Relation(turn, np.abs(turn) @ lengths, places.min(axis=0), places.max(axis=0), sides)


def turns(stored: StoredArray, other: StoredArray) -> list[np.ndarray]:
    """The turns under which both cover one box. If two transforms disagree, leaving it unturned is first."""
    fitting = [each for each in relations(stored, other) if each and each.is_same_box]
    return [each.turn for each in sorted(fitting, key=lambda each: each.is_turned)]


def disagreement(stored: StoredArray, other: StoredArray) -> str | None:
    """What the first one's header has against the way in which the two are compared."""
    mappings, readings = index_maps(stored, other), relations(stored, other)
    if not mappings:
        return None
    if len({stored.map_system, other.map_system} - {None}) > 1:
        return f"gives {stored.map_system} and not {other.map_system}; compared voxel by voxel"
    if fitting := turns(stored, other):
        if all(each and np.array_equal(each.turn, fitting[0]) for each in readings):
            return None
        is_turned = not np.array_equal(fitting[0], np.eye(3))
        if not is_turned and not any(map(_points_elsewhere, mappings)):
            return None  # the other transform is a registration, which leaves the voxels' order alone
        taken = "turned as the one that fits says" if is_turned else "compared voxel by voxel"
        return f"has one orientation by the qforms and another by the sforms; {taken}"
    if _points_elsewhere(mappings[0]):
        return "has another orientation; compared voxel by voxel"
    if is_blank(stored) or is_blank(other):
        # Against an identity affine, only a small shift by whole voxels is unlikely to be carelessness.
        first = readings[0]
        if first is None or first.shift is None or (2 * first.overlap < first.sides).any():
            return None
    if is_a_copy(stored, other):
        return None
    return ELSEWHERE


def _points_elsewhere(mapping: np.ndarray) -> bool:
    directions = mapping[:3, :3]
    return bool(
        (np.abs(directions).argmax(axis=0) != np.arange(3)).any() or (directions.diagonal() <= 0).any()
    )
