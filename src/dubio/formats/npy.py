"""NumPy's npy and npz. The values are streamed, since NumPy can only load a member of an npz whole."""

import io
import struct
import zipfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from dubio.errors import InputError
from dubio.formats.contiguous import contiguous_array
from dubio.formats.keys import choose_key
from dubio.formats.limits import check_texts
from dubio.formats.stored import Role, StoredArray
from dubio.formats.streams import Crc, Inflated, Plain, Stream, read_bytes

_LONGEST_HEADER = 10_000  # NumPy's own limit


def keys(path: Path) -> list[str]:
    with path.open("rb") as file:
        return list(_members(zipfile.ZipFile(file))) if _is_zip(file) else []


def texts(path: Path, key: str) -> np.ndarray | None:
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        archive = zipfile.ZipFile(file)
        member = _members(archive)[key]
        shape, _, dtype, _ = _read_header(_member_stream(file, archive, member, stack))
        if dtype.hasobject:
            raise InputError(
                f"its array {key!r} holds Python objects, which dubio never unpickles because that can run "
                "code. Save text with .astype(str), and numbers with .astype(float)."
            )
        if dtype.kind not in "SU":
            return None
        check_texts(key, shape, dtype.itemsize)
        return np.lib.format.read_array(stack.enter_context(archive.open(member)), allow_pickle=False)


def open_stored(path: Path, stack: ExitStack, key: str | None, role: Role) -> StoredArray:
    file = stack.enter_context(path.open("rb"))
    if not _is_zip(file):
        return _array(Plain(file))
    archive = zipfile.ZipFile(file)
    members = _members(archive)

    def stream(name: str) -> Stream:
        return _member_stream(file, archive, members[name], stack)

    key = choose_key(list(members), key, role, lambda name: len(_read_header(stream(name))[0]))
    return replace(_array(stream(key)), key=key)


def _is_zip(file: IO[bytes]) -> bool:
    return file.read(2) == b"PK"


def _members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """The archive's arrays, by name."""
    return {info.filename[:-4]: info for info in archive.infolist() if info.filename.endswith(".npy")}


def _member_stream(
    file: IO[bytes], archive: zipfile.ZipFile, info: zipfile.ZipInfo, stack: ExitStack
) -> Stream:
    """A member's bytes. Those that NumPy writes are read past zipfile, which rewinds on each step back."""
    encrypted = info.flag_bits & 1
    if encrypted or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return Plain(stack.enter_context(archive.open(info)), capacity=info.file_size)
    whole = Plain(file)
    # The member's own header has 30 bytes. Its last four give the lengths of two fields that follow it.
    name_length, extra_length = struct.unpack("<HH", read_bytes(whole, info.header_offset + 26, 4))
    start = info.header_offset + 30 + name_length + extra_length
    size = min(info.compress_size, whole.capacity - start)
    if info.compress_type == zipfile.ZIP_STORED:
        return Plain(file, start, size, Crc(info.CRC))
    return Inflated(Plain(file, start, size), Crc(info.CRC))


def _read_header(stream: Stream) -> tuple[tuple[int, ...], bool, np.dtype, int]:
    """Shape, Fortran order, type, and the offset of the values."""
    start = read_bytes(stream, 0, min(12, stream.capacity))
    if not start.startswith(np.lib.format.MAGIC_PREFIX):
        raise InputError(
            "is not a NumPy array file. If it is a pickle, dubio never loads those; save it with numpy.save."
        )
    if start[6] == 1:  # the major version
        parse, text_start = np.lib.format.read_array_header_1_0, 10
    else:
        parse, text_start = np.lib.format.read_array_header_2_0, 12
    text_length = int.from_bytes(start[8:text_start], "little")
    end = text_start + min(text_length, _LONGEST_HEADER)
    after_version = start[8:] + read_bytes(stream, 12, end - 12)
    return (*parse(io.BytesIO(after_version)), end)


def _array(stream: Stream) -> StoredArray:
    shape, fortran, dtype, offset = _read_header(stream)
    return contiguous_array(stream, offset, shape, dtype, fortran=fortran)
