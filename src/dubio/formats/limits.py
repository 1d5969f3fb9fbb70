"""The sizes and types for which an input is refused, from its header and before anything is allocated."""

import math
from collections.abc import Sequence

import numpy as np

from dubio.errors import InputError

MIB, GIB = 2**20, 2**30

#: One array, uncompressed. It is never in memory at once.
ARRAY_BYTES = 512 * GIB
#: What a format can only decode in one go: a PNG or JPEG, a TIFF strip or tile, an HDF5 or Zarr chunk.
UNCUT_BYTES = 4 * GIB
MOST_AXES = 16
HEADER_BYTES = 16 * MIB
TABLE_BYTES = 1 * GIB
#: Of a classifier's logits, probabilities and embeddings together. As float32 they fill the largest table.
MOST_OUTPUTS = 250_000_000
#: In a NIfTI header. A larger one is passed over, and the file is read without it.
LABEL_TABLE_BYTES = 2 * MIB


def in_words(size: float) -> str:
    """A number of bytes, such as "1.5 GiB"."""
    for unit in ("bytes", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{size:.4g} {unit}"
        size /= 1024
    return f"{size:.4g} TiB"


def check_values(shape: Sequence[int], dtype: np.dtype) -> None:
    """Refuse an array that is not of real numbers, or is past the limits."""
    if dtype.hasobject:
        raise InputError(
            "holds Python objects, which dubio never unpickles because that can run code. "
            "Save one plain array of numbers."
        )
    if dtype.kind not in "biuf":
        raise InputError(f"holds values of type {dtype}, not real numbers. Save one plain array of numbers.")
    if len(shape) > MOST_AXES:
        raise InputError(f"has {len(shape)} axes, and the limit is {MOST_AXES}. Save one case in each file.")
    if any(length <= 0 for length in shape):
        raise InputError(f"holds no values: its shape is {tuple(shape)}. Export it again.")
    if math.prod(shape) * dtype.itemsize > ARRAY_BYTES:
        raise InputError(
            f"claims the shape {tuple(shape)}, which is past the limit of {in_words(ARRAY_BYTES)} for one "
            "array. If the file is not damaged, split it into several cases."
        )


def check_texts(key: str, shape: Sequence[int], itemsize: int) -> None:
    if math.prod(shape) * max(itemsize, 64) > TABLE_BYTES:  # each becomes an object
        raise InputError(
            f"the text in its array {key!r} is past the limit of {in_words(TABLE_BYTES)}. Split the file."
        )


def check_block(shape: Sequence[int], itemsize: int) -> None:
    """Refuse a block that can only be decoded whole, if it is too large for that."""
    if math.prod(shape) * itemsize > UNCUT_BYTES:
        raise InputError(
            f"stores a block of shape {tuple(shape)} that can only be decoded whole, which is past the "
            f"limit of {in_words(UNCUT_BYTES)}. Save it as tiled TIFF, or as HDF5 or Zarr in smaller chunks."
        )
