"""Merges one binary file for each organ into a label map. Each file is read once, and kept compressed."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path

import numpy as np

from dubio.cases.masks import whole_numbers
from dubio.cases.missing import NO_DATA
from dubio.errors import InputError
from dubio.formats import open_array
from dubio.formats.stored import StoredArray
from dubio.maps.axes import runs_x_first
from dubio.maps.blocks import Region, blocks_as_stored, common, extent, inside, moved
from dubio.maps.nodata import Marks, is_marked
from dubio.sources.case_files import Organs
from dubio.sources.organs import require_one_grid


@dataclass(frozen=True)
class _Piece:
    """An organ's pixels inside a box, one bit each."""

    box: Region
    packed: bytes
    size: int

    def paint(self, labels: np.ndarray, region: Region, label: int) -> None:
        """Set its pixels in `labels`, which holds `region`."""
        shared = common(self.box, region)
        if min(extent(shared)) > 0:
            packed = np.frombuffer(zlib.decompress(self.packed), np.uint8)
            bits = np.unpackbits(packed, count=prod(extent(self.box))).reshape(extent(self.box))
            labels[inside(shared, region)][bits.view(bool)[inside(shared, self.box)]] = label


class OrganMasks:
    """A case's organs. Where they overlap the smaller one has the pixel, so a lesion shows in its organ."""

    def __init__(self, organs: Organs, marks_of: Callable[[StoredArray], Marks] = lambda _: ()) -> None:
        """`marks_of` gives the values with which a file marks pixels that have no data."""
        self._marks_of = marks_of
        self._holes: dict[str, list[_Piece]] = {name: [] for name, _ in organs}
        self._first = organs[0][1]
        with open_array(self._first, role="mask") as stored:
            self._header = stored
        self._pieces = {name: self._read(name, path) for name, path in organs}
        self._sizes = {name: sum(piece.size for piece in held) for name, held in self._pieces.items()}

    def merged(self, numbers: Mapping[str, int]) -> StoredArray:
        """The label map of the organs that have a number, laid out as their files are."""
        names = [name for name in self._pieces if name in numbers]
        names.sort(key=lambda name: (self._sizes[name], name), reverse=True)
        holes = [piece for name in names for piece in self._holes[name]]
        dtype = np.min_scalar_type(max(numbers.values(), default=0))
        if holes:
            dtype = np.promote_types(dtype, np.int8)
        order = "F" if runs_x_first(self._header.axes) else "C"

        def read(region: Region) -> np.ndarray:
            labels = np.zeros(extent(region), dtype, order)  # type: ignore[call-overload]
            for name in names:
                for piece in self._pieces[name]:
                    piece.paint(labels, region, numbers[name])
            for piece in holes:
                piece.paint(labels, region, NO_DATA)
            return labels

        nodata = NO_DATA if holes else None
        return replace(self._header, dtype=dtype, read=read, chunks=None, legend=None, nodata=nodata)

    def overlap(self) -> bool:
        """Whether any pixel belongs to two organs."""
        union = self.merged(dict.fromkeys(self._pieces, 1))
        regions = blocks_as_stored(union.shape, union.axes, None)
        covered = sum(int(np.count_nonzero(union.read(region))) for region in regions)
        return covered < sum(self._sizes.values())

    def _read(self, name: str, path: Path) -> list[_Piece]:
        pieces, values = [], set()
        with open_array(path, role="mask") as stored:
            require_one_grid(stored, path, self._header, self._first)
            marks = self._marks_of(stored)
            for region in blocks_as_stored(stored.shape, stored.axes, stored.chunks):
                block = stored.read(region)
                if marks and (marked := is_marked(block, marks)).any():
                    self._holes[name].append(_Piece(region, _packed(marked), int(marked.sum())))
                    block = np.where(marked, block.dtype.type(0), block)
                if block.any():
                    box = _bounding_box(block)
                    labels = whole_numbers(block[box], path)
                    held = labels[labels != 0]
                    values |= {int(held.min()), int(held.max())} if held.size else set()
                    pieces.append(_Piece(moved(box, region), _packed(labels != 0), held.size))
        if len(values) > 1:
            raise InputError(
                f"holds values from {min(values)} to {max(values)} besides 0, so it is not the mask of one "
                "organ. Move it out of the case's folder, or choose the organs' files with a glob.",
                file=path,
            )
        return pieces


def _bounding_box(block: np.ndarray) -> Region:
    box = [slice(0, length) for length in block.shape]
    for axis in np.argsort(block.strides)[::-1]:  # the slowest axis is the quickest to narrow
        others = tuple(other for other in range(block.ndim) if other != axis)
        filled = np.flatnonzero(block[tuple(box)].any(axis=others))
        box[axis] = slice(int(filled[0]), int(filled[-1]) + 1)
    return tuple(box)


def _packed(bits: np.ndarray) -> bytes:
    return zlib.compress(np.packbits(bits).tobytes(), 1)
