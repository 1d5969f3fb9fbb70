"""Turns a case's probabilities or logits into its uncertainty map and labels, a block at a time."""

from collections.abc import Sequence

import numpy as np

from dubio.errors import InputError
from dubio.jit import RUN, frozen
from dubio.maps import kernels
from dubio.maps.axes import AXES
from dubio.maps.kinds import AS_LOGITS, AS_PROBABILITIES, AS_SCORES
from dubio.maps.measures import MEASURES, check_measure
from dubio.maps.overlap import Overlap
from dubio.maps.values import ClassSumError, NotFiniteError, RangeError
from dubio.messages import message

_NO_LABEL = -(2**31)
_STRIP_VALUES = 32_768  # of all classes together, to stay in cache


def sum_slack(classes: int) -> float:
    """How far from 1 probabilities may sum. 8-bit exports round every class down."""
    return min(0.25, max(0.02, classes / 255))


class Reducer:
    """Takes each block of one case once, in any order, and keeps the sums that span them.

    A lone channel is the foreground's. `independent` channels are sigmoids: the map is the largest of
    their own two-class maps, and channel i paints `paint[i]` (default i + 1) where it exceeds 0.5. The
    channels paint in this `order`, by default their own.
    """

    def __init__(
        self,
        *,
        samples: int,
        channels: int,
        logits: bool = False,
        independent: bool = False,
        measure: str = "entropy",
        paint: Sequence[int] | None = None,
        order: Sequence[int] | None = None,
        ignore: int | None = None,
        overlap: bool = True,
    ) -> None:
        check_measure(measure, samples)
        self._logits, self._independent, self._ignore, self._tallied = logits, independent, ignore, overlap
        self._measure = MEASURES.index(measure)
        self._order = range(channels) if order is None else order
        if independent:
            labels = np.arange(1, channels + 1) if paint is None else np.array(paint)
        else:
            labels = np.arange(max(channels, 2))
        self.label_type = np.uint8 if labels.max() < 2**8 else np.int32
        #: The sums for soft and pairwise Dice, over the blocks so far.
        self.overlap = Overlap.empty(labels, samples)
        #: Whether every mean probability so far was 0 or 1.
        self.hard = True
        #: For each sample, the pixels that favour no class: 0 in all of them, or with equal logits.
        self.blanks = np.zeros(samples, np.int64)

    def reduce(self, block: np.ndarray, labels: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The map and the predicted labels of `block`, which is (samples, channels, ...).

        `labels` is the given mask of the same pixels. The overlap sums follow it instead of the argmax.
        """
        flat = np.asarray(block, dtype=np.float32).reshape(*block.shape[:2], -1)
        given = np.empty(0, np.int32) if labels is None else labels.astype(np.int32, order="C").ravel()
        if self._independent:
            values, predicted = self._reduce_sigmoids(flat, given)
        else:
            ignore = _NO_LABEL if self._ignore is None else self._ignore
            values, predicted = self._run(flat, given, ignore, slice(None), slice(None))
        return values.reshape(block.shape[2:]), predicted.reshape(block.shape[2:])

    def _reduce_sigmoids(self, block: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = np.zeros(block.shape[2], np.float32)
        painted = np.zeros(block.shape[2], self.label_type)
        # Regions overlap, so a painted mask cannot say where each lies: it only says what to leave out.
        left_out = np.where(given == self._ignore, np.int32(_NO_LABEL), np.int32(-1))
        for channel in self._order:
            own = slice(channel, channel + 1)
            part, inside = self._run(block[:, own], left_out, _NO_LABEL, slice(1, 2), own)
            np.maximum(values, part, out=values)
            painted[inside == 1] = self.overlap.labels[channel]
        return values, painted

    def _run(
        self, block: np.ndarray, given: np.ndarray, ignore: int, found: slice, kept: slice
    ) -> tuple[np.ndarray, np.ndarray]:
        """Run the kernel, and add the sums of its classes `found` to the overlap's classes `kept`."""
        classes, pixels = max(block.shape[1], 2), block.shape[2]
        compared = len(self.overlap.agreement)
        strip = max(64, min(1024, _STRIP_VALUES // classes // 64 * 64)) + RUN  # rows avoid sharing cache sets
        values, labels = np.empty(pixels, np.float32), np.empty(pixels, self.label_type)
        sums = np.zeros((3, classes if self._tallied else 0))
        agreement = np.zeros((compared, compared, classes), np.int64)
        slack = np.float32(sum_slack(classes))
        sample, mean = np.empty((2, classes, strip), np.float32)
        work = np.empty((kernels.WORK_ROWS, strip), np.float32)
        votes = np.empty((compared + 1, strip), np.int32)
        fault, soft = kernels.reduce_strips(
            *(frozen(block), bool(self._logits), slack, self._measure, given, int(ignore)),
            *(values, labels, sums, agreement, self.blanks, sample, mean, work, votes),
        )
        if fault:
            raise _refusal(fault, block)
        self.hard = self.hard and not soft
        if self._tallied:
            self.overlap.mass[kept] += sums[0, found]
            self.overlap.hit[kept] += sums[1, found]
            self.overlap.area[kept] += sums[2, found]
        if self._tallied and compared > 1:
            self.overlap.agreement[..., kept] += agreement[..., found]
        return values, labels


def _refusal(fault: int, block: np.ndarray) -> InputError:
    """The error for a fault that the kernel found in `block`."""
    if fault == kernels.NOT_FINITE:
        return NotFiniteError(
            "The prediction holds NaN or infinity. Check the model's output and export it again."
        )
    if fault == kernels.OUT_OF_RANGE:
        low, high = np.nanmin(block), np.nanmax(block)
        scores = "" if low < 0 else message("If they are each class's score, pass ", AS_SCORES, ". ")
        lead = f"The values run from {low:.4g} to {high:.4g}, so they are not probabilities. "
        return RangeError(lead, scores, "If they are logits, pass ", AS_LOGITS, ".")
    totals = block.sum(axis=1)
    return ClassSumError(
        f"The classes' probabilities sum to between {np.nanmin(totals):.4g} and {np.nanmax(totals):.4g}, not "
        "to 1. To divide them by their sum, as where tiles overlap, pass ",
        AS_SCORES,
        ". For independent sigmoids pass ",
        AS_PROBABILITIES,
        ". Name the class axis with ",
        AXES,
        ".",
    )
