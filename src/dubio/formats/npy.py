"""NumPy's npy and npz."""

import io
import struct
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np

from dubio.errors import InputError
from dubio.formats.keys import choose_key
from dubio.formats.raw import raw_reader
from dubio.formats.stored import Role, StoredArray
from dubio.formats.streams import Checked, Crc, Inflated, Plain, Stream, read_bytes

_LONGEST_HEADER = 10_000  # NumPy's own limit


def keys(path: Path) -> list[str]:
    with path.open("rb") as file:
        return list(_members(zipfile.ZipFile(file))) if _is_zip(file) else []


def open_stored(path: Path, stack: ExitStack, key: str | None, role: Role) -> StoredArray:
    file = stack.enter_context(path.open("rb"))
    if not _is_zip(file):
        return _array(Plain(file), None)
    archive = zipfile.ZipFile(file)
    members = _members(archive)

    def stream(name: str) -> Stream:
        return _member_stream(file, archive, members[name], stack)

    key = choose_key(list(members), key, role, lambda name: len(_header(stream(name))[0]))
    return _array(stream(key), key)


def _is_zip(file: IO[bytes]) -> bool:
    return file.read(2) == b"PK"


def _members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    return {info.filename[:-4]: info for info in archive.infolist() if info.filename.endswith(".npy")}


def _member_stream(
    file: IO[bytes], archive: zipfile.ZipFile, info: zipfile.ZipInfo, stack: ExitStack
) -> Stream:
    encrypted = info.flag_bits & 1
    if encrypted or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return Plain(stack.enter_context(archive.open(info)), capacity=info.file_size)
    whole = Plain(file)
    name_length, extra_length = struct.unpack("<HH", read_bytes(whole, info.header_offset + 26, 4))
    start = info.header_offset + 30 + name_length + extra_length
    packed = Plain(file, start, min(info.compress_size, whole.capacity - start))
    return (Inflated if info.compress_type == zipfile.ZIP_DEFLATED else Checked)(packed, Crc(info.CRC))


def _header(stream: Stream) -> tuple[tuple[int, ...], bool, np.dtype, int]:
    """Shape, Fortran order, type, and the offset of the values."""
    start = read_bytes(stream, 0, min(12, stream.capacity))
    if not start.startswith(np.lib.format.MAGIC_PREFIX):
        raise InputError(
            "is not a NumPy array file. If it is a pickle, dubio never loads those; save it with numpy.save."
        )
    first_version = start[6] == 1
    length = int.from_bytes(start[8 : 10 if first_version else 12], "little")
    end = (10 if first_version else 12) + min(length, _LONGEST_HEADER)
    parse = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
    return (*parse(io.BytesIO(start[8:] + read_bytes(stream, 12, end - 12))), end)


def _array(stream: Stream, key: str | None) -> StoredArray:
    shape, fortran, dtype, offset = _header(stream)
    return StoredArray(
        shape=shape,
        dtype=dtype,
        read=raw_reader(stream, offset, shape, dtype, fortran=fortran),
        axes="?" * len(shape),
        spacing=(None,) * len(shape),
        key=key,
    )
