"""Bytes at any offset of a plain or compressed stream, in bounded memory.

Reading all slabs of a deflated stream takes under two passes through it. With bzip2, each slab may decode the
file from its start.
"""

import bisect
import bz2
from dataclasses import dataclass
from typing import IO, Any, Protocol

import imagecodecs
import numpy as np
from zlib_ng import zlib_ng

from dubio.errors import InputError
from dubio.formats.limits import ARRAY_BYTES, MIB, in_words

#: No deflate stream expands by more than this.
DEFLATE_RATIO = 1032

#: The most bytes that one call of the decoder gives, and the most that it is given.
_STEP = MIB
_INPUT_STEP = MIB // 8
#: The most that a member which is unpacked in one call may take, packed and unpacked together.
_AT_ONCE = 192 * MIB
_MOST_MILESTONES = 32
_MOST_BOOKMARKS = 512


class Stream(Protocol):
    """A source of bytes that can be read in any order."""

    #: No more bytes than this can be read.
    capacity: int

    def read_into(self, offset: int, out: np.ndarray) -> None:
        """Fill the flat uint8 array `out`, or raise."""

    def verify(self, offset: int) -> None:
        """Verify any checksum, given that the bytes wanted end at `offset`."""


def cut_short(needed: int) -> InputError:
    """The refusal of a file that holds fewer bytes than are `needed`."""
    return InputError(
        f"is cut short or damaged: its header promises {in_words(needed)}, and they are not all there. "
        "Copy or export it again."
    )


def read_bytes(stream: Stream, offset: int, count: int) -> bytes:
    if offset + count > stream.capacity:
        raise cut_short(offset + count)
    out = np.empty(count, np.uint8)
    stream.read_into(offset, out)
    return out.tobytes()


class Crc:
    """A zip member's checksum, summed as far as reads have reached without a gap."""

    def __init__(self, expected: int) -> None:
        self._expected, self._value, self.summed = expected, 0, 0

    def add(self, offset: int, piece: memoryview) -> None:
        if offset <= self.summed < offset + len(piece):
            self._value = zlib_ng.crc32(piece[self.summed - offset :], self._value)
            self.summed = offset + len(piece)

    def verify(self) -> None:
        if self._value != self._expected:
            raise InputError("is damaged: its checksum does not match its values. Copy or export it again.")


class Plain:
    """Part of a seekable file. It is read and not mapped, since touched pages would count as our memory."""

    def __init__(
        self, file: Any, start: int = 0, capacity: int | None = None, crc: Crc | None = None
    ) -> None:
        self._file, self._start, self._crc = file, start, crc
        self.capacity = file.seek(0, 2) - start if capacity is None else capacity

    def read_into(self, offset: int, out: np.ndarray) -> None:
        self._file.seek(self._start + offset)
        done = 0
        while done < out.size:
            count = self._file.readinto(out[done : done + 16 * _STEP].data)
            if not count:
                raise cut_short(offset + out.size)
            done += count
        if self._crc:
            self._crc.add(offset, out.data)

    def verify(self, offset: int) -> None:
        if self._crc:
            while (left := self.capacity - self._crc.summed) > 0:
                self.read_into(self._crc.summed, np.empty(min(_STEP, left), np.uint8))
            self._crc.verify()


@dataclass
class _Cursor:
    """A decoder that has `consumed` so many packed bytes, and is at `position` among the unpacked ones."""

    inflater: Any
    consumed: int = 0
    position: int = 0

    def copy(self) -> "_Cursor":
        return _Cursor(self.inflater.copy(), self.consumed, self.position)


class Inflated:
    """A deflate stream made seekable by keeping copies of the decoder's state, under 200 KiB each.

    A slab of all channels is one run of bytes in each channel. A bookmark stays where each run ended, which
    is where the next slab's begins, so all slabs together cost under two passes. Evenly spaced milestones
    bound the cost of any other order.
    """

    def __init__(self, source: Plain, crc: Crc | None = None) -> None:
        """With `crc`, a zip member's bare stream. Without, one whose gzip or zlib wrapper has its own."""
        self._source, self._crc = source, crc
        self._wbits = -zlib_ng.MAX_WBITS if crc else 32 + zlib_ng.MAX_WBITS
        self.capacity = source.capacity * DEFLATE_RATIO
        self._milestones = [_Cursor(zlib_ng.decompressobj(self._wbits))]
        self._interval = 2 * _STEP
        self._bookmarks: dict[int, _Cursor] = {}

    def read_into(self, offset: int, out: np.ndarray) -> None:
        cursor = self._seek(offset)
        done = 0
        while done < out.size:
            piece = self._advance(cursor, out.size - done)
            if not piece:
                raise cut_short(offset + out.size)
            out[done : done + len(piece)] = np.frombuffer(piece, np.uint8)
            done += len(piece)
        self._bookmarks[cursor.position] = cursor
        if len(self._bookmarks) > _MOST_BOOKMARKS:
            del self._bookmarks[next(iter(self._bookmarks))]

    def verify(self, offset: int) -> None:
        cursor = self._seek(offset)
        while not cursor.inflater.eof:
            if not self._advance(cursor, _STEP, next_member=False) and not cursor.inflater.eof:
                raise cut_short(offset)
        if self._crc:
            self._crc.verify()

    def at_once(self, size: int) -> np.ndarray | None:
        """A whole zip member of `size` bytes, if it is small enough to hold packed as well.

        libdeflate cannot stream, but it is faster by a quarter and never waits for the GIL.
        """
        if self._crc is None or self._source.capacity + size > _AT_ONCE:
            return None
        packed: Any = np.empty(self._source.capacity, np.uint8)
        out = np.empty(size, np.uint8)
        self._source.read_into(0, packed)
        try:
            if len(imagecodecs.deflate_decode(packed, raw=True, out=out.data)) < size:
                raise cut_short(size)
        except imagecodecs.DeflateError:
            return None  # damaged, or longer than its array: streaming tells which
        self._crc.add(0, out.data)
        self._crc.verify()
        return out

    def _seek(self, offset: int) -> _Cursor:
        """A cursor at `offset`, brought there from the nearest bookmark or milestone before it."""
        if offset in self._bookmarks:
            return self._bookmarks.pop(offset)
        index = bisect.bisect_right(self._milestones, offset, key=lambda cursor: cursor.position)
        milestone = self._milestones[index - 1]
        nearer = [position for position in self._bookmarks if milestone.position <= position <= offset]
        cursor = (self._bookmarks[max(nearer)] if nearer else milestone).copy()
        while cursor.position < offset:
            if not self._advance(cursor, offset - cursor.position):
                raise cut_short(offset)
        return cursor

    def _advance(self, cursor: _Cursor, most: int, *, next_member: bool = True) -> bytes:
        """The next bytes: at least one and at most `most`, unless the stream has ended."""
        while True:
            if cursor.inflater.eof:
                if not next_member or self._crc or cursor.consumed == self._source.capacity:
                    return b""
                cursor.inflater = zlib_ng.decompressobj(self._wbits)  # gzip members may follow one another
            count = min(_INPUT_STEP, most + 1024, self._source.capacity - cursor.consumed)
            packed = np.empty(count, np.uint8)
            self._source.read_into(cursor.consumed, packed)
            piece = cursor.inflater.decompress(packed, min(most, _STEP))
            left = cursor.inflater.unused_data if cursor.inflater.eof else cursor.inflater.unconsumed_tail
            cursor.consumed += count - len(left)
            if self._crc:
                self._crc.add(cursor.position, memoryview(piece))
            cursor.position += len(piece)
            if piece or not count:
                self._leave_milestone(cursor)
                return piece

    def _leave_milestone(self, cursor: _Cursor) -> None:
        """Keep a copy of the cursor if one is due. When there are too many, every other one goes."""
        if cursor.position >= self._milestones[-1].position + self._interval:
            self._milestones.append(cursor.copy())
            if len(self._milestones) > _MOST_MILESTONES:
                self._milestones = self._milestones[::2]
                self._interval *= 2


class Bzip2:
    """A bzip2 stream. Its decoder cannot be copied, so each step backward starts again from the beginning."""

    capacity = 2 * ARRAY_BYTES

    def __init__(self, file: IO[bytes], start: int) -> None:
        self._file, self._start = file, start
        self._rewind()

    def read_into(self, offset: int, out: np.ndarray) -> None:
        if offset < self._decoder.tell():
            self._rewind()
        Plain(self._decoder, capacity=self.capacity).read_into(offset, out)

    def verify(self, offset: int) -> None:
        self._decoder.read(1)

    def _rewind(self) -> None:
        self._file.seek(self._start)
        self._decoder = bz2.BZ2File(self._file)
