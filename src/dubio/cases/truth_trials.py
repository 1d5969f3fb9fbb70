"""Tries other numberings and orientations of a truth whose Dice is low. They are named, and never applied."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import permutations, product
from math import prod
from typing import NamedTuple

import numpy as np

from dubio.cases.resolve import resolve
from dubio.errors import InputError
from dubio.messages import Message, counted, message, option
from dubio.scores.dice import DiceCounts
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ReadOptions
from dubio.sources.truth_map import LOWERED, TruthMap

#: A few cases show whether anything helps. More of them then show more of the labels.
_FIRST_CASES, _MOST_CASES = 3, 12
_PIXELS = 2**18
#: Another reading must raise the mean Dice by this much, and at least this far.
_GAIN, _ENOUGH = 0.2, 0.4
#: A true label is taken for a class if their Dice, over all the cases, is above this.
_SAME = 0.5


class _Pair(NamedTuple):
    """A case's masks, at evenly spread pixels."""

    predicted: np.ndarray
    truth: np.ndarray
    #: The truth as its file numbers it.
    stored: np.ndarray
    background: int | None
    ignore: int | None

    def dice(self, truth: np.ndarray | None = None) -> float:
        counts = DiceCounts(background=self.background, ignore=self.ignore)
        counts.add(self.predicted, self.truth if truth is None else truth)
        return counts.value()


class _Turn(NamedTuple):
    order: tuple[int, ...]
    flipped: tuple[int, ...]

    def of(self, truth: np.ndarray) -> np.ndarray:
        return np.flip(truth, self.flipped).transpose(self.order)

    def __str__(self) -> str:
        letters = "ZYX"[-len(self.order) :]
        steps = [f"flipped along {' and '.join(letters[axis] for axis in self.flipped)}"] * bool(self.flipped)
        if list(self.order) != sorted(self.order):
            steps.append(f"transposed from {letters} to {''.join(letters[axis] for axis in self.order)}")
        return " and ".join(steps)


def better_reading(cases: list[CaseFiles], options: ReadOptions) -> Message | None:
    """What would make Dice high in these cases, if anything would."""
    cases = [cases[place] for place in _spread(len(cases), _MOST_CASES)]
    pairs = _pairs(cases[:_FIRST_CASES], options)
    if not pairs:
        return None
    if _renumbering(cases[:_FIRST_CASES], options):
        return _renumbering(cases, options)
    return _reorientation(pairs)


def _is_better(before: float, after: float) -> bool:
    return after >= max(_ENOUGH, before + _GAIN)


def _mean_dice(pairs: list[_Pair]) -> float:
    return float(np.mean([pair.dice() for pair in pairs])) if pairs else 0.0


def _renumbering(cases: list[CaseFiles], options: ReadOptions) -> Message | None:
    """A map is tried as the user would pass it, so that the advice holds."""
    pairs = _pairs(cases, replace(options, truth_map=None))
    matches = _matches(pairs)
    changes = tuple((label, match) for label, match in sorted(matches.items()) if label != match)
    trials = [TruthMap(changes)] if changes else []
    if any(match == label - 1 for label, match in changes):
        trials.insert(0, LOWERED)
    if not trials:
        return None
    before = _mean_dice(_pairs(cases, options) if options.truth_map else pairs)
    tried = {trial: _mean_dice(_pairs(cases, replace(options, truth_map=trial))) for trial in trials}
    # Lowering also covers the labels that these cases lack, so it wins unless it is clearly worse.
    best = max(tried, key=lambda trial: tried[trial] + 0.05 * trial.lowers)
    if not _is_better(before, tried[best]):
        return None
    return message(
        f"In {counted(len(pairs))} it is {before:.2f}, and would be {tried[best]:.2f} with ",
        option("truth_map", -1 if best.lowers else str(best)),
        ". Pass that if the truth numbers its classes so",
        "." if best.lowers else ", and add any label that these cases lack.",
    )


def _matches(pairs: list[_Pair]) -> dict[int, int]:
    """The predicted class that each true label lies on, if there is one."""
    shared: Counter[tuple[int, int]] = Counter()
    true_sizes: Counter[int] = Counter()
    predicted_sizes: Counter[int] = Counter()
    for pair in pairs:
        is_valid = (pair.predicted != pair.ignore) & (pair.stored >= 0)
        codes = pair.stored[is_valid].astype(np.int64) << 32 | pair.predicted[is_valid].astype(np.uint32)
        for code, count in zip(
            *(each.tolist() for each in np.unique(codes, return_counts=True)), strict=True
        ):
            label, predicted = divmod(code, 2**32)
            shared[label, predicted] += count
            true_sizes[label] += count
            predicted_sizes[predicted] += count
    return {
        label: predicted
        for (label, predicted), count in sorted(shared.items(), key=lambda item: item[1])
        if 2 * count > _SAME * (true_sizes[label] + predicted_sizes[predicted])
    }


def _reorientation(pairs: list[_Pair]) -> Message | None:
    pairs = [pair for pair in pairs if pair.truth.ndim == pairs[0].truth.ndim]
    before, best, after = _mean_dice(pairs), None, 0.0
    for turn in _turns(pairs[0].truth.ndim):
        if all(turn.of(pair.truth).shape == pair.truth.shape for pair in pairs):
            dice = float(np.mean([pair.dice(turn.of(pair.truth)) for pair in pairs]))
            best, after = (turn, dice) if dice > after + 0.01 else (best, after)
    if not _is_better(before, after):
        return None
    return message(
        f"In {counted(len(pairs))} it is {before:.2f}, and would be {after:.2f} with the truth {best}. "
        "Check that both were saved in one orientation, each with its own header if it has one."
    )


def _turns(dimensions: int) -> Iterator[_Turn]:
    for order, flips in product(permutations(range(dimensions)), product((False, True), repeat=dimensions)):
        yield _Turn(order, tuple(axis for axis, flip in enumerate(flips) if flip))


def _spread(length: int, most: int) -> np.ndarray:
    """Evenly spread places, which are the same from either end."""
    places = np.linspace(0, length - 1, min(length, most)).round().astype(np.intp)
    half = len(places) // 2
    places[len(places) - half :] = length - 1 - places[:half][::-1]
    return places


def _pairs(cases: list[CaseFiles], options: ReadOptions) -> list[_Pair]:
    pairs = []
    for files in cases:
        with suppress(InputError):
            pairs += _pair(files, options)
    return pairs


def _pair(files: CaseFiles, options: ReadOptions) -> list[_Pair]:
    with resolve(files, options) as case:
        if (truth := case.truth) is None or truth.region_pairs or truth.missed is not None:
            return []
        share = min(1.0, (_PIXELS / prod(truth.shape)) ** (1 / len(truth.shape)))
        rows, *others = (_spread(side, max(1, round(side * share))) for side in truth.shape)
        predicted, stored = [], []
        for band in (truth.finer_bands or truth.judged_bands or case.bands)():
            assert band.classes is not None
            first = band.region[0]
            chosen = np.ix_(rows[(first.start <= rows) & (rows < first.stop)] - first.start, *others)
            predicted.append(truth.comparable(band.classes[chosen]))
            stored.append(truth.mask.stored.read(band.region)[chosen])
        labels = np.concatenate(stored)
        classes = truth.mask.numbering.apply(labels)
        return [_Pair(np.concatenate(predicted), classes, labels, truth.background, truth.ignore)]
