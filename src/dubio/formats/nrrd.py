"""NRRD. Axes are in the header's order: X first.

pynrrd parses the header. The values are streamed, since pynrrd can only load them whole.
"""

import functools
import math
import re
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np

from dubio.errors import InputError
from dubio.extras import require
from dubio.formats.contiguous import contiguous_array
from dubio.formats.limits import check_block, check_values
from dubio.formats.nrrd_space import in_its_space
from dubio.formats.slicer import with_segments
from dubio.formats.stored import Role, StoredArray, unnamed_array
from dubio.formats.streams import Bzip2, Inflated, Plain, Stream, cut_short
from dubio.formats.text_headers import data_path, header_lines

#: Such as "uint8_t" or "signed short int", without the spaces.
_INTEGER = re.compile(
    r"(?P<sign>u|unsigned|signed|)(int(?P<bits>8|16|32|64)(_t)?|(?P<word>char|short|int|longlong)(int)?)"
)
_BITS = {"char": 8, "short": 16, "int": 32, "longlong": 64}
_TEXT_ENCODINGS = ("ascii", "text", "txt")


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
    array = in_its_space(_values(file, header, shape, dtype), header)
    return array if role == "image" else with_segments(array, header)


def _read_header(file: IO[bytes]) -> dict[str, Any]:
    """The fields, named without spaces, since some may be spelled either way."""
    lines = map(_text, header_lines(file))
    fields = require("nrrd", extra="formats", purpose="NRRD").read_header(lines)
    header = {name.replace(" ", ""): value for name, value in fields.items()}
    if missing := {"sizes", "dimension", "type", "encoding"}.difference(header):
        raise InputError(f"has no field {min(missing)!r} in its header. Export it again.")
    return header


def _text(line: bytes) -> str:
    """pynrrd would drop accents. A file's name keeps even bytes that are not UTF-8, to be found by."""
    names_a_file = line.replace(b" ", b"").startswith(b"datafile:")
    return line.decode(errors="surrogateescape" if names_a_file else "replace")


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
