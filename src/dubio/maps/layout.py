"""Decides which axis is which and what the values are, or says which option must."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from dubio.errors import AmbiguousInputError, InputError
from dubio.maps.advice import Reading, mark_advice, range_advice
from dubio.maps.axes import AXES, SPARE, fit_axes
from dubio.maps.axes_guess import AxesGuess, MaskSize
from dubio.maps.halves import widened
from dubio.maps.kinds import AS_CONFIDENCE, AS_FINISHED_MAP, AS_LOGITS, AS_PROBABILITIES, AS_SCORES, FINISHED
from dubio.maps.nodata import Marks, holes_in
from dubio.maps.probe import ClassSum, ValueProbe, full_scale
from dubio.maps.values import NotFiniteError, RangeError
from dubio.messages import FOR_PHOTOS, Message, joined, message, option

_FOREGROUND = message(
    "one channel, taken as foreground probability (for a finished map: ",
    AS_FINISHED_MAP,
    "; for the winning class's probability: ",
    AS_CONFIDENCE,
    ")",
)
#: A mark for no data may as well be a logit, if it is no further from 0 than this.
_LIKELY_LOGIT = 100.0
#: Sigmoids with no background channel are all below this in the background. A softmax's winner seldom is.
_FAINT_LOGIT = -3.0


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How to read a stored array."""

    #: One of N, S, C, Z, Y, X or SPARE for each stored axis.
    axes: str
    #: probabilities, logits, uncertainty or masks.
    kind: str
    #: The stored value that stands for 1.
    scale: float = 1.0
    #: Each channel is a sigmoid of its own.
    independent: bool = False
    #: The channels are scores, to be divided by their sum.
    unnormalised: bool = False
    #: The map is 1 less the values.
    inverted: bool = False
    nodata: Marks = ()
    #: What was decided without being told, in words.
    inferred: tuple[str | Message, ...] = ()

    @property
    def read_as(self) -> Message | None:
        """The line that tells a user what was inferred, if anything was."""
        return _read_as(self.inferred) if self.inferred else None

    def length(self, letter: str, shape: tuple[int, ...]) -> int:
        """The length of the axis with this letter, or 1 if there is none."""
        return shape[self.axes.index(letter)] if letter in self.axes else 1

    def as_float(self, block: np.ndarray) -> np.ndarray:
        """Stored values, shaped (S, C, ...), as the float32 that a Reducer takes. No data becomes NaN."""
        values = self._scaled(block)
        if self.nodata:
            possible = (-_LIKELY_LOGIT, _LIKELY_LOGIT) if self.kind == "logits" else (0.0, self.scale)
            holes = holes_in(block, self.nodata, possible)
            if (~np.isfinite(values) & ~holes).any():
                raise NotFiniteError("The prediction holds NaN or infinity where it should have data.")
            values = np.where(holes, np.float32("nan"), values)
        if self.unnormalised:
            values = _divided_by_sum(values)
        return 1 - values if self.inverted else values

    def _scaled(self, block: np.ndarray) -> np.ndarray:
        if block.dtype == np.float16:
            block = widened(block)
        if self.scale == 1:
            with np.errstate(over="ignore"):  # the Reducer reports infinities
                return np.ascontiguousarray(block, dtype=np.float32)
        return np.divide(block, np.float32(self.scale), dtype=np.float32, order="C")


def _divided_by_sum(scores: np.ndarray) -> np.ndarray:
    """A pixel that is 0 in every class stays so."""
    if (scores < 0).any():
        raise RangeError("Some scores are negative. For logits pass ", AS_LOGITS, ".")
    with np.errstate(invalid="ignore", over="ignore"):  # the Reducer reports infinities
        return scores / np.maximum(scores.sum(axis=1, keepdims=True), np.finfo(np.float32).tiny)


@lru_cache(maxsize=64)  # the cases of a folder mostly share one line
def _read_as(inferred: tuple[str | Message, ...]) -> Message:
    return message("Read as: ", joined("; ", inferred), ".")


def decide_layout(
    shape: tuple[int, ...],
    dtype: np.dtype,
    probe: ValueProbe,
    *,
    axes: str | None,
    kind: str,
    scale: float | None = None,
    own_axes: str | None = None,
    mask: MaskSize | None = None,
) -> Layout:
    """Read an array as `axes`, `kind` and `scale` say, and infer what they leave open.

    `own_axes` are a file's letters; an array in memory has none and need not be an image. Errors name
    no file.
    """
    if dtype.kind not in "fiub" or not shape or 0 in shape:
        raise InputError(f"it holds no numbers to score (shape {shape}, type {dtype}).")
    found = None
    inferred: list[str | Message] = []
    if axes is not None:
        letters = fit_axes(axes, shape)
    else:
        letters, found = AxesGuess(shape, dtype, probe, kind, own_axes, mask, scale).letters()
        if sum(length > 1 for length in shape) > 2 or "C" in letters:
            inferred.append(guessed_axes(letters, own_axes))

    channels = shape[letters.index("C")] if "C" in letters else 1
    reading = Reading(kind, scale or full_scale(dtype), channels, own_axes is not None)
    layout = Layout(axes=letters, kind="probabilities", scale=reading.scale)
    if kind == "logits":
        _check_logits(probe, letters.index("C") if channels > 1 else None)
        layout = replace(layout, kind="logits", scale=scale or 1.0)
        inferred += _on_softmax(probe, letters.index("C"), layout.scale) if channels > 1 else []
    elif kind == "scores":
        _check_scores(shape, letters, channels)
        layout = replace(layout, scale=1.0, unnormalised=True)
    elif kind in FINISHED:
        _check_finished(shape, letters, kind)
        _check_range(probe, dtype, reading)
        layout = replace(layout, kind="uncertainty", inverted=kind == "confidence")
    elif channels == 1:
        _check_range(probe, dtype, reading)
        if kind == "auto":
            inferred.append(_FOREGROUND)
    elif found := _shared_probability(probe, letters.index("C"), found, reading, scale):
        if kind == "auto":
            inferred.append(f"{'log-' if found.logits else ''}probabilities of {channels} classes")
        layout = replace(layout, kind="logits" if found.logits else "probabilities", scale=found.scale)
    else:
        if reading.is_file and (advice := mark_advice(probe, letters.index("C"), scale)):
            raise AmbiguousInputError(advice)
        _check_sigmoids(probe, dtype, reading)
        layout = replace(layout, independent=True)
        inferred.append(f"{channels} independent sigmoid channels, since they do not sum to 1")
    if layout.scale > 1 and scale is None:
        inferred.append(f"{dtype.name} values scaled by {layout.scale:.0f}")
    return replace(layout, inferred=tuple(inferred))


def guessed_axes(letters: str, own_axes: str | None) -> str | Message:
    """Axes that were not given, in words. A file's first axis may as well count cases, unless it is named."""
    shown = letters.replace(SPARE, "")
    if own_axes is None or shown[0] not in "SZ" or own_axes[letters.index(shown[0])] != "?":
        return f"axes {shown}"
    return message(f"axes {shown} (for a stack of cases: ", option("axes", "N" + shown[1:]), ")")


def _shared_probability(
    probe: ValueProbe, axis: int, found: ClassSum | None, reading: Reading, scale: float | None
) -> ClassSum | None:
    """How the channels sum to 1, if they are classes. Only given probabilities may be anything else."""
    found = found or probe.class_sum(axis, scale)
    if reading.kind == "auto":
        return found
    if found and found.logits:
        return None
    scale = found.scale if found else reading.scale
    return ClassSum(False, scale) if probe.are_classes(axis, scale) else None


def _check_logits(probe: ValueProbe, classes: int | None) -> None:
    """Refuse probabilities given as logits. A second softmax would give plausible, far too high doubt."""
    if probe.looks_like_probabilities(classes):
        sign = "run from 0 to 1" if classes is None else "sum to 1 over the classes"
        raise AmbiguousInputError(
            f"its values {sign}, so they are probabilities already. Leave out ", AS_LOGITS, "."
        )


def _on_softmax(probe: ValueProbe, axis: int, scale: float) -> list[Message]:
    """What else these logits may be, if they are unlike a softmax's."""
    lines = probe.filled_lines(axis) / scale
    if not lines.size:
        return []
    if lines.min() >= 0 and probe.range[0] >= 0:
        return [message("a softmax's logits, though none is negative (for scores: ", AS_SCORES, ")")]
    if np.median(lines.max(axis=1)) < _FAINT_LOGIT:
        remedy = message("for independent sigmoids, save the sigmoids and pass ", AS_PROBABILITIES)
        return [message("a softmax's logits, though most pixels have only low ones (", remedy, ")")]
    return []


def _check_scores(shape: tuple[int, ...], letters: str, channels: int) -> None:
    if channels == 1:
        raise AmbiguousInputError(
            AS_SCORES,
            f" needs a channel for each class, and shape {shape} read as {letters} has one. Name the class "
            "axis with ",
            AXES,
            ".",
        )


def _check_finished(shape: tuple[int, ...], letters: str, kind: str) -> None:
    """Refuse a finished map that has channels."""
    if any(length > 1 and letter in "SC" for length, letter in zip(shape, letters, strict=True)):
        raise AmbiguousInputError(
            f"a finished map has one value a pixel, but shape {shape} read as {letters} has samples or "
            "channels. Leave out ",
            option("kind", kind),
            " for probabilities, or name the axes with ",
            AXES,
            ".",
        )


def _check_range(probe: ValueProbe, dtype: np.dtype, reading: Reading) -> None:
    """Refuse values outside [0, 1]. Other cases on that scale may stay inside by chance, so the run stops."""
    is_whole_type = 1 < full_scale(dtype) <= reading.scale
    if not (is_whole_type or probe.seems_within(reading.scale)):
        raise AmbiguousInputError(out_of_range(probe, reading))


def _check_sigmoids(probe: ValueProbe, dtype: np.dtype, reading: Reading) -> None:
    """Refuse channels that do not sum to 1, unless they were given as probabilities and can be."""
    if reading.kind == "auto" or full_scale(dtype) > 1:
        probe.refuse_blank(dtype)
    if not probe.within(reading.scale):
        raise AmbiguousInputError(out_of_range(probe, reading))
    if reading.kind == "auto":
        may_be_a_photo = dtype == np.uint8 and reading.channels in (3, 4)
        raise AmbiguousInputError(
            f"its {reading.channels} channels do not sum to 1",
            f", so it may be a photo. {FOR_PHOTOS}\nIf it is a prediction: for"
            if may_be_a_photo
            else ". For",
            " independent sigmoids pass ",
            AS_PROBABILITIES,
            ". For each class's score, background included, pass ",
            AS_SCORES,
            ", which divides them by their sum. If that axis holds samples, slices or cases, name it with ",
            AXES,
            ". If the export left classes out, export them all.",
            "" if may_be_a_photo else " A colour image is no prediction.",
        )


def out_of_range(probe: ValueProbe, reading: Reading) -> Message:
    """Why the values cannot be read so, and what to pass."""
    cause = (
        "but a finished map lies in [0, 1]" if reading.kind in FINISHED else "so they are not probabilities"
    )
    if reading.kind == "scores":
        cause = "but scores are never negative"
    elif reading.scale != 1:
        cause += f" on a scale of {reading.scale:g}"
    return message(f"{probe.span}, {cause}. ", range_advice(probe, reading))
