"""An array that is kept for pictures: in memory or, if it is large, in a scratch file."""

import tempfile
import weakref
from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from dubio.errors import InputError
from dubio.maps.blocks import Region

#: A pass takes about so many pixels at a time, and no more of a scratch file is ever mapped.
SLAB_PIXELS = 2**23


class _Slab(NamedTuple):
    rows: range
    dtype: np.dtype
    #: Its values, or else where they begin in the scratch file.
    source: np.ndarray | int


class HeldArray:
    """It grows by whole rows or slices. The scratch file has no name, and goes when the array does."""

    def __init__(self, shape: tuple[int, ...], *, in_memory: bool) -> None:
        self.shape = shape
        self.memory_bytes = self.scratch_bytes = 0
        self._slabs: list[_Slab] = []
        self._parts: list[np.ndarray] = []
        self._file = None if in_memory else tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        if self._file:
            weakref.finalize(self, self._file.close)

    @property
    def dtype(self) -> np.dtype:
        """Each band of a mask has the narrowest type for its own labels."""
        return np.result_type(*{slab.dtype for slab in self._slabs})

    def append(self, values: np.ndarray) -> None:
        rows = max(1, SLAB_PIXELS // prod(self.shape[1:]))
        for start in range(0, len(values), rows):
            part = values[start : start + rows]
            first = self._slabs[-1].rows.stop if self._slabs else 0
            source = self._written(part) if self._file else part
            self._slabs.append(_Slab(range(first, first + len(part)), part.dtype, source))
        if not self._file:
            self._parts.append(values)
            self.memory_bytes += values.nbytes

    def _written(self, part: np.ndarray) -> int:
        assert self._file is not None
        start, left = self.scratch_bytes, np.ascontiguousarray(part).data.cast("B")
        try:
            while left:
                left = left[self._file.write(left) :]
        except OSError as error:
            raise InputError(
                f"cannot take this case's scratch files ({error.strerror}). Make room, or set TMPDIR to "
                "another folder.",
                file=tempfile.gettempdir(),
            ) from None
        self.scratch_bytes += part.nbytes
        return start

    def slabs(self, rows: slice = slice(None)) -> Iterator[tuple[range, np.ndarray]]:
        """Each slab that has some of these rows, and all the rows that it has."""
        wanted = range(self.shape[0])[rows]
        for slab in self._slabs:
            if slab.rows.start >= wanted.stop or slab.rows.stop <= wanted.start:
                continue
            if isinstance(slab.source, np.ndarray):
                yield slab.rows, slab.source
            elif self._file:
                shape = (len(slab.rows), *self.shape[1:])
                yield slab.rows, np.asarray(np.memmap(self._file, slab.dtype, "r", slab.source, shape))

    def read(self, region: Region) -> np.ndarray:
        """The region's slices may have steps. It is not a copy if the array is in memory."""
        if len(self._parts) == 1:
            return self._parts[0][region]
        wanted = np.arange(self.shape[0])[region[0]]
        parts = [
            values[(slice(None), *region[1:])][_within(wanted, rows)]
            for rows, values in self.slabs(region[0])
        ]
        return np.concatenate(parts).astype(self.dtype, copy=False)

    def take(self, indices: Sequence[np.ndarray]) -> np.ndarray:
        """The pixels at these indices, which never fall, along each axis."""
        parts = [
            values[np.ix_(_within(indices[0], rows), *indices[1:])]
            for rows, values in self.slabs(slice(indices[0][0], indices[0][-1] + 1))
        ]
        return np.concatenate(parts).astype(self.dtype, copy=False)


def _within(wanted: np.ndarray, rows: range) -> np.ndarray:
    return wanted[(rows.start <= wanted) & (wanted < rows.stop)] - rows.start
