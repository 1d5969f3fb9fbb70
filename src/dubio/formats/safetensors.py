"""safetensors. Its own library maps the whole file and gives NumPy no bfloat16, so it is not used."""

import json
import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from dubio.errors import InputError
from dubio.formats.keys import choose_key
from dubio.formats.limits import HEADER_BYTES
from dubio.formats.raw import raw_reader
from dubio.formats.stored import Region, Role, StoredArray
from dubio.formats.streams import Plain, read_bytes

_TYPES = {
    "BOOL": "?",
    "BF16": "<u2",
    **{f"F{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    **{f"{kind.upper()}{8 * size}": f"<{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)},
}


def keys(path: Path) -> list[str]:
    with path.open("rb") as file:
        return list(_header(Plain(file))[0])


def open_stored(path: Path, stack: ExitStack, key: str | None, role: Role) -> StoredArray:
    stream = Plain(stack.enter_context(path.open("rb")))
    tensors, start = _header(stream)
    key = choose_key(list(tensors), key, role, lambda name: len(tensors[name]["shape"]))
    kind, shape, (first, last) = (
        tensors[key]["dtype"],
        tuple(tensors[key]["shape"]),
        tensors[key]["data_offsets"],
    )
    if kind not in _TYPES:
        raise InputError(f"holds values of type {kind}. Save them as float32 or float16.")
    dtype = np.dtype(_TYPES[kind])
    stored = raw_reader(stream, start + first, shape, dtype)
    if first < 0 or last - first != math.prod(shape) * dtype.itemsize:
        raise InputError(f"is damaged: the shape of {key!r} does not fit its size. Export it again.")

    def from_bfloat16(region: Region) -> np.ndarray:
        bits = stored(region).astype(np.uint32)
        bits <<= 16  # a bfloat16 is the upper half of a float32
        return bits.view(np.float32)

    return StoredArray(
        shape=shape,
        dtype=np.dtype(np.float32) if kind == "BF16" else dtype,
        read=from_bfloat16 if kind == "BF16" else stored,
        axes="?" * len(shape),
        spacing=(None,) * len(shape),
        key=key,
    )


def _header(stream: Plain) -> tuple[dict[str, Any], int]:
    """Each tensor's entry, and where the values begin."""
    length = int.from_bytes(read_bytes(stream, 0, 8), "little")
    if length > HEADER_BYTES:
        raise InputError("does not begin with a safetensors header. Copy or export it again.")
    tensors = json.loads(read_bytes(stream, 8, length))
    tensors.pop("__metadata__", None)
    return tensors, 8 + length
