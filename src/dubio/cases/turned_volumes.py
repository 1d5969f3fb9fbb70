"""Catches volumes with no header that lie in RAS, as TotalSegmentator's do, while their truth does not."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from dubio.cases.oriented import letters_of, orient
from dubio.cases.placement import RAS, long_sides, names_its_axes, patient_directions
from dubio.cases.resolve import resolve
from dubio.errors import AmbiguousInputError, InputError
from dubio.formats import open_array
from dubio.maps.axes import SPARE
from dubio.maps.kinds import AS_MASKS
from dubio.progress import log
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ReadOptions

_MOST_OPENED, _WITNESSES = 20, 3
#: No other orientation is tried for a case that agrees so well.
_PLAINLY_RIGHT = 0.97


def check_turned(cases: list[CaseFiles], options: ReadOptions) -> None:
    """Refuse a folder whose cases fit far better in RAS. Agreement never chooses, as that raises Dice."""
    by_folder = defaultdict(list)
    for case in cases:
        if case.truth and not (case.problem or case.layer or case.own_mask or case.convention.sidecars):
            by_folder[case.predictions[0].parent].append(case)
    for folder, held in list(by_folder.items())[:_MOST_OPENED]:
        stride = max(1, len(held) // _MOST_OPENED)
        if doubtful := [case for case in held[::stride] if _may_be_turned(case, options)]:
            _check(folder, doubtful, options)


def _check(source: Path, doubtful: list[CaseFiles], options: ReadOptions) -> None:
    gains = []
    for case in doubtful:
        if (dice := _dice_both_ways(case, options)) is not None:
            gains.append(dice)
            if not _is_far_better(*dice) or len(gains) == _WITNESSES:
                break
    if gains and all(_is_far_better(*dice) for dice in gains):
        stored, turned = np.mean(gains, axis=0)
        raise AmbiguousInputError(
            f"{source}: these volumes have no header, and seem to lie in RAS while their truth does not: "
            f"they overlap it by {stored:.2f} as stored, and by {turned:.2f} once it is turned. "
            "TotalSegmentator's --save_probabilities writes them so. Save the truth and any images in RAS, "
            "with nibabel.as_closest_canonical, or judge that tool's masks with ",
            AS_MASKS,
            ".",
        )
    log.info(
        f"{source}: these volumes have no header, and are compared with their truth as that is stored, which "
        "is not in RAS. If they were turned to RAS, as TotalSegmentator's are, save the truth and any "
        "images in RAS too."
    )


def _is_far_better(stored: float, turned: float) -> bool:
    return turned > 0.5 and 2 * (1 - turned) < 1 - stored


def _may_be_turned(case: CaseFiles, options: ReadOptions) -> bool:
    """Whether the truth is a volume that is not in RAS, and the prediction's file gives no orientation."""
    if case.truth is None:
        return False
    first = case.organs[0][0][1] if case.organs else case.predictions[0]
    with suppress(InputError), open_array(first, key=options.key) as ours:  # scoring reports it
        if ours.affine is not None or len(long_sides(ours.shape)) < 3:
            return False
        if case.labels:
            with open_array(case.labels, role="mask") as mask:
                if mask.affine is not None:  # the argmax places it, and truth follows
                    return False
        with open_array(case.true_organs[0][1] if case.true_organs else case.truth, role="mask") as true:
            if true.affine is None or not names_its_axes(true) or len(long_sides(true.shape)) != 3:
                return False
            return patient_directions(orient(true, letters_of(true, None))) not in (None, RAS)
    return False


def _dice_both_ways(case: CaseFiles, options: ReadOptions) -> tuple[float, float] | None:
    """As stored, and with the truth in RAS. None if the case shows neither."""
    try:
        with resolve(replace(case, truth=None), options) as plain:
            axes = options.axes or plain.layout.axes.replace(SPARE, "")
    except InputError:
        return None  # scoring reports it
    axes = axes.replace("C", "") if case.organs else axes
    turned = replace(case, convention=replace(case.convention, reoriented=True))
    try:
        stored = _overlap(case, options)
    except AmbiguousInputError:
        return None  # scoring asks for the option that decides
    except InputError:
        stored = 0.0  # its axes may be in another order
    if stored is None or stored >= _PLAINLY_RIGHT:
        return None if stored is None else (stored, stored)
    with suppress(InputError):
        return stored, _overlap(turned, replace(options, axes=axes)) or 0.0
    return None


def _overlap(files: CaseFiles, options: ReadOptions) -> float | None:
    """Dice over all classes but the background together; None if there is nothing to compare."""
    shared = total = 0
    with resolve(files, options) as case:
        if (truth := case.truth) is None or not case.has_labels:
            return None
        left_out = [label for label in (truth.background, truth.ignore) if label is not None]
        for band in (truth.finer_bands or case.bands)():
            assert band.classes is not None
            ours, true = truth.comparable(band.classes), truth.mask.read(band.region)
            is_true = ~np.isin(true, left_out)
            shared += int(np.count_nonzero(is_true & (ours == true)))
            total += int(np.count_nonzero(is_true)) + int(np.count_nonzero(~np.isin(ours, left_out)))
    return 2 * shared / total if total else None
