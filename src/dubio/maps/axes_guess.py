"""Infers an array's axes from its file's letters, its class sums and the size of its mask.

With C the axis that sums to 1, (C, a, b, c) is a volume, and five axes begin with samples. In (a, C, b, c),
(a, b, c, C), and three axes with no C, the first may be samples or slices: a mask's shape decides, or else
the user. A time axis longer than 1 is never taken for depth.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from dubio.errors import AmbiguousInputError, InputError
from dubio.maps.advice import Reading, range_advice
from dubio.maps.axes import AXES, SPARE, SPATIAL, name_spatial, runs_x_first
from dubio.maps.kinds import FINISHED
from dubio.maps.probe import ClassSum, ValueProbe, full_scale
from dubio.messages import Message, joined, message, option

MOST_CLASSES = 4096


@dataclass(frozen=True)
class MaskSize:
    """What the header of a mask says about the grid of its case."""

    #: Its lengths above 1, sorted, since it may list them in another order.
    sides: tuple[int, ...]
    #: A predicted mask is checked against the argmax, which would expose a wrong reading. Truth is not.
    predicted: bool

    def fits(self, lengths: Iterable[int]) -> bool:
        return self.sides == tuple(sorted(length for length in lengths if length > 1))


@dataclass
class AxesGuess:
    """The arguments are those of `decide_layout`."""

    shape: tuple[int, ...]
    dtype: np.dtype
    probe: ValueProbe
    kind: str
    own_axes: str | None
    mask: MaskSize | None
    scale: float | None

    def __post_init__(self) -> None:
        self.own = self.own_axes or "?" * len(self.shape)
        self.long = [axis for axis, length in enumerate(self.shape) if length > 1]

    def letters(self) -> tuple[str, ClassSum | None]:
        """A letter for each axis, and how the classes sum to 1 if that is what showed their axis."""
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
        """Whether this axis is the red, green and blue of a grey picture."""
        colour = self.own[axis] == "C" and self.shape[axis] == 3 and axis == len(self.shape) - 1
        return colour and self.dtype.kind == "u" and self.probe.repeats(axis)

    def _class_axis(self) -> tuple[int | None, ClassSum | None]:
        named = next((axis for axis in self.long if self.own[axis] == "C"), None)
        if self.kind == "logits":
            return (self._axis_that_mask_lacks() if named is None else named), None
        if self.kind in FINISHED:
            return named, None
        if named is not None and (found := self.probe.class_sum(named, self.scale)):
            return named, found
        # Two axes can both sum to 1 only if they are equally long, so the shortest that does ends the search.
        for _, axes in groupby(self._candidates(), key=self.shape.__getitem__):
            sums = [(axis, found) for axis in axes if (found := self.probe.class_sum(axis, self.scale))]
            sums = [(axis, found) for axis, found in sums if not self._is_coincidence(axis)]
            if len(sums) > 1:
                raise AmbiguousInputError(
                    f"the values of shape {self.shape} sum to 1 along more than one axis. "
                    "Name the class axis with ",
                    AXES,
                    ", as in CYX or YXC.",
                )
            if sums:
                return sums[0]
        if self.kind == "scores" and named is None:
            return self._axis_that_mask_lacks(), None
        return named, None

    def _is_coincidence(self, axis: int) -> bool:
        """Whether the axis may sum to 1 by chance, as ten constant slices of 0.1 do."""
        is_flat = self.own_axes is not None and len(self.long) <= 2
        return (is_flat or self.own[axis] in SPATIAL) and self.probe.constant

    def _candidates(self) -> list[int]:
        """The axes that may hold classes, shortest first. Writers also label them as time or depth."""
        axes = [axis for axis in self.long if self.own[axis] not in "SC" and self.shape[axis] <= MOST_CLASSES]
        axes.sort(key=self.shape.__getitem__)
        unnamed = [axis for axis in axes if self.own[axis] not in SPATIAL]
        if self.own_axes is not None and len(self.long) <= 2:
            return [axis for axis in unnamed if len(self.shape) > 2 and axis in (0, len(self.shape) - 1)]
        return unnamed or [axis for axis in axes if self.own[axis] == "Z" or axis == axes[0]]

    def _axis_that_mask_lacks(self) -> int | None:
        """The class axis of logits or scores, which look alike along every axis. A mask has no such axis."""
        if self.own_axes is None and len(self.long) == 1:
            return self.long[0]
        if self.mask is None or not 0 < len(self.mask.sides) == len(self.long) - 1:
            return None
        fitting, roughly = [], []
        for axis in self.long:
            sides = sorted(self.shape[other] for other in self.long if other != axis)
            ratio, *others = {full / side for full, side in zip(self.mask.sides, sides, strict=True)}
            # At full size they might as well be samples of one logit.
            if not others and ratio.is_integer() and (ratio > 1 or self.mask.predicted):
                fitting.append(axis)
            # A resize may round the sides, or squash a picture to a square.
            is_even = max((ratio, *others)) < 1.05 * min((ratio, *others)) or len(set(sides)) == 1
            if len(sides) > 1 and is_even and max((ratio, *others)) > 1:
                roughly.append(axis)
        fitting = fitting or roughly
        return fitting[0] if len(fitting) == 1 else None

    def _leads_with_samples(self, rest: list[int], classes: int | None, has_samples: bool) -> bool:
        """Of three or more axes that are not the class axis, whether the first counts samples."""
        unnamed = [axis for axis in rest if self.own[axis] not in SPATIAL]
        timed = any(self.own[axis] == "T" for axis in unnamed)
        if len(rest) == 3 and not timed:
            after_classes = classes is not None and classes < rest[0] and not runs_x_first(self.own)
            if not unnamed or after_classes or self.kind in FINISHED:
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
        """The refusal for axes that nothing settles, with the readings that remain."""
        if classes is None and self.kind in ("auto", "probabilities"):
            self.probe.refuse_blank(self.dtype)
        unnamed = [axis for axis in rest if self.own[axis] not in SPATIAL] or rest[:1]
        open_axis, shortest = unnamed[0], min(unnamed, key=self.shape.__getitem__)
        readings = []
        if classes is None and len(rest) == 3 and shortest == rest[-1]:
            open_axis = shortest
        elif classes is None and len(rest) > 3 and shortest in {rest[1], rest[-1]} - {open_axis}:
            readings = self._readings(rest, open_axis, shortest)
        readings += self._readings(rest, open_axis, classes)
        if not readings:
            return AmbiguousInputError(
                f"the axes of shape {self.shape} cannot be told apart. Name them with ",
                AXES,
                ", as in SCZYX.",
            )
        hints = message(" Score a time series as one file a frame." if "T" in self.own else "")
        scale = self.scale or full_scale(self.dtype)
        if self.kind == "auto" and classes is None and not self.probe.within(scale):
            advice = range_advice(self.probe, Reading(self.kind, scale, None, self.own_axes is not None))
            hints = message(hints, f" Also, {self.probe.span}. ", advice)
        return AmbiguousInputError(
            f"shape {self.shape} does not settle what the axis of length {self.shape[open_axis]} is. ",
            message("Name the axes in their stored order, for example ", joined(" or ", readings), "."),
            hints,
        )

    def _readings(self, rest: list[int], open_axis: int, classes: int | None) -> list[Message]:
        """The axes for each thing that `open_axis` may be."""
        others = [axis for axis in rest if axis not in (open_axis, classes)]
        if len(others) > len(SPATIAL):
            return []
        names = name_spatial(self.own, self.shape, others) | ({} if classes is None else {classes: "C"})
        names |= {axis: "S" for axis in self.long if self.own[axis] == "S"}
        meanings = {"S": "samples", "Z": "slices", "C": "classes"}
        if self.own_axes is not None:
            meanings["N"] = "cases"
        return [
            message(option("axes", "".join(names.get(axis, letter) for axis in self.long)), f" ({meaning})")
            for letter, meaning in meanings.items()
            if letter not in names.values()
        ]
