"""NRRD. pynrrd parses the header, and the values are streamed. Axes are in the header's order: X first."""

import bz2
import functools
import math
import re
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np

from dubio.errors import InputError
from dubio.extras import require
from dubio.formats.detached import data_path, header_lines
from dubio.formats.geometry import LPS, ras_affine
from dubio.formats.limits import ARRAY_BYTES, check_block
from dubio.formats.raw import raw_reader
from dubio.formats.stored import Region, Role, StoredArray, check_values
from dubio.formats.streams import Inflated, Plain, Stream, cut_short

_BITS = {"char": 8, "short": 16, "int": 32, "longlong": 64}
_SPATIAL_KINDS = ("domain", "space", "???", "none")
_COLOUR_KINDS = ("rgb-color", "rgba-color", "3-color", "4-color")
_TO_RAS = {
    **dict.fromkeys(("right-anterior-superior", "ras"), (1.0, 1.0, 1.0)),
    **dict.fromkeys(("left-anterior-superior", "las"), (-1.0, 1.0, 1.0)),
    **dict.fromkeys(("left-posterior-superior", "lps"), LPS),
}


def data_files(path: Path) -> list[Path]:
    with path.open("rb") as file:
        name = _header(file).get("datafile")
    return [path] if name is None else [path, data_path(path, name)]


def open_stored(path: Path, stack: ExitStack, key: str | None, role: Role) -> StoredArray:
    file = stack.enter_context(path.open("rb"))
    header = _header(file)
    shape, dtype = tuple(int(size) for size in header["sizes"]), _dtype(header)
    check_values(shape, dtype)
    if len(shape) != header["dimension"]:
        raise InputError(f"has {len(shape)} sizes for {header['dimension']} axes. Export it again.")
    if "datafile" in header:
        file = stack.enter_context(data_path(path, header["datafile"]).open("rb"))
    for _ in zip(range(header.get("lineskip", 0)), header_lines(file), strict=False):
        pass
    axes, spacing, affine = _geometry(header, len(shape))
    read = _reader(file, header, shape, dtype, stack)
    return StoredArray(shape=shape, dtype=dtype, read=read, axes=axes, spacing=spacing, affine=affine)


def _header(file: IO[bytes]) -> dict[str, Any]:
    """Some fields may be spelled with or without a space."""
    fields = require("nrrd", extra="formats", purpose="NRRD").read_header(header_lines(file))
    header = {name.replace(" ", ""): value for name, value in fields.items()}
    if missing := {"sizes", "dimension", "type", "encoding"}.difference(header):
        raise InputError(f"has no field {min(missing)!r} in its header. Export it again.")
    return header


def _dtype(header: dict[str, Any]) -> np.dtype:
    name = header["type"].lower().replace(" ", "")
    if match := re.fullmatch(
        r"(u|unsigned|signed|)(?:int(8|16|32|64)(?:_t)?|(char|short|int|longlong)(?:int)?)", name
    ):
        sign = "u" if match[1].startswith("u") else ""
        dtype = np.dtype(f"{sign}int{match[2] or _BITS[match[3]]}")
    elif name in ("float", "double"):
        dtype = np.dtype(np.float32 if name == "float" else np.float64)
    else:
        raise InputError(f"holds values of type {header['type']!r}, not numbers. Export it again.")
    if dtype.itemsize == 1 or _is_text(header):
        return dtype
    if header.get("endian") not in ("little", "big"):
        raise InputError("does not say its byte order in a field `endian`. Export it again.")
    return dtype.newbyteorder(header["endian"])


def _is_text(header: dict[str, Any]) -> bool:
    return header["encoding"].lower() in ("ascii", "text", "txt")


def _reader(
    file: IO[bytes], header: dict[str, Any], shape: tuple[int, ...], dtype: np.dtype, stack: ExitStack
) -> Callable[[Region], np.ndarray]:
    encoding, skip, start = header["encoding"].lower(), header.get("byteskip", 0), file.tell()
    plain = Plain(file, start)
    stream: Stream = plain
    if _is_text(header):
        check_block(shape, 8)
        if 2 * math.prod(shape) - 1 > plain.capacity:
            raise cut_short(math.prod(shape) * dtype.itemsize)
        file.seek(start + max(skip, 0))
        values = functools.cache(lambda: np.fromfile(file, dtype, sep=" ").reshape(shape, order="F"))
        return lambda region: values()[region].copy()
    if encoding == "raw":
        skip = plain.capacity - math.prod(shape) * dtype.itemsize if skip == -1 else skip
    elif encoding in ("gzip", "gz"):
        stream = Inflated(plain)
    elif encoding in ("bzip2", "bz2"):
        stream = _Bzip2(file, start, stack)
    else:
        raise InputError(f"has the encoding {encoding!r}. Save it as raw or gzip.")
    return raw_reader(stream, skip, shape, dtype, fortran=True)


class _Bzip2:
    """Its decoder cannot be copied, so each step backward starts again from the beginning."""

    capacity = 2 * ARRAY_BYTES

    def __init__(self, file: IO[bytes], start: int, stack: ExitStack) -> None:
        self._file, self._start = file, start
        self._decoder = self._rewound()
        stack.callback(lambda: self._decoder.close())

    def _rewound(self) -> bz2.BZ2File:
        self._file.seek(self._start)
        return bz2.BZ2File(self._file)

    def read_into(self, offset: int, out: np.ndarray) -> None:
        if offset < self._decoder.tell():
            self._decoder.close()
            self._decoder = self._rewound()
        Plain(self._decoder, capacity=self.capacity).read_into(offset, out)

    def finish(self, offset: int) -> None:
        self._decoder.read(1)


def _geometry(header: dict[str, Any], rank: int) -> tuple[str, tuple[float | None, ...], np.ndarray | None]:
    kinds = [str(kind).lower() for kind in header.get("kinds", ["???"] * rank)]
    vectors = [
        None if vector is None or np.isnan(vector).all() else np.asarray(vector, float)
        for vector in header.get("spacedirections", [None] * rank)
    ]
    oriented = [vector for vector in vectors if vector is not None]
    if oriented:
        spatial = [vector is not None for vector in vectors]
        steps = [None if vector is None else float(np.linalg.norm(vector)) for vector in vectors]
    else:
        spatial = [kind in _SPATIAL_KINDS for kind in kinds]
        steps = [abs(step) for step in header.get("spacings", [math.nan] * rank)]
    # With nothing said about them, three axes may as well be a picture's channels, columns and rows.
    said = bool(oriented) or "kinds" in header or "spacings" in header or rank <= 2
    letters = iter("XYZ" if said and (oriented or sum(spatial) <= 3) else "")
    axes = "".join(
        next(letters, "?") if is_spatial else "C" if kind in _COLOUR_KINDS else "T" if kind == "time" else "?"
        for is_spatial, kind in zip(spatial, kinds, strict=True)
    )
    spacing = tuple(step if axis in "XYZ" else None for axis, step in zip(axes, steps, strict=True))
    signs = _TO_RAS.get(header.get("space", "").lower())
    if not oriented or signs is None:
        return axes, spacing, None
    return axes, spacing, ras_affine(np.array(oriented), header.get("spaceorigin", np.zeros(3)), signs)
