"""MetaImage (.mha, .mhd). Axes are in the header's order, X first, after any channel axis.

Read by hand: SimpleITK takes 250 MB to install, and unpacks a compressed file from its start for every slab.
"""

import math
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from dubio.errors import InputError
from dubio.formats.contiguous import contiguous_array
from dubio.formats.geometry import LPS, ras_affine
from dubio.formats.limits import check_values
from dubio.formats.stored import Role, StoredArray
from dubio.formats.streams import Inflated, Plain
from dubio.formats.text_headers import data_path, header_lines
from dubio.formats.units import millimetres_in

#: Bytes in each type of integer. A U in front of its name makes it unsigned.
_INTEGERS = {"CHAR": 1, "SHORT": 2, "INT": 4, "LONG": 4, "LONG_LONG": 8}
_TYPES = {
    "FLOAT": "f4",
    "DOUBLE": "f8",
    **{name: f"i{size}" for name, size in _INTEGERS.items()},
    **{f"U{name}": f"u{size}" for name, size in _INTEGERS.items()},
}


class _Header:
    """Lines of `name = value`. A field may have several spellings, of which the first one present counts."""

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

    def data_file(self, path: Path) -> Path | None:
        """The file that holds the values, or None if they follow the header."""
        name = self.text("ElementDataFile")
        return None if name.upper() == "LOCAL" else data_path(path, name)


def data_files(path: Path) -> list[Path]:
    with path.open("rb") as file:
        detached = _Header(file).data_file(path)
    return [path, detached] if detached else [path]


def open_stored(path: Path, stack: ExitStack, key: str | None, role: Role) -> StoredArray:
    file = stack.enter_context(path.open("rb"))
    header = _Header(file)
    shape, dtype = tuple(int(size) for size in header.text("DimSize").split()), _dtype(header)
    rank = int(header.text("NDims"))
    if len(shape) != rank:
        raise InputError(f"has {len(shape)} sizes for {rank} axes. Export it again.")
    stated_steps = header.numbers("ElementSpacing", "ElementSize")[:rank]
    steps = stated_steps if stated_steps.size else np.ones(rank)
    axes = "XYZ"[:rank].ljust(rank, "?")
    spacing = [*np.abs(steps[:3]), *[None] * rank][:rank]
    if (channels := int(header.text("ElementNumberOfChannels", default="1"))) != 1:
        shape, axes, spacing = (channels, *shape), "?" + axes, [None, *spacing]
    check_values(shape, dtype)
    if detached := header.data_file(path):
        file = stack.enter_context(detached.open("rb"))
    skip = int(header.text("HeaderSize", default="0"))  # -1 says that the values are the file's last bytes
    plain = Plain(file, skip if skip > 0 else file.tell())
    if header.flag("CompressedData"):
        array = contiguous_array(Inflated(plain), 0, shape, dtype, fortran=True)
    else:
        offset = plain.capacity - math.prod(shape) * dtype.itemsize if skip == -1 else 0
        array = contiguous_array(plain, offset, shape, dtype, fortran=True)
    stated = header.text("DistanceUnits", default="?")
    unit = 1.0 if stated == "?" else millimetres_in(stated)
    return replace(
        array,
        axes=axes,
        spacing=tuple(spacing),
        millimetres=unit,
        has_default_step=not stated_steps.size,
        affine=_affine(header, rank, steps),
    )


def _dtype(header: _Header) -> np.dtype:
    name = header.text("ElementType")
    code = _TYPES.get(name.removeprefix("MET_").removesuffix("_ARRAY"))
    if code is None or not header.flag("BinaryData", default="True"):
        raise InputError(f"holds {name} values, or text, and not binary numbers. Export it again.")
    byte_order = ">" if header.flag("BinaryDataByteOrderMSB", "ElementByteOrderMSB") else "<"
    return np.dtype(byte_order + code)


def _affine(header: _Header, rank: int, steps: np.ndarray) -> np.ndarray | None:
    matrix = header.numbers("TransformMatrix", "Orientation", "Rotation")
    origin = header.numbers("Offset", "Origin", "Position")
    if not matrix.size:
        matrix = np.eye(rank)
    if matrix.size != rank * rank or steps.size != rank:
        return None
    directions = (matrix.reshape(rank, rank) * steps[:, None])[:3, :3]
    return ras_affine(directions, origin if origin.size == rank else np.zeros(rank), LPS)
