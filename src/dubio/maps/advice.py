"""What to pass for values that are no probabilities as they stand. It goes by the whole array."""

from math import isfinite
from typing import NamedTuple

from dubio.maps.kinds import AS_FINISHED_MAP, AS_LOGITS, AS_MASKS, AS_PROBABILITIES, AS_SCORES, FINISHED
from dubio.maps.nodata import FAR_LOGIT, spelled
from dubio.maps.probe import ValueProbe
from dubio.maps.values import ROUNDING, usual_scale
from dubio.messages import Message, joined, message, option

#: The least value above 1 that people store as a mark.
_LEAST_HIGH_MARK = 99


class Reading(NamedTuple):
    """How the values were to be read."""

    kind: str
    #: The stored value that stands for 1.
    scale: float
    #: None if the axes are not known yet.
    channels: int | None
    #: Only files take the options `scale` and `nodata`.
    is_file: bool


def range_advice(probe: ValueProbe, reading: Reading) -> Message:
    """The options under which values outside [0, 1] are read rightly, as sentences."""
    mark, low, high = _without_mark(probe) if reading.is_file else (None, *probe.range)
    sentences = []
    if mark is not None:
        sentences.append(_for_mark(mark))
    if low < -ROUNDING * reading.scale:
        sentences.append(_for_negative(reading))
    elif high > (1 + ROUNDING) * reading.scale:
        sentences.append(_for_large(high, reading))
    return joined(" ", sentences)


def mark_advice(probe: ValueProbe, axis: int, scale: float | None) -> Message | None:
    """The refusal of classes that sum to 1 except where all have one high value, such as 255."""
    mark = 0.0
    for piece in probe.pieces(axis):
        first = piece.take([0], axis)
        mark = max(mark, float(first[(piece == first).all(axis, keepdims=True)].max(initial=0)))
    if mark < _LEAST_HIGH_MARK:
        return None
    rest = probe.without((mark,))
    found = rest.class_sum(axis, scale)
    if not (found and rest.sums_throughout(axis, found.scale)):
        return None
    return message("its classes sum to 1, except where all have one value. ", _for_mark(mark))


def _for_mark(mark: float) -> Message:
    given = spelled(mark)
    return message(f"If {given} marks pixels with no data, pass ", option("nodata", given), ".")


def _without_mark(probe: ValueProbe) -> tuple[float | None, float, float]:
    """An extreme that stands alone, as -9999 or 255 does among probabilities, and the range of the rest."""
    low, high = probe.range
    if low < -ROUNDING:
        rest = probe.range_without(low)
        if rest[0] >= -ROUNDING or (low <= -FAR_LOGIT and rest[0] > low / 2):
            return low, *(rest if isfinite(rest[0]) else (0.0, 0.0))
    if high > 2:
        rest = probe.range_without(high)
        if 0 < rest[1] < high / 2 and (high >= _LEAST_HIGH_MARK or rest[1] <= 1 + ROUNDING):
            return high, *rest
    return None, low, high


def _for_negative(reading: Reading) -> Message:
    if reading.kind in FINISHED:
        return message(
            "For logits pass ",
            AS_LOGITS,
            ". Bring any other score into [0, 1] by one function for all cases.",
        )
    advice = message("For logits pass ", AS_LOGITS, ".")
    if reading.channels == 1:
        return advice
    return message(
        advice, " Of independent sigmoids, save the sigmoids themselves and pass ", AS_PROBABILITIES, "."
    )


def _for_large(high: float, reading: Reading) -> Message:
    """For values that are nowhere negative. Logits seldom are, and a softmax would flatten them."""
    if reading.kind in FINISHED:
        return message(
            _rescaling(high, reading),
            " For an entropy in nats that is log(classes)." if reading.kind == "uncertainty" else "",
            " Bring an unbounded score into [0, 1] by one function for all cases, and give logits with ",
            AS_LOGITS,
            ".",
        )
    if reading.channels == 1:
        return message(
            _rescaling(high, reading),
            " For a finished map, add ",
            AS_FINISHED_MAP,
            ". For label masks pass ",
            AS_MASKS,
            ". A raw image is no prediction.",
        )
    scores = message(
        "For each class's score or votes, pass ", AS_SCORES, ", which divides them by their sum."
    )
    return message(_rescaling(high, reading), " ", scores) if usual_scale(high) else scores


def _rescaling(high: float, reading: Reading) -> Message:
    scale = usual_scale(high)
    if not reading.is_file:
        return message(f"Divide them by {scale or 'the value that stands for 1'}.")
    if scale:
        return message(f"If {scale} stands for 1, pass ", option("scale", scale), ".")
    return message("Give the value that stands for 1 with ", option("scale"), ".")
