"""Pads or cuts a mask to another file's box, where their headers say that they have the same voxels."""

from dataclasses import dataclass, fields, replace

import numpy as np

from dubio.cases.headers import AFFINE_AXES, Relation, are_on_maps, has_origin, relations, sides_of
from dubio.formats.stored import StoredArray, World
from dubio.maps.blocks import Region, blocks_as_stored, common, everything, extent, inside, moved

#: In voxels. Two segmentations that lie further apart are not of one scan.
_WIDEST_SCAN = 2048


@dataclass(frozen=True, kw_only=True)
class Reboxed(StoredArray):
    """A file's array in another box. Its axes keep their order and direction."""

    source: StoredArray
    #: The box in the source's indices, which it may leave on any side.
    box: Region
    #: The labels, other than background, of the source's voxels outside the box, if they count as missed.
    missed: np.ndarray | None = None

    @property
    def is_padded(self) -> bool:
        return extent(self._shared) != self.shape

    @property
    def is_cut(self) -> bool:
        return extent(self._shared) != self.source.shape

    @property
    def _shared(self) -> Region:
        return common(self.box, everything(self.source.shape))

    def padding(self) -> StoredArray:
        """True where the source has no voxel."""
        covered = inside(self._shared, self.box)

        def read(region: Region) -> np.ndarray:
            values = np.ones(extent(region), bool)
            if min(extent(shared := common(region, covered))) > 0:
                values[inside(shared, region)] = False
            return values

        return replace(self, dtype=np.dtype(bool), read=read)

    def labels_outside(self, background: int) -> np.ndarray:
        """The source's values outside the box that are not background."""
        found = []
        blank = np.broadcast_to(_blank(self.source, background), self.source.shape)
        for region in blocks_as_stored(self.source.shape, self.source.axes, self.source.chunks):
            values = self.source.read(region)
            counts = values != blank[region]
            if self.nodata is not None:
                counts &= values != self.nodata
            if min(extent(shared := common(region, self.box))) > 0:
                counts[inside(shared, region)] = False
            found.append(values[counts])
        return np.concatenate(found)


def box_for(stored: StoredArray, other: StoredArray) -> Region | None:
    """The box of `other` in the indices of `stored`, if their headers give it and are to be believed."""
    boxes = [
        _box(stored, each, shift)
        for each in relations(other, stored)
        if each and (shift := each.shift) is not None and _is_believable(stored, other, each)
    ]
    return boxes[0] if boxes and all(box == boxes[0] for box in boxes) else None


def _box(stored: StoredArray, relation: Relation, shift: np.ndarray) -> Region | None:
    ends = np.round(relation.ends).astype(int)
    along = dict(zip(AFFINE_AXES, map(slice, shift.tolist(), ends.tolist()), strict=True))
    if any(part != slice(0, 1) for letter, part in along.items() if letter not in stored.axes):
        return None
    return tuple(along.get(letter, slice(0, n)) for letter, n in zip(stored.axes, stored.shape, strict=True))


def is_slicers(stored: StoredArray) -> bool:
    """Whether 3D Slicer wrote it, whose headers are right."""
    return stored.legend is not None and stored.legend.by_name


def _is_believable(stored: StoredArray, other: StoredArray, relation: Relation) -> bool:
    """Whether the smaller has an origin of its own. `relation` is that of `other` to `stored`."""
    if are_on_maps(stored, other):
        systems = {stored.map_system, other.map_system} - {None}
        return len(systems) < 2 and bool(relation.overlap.all())
    smaller, larger = sorted((stored, other), key=lambda each: sides_of(each).prod())
    is_copied = not relation.is_turned and np.abs(relation.starts).max() < 0.5
    if not is_slicers(smaller) and (is_copied or not has_origin(smaller)):
        return False
    if is_slicers(smaller) and is_slicers(larger):
        return bool(np.abs(relation.starts).max() < _WIDEST_SCAN)
    if has_origin(larger):
        return bool(relation.overlap.all())
    return bool(np.round(relation.overlap).prod() == sides_of(smaller).prod())


def reboxed(stored: StoredArray, box: Region, background: int) -> Reboxed:
    """The array in `box`, with the background's label where it has no voxel."""
    whole = everything(stored.shape)
    blank = _blank(stored, background)
    dtype = np.promote_types(stored.read(tuple(slice(0, 1) for _ in whole)).dtype, blank.dtype)

    def read(region: Region) -> np.ndarray:
        wanted = moved(region, box)
        if (shared := common(wanted, whole)) == wanted:
            return stored.read(wanted)
        values = np.broadcast_to(blank, extent(box))[region].astype(dtype)
        if min(extent(shared)) > 0:
            values[inside(shared, wanted)] = stored.read(shared)
        return values

    shift = np.eye(4)
    shift[:3, 3] = [box[stored.axes.index(a)].start if a in stored.axes else 0 for a in AFFINE_AXES]
    header = replace(
        stored,
        shape=extent(box),
        read=read,
        affine=None if stored.affine is None else stored.affine @ shift,
        other_affine=None if stored.other_affine is None else stored.other_affine @ shift,
    )
    kept = {field.name: getattr(header, field.name) for field in fields(StoredArray)}
    return Reboxed(**kept, source=stored, box=box)


def _blank(stored: StoredArray, background: int) -> np.ndarray:
    """A voxel of background, shaped to broadcast. With one-hot classes that is a 1 in its channel."""
    voxel = stored.read(
        tuple(slice(0, 1 if a in AFFINE_AXES else n) for a, n in zip(stored.axes, stored.shape, strict=True))
    )
    if voxel.size > max(1, background) and np.count_nonzero(voxel) == 1 and voxel.max() == 1:
        return (np.arange(voxel.size) == background).astype(np.uint8).reshape(voxel.shape)
    return np.full([1] * voxel.ndim, background, np.min_scalar_type(background))


def in_one_box(first: StoredArray, others: list[StoredArray], background: int) -> StoredArray:
    """Of masks that were each cropped to their own extent, the first, padded so that it holds them all."""
    alike = all(sorted(sides_of(other)) == sorted(sides_of(first)) for other in others)
    if first.world is World.MAP or (alike and not all(map(is_slicers, (first, *others)))):
        return first
    boxes = [box for other in others if (box := box_for(first, other))]
    whole = everything(first.shape)
    union = tuple(
        slice(min(part.start for part in parts), max(part.stop for part in parts))
        for parts in zip(whole, *boxes, strict=True)
    )
    return first if union == whole else reboxed(first, union, background)
