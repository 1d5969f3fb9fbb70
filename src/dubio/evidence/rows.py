"""Scores one case."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any

import numpy as np

from dubio.cases import predictions as sizes
from dubio.cases.bands import Band, Sweep, stopping_the_run, sweeping
from dubio.cases.oriented import Oriented, letters_of, orient
from dubio.cases.placement import long_sides
from dubio.cases.predictions import may_hold_epistemic
from dubio.cases.resolve import OpenCase, open_case
from dubio.cases.source_checks import settle
from dubio.cases.truth import truth_of
from dubio.errors import AmbiguousInputError, InputError
from dubio.extras import MissingExtraError
from dubio.formats import list_keys, open_array
from dubio.maps.blocks import BLOCK_BYTES, Region
from dubio.scores.catalog import Score, Selection, of_any_map, select
from dubio.scores.compute import score_bands
from dubio.scores.dice import DiceCounts
from dubio.sources.case_files import Case
from dubio.sources.options import ReadOptions
from dubio.table.columns import EPISTEMIC_PREFIX

__all__ = ["CaseResult", "memory_needed", "score_case", "settle"]

BYTES_PER_VOXEL = 16


@dataclass(frozen=True)
class CaseResult:
    row: dict[str, Any]
    #: What was inferred, as lines to print once for all cases.
    inferred: tuple[str, ...] = ()
    #: Whether the prediction holds only 0 and 1.
    hard: bool = False


def score_case(case: Case, options: ReadOptions, scores: Selection = None) -> CaseResult:
    """The case's row, which is `invalid` on bad input. What would go wrong for every case is raised."""
    try:
        with open_case(case, options) as opened:
            return sweeping(opened, lambda sweep: _score(sweep, scores))
    except (AmbiguousInputError, MissingExtraError):
        raise
    except InputError as error:
        return CaseResult({"case": case.name, "status": "invalid", "note": str(error)} | _origin(case))


def _origin(case: Case) -> dict[str, str]:
    return ({} if case.group is None else {"group": case.group}) | {"source": case.source}


def _chosen(sweep: Sweep, scores: Selection) -> tuple[Score, ...]:
    soft = sweep.reducer is not None
    with stopping_the_run():
        return select(
            scores, labels=sweep.has_labels, soft=soft, pairwise=sweep.opened.predictions.samples > 1
        )


class _Passes:
    """The bands of a sweep, as often as the scores ask for them. A case of one band is read once."""

    def __init__(self, sweep: Sweep) -> None:
        self.sweep, self.shape = sweep, sweep.opened.predictions.shape
        self.truth = truth = truth_of(sweep) if sweep.has_labels else None
        self._counts = truth and DiceCounts(background=truth.background, ignore=truth.numbering.ignore)
        self._counted: list[Region] = []
        self._only: list[Band] = []

    def __iter__(self) -> Iterator[Band]:
        for band in self._only or self.sweep.bands():
            if band.values.shape == self.shape:
                self._only = [band]
            if self.truth and self.truth.predictions.shape == self.shape:
                self._count(band)
            yield band

    def _count(self, band: Band) -> None:
        if self.truth and self._counts and band.classes is not None and band.region not in self._counted:
            self._counts.add(self.truth.comparable(band.classes), self.truth.read(band.region))
            self._counted.append(band.region)

    def dice(self, average: str) -> dict[str, float]:
        """Once the scores are done."""
        if self.truth and self.truth.predictions.shape != self.shape:
            self.sweep.inferred.append(
                "For Dice, the logits are upsampled bilinearly to the size of the truth."
            )
            for band in self.sweep.bands(self.truth.predictions):
                self._count(band)
        return {"dice": self._counts.value(average)} if self._counts else {}


def _score(sweep: Sweep, scores: Selection) -> CaseResult:
    opened = sweep.opened
    case, options = opened.case, opened.options
    chosen, passes = _chosen(sweep, scores), _Passes(sweep)
    spacing = opened.spacing(sweep.mask)
    scoring = partial(score_bands, background=sweep.background, ignore=sweep.ignore, spacing=spacing)
    overlap = sweep.reducer.overlap if sweep.reducer else None
    scored = scoring(lambda: ((b.values, b.labels) for b in passes), passes.shape, chosen, overlap=overlap)
    values = dict(scored.values)
    if (second := _epistemic_map(opened)) and (of_maps := of_any_map(chosen)):
        extra = scoring(lambda: ((second.read(b.region), b.labels) for b in passes), passes.shape, of_maps)
        values |= {EPISTEMIC_PREFIX + name: value for name, value in extra.values.items()}
    values |= passes.dice(options.dice)

    hard = _is_hard(sweep)
    notes = [*scored.notes, *sweep.notes, *["only 0 and 1, as in a mask"] * hard]
    row = {"case": case.name, "status": "ok", "note": "; ".join(notes), **values, **_settings(sweep)}
    row |= ({"dice_average": options.dice} if passes.truth else {}) | _origin(case)
    if opened.from_ilastik and sweep.background == 0 and values.get("foreground", 0) > 0.5:
        sweep.inferred.append(
            "ilastik's first label is taken as background, which leaves some cases mostly foreground. "
            "If another label is the background, pass --background."
        )
    if case.truth and not sweep.has_labels:
        sweep.inferred.append("No Dice: finished maps have no labels to compare. Give them with --labels.")
    return CaseResult(row, tuple(dict.fromkeys([*opened.inferred, *sweep.inferred])), hard)


def _epistemic_map(opened: OpenCase) -> Oriented | None:
    path, shape = opened.case.predictions[0], opened.predictions.shape
    if not may_hold_epistemic(opened.case, opened.options) or "epistemic" not in list_keys(path):
        return None
    stored = opened.files.enter_context(open_array(path, key="epistemic"))
    second = orient(stored, letters_of(stored, None))
    if second.shape != shape:
        raise InputError(f"its epistemic map has shape {stored.shape}, not {shape}. Predict it again.")
    return second


def _is_hard(sweep: Sweep) -> bool:
    if sweep.reducer is None:
        return False
    first = sweep.opened.predictions.first
    if sweep.reducer.hard or first.layout.scale == 1 or prod(first.array.shape) > sizes.HELD_BYTES // 2:
        return sweep.reducer.hard
    return all(int(np.max(member.array.whole())) <= 1 for member in sweep.opened.predictions.members)


def _settings(sweep: Sweep) -> dict[str, Any]:
    opened = sweep.opened
    settings: dict[str, Any] = {"measure": "uncertainty"}
    if opened.classes is not None:
        averaged = opened.case.convention.samples if opened.case.convention else 1
        samples = opened.predictions.samples * averaged
        settings = {"measure": opened.options.measure, "classes": opened.classes, "samples": samples}
    labels = {"background": sweep.background, "ignore": sweep.ignore}
    settings["dimensions"] = len(opened.predictions.shape)
    return settings | {name: "none" if label is None else label for name, label in labels.items()}


def memory_needed(case: Case, options: ReadOptions) -> int:
    """About how many bytes scoring the case takes at most, from one header."""
    if case.problem:
        return 0
    try:
        with open_array(case.predictions[0], key=options.key) as stored:
            shape, itemsize, axes = stored.shape, stored.dtype.itemsize, options.axes or stored.axes
    except InputError:
        return 0  # scoring reports it
    values = prod(shape) * len(case.predictions)
    sides = sorted(long_sides(shape))
    is_volume = len(sides) > 3 or "Z" in axes or options.kind == "uncertainty"
    voxels = prod(shape[1:] if case.convention else sides[-3 if is_volume else -2 :])
    if options.kind == "logits" and (case.labels or case.truth):
        values, voxels = 16 * values, 16 * voxels  # they may be upsampled
    voxels = voxels if voxels <= sizes.GIANT_PIXELS else 2 * sizes.BAND_PIXELS
    held = min(values * itemsize, sizes.HELD_BYTES + sizes.HELD_PER_VOXEL * voxels)
    return held + min(4 * values, 2 * BLOCK_BYTES) + BYTES_PER_VOXEL * voxels
