"""NRRD. Axes are in the header's order: X first.

pynrrd parses the header. The values are streamed, since pynrrd can only load them whole.
"""

import functools
import math
import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from dubio.errors import InputError
from dubio.extras import require
from dubio.formats.contiguous import contiguous_array
from dubio.formats.geometry import LPS, ras_affine
from dubio.formats.limits import check_block, check_values
from dubio.formats.slicer import with_segments
from dubio.formats.stored import Role, StoredArray, unnamed_array
from dubio.formats.streams import Bzip2, Inflated, Plain, Stream, cut_short
from dubio.formats.text_headers import data_path, header_lines
from dubio.formats.units import common_unit, millimetres_in

#: Such as "uint8_t" or "signed short int", without the spaces.
_INTEGER = re.compile(
    r"(?P<sign>u|unsigned|signed|)(int(?P<bits>8|16|32|64)(_t)?|(?P<word>char|short|int|longlong)(int)?)"
)
_BITS = {"char": 8, "short": 16, "int": 32, "longlong": 64}
_TEXT_ENCODINGS = ("ascii", "text", "txt")
_SPATIAL_KINDS = ("domain", "space", "???", "none")
_LETTER_OF_KIND = {"rgb-color": "C", "rgba-color": "C", "3-color": "C", "4-color": "C", "time": "T"}
_TO_RAS = {
    **dict.fromkeys(("right-anterior-superior", "ras"), (1.0, 1.0, 1.0)),
    **dict.fromkeys(("left-anterior-superior", "las"), (-1.0, 1.0, 1.0)),
    **dict.fromkeys(("left-posterior-superior", "lps"), LPS),
}


def data_files(path: Path) -> list[Path]:
    with path.open("rb") as file:
        name = _read_header(file).get("datafile")
    return [path] if name is None else [path, data_path(path, name)]


def open_stored(path: Path, stack: ExitStack, key: str | None, role: Role) -> StoredArray:
    file = stack.enter_context(path.open("rb"))
    header = _read_header(file)
    shape, dtype = tuple(int(size) for size in header["sizes"]), _dtype(header)
    check_values(shape, dtype)
    if len(shape) != header["dimension"]:
        raise InputError(f"has {len(shape)} sizes for {header['dimension']} axes. Export it again.")
    if "datafile" in header:
        file = stack.enter_context(data_path(path, header["datafile"]).open("rb"))
    for _ in range(header.get("lineskip", 0)):
        if not next(header_lines(file), None):
            break
    axes, spacing, affine = _geometry(header, len(shape))
    array = _values(file, header, shape, dtype)
    array = replace(array, axes=axes, spacing=spacing, millimetres=_unit(header, axes), affine=affine)
    return array if role == "image" else with_segments(array, header)


def _read_header(file: IO[bytes]) -> dict[str, Any]:
    """The fields, named without spaces, since some may be spelled either way."""
    lines = (line.decode(errors="replace") for line in header_lines(file))  # pynrrd would drop accents
    fields = require("nrrd", extra="formats", purpose="NRRD").read_header(lines)
    header = {name.replace(" ", ""): value for name, value in fields.items()}
    if missing := {"sizes", "dimension", "type", "encoding"}.difference(header):
        raise InputError(f"has no field {min(missing)!r} in its header. Export it again.")
    return header


def _dtype(header: dict[str, Any]) -> np.dtype:
    name = header["type"].lower().replace(" ", "")
    if integer := _INTEGER.fullmatch(name):
        kind = "uint" if integer["sign"].startswith("u") else "int"
        dtype = np.dtype(f"{kind}{integer['bits'] or _BITS[integer['word']]}")
    elif name in ("float", "double"):
        dtype = np.dtype(np.float32 if name == "float" else np.float64)
    else:
        raise InputError(f"holds values of type {header['type']!r}, not numbers. Export it again.")
    if dtype.itemsize == 1 or header["encoding"].lower() in _TEXT_ENCODINGS:
        return dtype
    if header.get("endian") not in ("little", "big"):
        raise InputError("does not say its byte order in a field `endian`. Export it again.")
    return dtype.newbyteorder(header["endian"])


def _values(file: IO[bytes], header: dict[str, Any], shape: tuple[int, ...], dtype: np.dtype) -> StoredArray:
    """The array that begins where the file stands."""
    encoding, skip, start = header["encoding"].lower(), header.get("byteskip", 0), file.tell()
    stream: Stream
    stream = plain = Plain(file, start)
    count = math.prod(shape)
    if encoding in _TEXT_ENCODINGS:
        check_block(shape, 8)
        if 2 * count - 1 > plain.capacity:  # a digit for each value, and a space between them
            raise cut_short(count * dtype.itemsize)
        file.seek(start + max(skip, 0))
        values = functools.cache(lambda: np.fromfile(file, dtype, sep=" ").reshape(shape, order="F"))
        return unnamed_array(shape, dtype, lambda region: values()[region].copy())
    if encoding in ("gzip", "gz"):
        stream = Inflated(plain)
    elif encoding in ("bzip2", "bz2"):
        stream = Bzip2(file, start)
    elif encoding != "raw":
        raise InputError(f"has the encoding {encoding!r}. Save it as raw or gzip.")
    elif skip == -1:  # the values are the file's last bytes
        skip = plain.capacity - count * dtype.itemsize
    return contiguous_array(stream, skip, shape, dtype, fortran=True)


def _unit(header: dict[str, Any], axes: str) -> float | None:
    """The millimetres in the unit of the steps. With none stated that is 1, as ITK and Slicer take it."""
    of_axes = [unit for unit, axis in zip(header.get("units", ()), axes, strict=False) if axis in "XYZ"]
    stated = [unit for unit in header.get("spaceunits", of_axes)[:3] if unit not in ("", "???")]
    return common_unit(map(millimetres_in, stated)) if stated else 1.0


def _geometry(header: dict[str, Any], rank: int) -> tuple[str, tuple[float | None, ...], np.ndarray | None]:
    """Axes, spacing and affine. The spatial axes are those with a direction, or else those of such a kind."""
    kinds = [str(kind).lower() for kind in header.get("kinds", ["???"] * rank)]
    vectors = [
        None if vector is None or np.isnan(vector).all() else np.asarray(vector, float)
        for vector in header.get("spacedirections", [None] * rank)
    ]
    directions = [vector for vector in vectors if vector is not None]
    if directions:
        spatial = [vector is not None for vector in vectors]
        steps = [None if vector is None else float(np.linalg.norm(vector)) for vector in vectors]
    else:
        spatial = [kind in _SPATIAL_KINDS for kind in kinds]
        steps = [abs(step) for step in header.get("spacings", [math.nan] * rank)]
    # With nothing said about them, three axes may as well be a picture's channels, columns and rows.
    described = "kinds" in header or "spacings" in header or rank <= 2
    letters = iter("XYZ" if directions or (described and sum(spatial) <= 3) else "")
    axes = "".join(
        next(letters, "?") if is_spatial else _LETTER_OF_KIND.get(kind, "?")
        for is_spatial, kind in zip(spatial, kinds, strict=True)
    )
    spacing = tuple(step if axis in "XYZ" else None for axis, step in zip(axes, steps, strict=True))
    signs = _TO_RAS.get(header.get("space", "").lower())
    if not directions or signs is None:
        return axes, spacing, None
    return axes, spacing, ras_affine(np.array(directions), header.get("spaceorigin", np.zeros(3)), signs)
