"""Decides which axis is which and what the values are, or says which option must."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from dubio.errors import AmbiguousInputError, InputError
from dubio.maps.axes import SPARE, SPATIAL, fit_axes, name_spatial, runs_x_first
from dubio.maps.probe import ClassSum, ValueProbe, full_scale

KINDS = ("auto", "probabilities", "logits", "uncertainty")
MOST_CLASSES = 4096
ALL_ZERO = (
    "every value is 0, so it is no prediction. ilastik writes such files when it converts to integers "
    'without "Renormalize": export as float32, or tick "Renormalize" from 0-1 to the full range of the type.'
)


@dataclass(frozen=True, kw_only=True)
class Layout:
    #: One of S, C, Z, Y, X or SPARE for each stored axis.
    axes: str
    #: probabilities, logits or uncertainty.
    kind: str
    #: The stored value that stands for 1.
    scale: float = 1.0
    #: Each channel is a sigmoid of its own.
    independent: bool = False
    #: What was decided without being told, in words.
    inferred: tuple[str, ...] = ()

    def length(self, letter: str, shape: tuple[int, ...]) -> int:
        return shape[self.axes.index(letter)] if letter in self.axes else 1

    def as_float(self, block: np.ndarray) -> np.ndarray:
        """Stored values, shaped (S, C, ...), as the float32 that a Reducer takes."""
        if self.scale == 1:
            with np.errstate(over="ignore"):  # the Reducer reports infinities
                return np.ascontiguousarray(block, dtype=np.float32)
        return np.divide(block, np.float32(self.scale), dtype=np.float32, order="C")


@dataclass(frozen=True)
class MaskSize:
    """What the header of a mask says about the grid of its case."""

    #: Its lengths above 1, sorted, since it may list them in another order.
    sides: tuple[int, ...]
    #: A predicted mask is checked against the argmax, which would expose a wrong reading. Truth is not.
    predicted: bool

    def fits(self, lengths: Iterable[int]) -> bool:
        return self.sides == tuple(sorted(length for length in lengths if length > 1))


def check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise InputError(f"--kind {kind}: choose one of {', '.join(KINDS)}.")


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
    inferred = []
    if axes is not None:
        letters = fit_axes(axes, shape)
    else:
        guess = _AxesGuess(shape, dtype, probe, kind, own_axes, mask)
        letters, found = guess.letters()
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
            inferred.append(
                "one channel, taken as foreground probability (for a finished map: --kind uncertainty)"
            )
        kind = "probabilities"
    elif (found := found or probe.class_sum(letters.index("C"))) and not (found.logits and kind != "auto"):
        if kind == "auto":
            inferred.append(f"{'log-' * found.logits}probabilities of {channels} classes")
        kind, scale = "logits" if found.logits else "probabilities", found.scale
    else:
        _check_sigmoids(probe, dtype, kind, channels)
        independent = True
        inferred.append(f"{channels} independent sigmoid channels, since they do not sum to 1")
    if scale > 1:
        inferred.append(f"{dtype.name} values scaled by {scale:.0f}")
    return Layout(axes=letters, kind=kind, scale=scale, independent=independent, inferred=tuple(inferred))


def _span(probe: ValueProbe) -> str:
    return "its values run from {:.4g} to {:.4g}".format(*probe.range)


def _check_logits(probe: ValueProbe, classes: int | None) -> None:
    """A second softmax would give plausible numbers, all far too uncertain."""
    if probe.looks_like_probabilities(classes):
        sign = "run from 0 to 1" if classes is None else "sum to 1 over the classes"
        raise AmbiguousInputError(
            f"its values {sign}, so they are probabilities already. Leave out --kind logits."
        )


def _check_finished(shape: tuple[int, ...], letters: str, probe: ValueProbe, scale: float) -> None:
    if any(length > 1 and letter in "SC" for length, letter in zip(shape, letters, strict=True)):
        raise AmbiguousInputError(
            f"a finished map has one value a pixel, but shape {shape} read as {letters} has samples or "
            "channels. Leave out --kind uncertainty for probabilities, or name the axes with --axes."
        )
    if not probe.within(scale):
        # Other maps on the same wrong scale may stay below 1 by chance, so this stops the run.
        raise AmbiguousInputError(
            f"{_span(probe)}, but a finished map lies in [0, 1]. Divide entropy in nats by log(classes), "
            "pass logits with --kind logits, and squash an unbounded score by one function for all cases."
        )


def _check_foreground(probe: ValueProbe, scale: float) -> None:
    if not probe.within(scale):
        raise AmbiguousInputError(
            f"{_span(probe)}, so they are not probabilities. For logits pass --kind logits. Divide "
            "percentages by 100, and 8-bit values by 255. Bring a finished map into [0, 1] and pass --kind "
            "uncertainty. A label mask or a raw image holds no uncertainty: export the model's probabilities."
        )


def _check_not_blank(probe: ValueProbe, dtype: np.dtype) -> None:
    """Without "Renormalize", ilastik truncates everything below 1 to 0."""
    if probe.range[1] == 0 == probe.range[0]:
        raise InputError(ALL_ZERO)
    if full_scale(dtype) > 1 and probe.range[1] == 1:
        raise InputError(ALL_ZERO.replace("is 0,", "is 0 or 1,"))


def _check_sigmoids(probe: ValueProbe, dtype: np.dtype, kind: str, channels: int) -> None:
    if kind == "auto" or full_scale(dtype) > 1:
        _check_not_blank(probe, dtype)
    if not probe.within(full_scale(dtype)):
        raise AmbiguousInputError(
            f"{_span(probe)}, so they are not probabilities. For logits pass --kind logits."
        )
    if kind == "auto":
        raise AmbiguousInputError(
            f"its {channels} channels do not sum to 1. For independent sigmoids pass --kind probabilities; "
            "if that axis holds samples or slices, name it with --axes. If the export left classes out, "
            "export them all. A colour image is no prediction."
        )


@dataclass
class _AxesGuess:
    shape: tuple[int, ...]
    dtype: np.dtype
    probe: ValueProbe
    kind: str
    own_axes: str | None
    mask: MaskSize | None

    def __post_init__(self) -> None:
        self.own = self.own_axes or "?" * len(self.shape)
        self.long = [axis for axis, length in enumerate(self.shape) if length > 1]

    def letters(self) -> tuple[str, ClassSum | None]:
        names = {axis: "S" for axis in self.long if self.own[axis] == "S"}
        classes, found = self._class_axis()
        if classes is not None:
            names[classes] = "C" if found or not self._is_grey(classes) else SPARE
        rest = [axis for axis in self.long if axis not in names]
        if len(rest) > 2 and self._leads_with_samples(rest, classes, "S" in names.values()):
            names[rest.pop(0)] = "S"
        names |= name_spatial(self.own, self.shape, rest)
        return "".join(names.get(axis, SPARE) for axis in range(len(self.shape))), found

    def _is_grey(self, axis: int) -> bool:
        colour = self.own[axis] == "C" and self.shape[axis] == 3 and axis == len(self.shape) - 1
        return colour and self.dtype.kind == "u" and self.probe.repeats(axis)

    def _class_axis(self) -> tuple[int | None, ClassSum | None]:
        named = next((axis for axis in self.long if self.own[axis] == "C"), None)
        if self.kind == "logits":
            return (self._axis_that_mask_lacks() if named is None else named), None
        if self.kind == "uncertainty":
            return named, None
        if named is not None and (found := self.probe.class_sum(named)):
            return named, found
        # Two axes can both sum to 1 only if they are equally long, so the shortest that does ends the search.
        for _, axes in groupby(self._candidates(), key=self.shape.__getitem__):
            sums = [(axis, found) for axis in axes if (found := self.probe.class_sum(axis))]
            sums = [(axis, found) for axis, found in sums if not self._is_coincidence(axis)]
            if len(sums) > 1:
                raise AmbiguousInputError(
                    f"the values of shape {self.shape} sum to 1 along more than one axis. "
                    "Name the class axis with --axes, as in CYX or YXC."
                )
            if sums:
                return sums[0]
        return named, None

    def _is_coincidence(self, axis: int) -> bool:
        """Ten slices of 0.1 sum to 1 as well, so a constant does not overrule a file's letters or shape."""
        is_flat = self.own_axes is not None and len(self.long) <= 2
        return (is_flat or self.own[axis] in SPATIAL) and self.probe.constant

    def _candidates(self) -> list[int]:
        """Shortest first. Writers label classes as time, or as depth if nothing else is left for them."""
        axes = [axis for axis in self.long if self.own[axis] not in "SC" and self.shape[axis] <= MOST_CLASSES]
        axes.sort(key=self.shape.__getitem__)
        unnamed = [axis for axis in axes if self.own[axis] not in SPATIAL]
        if self.own_axes is not None and len(self.long) <= 2:
            return [axis for axis in unnamed if len(self.shape) > 2 and axis in (0, len(self.shape) - 1)]
        return unnamed or [axis for axis in axes if self.own[axis] == "Z" or axis == axes[0]]

    def _axis_that_mask_lacks(self) -> int | None:
        """Logits look alike along every axis, but a mask of the case has only the spatial ones."""
        if self.own_axes is None and len(self.long) == 1:
            return self.long[0]
        if self.mask is None or not 0 < len(self.mask.sides) == len(self.long) - 1:
            return None
        fitting = []
        for axis in self.long:
            sides = sorted(self.shape[other] for other in self.long if other != axis)
            ratio, *others = {full / side for full, side in zip(self.mask.sides, sides, strict=True)}
            # At full size they might as well be samples of one logit.
            if not others and ratio.is_integer() and (ratio > 1 or self.mask.predicted):
                fitting.append(axis)
        return fitting[0] if len(fitting) == 1 else None

    def _leads_with_samples(self, rest: list[int], classes: int | None, has_samples: bool) -> bool:
        """Of three or more axes that are not the class axis, whether the first counts samples."""
        unnamed = [axis for axis in rest if self.own[axis] not in SPATIAL]
        timed = any(self.own[axis] == "T" for axis in unnamed)
        if len(rest) == 3 and not timed:
            after_classes = classes is not None and classes < rest[0] and not runs_x_first(self.own)
            if not unnamed or after_classes or self.kind == "uncertainty":
                return False
            if self.mask is not None and self.mask.fits(self.shape[axis] for axis in rest):
                return False
        if (
            classes is not None
            and not (timed or has_samples)
            and unnamed[:1] == rest[:1]
            and rest[0] < classes
        ):
            flat_mask = self.mask is not None and len(self.mask.sides) == 2
            if len(rest) == 4 or (len(rest) == 3 and flat_mask):
                return True
        raise self._undecided(rest, classes)

    def _undecided(self, rest: list[int], classes: int | None) -> InputError:
        if classes is None and self.kind in ("auto", "probabilities"):
            _check_not_blank(self.probe, self.dtype)
        open_axis = next((axis for axis in rest if self.own[axis] not in SPATIAL), rest[0])
        others = [axis for axis in rest if axis != open_axis]
        if len(others) > len(SPATIAL):
            return AmbiguousInputError(
                f"the axes of shape {self.shape} cannot be told apart. Name them with --axes, as in SCZYX."
            )
        names = name_spatial(self.own, self.shape, others) | ({} if classes is None else {classes: "C"})
        names |= {axis: "S" for axis in self.long if self.own[axis] == "S"}
        readings = [
            f"--axes {''.join(names.get(axis, letter) for axis in self.long)} ({meaning})"
            for letter, meaning in (("S", "samples"), ("Z", "slices"), ("C", "classes"))
            if letter not in names.values()
        ]
        if not readings:
            return InputError(f"shape {self.shape} has more axes than one case. Save one case to a file.")
        hints = " Score a time series as one file a frame." if "T" in self.own else ""
        if self.kind == "auto" and classes is None and not self.probe.within(full_scale(self.dtype)):
            hints += f" Also, {_span(self.probe)}: for logits add --kind logits."
        return AmbiguousInputError(
            f"shape {self.shape} does not settle what the axis of length {self.shape[open_axis]} is. "
            f"Name the axes in their stored order, for example {' or '.join(readings)}.{hints}"
        )
