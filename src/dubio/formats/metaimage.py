"""MetaImage (.mha, .mhd). Axes are in the header's order, X first, after any channel axis."""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np

from dubio.errors import InputError
from dubio.formats.detached import data_path, header_lines
from dubio.formats.geometry import LPS, ras_affine
from dubio.formats.raw import raw_reader
from dubio.formats.stored import Role, StoredArray, check_values
from dubio.formats.streams import Inflated, Plain, Stream

_TYPES = {
    "CHAR": "i1",
    "UCHAR": "u1",
    "SHORT": "i2",
    "USHORT": "u2",
    "INT": "i4",
    "UINT": "u4",
    "LONG": "i4",
    "ULONG": "u4",
    "LONG_LONG": "i8",
    "ULONG_LONG": "u8",
    "FLOAT": "f4",
    "DOUBLE": "f8",
}


class _Header:
    def __init__(self, file: IO[bytes]) -> None:
        self._fields: dict[str, str] = {}
        for line in header_lines(file):
            name, _, value = line.decode(errors="surrogateescape").partition("=")
            self._fields[name.strip()] = value.strip()
            if name.strip() == "ElementDataFile":  # always the last field
                break
        if missing := {"NDims", "DimSize", "ElementType", "ElementDataFile"}.difference(self._fields):
            raise InputError(f"has no field {min(missing)} in its header. Copy or export it again.")

    def text(self, *spellings: str, default: str = "") -> str:
        return next((self._fields[name] for name in spellings if name in self._fields), default)

    def numbers(self, *spellings: str) -> np.ndarray:
        return np.array(self.text(*spellings).split(), float)

    def flag(self, *spellings: str, default: str = "False") -> bool:
        return self.text(*spellings, default=default)[:1] in ("T", "t", "1")

    def detached(self, path: Path) -> Path | None:
        name = self.text("ElementDataFile")
        return None if name.upper() == "LOCAL" else data_path(path, name)


def data_files(path: Path) -> list[Path]:
    with path.open("rb") as file:
        detached = _Header(file).detached(path)
    return [path, detached] if detached else [path]


def open_stored(path: Path, stack: ExitStack, key: str | None, role: Role) -> StoredArray:
    file = stack.enter_context(path.open("rb"))
    header = _Header(file)
    shape, dtype = tuple(int(size) for size in header.text("DimSize").split()), _dtype(header)
    rank = int(header.text("NDims"))
    if len(shape) != rank:
        raise InputError(f"has {len(shape)} sizes for {rank} axes. Export it again.")
    steps = header.numbers("ElementSpacing", "ElementSize")[:rank]
    spacing = [*steps[:3], *[None] * (rank - len(steps[:3]))]
    axes = "XYZ".ljust(rank, "?")[:rank]
    if (channels := int(header.text("ElementNumberOfChannels", default="1"))) != 1:
        shape, axes, spacing = (channels, *shape), "?" + axes, [None, *spacing]
    check_values(shape, dtype)
    if detached := header.detached(path):
        file = stack.enter_context(detached.open("rb"))
    skip = int(header.text("HeaderSize", default="0"))
    stream: Stream
    stream = plain = Plain(file, skip if skip > 0 else file.tell())
    if header.flag("CompressedData"):
        stream, offset = Inflated(plain), 0
    else:
        offset = plain.capacity - math.prod(shape) * dtype.itemsize if skip == -1 else 0
    return StoredArray(
        shape=shape,
        dtype=dtype,
        read=raw_reader(stream, offset, shape, dtype, fortran=True),
        axes=axes,
        spacing=tuple(spacing),
        affine=_affine(header, rank, steps),
    )


def _dtype(header: _Header) -> np.dtype:
    name = header.text("ElementType")
    code = _TYPES.get(name.removeprefix("MET_").removesuffix("_ARRAY"))
    if code is None or not header.flag("BinaryData", default="True"):
        raise InputError(f"holds {name} values, or text, and not binary numbers. Export it again.")
    return np.dtype((">" if header.flag("BinaryDataByteOrderMSB", "ElementByteOrderMSB") else "<") + code)


def _affine(header: _Header, rank: int, steps: np.ndarray) -> np.ndarray | None:
    matrix, origin = (
        header.numbers("TransformMatrix", "Orientation", "Rotation"),
        header.numbers("Offset", "Origin", "Position"),
    )
    if matrix.size != rank * rank or steps.size != rank:
        return None
    directions = (matrix.reshape(rank, rank) * steps[:, None])[:3, :3]
    return ras_affine(directions, origin if origin.size == rank else np.zeros(rank), LPS)
