"""Refusals that take several cases of a source to see. Nothing here changes how a case is read."""

import math
from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from dubio.cases.members import open_members
from dubio.cases.numbering import VOID, is_binary
from dubio.cases.resolve import resolve
from dubio.errors import AmbiguousInputError, InputError, within
from dubio.formats import open_array
from dubio.maps.blocks import blocks, everything
from dubio.maps.kinds import AS_FINISHED_MAP, AS_PROBABILITIES
from dubio.maps.probe import BlankError, full_scale
from dubio.sources import tools
from dubio.sources.case_files import CaseFiles, Convention
from dubio.sources.options import ReadOptions

MOST_OPENED = 50
WITNESSES = 3
#: An entropy map exceeds 0.5 on both sides of a boundary, so its Dice with the mask stays below 2/3.
LEAST_DICE = 0.7


def check_sources(cases: list[CaseFiles], options: ReadOptions) -> None:
    """Refuse a source whose lone channel is evidently not the foreground probability that `auto` assumes."""
    if options.kind != "auto":
        return
    for source, of_source in _by_source(cases).items():
        _refuse_label_masks(source, of_source, options)
        stride = math.ceil(len(of_source) / MOST_OPENED)
        _refuse_contradicted(source, [case for case in of_source[::stride] if case.labels], options)


def _by_source(cases: list[CaseFiles]) -> dict[str, list[CaseFiles]]:
    """The cases that no tool vouches for. Sources of one case count as one, as a shell expands a glob."""
    sizes = Counter(case.source for case in cases)
    first_lone = next((source for source, size in sizes.items() if size == 1), "")
    by_source = defaultdict(list)
    for case in cases:
        if not case.problem and not case.convention.tool:
            by_source[case.source if sizes[case.source] > 1 else first_lone].append(case)
    return by_source


def _refuse_label_masks(source: str, cases: list[CaseFiles], options: ReadOptions) -> None:
    """Refuse label masks, which once scaled by 255 would pass for predictions that find nothing."""
    labels = _small_numbers(cases, options)
    if labels == {0}:
        with within(source), tools.advising(Convention()):
            raise BlankError
    # Binary masks are refused once they are scored.
    if not is_binary(labels) and min(labels) <= 1 and not _has_narrower_scale(cases[0], options):
        shown = ", ".join(map(str, sorted(labels)[:5])) + (", ..." if len(labels) > 5 else "")
        raise AmbiguousInputError(
            f"{source}: holds only small whole numbers ({shown}), as label masks do, and a mask holds no "
            f"uncertainty. Export the model's probabilities ({tools.EXPORT_ADVICE}). If these are "
            "probabilities, all low on the scale of their type (to 255 for 8 bits, to 65535 for 16), pass ",
            AS_PROBABILITIES,
            ".",
        )


def _small_numbers(cases: list[CaseFiles], options: ReadOptions) -> set[int]:
    """The values in these predictions if all are integers low on their scale, and otherwise none."""
    found: set[int] = set()
    for case in cases:
        try:
            with open_array(case.predictions[0], key=options.key) as stored:
                scale = full_scale(stored.dtype)
                if scale == 1 or "S" in (options.axes or stored.axes):
                    return set()
                for region in blocks(everything(stored.shape), 2**24, stored.chunks):
                    values = stored.read(region)
                    if ((values >= scale / 4) & (values != VOID)).any():
                        return set()
                    found.update(np.unique(values).tolist())
        except InputError:
            continue  # scoring reports it
    return found


def _has_narrower_scale(case: CaseFiles, options: ReadOptions) -> bool:
    """Whether the classes sum to 255 in a 16-bit file, as after a conversion in ImageJ."""
    try:
        with ExitStack() as stack:
            first = open_members(case, options, None, stack)[0]
            return 1 < first.layout.scale < full_scale(first.array.stored.dtype)
    except InputError:
        return False


def _refuse_contradicted(source: str, cases: list[CaseFiles], options: ReadOptions) -> None:
    """Refuse a lone channel that, in most of a few cases, is not above 0.5 where the labels are."""
    dice = []
    for files in cases:
        try:
            with resolve(replace(files, truth=None), options) as case:
                if case.channels > 1:
                    return
                if not (agreement := case.early_agreement()).is_empty:
                    dice.append(agreement.dice)
        except AmbiguousInputError:
            raise
        except InputError:
            continue  # scoring reports it
        if len(dice) == WITNESSES:
            break
    if 2 * sum(each < LEAST_DICE for each in dice) > len(dice):
        raise AmbiguousInputError(
            f"{source}: one channel is taken as foreground probability, but the given labels contradict "
            "that: their foreground is not where the values exceed 0.5. For finished maps pass ",
            AS_FINISHED_MAP,
            ". If these are probabilities all the same, pass ",
            AS_PROBABILITIES,
            ".",
        )
