"""Regions of an array whose values follow one another in a stream, as most formats store them."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from dubio.formats.limits import MIB, check_values
from dubio.formats.stored import StoredArray, unnamed_array
from dubio.formats.streams import Inflated, Stream, cut_short
from dubio.maps.blocks import Region, extent

#: Runs of fewer bytes are not worth a read each: they are cut out of a buffer.
_SHORT_RUN = 16 * 1024
_BUFFER_BYTES = 4 * MIB


def contiguous_array(
    stream: Stream, offset: int, shape: tuple[int, ...], dtype: np.dtype, *, fortran: bool = False
) -> StoredArray:
    """The array that begins at `offset`, with unnamed axes. With `fortran`, the first axis varies fastest."""
    reader = _RegionReader(stream, offset, shape[::-1] if fortran else shape, dtype)

    def read(region: Region) -> np.ndarray:
        return reader.read(region[::-1]).T if fortran else reader.read(region)

    return unnamed_array(shape, dtype, read)


class _RegionReader:
    """Reads values that are stored in C order."""

    def __init__(self, stream: Stream, offset: int, shape: tuple[int, ...], dtype: np.dtype) -> None:
        check_values(shape, dtype)
        self._stream, self._offset, self._shape, self._dtype = stream, offset, shape, dtype
        self._strides = [math.prod(shape[axis + 1 :]) * dtype.itemsize for axis in range(len(shape))]
        size = math.prod(shape) * dtype.itemsize
        self._end = offset + size
        self._verified = False
        if offset < 0 or self._end > stream.capacity:
            raise cut_short(size)

    def read(self, region: Region) -> np.ndarray:
        """The region's values. The first read that includes the last value verifies the stream's checksum."""
        is_whole = extent(region) == self._shape
        if is_whole and isinstance(self._stream, Inflated) and self._offset % 16 == 0:
            unpacked = self._stream.at_once(self._end)
            if unpacked is not None:
                return unpacked[self._offset :].view(self._dtype).reshape(self._shape)
        out = np.empty(extent(region), self._dtype)
        if is_whole:
            self._fill(out, ())
        else:
            self._fill_by_runs(out, region)
        if not self._verified and tuple(part.stop for part in region) == self._shape:
            self._stream.verify(self._end)
            self._verified = True
        return out

    def _fill_by_runs(self, out: np.ndarray, region: Region) -> None:
        """From the last axis that the region cuts onward, its values are an unbroken run in the stream."""
        axis = max(axis for axis, length in enumerate(out.shape) if length != self._shape[axis])
        run_bytes = out.shape[axis] * self._strides[axis]
        if run_bytes < _SHORT_RUN and self._strides[axis - 1] <= _BUFFER_BYTES:
            self._fill_through_buffer(out, region)
            return
        for place, index in each_index(region[:axis]):
            self._fill(out[place], (*index, region[axis].start))

    def _fill_through_buffer(self, out: np.ndarray, region: Region) -> None:
        """Read whole steps along the first axis whose steps fit the buffer, and keep what is wanted."""
        axis = next(axis for axis, stride in enumerate(self._strides) if stride <= _BUFFER_BYTES)
        length = out.shape[axis]
        steps = min(_BUFFER_BYTES // self._strides[axis], length)
        buffer = np.empty((steps, *self._shape[axis + 1 :]), self._dtype)
        wanted = (slice(None), *region[axis + 1 :])
        for place, index in each_index(region[:axis]):
            for done in range(0, length, steps):
                piece = buffer[: length - done]
                self._fill(piece, (*index, region[axis].start + done))
                out[place][done : done + steps] = piece[wanted]

    def _fill(self, out: np.ndarray, index: tuple[int, ...]) -> None:
        """Fill `out` with the values that follow one another from `index` on."""
        start = sum(step * stride for step, stride in zip(index, self._strides, strict=False))
        self._stream.read_into(self._offset + start, out.reshape(-1).view(np.uint8))


def each_index(region: Region) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Each index into the region, with the same one into the whole array."""
    in_region = itertools.product(*map(range, extent(region)))
    in_array = itertools.product(*(range(part.start, part.stop) for part in region))
    return zip(in_region, in_array, strict=True)
