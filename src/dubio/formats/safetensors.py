"""safetensors, by hand: its library maps the file, which stays in memory once read, and refuses bfloat16."""

import json
import math
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dubio.errors import InputError
from dubio.formats.contiguous import contiguous_array
from dubio.formats.keys import choose_key
from dubio.formats.limits import HEADER_BYTES
from dubio.formats.stored import Role, StoredArray
from dubio.formats.streams import Plain, read_bytes
from dubio.maps.blocks import Region

_TYPES = {
    "BOOL": "?",
    "BF16": "<u2",
    **{f"F{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    **{f"{kind.upper()}{8 * size}": f"<{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)},
}


def keys(path: Path) -> list[str]:
    with path.open("rb") as file:
        tensors, _ = _read_header(Plain(file))
    return list(tensors)


def open_stored(path: Path, stack: ExitStack, key: str | None, role: Role) -> StoredArray:
    stream = Plain(stack.enter_context(path.open("rb")))
    tensors, header_end = _read_header(stream)
    key = choose_key(list(tensors), key, role, lambda name: len(tensors[name]["shape"]))
    kind, shape = tensors[key]["dtype"], tuple(tensors[key]["shape"])
    start, stop = tensors[key]["data_offsets"]
    if kind not in _TYPES:
        raise InputError(f"holds values of type {kind}. Save them as float32 or float16.")
    array = replace(contiguous_array(stream, header_end + start, shape, np.dtype(_TYPES[kind])), key=key)
    if start < 0 or stop - start != math.prod(shape) * array.dtype.itemsize:
        raise InputError(f"is damaged: the shape of {key!r} does not fit its size. Export it again.")

    def from_bfloat16(region: Region) -> np.ndarray:
        bits = array.read(region).astype(np.uint32)
        bits <<= 16  # a bfloat16 is the upper half of a float32
        return bits.view(np.float32)

    return replace(array, dtype=np.dtype(np.float32), read=from_bfloat16) if kind == "BF16" else array


def _read_header(stream: Plain) -> tuple[dict[str, Any], int]:
    """Each tensor's entry, and where the values begin."""
    length = int.from_bytes(read_bytes(stream, 0, 8), "little")
    if length > HEADER_BYTES:
        raise InputError("does not begin with a safetensors header. Copy or export it again.")
    tensors = json.loads(read_bytes(stream, 8, length))
    tensors.pop("__metadata__", None)
    return tensors, 8 + length
