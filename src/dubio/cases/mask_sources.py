"""Decides, for a source as a whole, whether it holds masks and what their labels stand for.

Only 0 and 1, only 0 and 255, or flat regions of whole numbers are masks. A few widely spaced greys are
probabilities. Small integers that rise step by step or change at every pixel may be either, so the user must
say. So must one who has a label of 255 far above the others, or a negative one, which may be void.

Binary members of an ensemble that are valid probabilities too, as 0 and 255 in 8 bits are, are read as
probabilities unless `kind` says masks.
"""

from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dubio.cases.label_maps import has_class_channels
from dubio.cases.mask_files import PICTURES, open_coloured, open_stored_mask
from dubio.cases.members import open_members
from dubio.cases.missing import marks_of
from dubio.cases.numbering import VOID
from dubio.cases.objects import may_be_numbered, may_number_objects, number_objects
from dubio.cases.stacks import one_layer
from dubio.cases.tally import FEW, Tally, are_graded, are_speckled, are_tiled, labels_of, tally_of
from dubio.errors import AmbiguousInputError, InputError, add_advice, warn, within
from dubio.formats import open_array
from dubio.formats.stored import StoredArray
from dubio.maps.kinds import AS_MASKS, AS_PROBABILITIES, FINISHED
from dubio.maps.nodata import blanked
from dubio.maps.probe import BlankError
from dubio.maps.values import usual_scale
from dubio.messages import listed, message, option
from dubio.progress import log
from dubio.sources import names, tools
from dubio.sources.case_files import CaseFiles, Convention, MaskReading
from dubio.sources.class_names import read_names
from dubio.sources.options import ObjectOptions, ReadOptions

#: Once so many files that are not blank have been seen, a survey ends at so many pixels.
_LEAST_FILES, _MOST_PIXELS = 8, 2**28
_TELLING_RUNS = 10_000
#: The formats whose headers can name labels.
_WITH_LEGENDS = (".nii", ".nii.gz", ".nrrd", ".seg.nrrd", ".nhdr")


class _File(NamedTuple):
    """One of a case's arrays."""

    path: Path
    case: CaseFiles


def settle(source: str, cases: list[CaseFiles], options: ReadOptions) -> list[CaseFiles]:
    """The source's cases, marked as masks if that is what they are."""
    if options.scale or options.kind == "scores":
        return cases
    files = _telling_first([_File(path, case) for case in cases for path in case.predictions])
    if options.kind in ("auto", "masks") and (named := _named_reading(files, options)):
        return [case if case.masks else replace(case, masks=named) for case in map(tools.as_mask, cases)]
    tallies = _survey(files, options)
    if options.kind in ("logits", *FINISHED):
        _warn_of_masks(source, tallies, options.kind)
        return cases
    if options.kind != "masks" and not (tallies and _are_masks(source, tallies, cases, options)):
        return cases
    cases = [tools.as_mask(case) for case in cases]
    unnamed = [case for case in cases if not case.masks]
    reading = _reading(source, tallies, unnamed, options) if unnamed else None
    return [case if case.masks else replace(case, masks=reading) for case in cases]


def _named_reading(files: list[_File], options: ReadOptions) -> MaskReading | None:
    """What the labels stand for, if a header names them. Probabilities may carry a copy of such a header."""
    telling = [file.path for file in files[:_LEAST_FILES]]
    first = next((path for path in telling if _named_labels(path)), None)
    if first is None:
        return None
    named, found = _named_labels(first), set()
    for path in {first, telling[0]}:
        with suppress(InputError), open_array(path, role="mask") as stored:  # scoring reports a refusal
            tally = tally_of(stored, _has_many_shades)
            if tally is None or (path != first and _is_high([tally]) and are_speckled([tally])):
                return None
            if path == first and not tally.labels <= {0, options.ignore, *named}:
                return None
            found |= tally.labels
    if named == {VOID} and found <= {0, VOID}:
        return MaskReading.BINARY
    return MaskReading.MANY_CLASSES if max(named) > 200 else MaskReading.CLASSES


def _named_labels(path: Path) -> set[int]:
    if names.suffix(path) in _WITH_LEGENDS:
        with suppress(InputError), open_array(path, role="mask") as stored:
            return set(stored.legend.names if stored.legend else ())
    return set()


def _warn_of_masks(source: str, tallies: list[Tally], kind: str) -> None:
    """A map or logits may be this coarse, so the user's word stands."""
    labels = labels_of(tallies)
    if len(labels) < 2 or min(labels) < 0 or are_speckled(tallies):
        return
    may_be_shades = _is_high(tallies) or (len(labels) > FEW and are_graded(tallies))
    if all(map(_is_binary, tallies)) or not may_be_shades:
        warn(
            f"{source}: holds regions of whole numbers ({_shown(labels)}), as masks do. If they are masks, "
            "these scores mean nothing: pass ",
            AS_MASKS,
            " in place of ",
            option("kind", kind),
            ".",
        )


def _survey(files: list[_File], options: ReadOptions) -> list[Tally]:
    """The tallies of the files, or of the first of many. Nothing as soon as one is evidently no mask."""
    tallies: list[Tally] = []
    pixels = filled = 0
    for file in files:
        try:
            with ExitStack() as stack:
                stored = _opened(file, options, stack)
                is_sampled = "S" in (options.axes or stored.axes)
                tally = None if is_sampled and options.kind != "masks" else tally_of(stored, _has_many_shades)
        except InputError:
            continue  # scoring reports it
        if tally is None or (_is_high([tally]) and are_speckled([tally])):
            if options.kind != "masks":
                return []
            if tally is None:
                continue
        tallies.append(tally)
        pixels, filled = pixels + tally.pixels, filled + (tally.labels != {0})
        if filled >= _LEAST_FILES and pixels > _MOST_PIXELS:
            break
    return tallies


def _telling_first(files: list[_File]) -> list[_File]:
    """The largest file, since probabilities compress worse than masks, and then others from all over."""
    largest = max(files, key=lambda file: file.path.stat().st_size if file.path.exists() else 0)
    stride = max(1, len(files) // _LEAST_FILES)
    spread = [file for start in range(stride) for file in files[start::stride] if file is not largest]
    return [largest, *spread]


def _opened(file: _File, options: ReadOptions, stack: ExitStack) -> StoredArray:
    """The array, with 0 where it has no data.

    A picture with a palette of greys may be a prediction. One with a palette of colours is a mask.
    """
    path, case = file
    if options.kind != "masks":
        with suppress(InputError):
            if coloured := open_coloured(path, case, options.key, options.axes, stack):
                return coloured
        with suppress(InputError):
            stored = one_layer(
                stack.enter_context(open_array(path, key=options.key)), case.layer, options.axes
            )
            if names.suffix(path) in PICTURES:
                stored.read(tuple(slice(0, 1) for _ in stored.shape))
            marks = () if path in case.untagged else marks_of(stored, options)
            return replace(stored, read=lambda region: blanked(stored.read(region), marks))
    return open_stored_mask(path, case, options, 0, stack)


def _is_binary(tally: Tally) -> bool:
    return any(tally.labels <= {0, one} for one in (1, VOID, tally.scale))


def _is_high(tallies: list[Tally]) -> bool:
    """Whether some value, as a probability, would be a quarter or more without being certain."""
    return any(
        1 < tally.scale <= 4 * label and label not in (VOID, tally.scale)
        for tally in tallies
        for label in tally.places
    )


def _has_many_shades(tally: Tally) -> bool:
    """Whether the start of a file already shows probabilities, so that the rest need not be read."""
    return tally.runs > _TELLING_RUNS and _is_high([tally]) and are_speckled([tally])


def _are_masks(source: str, tallies: list[Tally], cases: list[CaseFiles], options: ReadOptions) -> bool:
    """Whether whole numbers are labels. Where they could be faint probabilities too, the user must say."""
    labels = labels_of(tallies)
    if labels != {0} and tools.exports_among([case.predictions[0] for case in cases], "prediction"):
        return False
    if all(map(_is_binary, tallies)):
        return options.kind == "auto" and _are_binary_masks(source, tallies, options)
    if not -1 <= min(labels) <= 1 or _has_class_axis(cases[0], options):
        return False
    in_regions = not are_speckled(tallies) and not are_graded(tallies)
    is_evident = in_regions or max(labels) <= 2 or (len(labels) <= FEW and not are_graded(tallies))
    if _is_high(tallies):
        if not (in_regions and _high_values_are_labels(tallies, options)):
            return False
    elif not is_evident and not (options.kind == "auto" and len(labels) <= FEW):
        return _undecided(source, tallies, options)
    if options.kind == "probabilities":
        raise AmbiguousInputError(
            f"{source}: holds regions of whole numbers ({_shown(labels)}), so these are masks. Pass ",
            AS_MASKS,
            " in place of ",
            AS_PROBABILITIES,
            ". If they are probabilities all the same, save them as floats from 0 to 1.",
        )
    return True


def _are_binary_masks(source: str, tallies: list[Tally], options: ReadOptions) -> bool:
    if labels_of(tallies) == {0}:
        if all(tally.scale == 1 for tally in tallies):
            return False  # refused once they are scored
        blank = BlankError()
        add_advice(blank, message("If these are masks that are all empty, pass ", AS_MASKS, "."))
        with within(source), tools.advising(Convention()):
            raise blank
    if options.ensemble and all(tally.labels <= {0, tally.scale} for tally in tallies):
        # Such members are valid probabilities too, and tables that were scored so must stay comparable.
        taken = f"{source}: the members' binary values are taken as probabilities of 0 and 1. "
        log.info(message(taken, "To score their disagreement as masks, pass ", AS_MASKS, "."))
        return False
    return True


def _high_values_are_labels(tallies: list[Tally], options: ReadOptions) -> bool:
    """Whether flat regions of large 8-bit values are classes, and not coarse or enlarged probabilities."""
    labels = labels_of(tallies) - {VOID}
    if any(tally.scale > VOID for tally in tallies):
        return False
    if options.kind == "auto" and max(labels) <= VOID // 2 and VOID not in labels_of(tallies):
        return True  # as probabilities they would find nothing in any case
    neighbours = sum(label + 1 in labels for label in labels)
    return neighbours >= FEW and not are_tiled(tallies)


def _undecided(source: str, tallies: list[Tally], options: ReadOptions) -> bool:
    """Small whole numbers that do not lie as labels do."""
    if all(tally.scale == 1 for tally in tallies):
        return False  # nor are they probabilities, which scoring says
    found = f"{source}: holds only small whole numbers ({_shown(labels_of(tallies))}). "
    if options.kind == "probabilities":
        log.info(message(found, "As probabilities they are all low. For labels pass ", AS_MASKS, "."))
        return False
    raise AmbiguousInputError(
        found,
        "If they are labels, pass ",
        AS_MASKS,
        ". If they are probabilities, all low on the scale of their type (to 255 for 8 bits, to 65535 for "
        "16), pass ",
        AS_PROBABILITIES,
        ". If another value stands for 1, as in percentages or votes, pass ",
        option("scale", usual_scale(max(labels_of(tallies))) or ...),
        ".",
    )


def _has_class_axis(case: CaseFiles, options: ReadOptions) -> bool:
    """Whether the values are several classes' probabilities, such as percentages that sum to 100."""
    try:
        with ExitStack() as stack:
            return open_members(case, options, None, stack)[0].array.shape[1] > 1
    except InputError:
        return False


def _reading(source: str, tallies: list[Tally], cases: list[CaseFiles], options: ReadOptions) -> MaskReading:
    """What the labels of masks stand for, when no file names them."""
    labels = labels_of(tallies) - {options.ignore}
    if all(map(_is_binary, tallies)):
        if has_class_channels(cases[0], options):
            return MaskReading.CLASSES
        is_void_alone = labels_of(tallies) - {0} == {VOID}  # then `ignore` can only mean the truth's
        if is_void_alone or not labels <= {0, 1}:
            return MaskReading.BINARY
        if not options.truth_map and _truth_numbers_objects(source, cases, options.ignore):
            return MaskReading.BINARY
        return MaskReading.CLASSES
    if options.kind == "auto" and max(labels) == 100 and not _are_named(labels, options):
        lead = f"{source}: is taken as masks, whose labels end at 100. If the values are percentages, pass "
        warn(lead, option("scale", 100), ".")
    if _is_high(tallies) and are_speckled(tallies):
        lead = (
            f"{source}: these values change from pixel to pixel, as probabilities do. If they are, leave out "
        )
        warn(lead, AS_MASKS, ".")
    elif options.background == 0 and 0 in labels:
        if number_objects(tallies) or all(case.name.endswith("_cp_masks") for case in cases):
            return MaskReading.OBJECTS
        if not _are_named(labels, options) and _numbered_on_request(source, tallies, options):
            return MaskReading.OBJECTS
    elif options.background == 0:
        lead = f"{source}: no mask holds label 0, the background. If another label is that, pass "
        log.info(message(lead, option("background"), "."))
    return MaskReading.MANY_CLASSES if max(labels - {VOID}, default=0) > 200 else MaskReading.CLASSES


def _are_named(labels: set[int], options: ReadOptions) -> bool:
    named = read_names(options.names, options.background).names if options.names else {}
    return 2 * len(labels & set(named)) > len(labels)


def _numbered_on_request(source: str, tallies: list[Tally], options: ReadOptions) -> bool:
    """Where the values leave it open, asking for objects decides."""
    is_asked = isinstance(options, ObjectOptions)
    if is_asked and may_be_numbered(tallies):
        lead = f"{source}: the labels are taken as objects' numbers. If they are classes, name them with "
        log.info(message(lead, option("names"), "."))
        return True
    if may_number_objects(tallies):
        highest = max(labels_of(tallies) - {options.ignore})
        asking = ("ask for those with ", option("objects", True), ", or score more cases together.")
        warn(
            f"{source}: labels 1 to {highest} are taken as classes. If they number objects, ",
            *(("end the files' names in _cp_masks.",) if is_asked else asking),
        )
    return False


def _truth_numbers_objects(source: str, cases: list[CaseFiles], ignore: int | None) -> bool:
    """For masks of 0 and 1: whether the truth's further labels are objects, and not missed classes."""
    files = [_File(case.truth, case) for case in cases if case.truth]
    tallies = _survey(_telling_first(files), ReadOptions(kind="masks")) if files else []
    if number_objects(tallies):
        return True
    if more := labels_of(tallies) - {0, 1, VOID, ignore}:
        warn(
            f"{source}: the masks hold only 0 and 1, so the truth's other labels ({_shown(more)}) count as "
            "missed classes. If they number objects, save the truth as 0 and 1."
        )
    return False


def _shown(labels: set[int]) -> str:
    return listed(sorted(labels), 5)
