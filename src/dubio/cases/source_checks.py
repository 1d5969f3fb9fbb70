"""Refusals that take several cases to see. Nothing here changes how a case is read."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from dubio.cases.agreement import best_of
from dubio.cases.bands import Sweep, sweeping
from dubio.cases.numbering import VOID
from dubio.cases.resolve import open_case
from dubio.errors import AmbiguousInputError, InputError
from dubio.formats import open_array
from dubio.maps.blocks import blocks, everything
from dubio.maps.layout import ALL_ZERO
from dubio.maps.probe import full_scale
from dubio.sources.case_files import Case
from dubio.sources.options import ReadOptions

MOST_OPENED = 50
WITNESSES = 3
#: An entropy map exceeds 0.5 on both sides of a boundary, so its overlap with the mask stays below 2/3.
LEAST_OVERLAP = 0.7


def settle(cases: list[Case], options: ReadOptions) -> list[Case]:
    """Refuse a source whose lone channel is evidently not the foreground probability that `auto` assumes."""
    if options.kind != "auto":
        return cases
    sizes = Counter(case.source for case in cases)
    lone = next((source for source, size in sizes.items() if size == 1), "")
    by_source = defaultdict(list)
    for case in cases:
        if not case.problem and not case.convention:
            # A shell turns a glob into many sources of one case each.
            by_source[case.source if sizes[case.source] > 1 else lone].append(case)
    for source, members in by_source.items():
        spread = members[:: -(-len(members) // MOST_OPENED)]
        _refuse_label_masks(source, members, options)
        _refuse_contradicted(source, [case for case in spread if case.labels], options)
    return cases


def _refuse_label_masks(source: str, cases: list[Case], options: ReadOptions) -> None:
    """Scaled by 255, label masks would pass for predictions that find nothing. One high value clears all."""
    labels: set[int] = set()
    for case in cases:
        try:
            with open_array(case.predictions[0], key=options.key) as stored:
                scale = full_scale(stored.dtype)
                if scale == 1 or "S" in (options.axes or stored.axes):
                    return
                for region in blocks(everything(stored.shape), 2**24, stored.chunks):
                    values = stored.read(region)
                    if ((values >= scale / 4) & (values != VOID)).any():
                        return
                    labels.update(np.unique(values).tolist())
        except InputError:
            continue  # scoring reports it
    if labels == {0}:
        raise InputError(f"{source}: {ALL_ZERO}")
    if min(labels, default=2) <= 1 and not (labels <= {0, 1} or labels <= {0, VOID}):
        if _has_narrower_scale(cases[0], options):
            return
        shown = ", ".join(map(str, sorted(labels)[:5])) + ", ..." * (len(labels) > 5)
        raise AmbiguousInputError(
            f"{source}: holds only small whole numbers ({shown}), as label masks do, and a mask holds no "
            "uncertainty. Export the model's probabilities (nnU-Net: --save_probabilities; ilastik: "
            "Probabilities). If these are probabilities, all low on the scale of their type (to 255 for 8 "
            "bits, to 65535 for 16), pass --kind probabilities."
        )


def _has_narrower_scale(case: Case, options: ReadOptions) -> bool:
    """Whether the classes sum to 255 in a 16-bit file, as after a conversion in ImageJ."""
    try:
        with open_case(replace(case, labels=None, truth=None), options) as opened:
            first = opened.predictions.first
            return 1 < first.layout.scale < full_scale(first.array.stored.dtype)
    except InputError:
        return False


def _refuse_contradicted(source: str, cases: list[Case], options: ReadOptions) -> None:
    overlaps = []
    for case in cases:
        try:
            with open_case(replace(case, truth=None), options) as opened:
                if opened.predictions.channels > 1:
                    return
                overlaps += sweeping(opened, _overlap)
        except AmbiguousInputError:
            raise
        except InputError:
            continue  # scoring reports it
        if len(overlaps) == WITNESSES:
            break
    if 2 * sum(overlap < LEAST_OVERLAP for overlap in overlaps) > len(overlaps):
        raise AmbiguousInputError(
            f"{source}: one channel is taken as foreground probability, but the given labels contradict "
            "that: their foreground is not where the values exceed 0.5. For finished maps pass --kind "
            "uncertainty. If these are probabilities all the same, pass --kind probabilities."
        )


def _overlap(sweep: Sweep) -> list[float]:
    """Of the mask with the values above 0.5, unless both are empty."""
    next(sweep.bands(checked=False))
    best = best_of(sweep.readings)
    return [best.overlap] if best.given + best.predicted else []
