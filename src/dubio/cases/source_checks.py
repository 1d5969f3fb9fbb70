"""What takes several cases of a source to see: that they are masks, or that they would be misread."""

import math
from collections import Counter, defaultdict
from dataclasses import replace

from dubio.cases.copied_tags import without_copied_tags
from dubio.cases.mask_sources import settle
from dubio.cases.placement import long_sides
from dubio.cases.resolve import resolve
from dubio.cases.stacks import unstacked
from dubio.cases.turned_volumes import check_turned
from dubio.cases.value_checks import are_confidences, mean_value, warn_of_values, wrong_scale
from dubio.errors import AmbiguousInputError, InputError
from dubio.formats import open_array
from dubio.maps.kinds import AS_CONFIDENCE, AS_FINISHED_MAP, AS_PROBABILITIES
from dubio.messages import Message, message
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ReadOptions

MOST_OPENED = 50
WITNESSES = 3
#: An entropy map exceeds 0.5 on both sides of a boundary, so its Dice with the mask stays below 2/3.
LEAST_DICE = 0.7


def settle_sources(cases: list[CaseFiles], options: ReadOptions) -> list[CaseFiles]:
    """The cases, with stacks taken apart and a source of masks marked so. A misread one is refused."""
    cases = unstacked(cases, options)
    settled = {
        case.name: case
        for source, of_source in judged_together(cases).items()
        for case in without_copied_tags(source, of_source, options)
    }
    cases = [settled[case.name] for case in cases]
    unvouched = [case for case in cases if not (case.problem or case.convention.tool or case.masks)]
    for source, of_source in judged_together(unvouched).items():
        of_source = settle(source, of_source, options)
        settled |= {case.name: case for case in of_source}
        if of_source[0].masks:
            continue
        if options.kind == "auto":
            stride = math.ceil(len(of_source) / MOST_OPENED)
            _refuse_contradicted(source, [case for case in of_source[::stride] if case.labels], options)
        warn_of_values(source, of_source, options)
    cases = [settled[case.name] for case in cases]
    check_turned(cases, options)
    return cases


def judged_together(cases: list[CaseFiles]) -> dict[str, list[CaseFiles]]:
    """The cases of each source. Sources of one case count as one, as a shell expands a glob."""
    sizes = Counter(case.source for case in cases)
    first_lone = next((source for source, size in sizes.items() if size == 1), "")
    by_source = defaultdict(list)
    for case in cases:
        by_source[case.source if sizes[case.source] > 1 else first_lone].append(case)
    return by_source


def _refuse_contradicted(source: str, cases: list[CaseFiles], options: ReadOptions) -> None:
    """Refuse a lone channel that, in most of a few cases, is not above 0.5 where the labels are."""
    dice = []
    for files in cases:
        try:
            if _must_have_classes(files, options):
                return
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
            "that: their foreground is not where the values exceed 0.5. ",
            _what_else(cases, options),
        )


def _must_have_classes(files: CaseFiles, options: ReadOptions) -> bool:
    """From its header, which spares decoding a volume: four unnamed axes are read in no other way."""
    if options.axes or files.has_class_files:
        return False
    with open_array(files.predictions[0], key=options.key) as stored:
        return len(long_sides(stored.shape)) > 3 and set(stored.axes) == {"?"}


def _what_else(cases: list[CaseFiles], options: ReadOptions) -> Message:
    """The two kinds of finished map are each other's inverse, so the values choose which is advised."""
    if doubt := wrong_scale(cases, options):
        return message("Also, ", doubt)
    if are_confidences(cases, options):
        return message("For the winning class's probability pass ", AS_CONFIDENCE, ".")
    otherwise = message(
        " If these are the foreground's probabilities all the same, pass ", AS_PROBABILITIES, "."
    )
    if mean_value(cases, options) < 0.5:
        return message("For finished maps, where high means doubt, pass ", AS_FINISHED_MAP, ".", otherwise)
    return message(
        "For the winning class's probability pass ",
        AS_CONFIDENCE,
        ", and for finished maps where high means doubt, ",
        AS_FINISHED_MAP,
        ". If this is the background's probability, export the foreground's or both.",
        otherwise,
    )
