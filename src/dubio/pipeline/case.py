"""Scores one case."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from dubio.columns import EPISTEMIC_PREFIX
from dubio.errors import AmbiguousInputError, InputError
from dubio.extras import MissingExtraError
from dubio.files.case import Case
from dubio.files.formats import list_keys, open_array
from dubio.files.options import ReadOptions
from dubio.files.oriented import letters_of, orient
from dubio.maps.blocks import BLOCK_BYTES, Region
from dubio.pipeline import predictions as sizes
from dubio.pipeline.load import open_case
from dubio.pipeline.predictions import has_second_map
from dubio.pipeline.settle import settle
from dubio.pipeline.sweep import Band, Sweep, sweeping
from dubio.scores.catalog import Score, Selection, of_any_map, select
from dubio.scores.compute import score_bands
from dubio.scores.dice import DiceCounts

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
    try:
        return select(
            scores, labels=sweep.has_labels, soft=soft, pairwise=sweep.opened.predictions.samples > 1
        )
    except InputError as error:
        raise AmbiguousInputError(str(error)) from None


def _score(sweep: Sweep, scores: Selection) -> CaseResult:
    opened = sweep.opened
    case, options, shape = opened.case, opened.options, opened.predictions.shape
    chosen = _chosen(sweep, scores)
    truth = sweep.truth() if sweep.has_labels else None
    counts = truth and DiceCounts(background=truth.background, ignore=truth.numbering.ignore)
    counted: list[Region] = []
    held: list[Band] = []

    def count(band: Band) -> None:
        if truth and counts and band.classes is not None and band.region not in counted:
            counts.add(truth.comparable(band.classes), truth.read(band.region))
            counted.append(band.region)

    def bands() -> Iterator[Band]:
        for band in held or sweep.bands():
            if band.values.shape == shape:
                held[:] = [band]
            if truth and truth.predictions.shape == shape:
                count(band)
            yield band

    grid: dict[str, Any] = {
        "background": sweep.background,
        "ignore": sweep.ignore,
        "spacing": opened.spacing(sweep.mask),
    }
    overlap = sweep.reducer.overlap if sweep.reducer else None
    scored = score_bands(
        lambda: ((b.values, b.labels) for b in bands()), shape, chosen, overlap=overlap, **grid
    )
    values = dict(scored.values)
    if has_second_map(case) and len(case.predictions) == 1 and "epistemic" in list_keys(case.predictions[0]):
        stored = opened.files.enter_context(open_array(case.predictions[0], key="epistemic"))
        second = orient(stored, letters_of(stored, None))
        if second.shape != shape:
            raise InputError(f"its epistemic map has shape {stored.shape}, not {shape}. Predict it again.")
        if of_maps := of_any_map(chosen):
            extra = score_bands(
                lambda: ((second.read(b.region), b.labels) for b in bands()), shape, of_maps, **grid
            )
            values |= {EPISTEMIC_PREFIX + name: value for name, value in extra.values.items()}

    if truth and truth.predictions.shape != shape:
        sweep.inferred.append("logits upsampled bilinearly to the size of the truth, for Dice only")
        for band in sweep.bands(truth.predictions):
            count(band)
    if counts:
        values["dice"] = counts.value(options.dice)
    hard = _is_hard(sweep)
    notes = [*scored.notes, *sweep.notes, *["only 0 and 1, so no uncertainty"] * hard]
    row = {"case": case.name, "status": "ok", "note": "; ".join(notes), **values, **_settings(sweep)}
    row |= ({"dice_average": options.dice} if counts else {}) | _origin(case)
    inferred = [*opened.inferred, *sweep.inferred]
    lines = [f"Read as: {'; '.join(opened.layout.inferred)}."] * bool(opened.layout.inferred)
    lines += [f"Taking {remark}." for remark in dict.fromkeys(inferred[len(opened.layout.inferred) :])]
    if case.truth and not sweep.has_labels:
        lines.append("No Dice: a finished map has no labels to compare with truth. Give them with --labels.")
    return CaseResult(row, tuple(lines), hard)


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
        key = options.key or ("probabilities" if has_second_map(case) else None)
        with open_array(case.predictions[0], key=key) as stored:
            shape, itemsize = stored.shape, stored.dtype.itemsize
    except InputError:
        return 0  # scoring reports it
    values = prod(shape) * len(case.predictions)
    voxels = prod(shape[1:] if case.convention else sorted(shape)[-3:])
    if options.kind == "logits" and (case.labels or case.truth):
        values, voxels = 16 * values, 16 * voxels  # they may be upsampled
    voxels = voxels if voxels <= sizes.GIANT_PIXELS else 2 * sizes.BAND_PIXELS
    held = min(values * itemsize, sizes.HELD_BYTES + sizes.HELD_PER_VOXEL * voxels)
    return held + min(4 * values, 2 * BLOCK_BYTES) + BYTES_PER_VOXEL * voxels
