"""log and exp in plain float32 arithmetic, because a call to the system's would not vectorise."""

import math

import numpy as np

from dubio.jit import bits_of, float_of, inline, larger

f32 = np.float32
i32 = np.int32
ZERO, ONE = f32(0), f32(1)

_ROOT_HALF = 0x3F3504F3


@inline
def log(x: f32) -> f32:
    """log x to float32 precision. It is finite at 0, which makes 0·log 0 equal 0."""
    # x = m·2^e with m in [√½, √2), and log m = 2·atanh((m − 1) / (m + 1)).
    exponent = i32(bits_of(x) - _ROOT_HALF) >> 23
    m = float_of(bits_of(x) - (exponent << 23))
    s = (m - ONE) / (m + ONE)
    z = s * s
    return f32(i32(exponent)) * f32(math.log(2)) + s * (
        f32(2) + z * (f32(2 / 3) + z * (f32(2 / 5) + z * f32(2 / 7)))
    )


@inline
def exp(x: f32) -> f32:
    """exp x for x ≤ 0, and 0 where it would be too small to matter."""
    scaled = larger(x, f32(-80)) * f32(1 / math.log(2))
    whole = i32(scaled - f32(0.5))
    r = (scaled - f32(whole)) * f32(math.log(2))
    series = f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720))
    series = ONE + r * (ONE + r * (f32(1 / 2) + r * (f32(1 / 6) + r * series)))
    return series * float_of((whole + 127) << 23) if x > f32(-80) else ZERO
