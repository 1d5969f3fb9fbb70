"""Regions of an array whose values follow one another in a stream, as most formats store them."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from dubio.formats.limits import MIB
from dubio.formats.stored import Region, check_values
from dubio.formats.streams import Inflated, Stream, cut_short

#: Runs shorter than this are not worth a read each: they are cut out of blocks.
_SHORT_RUN = 16 * 1024
_BLOCK_BYTES = 4 * MIB


def raw_reader(
    stream: Stream, offset: int, shape: Sequence[int], dtype: np.dtype, *, fortran: bool = False
) -> Callable[[Region], np.ndarray]:
    """A function that reads regions. With `fortran`, the first axis is the one that varies fastest."""
    layout = _Layout(stream, offset, tuple(shape[::-1] if fortran else shape), dtype)
    return (lambda region: layout.read(region[::-1]).T) if fortran else layout.read


class _Layout:
    def __init__(self, stream: Stream, offset: int, shape: tuple[int, ...], dtype: np.dtype) -> None:
        check_values(shape, dtype)
        self._stream, self._offset, self._shape, self._dtype = stream, offset, shape, dtype
        self._strides = [math.prod(shape[axis + 1 :]) * dtype.itemsize for axis in range(len(shape))]
        self._size = math.prod(shape) * dtype.itemsize
        self._verified = False
        if offset < 0 or offset + self._size > stream.capacity:
            raise cut_short(self._size)

    def read(self, region: Region) -> np.ndarray:
        lengths = tuple(part.stop - part.start for part in region)
        partial = [axis for axis, length in enumerate(lengths) if length != self._shape[axis]]
        if not partial and isinstance(self._stream, Inflated) and self._offset % 16 == 0:
            unpacked = self._stream.at_once(self._offset + self._size)
            if unpacked is not None:
                return unpacked[self._offset :].view(self._dtype).reshape(self._shape)
        out = np.empty(lengths, self._dtype)
        axis = partial[-1] if partial else 0
        if not partial:
            self._fill(out, ())
        elif lengths[axis] * self._strides[axis] >= _SHORT_RUN or self._strides[axis - 1] > _BLOCK_BYTES:
            for place, index in each_index(region[:axis]):
                self._fill(out[place], (*index, region[axis].start))
        else:
            self._gather(out, region)
        if not self._verified and all(p.stop == n for p, n in zip(region, self._shape, strict=True)):
            self._stream.finish(self._offset + self._size)
            self._verified = True
        return out

    def _gather(self, out: np.ndarray, region: Region) -> None:
        axis = next(axis for axis, stride in enumerate(self._strides) if stride <= _BLOCK_BYTES)
        start, stop = region[axis].start, region[axis].stop
        step = min(_BLOCK_BYTES // self._strides[axis], stop - start)
        buffer = np.empty((step, *self._shape[axis + 1 :]), self._dtype)
        for place, index in each_index(region[:axis]):
            for first in range(start, stop, step):
                block = buffer[: stop - first]
                self._fill(block, (*index, first))
                out[place][first - start : first - start + step] = block[(slice(None), *region[axis + 1 :])]

    def _fill(self, out: np.ndarray, index: tuple[int, ...]) -> None:
        start = sum(step * stride for step, stride in zip(index, self._strides, strict=False))
        self._stream.read_into(self._offset + start, out.reshape(-1).view(np.uint8))


def each_index(region: Region) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Each index into the region, with the same one into the whole array."""
    within = itertools.product(*(range(part.stop - part.start) for part in region))
    return zip(within, itertools.product(*(range(part.start, part.stop) for part in region)), strict=True)
