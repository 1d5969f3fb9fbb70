"""Decides which axis is which and what the values are, or says which option must."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from dubio.errors import AmbiguousInputError, InputError
from dubio.maps.axes import AXES, SPARE, fit_axes
from dubio.maps.axes_guess import AxesGuess, MaskSize
from dubio.maps.kinds import AS_FINISHED_MAP, AS_LOGITS, AS_MASKS, AS_PROBABILITIES
from dubio.maps.probe import ValueProbe, full_scale
from dubio.messages import Message, joined, message


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How to read a stored array."""

    #: One of S, C, Z, Y, X or SPARE for each stored axis.
    axes: str
    #: probabilities, logits, uncertainty or masks.
    kind: str
    #: The stored value that stands for 1.
    scale: float = 1.0
    #: Each channel is a sigmoid of its own.
    independent: bool = False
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
        """Stored values, shaped (S, C, ...), as the float32 that a Reducer takes."""
        if self.scale == 1:
            with np.errstate(over="ignore"):  # the Reducer reports infinities
                return np.ascontiguousarray(block, dtype=np.float32)
        return np.divide(block, np.float32(self.scale), dtype=np.float32, order="C")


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
    own_axes: str | None = None,
    mask: MaskSize | None = None,
) -> Layout:
    """Read an array as `axes` and `kind` say, and infer what they leave open.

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
        letters, found = AxesGuess(shape, dtype, probe, kind, own_axes, mask).letters()
        if sum(length > 1 for length in shape) > 2 or "C" in letters:
            inferred.append(f"axes {letters.replace(SPARE, '')}")

    channels = shape[letters.index("C")] if "C" in letters else 1
    scale, independent = full_scale(dtype), False
    if kind == "logits":
        _check_logits(probe, letters.index("C") if channels > 1 else None)
        scale = 1.0
    elif kind == "uncertainty":
        _check_finished(shape, letters, probe, scale)
    elif channels == 1:
        _check_foreground(probe, scale)
        if kind == "auto":
            taken = "one channel, taken as foreground probability"
            inferred.append(message(taken, " (for a finished map: ", AS_FINISHED_MAP, ")"))
        kind = "probabilities"
    elif (found := found or probe.class_sum(letters.index("C"))) and (kind == "auto" or not found.logits):
        if kind == "auto":
            inferred.append(f"{'log-' if found.logits else ''}probabilities of {channels} classes")
        kind = "logits" if found.logits else "probabilities"
        scale = found.scale
    else:
        _check_sigmoids(probe, dtype, kind, channels)
        independent = True
        inferred.append(f"{channels} independent sigmoid channels, since they do not sum to 1")
    if scale > 1:
        inferred.append(f"{dtype.name} values scaled by {scale:.0f}")
    return Layout(axes=letters, kind=kind, scale=scale, independent=independent, inferred=tuple(inferred))


def _check_logits(probe: ValueProbe, classes: int | None) -> None:
    """Refuse probabilities given as logits. A second softmax would give plausible, far too high doubt."""
    if probe.looks_like_probabilities(classes):
        sign = "run from 0 to 1" if classes is None else "sum to 1 over the classes"
        raise AmbiguousInputError(
            f"its values {sign}, so they are probabilities already. Leave out ", AS_LOGITS, "."
        )


def _check_finished(shape: tuple[int, ...], letters: str, probe: ValueProbe, scale: float) -> None:
    """Refuse a finished map that has channels, or leaves [0, 1]."""
    if any(length > 1 and letter in "SC" for length, letter in zip(shape, letters, strict=True)):
        raise AmbiguousInputError(
            f"a finished map has one value a pixel, but shape {shape} read as {letters} has samples or "
            "channels. Leave out ",
            AS_FINISHED_MAP,
            " for probabilities, or name the axes with ",
            AXES,
            ".",
        )
    if not probe.within(scale):
        # Other maps on the same wrong scale may stay below 1 by chance, so this stops the run.
        raise AmbiguousInputError(
            f"{probe.span}, but a finished map lies in [0, 1]. Divide entropy in nats by log(classes), "
            "pass logits with ",
            AS_LOGITS,
            ", and squash an unbounded score by one function for all cases.",
        )


def _check_foreground(probe: ValueProbe, scale: float) -> None:
    """Refuse a lone channel that cannot be the foreground's probability."""
    if not probe.within(scale):
        raise AmbiguousInputError(
            _not_probabilities(probe),
            " Divide percentages by 100, and 8-bit values by 255. Bring a finished map into [0, 1] and pass ",
            AS_FINISHED_MAP,
            ". For label masks pass ",
            AS_MASKS,
            ". A raw image is no prediction.",
        )


def _check_sigmoids(probe: ValueProbe, dtype: np.dtype, kind: str, channels: int) -> None:
    """Refuse channels that do not sum to 1, unless they were given as probabilities and can be."""
    if kind == "auto" or full_scale(dtype) > 1:
        probe.refuse_blank(dtype)
    if not probe.within(full_scale(dtype)):
        raise AmbiguousInputError(_not_probabilities(probe))
    if kind == "auto":
        raise AmbiguousInputError(
            f"its {channels} channels do not sum to 1. For independent sigmoids pass ",
            AS_PROBABILITIES,
            "; if that axis holds samples or slices, name it with ",
            AXES,
            ". If the export left classes out, export them all. A colour image is no prediction.",
        )


def _not_probabilities(probe: ValueProbe) -> Message:
    return message(f"{probe.span}, so they are not probabilities. For logits pass ", AS_LOGITS, ".")
