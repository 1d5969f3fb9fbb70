"""Stores the layers of a strip's slices. There are hundreds in a page, so each must take little time."""

import base64
import struct
import zlib
from typing import Any

import numpy as np

from dubio.report import layers

#: Up to this size, Pillow takes longer to set out than to compress.
_SMALL_PIXELS = 128 * 128


def image_address(image: np.ndarray, side: int) -> str | None:
    """An image of eight bits, as it is."""
    return _png(image) if _is_small(image, side) else layers.image_layer(image, side).image


def heat_address(uncertainty: np.ndarray, side: int) -> str:
    if not _is_small(uncertainty, side):
        return layers.heat_layer(uncertainty, side)
    levels = eight_bit(uncertainty)
    return _png(levels, palette=layers.heat_colours()[: int(levels.max()) + 1].tobytes())


def eight_bit(shares: np.ndarray) -> np.ndarray:
    """From 0 to 1 as 0 to 255. `fmax` makes 0 of what is no number."""
    return np.rint(255 * np.minimum(np.fmax(shares, 0), 1)).astype(np.uint8)


def _is_small(layer: np.ndarray, side: int) -> bool:
    return layer.ndim == 2 and layer.size <= _SMALL_PIXELS and max(layer.shape) <= side


def _png(levels: np.ndarray, palette: bytes | None = None) -> str:
    """A grey picture or, with a palette, an indexed one."""
    height, width = levels.shape
    # Each row begins with its filter. Grey levels pack better as differences from the left, which is 1.
    rows = np.zeros((height, 1 + width), np.uint8)
    rows[:, 1:] = levels
    if palette is None:
        rows[:, 0] = 1
        rows[:, 2:] -= levels[:, :-1]
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 3 if palette else 0, 0, 0, 0),
        *([b"PLTE" + palette] if palette else []),
        b"IDAT" + zlib.compress(rows.tobytes(), level=3),
        b"IEND",
    ]
    framed = [
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks
    ]
    content = b"\x89PNG\r\n\x1a\n" + b"".join(framed)
    return f"data:image/png;base64,{base64.b64encode(content).decode()}"


def mask_runs(labels: np.ndarray | None, objects: np.ndarray | None, side: int) -> dict[str, Any] | None:
    """A mask and its numbered objects, at no more than `side` pixels."""
    if labels is None:
        return None
    if (scale := side / max(labels.shape)) < 1:
        kept = np.ix_(*(layers.samples(length, scale) for length in labels.shape))
        labels, objects = labels[kept], None if objects is None else objects[kept]
    return {
        "shape": labels.shape,
        "labels": _runs(labels),
        "objects": None if objects is None else _runs(objects),
    }


def _runs(mask: np.ndarray) -> dict[str, list[int]]:
    """Row after row, each run of equal pixels."""
    flat = mask.ravel()
    starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
    return {"starts": starts.tolist(), "values": flat[starts].astype(np.int64).tolist()}
