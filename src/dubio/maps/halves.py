"""Widens float16, as older nnU-Nets save it. NumPy's own cast takes longer than making the map."""

import numpy as np

from dubio.jit import bits_of, float_of, frozen, kernel
from dubio.maps.elementary import f32, i32

#: Of a float16's bits without their sign: the least that are normal, and infinity.
_NORMAL, _INFINITY = 0x0400, 0x7C00
#: What the exponent of a finite number gains, and what fills that of infinity and NaN.
_BIAS, _FULL = (127 - 15) << 23, 0xFF << 23


def widened(halves: np.ndarray) -> np.ndarray:
    """The same values as float32, in C order."""
    out = np.empty(halves.shape, np.float32)
    _widen(frozen(halves).view(np.uint16).ravel(), out.ravel())
    return out


@kernel
def _widen(halves: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(halves)):
        sign, size = i32(halves[i] & 0x8000), i32(halves[i] & 0x7FFF)
        normal = i32(size << 13 | _FULL) if size >= _INFINITY else i32((size << 13) + _BIAS)
        subnormal = bits_of(f32(size) * f32(2.0**-24))
        out[i] = float_of(i32((subnormal if size < _NORMAL else normal) | sign << 16))
