"""From probabilities or logits to a measure and a label for each pixel, in one pass over memory.

Pixels are taken a strip at a time. A strip's probabilities, one row a class, stay in cache while short
vectorised loops run along them. Every function takes the strip's length `n`.
"""

import math

import numpy as np

from dubio.jit import (
    RUN,
    at,
    bits_of,
    count_bits,
    equal_to,
    float_of,
    inline,
    kernel,
    larger,
    loop,
    lowest_bit,
    put,
    smaller,
)
from dubio.maps.elementary import ONE, ZERO, exp, f32, i32, log
from dubio.maps.measures import MEASURES
from dubio.maps.values import ROUNDING

ENTROPY, EXPECTED_ENTROPY, MUTUAL_INFORMATION, MSP, MARGIN = range(len(MEASURES))

#: What a kernel found: nothing, or the first of these faults.
SOUND, NOT_FINITE, OUT_OF_RANGE, WRONG_SUM = range(4)

#: Rows of the work area, besides those for probabilities.
WORK_ROWS = 5

#: Sums this close to 1 are float rounding, and are left as they are. One 8-bit step is 0.0039.
SETTLED_SUM = 0.003

_INFINITY = 0x7F800000


@inline
def _unit(x: f32) -> f32:
    return abs(smaller(larger(x, ZERO), ONE))


@loop
def _fill(row: np.ndarray, value: f32, n: int) -> None:
    for i in range(n):
        put(row, i, value)


@loop
def _fault(block: np.ndarray, first: int, n: int, logits: bool) -> int:
    """Whether a run of values is unfit. Without its sign, a float's bits order as its magnitude does."""
    size, low = i32(0), ZERO
    for i in range(n):
        value = at(block, first + i)
        size = max(size, i32(bits_of(value) & 0x7FFFFFFF))
        low = smaller(low, value)
    if size >= _INFINITY:
        return NOT_FINITE
    return OUT_OF_RANGE if not logits and (low < -ROUNDING or float_of(size) > 1 + ROUNDING) else SOUND


@loop
def _load_foreground(block: np.ndarray, first: int, n: int, logits: bool, p: np.ndarray) -> None:
    """Two classes from one channel."""
    back, front = p[0], p[1]
    if logits:
        for i in range(n):
            logit = at(block, first + i)
            odds = exp(-abs(logit))
            likely = ONE / (ONE + odds)
            back[i], front[i] = (odds * likely, likely) if logit > 0 else (likely, odds * likely)
    else:
        for i in range(n):
            value = _unit(at(block, first + i))
            back[i], front[i] = ONE - value, value


@loop
def _load_classes(
    block: np.ndarray, first: int, n: int, logits: bool, slack: f32, p: np.ndarray, work: np.ndarray
) -> int:
    """Probabilities that sum to 1, from one channel for each class."""
    stride, total, top = block.shape[2], work[0], work[1]
    _fill(total, ZERO, n)
    if logits:
        _fill(top, f32(-np.inf), n)
        for c in range(len(p)):
            for i in range(n):
                top[i] = larger(top[i], at(block, first + c * stride + i))
    for c in range(len(p)):
        row, start = p[c], first + c * stride
        if logits:
            for i in range(n):
                value = exp(at(block, start + i) - top[i])
                row[i] = value
                total[i] += value
        else:
            for i in range(n):
                value = _unit(at(block, start + i))
                row[i] = value
                total[i] += value

    furthest, worst = ZERO, ZERO
    for i in range(n):
        off = abs(total[i] - ONE)
        furthest = larger(furthest, off)
        worst = larger(worst, off if total[i] > 0 else ZERO)
    if not logits and worst > slack:
        return WRONG_SUM
    settled = ZERO if logits else f32(SETTLED_SUM)
    if furthest > settled:
        background = p[0]
        for i in range(n):  # where every class is 0, as outside nnU-Net's crop, the first is certain
            blank = total[i] == 0
            background[i] = ONE if blank else background[i]
            top[i] = ONE if blank | (abs(total[i] - ONE) <= settled) else ONE / total[i]
        for c in range(len(p)):
            row = p[c]
            for i in range(n):
                row[i] *= top[i]
    return SOUND


@loop
def _count_blanks(total: np.ndarray, n: int, blank: f32) -> int:
    count = i32(0)
    for i in range(n):
        count += i32(total[i] == blank)
    return int(count)


@loop
def _add_entropy(p: np.ndarray, n: int, weight: f32, total: np.ndarray) -> None:
    for c in range(len(p)):
        row = p[c]
        for i in range(n):
            total[i] -= weight * (row[i] * log(row[i]))


@loop
def _rank(p: np.ndarray, n: int, best: np.ndarray, second: np.ndarray, label: np.ndarray) -> None:
    """The two largest probabilities, and the first class that has the largest."""
    _fill(best, ZERO, n)
    _fill(second, ZERO, n)
    for i in range(n):
        label[i] = 0
    for c in range(len(p)):
        row = p[c]
        for i in range(n):
            value, leader, so_far = row[i], best[i], label[i]
            label[i] = max(so_far, i32(c) if value > leader else i32(0))
            second[i] = larger(second[i], smaller(value, leader))
            best[i] = larger(leader, value)


@loop
def _is_soft(p: np.ndarray, n: int) -> bool:
    nearest = ZERO
    for c in range(len(p)):
        row = p[c]
        for i in range(n):
            nearest = larger(nearest, row[i] * (ONE - row[i]))
    return bool(nearest > 0)


@loop
def _add_soft_sums(p: np.ndarray, n: int, label: np.ndarray, sums: np.ndarray) -> None:
    """Mass, hit and area of each class. A negative label marks a pixel to leave out."""
    for c in range(len(p)):
        row, mass, hit, area = p[c], ZERO, ZERO, ZERO
        for i in range(n):
            inside = f32(label[i] == i32(c))  # a factor, since a conditional sum stays scalar
            mass += f32(label[i] >= 0) * row[i]
            hit += inside * row[i]
            area += inside
        sums[0, c] += mass
        sums[1, c] += hit
        sums[2, c] += area


@loop
def _add_agreement(votes: np.ndarray, n: int, label: np.ndarray, agreement: np.ndarray) -> None:
    """Count the pixels that two samples give to the same class, as bit masks of a run of pixels."""
    samples, strip = len(agreement), votes.shape[1]
    for first in range(0, n, RUN):
        valid = ~equal_to(label, first, -1, 0) & (1 << min(RUN, n - first)) - 1
        for a in range(samples):
            left = valid
            while left:
                c = at(votes, a * strip + first + lowest_bit(left))
                own = left & equal_to(votes, a * strip + first, c, 0)
                left ^= own
                for b in range(a, samples):
                    agreement[a, b, c] += count_bits(own & equal_to(votes, b * strip + first, c, 0))


@loop
def _plain_entropy(
    block: np.ndarray, first: int, n: int, weight: f32, p: np.ndarray, work: np.ndarray, label: np.ndarray
) -> bool:
    """Load, entropy and argmax in one loop, which computes while it waits for memory.

    This is the common case. False means that the strip needs clipping, renormalising or refusing.
    """
    total, best, result, highest = work[0], work[2], work[4], np.uint32(0)
    _fill(total, ZERO, n)
    _fill(best, -ONE, n)
    _fill(result, ZERO, n)
    for i in range(n):
        label[i] = 0
    for c in range(len(p)):
        row, start = p[c], first + c * block.shape[2]
        for i in range(n):
            value, leader = at(block, start + i), best[i]
            highest = max(highest, np.uint32(bits_of(value)))
            row[i] = value
            total[i] += value
            result[i] -= weight * (value * log(value))
            label[i] = max(label[i], i32(c) if value > leader else i32(0))
            best[i] = larger(leader, value)
    furthest = ZERO
    for i in range(n):
        furthest = larger(furthest, abs(total[i] - ONE))
    return bool(highest <= bits_of(ONE) and furthest <= f32(SETTLED_SUM))


@loop
def _measure_strip(
    block: np.ndarray,
    start: int,
    n: int,
    logits: bool,
    slack: f32,
    measure: int,
    blanks: np.ndarray,
    sample: np.ndarray,
    mean: np.ndarray,
    work: np.ndarray,
    votes: np.ndarray,
) -> int:
    """Leaves the measure in `work[4]`, and in `votes` each compared sample's argmax, then the mean's."""
    samples, channels, pixels = block.shape
    classes, strip = sample.shape
    best, second, result = work[2], work[3], work[4]
    per_nat, share = f32(1 / math.log(classes)), f32(1 / samples)
    _fill(result, ZERO, n)
    for s in range(samples):
        first = s * channels * pixels + start
        for c in range(channels):
            fault = _fault(block, first + c * pixels, n, logits)
            if fault:
                return fault
        if channels == 1:
            _load_foreground(block, first, n, logits, sample)
        elif _load_classes(block, first, n, logits, slack, sample, work):
            return WRONG_SUM
        else:  # less their largest, equal logits are all 0, and each adds 1 to the total
            blanks[s] += _count_blanks(work[0], n, f32(classes) if logits else ZERO)
        if measure == EXPECTED_ENTROPY:
            _add_entropy(sample, n, per_nat * share, result)
        elif measure == MUTUAL_INFORMATION:
            _add_entropy(sample, n, -per_nat * share, result)
        if samples > 1:
            if s < len(votes) - 1:
                _rank(sample, n, best, second, votes[s])
            if s == 0:
                _fill(mean[0], ZERO, classes * strip)
            divisor = f32(samples) if s == samples - 1 else ONE
            for c in range(classes):
                for i in range(c * strip, c * strip + n):
                    put(mean, i, (at(mean, i) + at(sample, i)) / divisor)

    p = mean if samples > 1 else sample
    _rank(p, n, best, second, votes[len(votes) - 1])
    if measure == MSP:
        for i in range(n):
            result[i] = ONE - best[i]
    elif measure == MARGIN:
        for i in range(n):
            result[i] = ONE - (best[i] - second[i])
    elif measure != EXPECTED_ENTROPY:
        _add_entropy(p, n, per_nat, result)
    return SOUND


@kernel
def reduce_strips(
    block: np.ndarray,
    logits: bool,
    slack: f32,
    measure: int,
    given: np.ndarray,
    ignore: int,
    values: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
    agreement: np.ndarray,
    blanks: np.ndarray,
    sample: np.ndarray,
    mean: np.ndarray,
    work: np.ndarray,
    votes: np.ndarray,
) -> tuple[int, bool]:
    """Fill `values` and `labels` from `block` (samples, channels, pixels), and add to the sums and counts.

    `given` (a mask to use in place of the argmax) and `sums` may be empty. The last four arrays are
    scratch space, a strip wide. Returns the fault found, and whether any mean probability is neither 0 nor 1.
    """
    samples, channels, pixels = block.shape
    classes, strip = sample.shape
    result, label, p = work[4], votes[len(agreement)], mean if samples > 1 else sample
    per_nat, soft = f32(1 / math.log(classes)), False
    plain = samples == 1 and channels > 1 and measure == ENTROPY and not logits

    for start in range(0, pixels, strip):
        n = min(strip, pixels - start)
        if not (plain and _plain_entropy(block, start, n, per_nat, p, work, label)):
            fault = _measure_strip(block, start, n, logits, slack, measure, blanks, sample, mean, work, votes)
            if fault:
                return fault, soft
        soft = soft or _is_soft(p, n)
        for i in range(n):
            put(values, start + i, _unit(result[i]))
        for i in range(n):
            put(labels, start + i, label[i])

        if sums.size:
            for i in range(n):
                # A label that names no class, such as an instance's number, falls back on the argmax.
                own, stated = label[i], (at(given, start + i) if given.size else label[i])
                label[i] = -1 if stated == ignore else stated if 0 <= stated < classes else own
            _add_soft_sums(p, n, label, sums)
            if samples > 1:
                _add_agreement(votes, n, label, agreement)
    return SOUND, soft
