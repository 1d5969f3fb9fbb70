"""Tries other numberings and orientations of a truth whose Dice is low. They are named, and never applied."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import permutations, product
from math import prod
from typing import NamedTuple

import numpy as np

from dubio.cases.masks import distinct
from dubio.cases.missing import NO_DATA
from dubio.cases.numbering import VOID
from dubio.cases.resolve import resolve
from dubio.errors import InputError
from dubio.messages import Message, counted, listed, message, option
from dubio.scores.dice import DiceCounts
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ReadOptions
from dubio.sources.truth_map import IGNORE, LOWERED, TruthMap

#: A few cases show whether anything helps. More of them then show more of the labels.
_FIRST_CASES, _MOST_CASES = 3, 12
_PIXELS = 2**18
#: Another reading must raise the mean Dice by this much.
_GAIN = 0.2
#: It must also reach this in one case, in two, and in more. In few cases, one of many trials is lucky.
_ENOUGH = (0.8, 0.7, 0.45)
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

    def dice(self) -> float:
        counts = DiceCounts(background=self.background, ignore=self.ignore)
        counts.add(self.predicted, self.truth)
        return counts.value() if counts.by_class() else 0.0  # a reading that leaves nothing proves nothing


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


class _Trial(NamedTuple):
    dice: float
    advice: Message


def better_reading(cases: list[CaseFiles], options: ReadOptions) -> Message | None:
    """What would make Dice high in these cases, if anything would."""
    cases = [cases[place] for place in _spread(len(cases), _MOST_CASES)]
    if not (pairs := _pairs(cases[:_FIRST_CASES], options)):
        return None
    turned, renumbered = _reorientation(pairs), _renumbering(cases[:_FIRST_CASES], pairs, options)
    if renumbered and not (turned and turned.dice > renumbered.dice):
        if len(cases) > _FIRST_CASES:
            renumbered = _renumbering(cases, _pairs(cases, options), options)
        return renumbered and renumbered.advice
    return turned and turned.advice


def _is_better(before: list[_Pair], after: list[_Pair]) -> bool:
    """Dice must also beat that of a displaced truth, as it does not where a model fills the whole grid."""
    displaced = [
        pair._replace(
            truth=np.roll(pair.truth, [side // 3 for side in pair.truth.shape], range(pair.truth.ndim))
        )
        for pair in after
    ]
    enough = _ENOUGH[min(len(after), len(_ENOUGH)) - 1]
    return _mean_dice(after) >= max(enough, _mean_dice(before) + _GAIN, _mean_dice(displaced) + _GAIN)


def _mean_dice(pairs: list[_Pair]) -> float:
    return float(np.mean([pair.dice() for pair in pairs])) if pairs else 0.0


def _gain(before: list[_Pair], after: list[_Pair]) -> str:
    return f"In {counted(len(before))} it is {_mean_dice(before):.2f}, and would be {_mean_dice(after):.2f}"


def _renumbering(cases: list[CaseFiles], pairs: list[_Pair], options: ReadOptions) -> _Trial | None:
    """A map is tried as the user would pass it, so that the advice holds."""
    matches = _matches(pairs)
    changes = tuple((label, match) for label, match in sorted(matches.items()) if label != match)
    maps = [TruthMap(changes) if changes else None]
    if any(match == label - 1 for label, match in changes):
        maps.append(LOWERED)
    tried = {
        each: _pairs(cases, replace(options, truth_map=each)) for each in maps if each != options.truth_map
    }
    # Lowering also covers the labels that these cases lack, so it wins unless it is clearly worse.
    best = max(tried, key=lambda each: _mean_dice(tried[each]) + 0.05 * (each is LOWERED), default=None)
    if not tried or not _is_better(pairs, tried[best]):
        return None
    labels = {label for pair in pairs for label in distinct(pair.stored)}
    unmatched = sorted(labels - {*matches, NO_DATA, VOID, options.ignore})
    return _Trial(_mean_dice(tried[best]), message(_gain(pairs, tried[best]), _to_pass(best, unmatched)))


def _to_pass(truth_map: TruthMap | None, unmatched: list[int]) -> Message:
    if truth_map is None:
        return message(" without ", option("truth_map"), ".")
    given = option("truth_map", -1 if truth_map.lowers else str(truth_map))
    advice = message(" with ", given, ". Pass that if the truth numbers its classes so")
    if truth_map.lowers:
        return message(advice, ".")
    advice = message(advice, ", and add any label that these cases lack.")
    if not unmatched:
        return advice
    return message(
        advice,
        f" No predicted class lies on the labels {listed(unmatched, 20)}, which would keep their numbers: "
        f"give each its class, or leave it out as in {unmatched[0]}={IGNORE}.",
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


def _reorientation(pairs: list[_Pair]) -> _Trial | None:
    pairs = [pair for pair in pairs if pair.truth.ndim == pairs[0].truth.ndim]
    best, after, highest = None, pairs, 0.0
    for turn in _turns(pairs[0].truth.ndim):
        if all(turn.of(pair.truth).shape == pair.truth.shape for pair in pairs):
            turned = [pair._replace(truth=turn.of(pair.truth)) for pair in pairs]
            if (dice := _mean_dice(turned)) > highest + 0.01:  # of equal turns, the simplest
                best, after, highest = turn, turned, dice
    if not _is_better(pairs, after):
        return None
    advice = (
        f"{_gain(pairs, after)} with the truth {best}. Check that both were saved in one orientation, each "
        "with its own header if it has one."
    )
    return _Trial(highest, message(advice))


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
        predicted, true, stored = [], [], []
        for band in (truth.finer_bands or truth.judged_bands or case.bands)():
            assert band.classes is not None
            first = band.region[0]
            chosen = np.ix_(rows[(first.start <= rows) & (rows < first.stop)] - first.start, *others)
            predicted.append(truth.comparable(band.classes[chosen]))
            true.append(truth.mask.read(band.region)[chosen])
            stored.append(truth.original.read(band.region)[chosen])
        ours, theirs, labels = map(np.concatenate, (predicted, true, stored))
        return [_Pair(ours, theirs, labels, truth.background, truth.ignore)]
