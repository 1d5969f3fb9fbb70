"""Writes grey and indexed PNGs. A page has thousands, and Pillow takes five times as long over each."""

import struct
from collections.abc import Sequence

import numpy as np
from zlib_ng import zlib_ng

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GREY, _INDEXED = 0, 3
_UP_FILTER = 2


def pngs(
    stack: np.ndarray, *, palettes: Sequence[np.ndarray] | None = None, by_difference: bool = True
) -> list[bytes]:
    """Pictures of eight bits: grey, or else places in their `palettes` of RGB or RGBA rows.

    `by_difference` stores each row less the one above, which packs better unless most pixels are noise
    around one level.
    """
    count, height, width = stack.shape
    rows = np.zeros((count, height, 1 + width), np.uint8)  # each begins with its filter
    rows[..., 1:] = stack
    if by_difference:
        rows[..., 0] = _UP_FILTER
        rows[:, 1:, 1:] -= stack[:, :-1]
    return [_png(own, palettes[place] if palettes else None) for place, own in enumerate(rows)]


def _png(rows: np.ndarray, palette: np.ndarray | None) -> bytes:
    height, width = rows[:, 1:].shape
    chunks = {b"IHDR": struct.pack(">IIBBxxx", width, height, 8, _GREY if palette is None else _INDEXED)}
    if palette is not None:
        chunks[b"PLTE"] = palette[:, :3].tobytes()
    if palette is not None and palette.shape[1] == 4:
        chunks[b"tRNS"] = palette[:, 3].tobytes()
    chunks |= {b"IDAT": zlib_ng.compress(rows.data, level=3), b"IEND": b""}
    return _SIGNATURE + b"".join(_chunk(kind, content) for kind, content in chunks.items())


def _chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib_ng.crc32(kind + content))
