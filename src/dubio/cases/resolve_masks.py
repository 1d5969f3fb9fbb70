"""Settles a case that has masks alone: a label map, a folder of organs, or several of either."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import numpy as np

from dubio.cases import grids
from dubio.cases.agreement import Agreement
from dubio.cases.bands import MapSource
from dubio.cases.class_names import Labelling, own_legend, with_names
from dubio.cases.geometry import geometry_of
from dubio.cases.grid_notes import on_members
from dubio.cases.label_maps import on_one_grid, open_label_maps
from dubio.cases.mask_files import held, open_truth
from dubio.cases.mask_reader import MaskReader
from dubio.cases.masks import Mask
from dubio.cases.missing import NO_DATA, hole_label
from dubio.cases.numbering import IGNORE_VOID, SEVERAL_LABELS, VOID, NumberedMask, Numbering, special_labels
from dubio.cases.organ_masks import OrganMasks
from dubio.cases.placement import names_its_axes
from dubio.cases.predictions import Predictions
from dubio.cases.regions import RegionMask
from dubio.cases.resolved import ResolvedCase
from dubio.cases.segments import MatchedTruth, Members, legend_of, match_members, match_truth
from dubio.cases.tally import are_speckled, tally_of
from dubio.cases.truth import Truth, resolve_truth
from dubio.errors import AmbiguousInputError, InputError
from dubio.formats.legends import Legend
from dubio.maps.axes import SPARE
from dubio.maps.kinds import AS_MASKS
from dubio.maps.layout import guessed_axes
from dubio.maps.measures import DISAGREEMENT
from dubio.messages import Message, listed, message, option
from dubio.sources import tools
from dubio.sources.case_files import CaseFiles, MaskReading
from dubio.sources.options import ReadOptions

_LOSS = "masks with no probabilities, so nothing shows where the model was unsure ({})"
_EXPORT = f"export them {tools.EXPORT_ADVICE}, or from your own code before the argmax"
_EXPORT_OF_OBJECTS = "Cellpose 4 saves them with --save_flows"
_READ_AS = {
    MaskReading.BINARY: "every value but 0 is class 1",
    MaskReading.OBJECTS: "their labels number objects, which are all class 1",
}
_OVERLAP = "organs overlap, and the smaller one has those pixels"
_OBJECTS_IN_TRUTH = "The truth has several labels, taken as numbered objects: every label but 0 is class 1."
#: A speckled file with more values than this is no mask.
_SHADES = 64


def resolve_masks(files: CaseFiles, options: ReadOptions, stack: ExitStack) -> ResolvedCase:
    _refuse_needless(files, options)
    # Cityscapes is known by the names of its masks.
    convention = tools.convention_of(replace(files, labels=files.predictions[0]), None, None)
    files = replace(files, convention=convention, masks=files.masks or MaskReading.CLASSES)
    background, ignore = special_labels(convention, options)

    organs = [OrganMasks(each) for each in files.organs]
    is_two_classes = files.masks in _READ_AS
    if organs:
        members = Members([], Legend(), (_OVERLAP,) if any(each.overlap() for each in organs) else ())
        grid, masks = _merged(organs, _numbers(files), files, options)
    else:
        members = _label_maps(files, options, ignore, stack)
        if any(stored.nodata == NO_DATA for _, stored in members.arrays):
            ignore = NO_DATA
        grid, masks = on_one_grid(members.arrays, files, options)
    is_foreground = files.masks is MaskReading.BINARY and ignore == VOID
    void = () if ignore is None or is_foreground else (ignore,)
    numbering = Numbering(foreground=1 if is_two_classes else None, void=void, ignore=ignore)
    if is_two_classes and background:
        background = 1
    numbered = [NumberedMask(mask, numbering) for mask in masks]
    labelling = Labelling(
        numbering, 2 if is_two_classes else None, are_objects=files.masks is MaskReading.OBJECTS
    )
    legend = own_legend(convention, labelling.of_classes(members.legend))
    found = {label for mask in masks for label in _labels(mask, legend, files, options, ignore)}
    labels = np.array(sorted(found))
    classes = set(numbering.apply(labels).tolist())
    reader = MaskReader(numbered, classes, objects=labelling.are_objects)

    source = MapSource(grid, numbered[0], DISAGREEMENT, None, ignore)
    truth, legend = _truth(source, organs, legend, classes, background, files, options, stack)
    on_grid = on_members([mask.array for mask in masks])
    notes = [*members.notes, *on_grid.notes]
    remarks = ([convention.labels_remark] if convention.labels_remark else []) + on_grid.remarks
    convention, on_names = with_names(convention, legend, files.given_names, labelling)
    geometry = geometry_of(files, grid, None, options)
    return ResolvedCase(
        layout=replace(grid.layout, inferred=_inferred(files, masks, options)),
        convention=convention,
        shape=grid.shape,
        spacing=geometry.spacing,
        millimetres=geometry.millimetres,
        orientation=geometry.orientation,
        measure=DISAGREEMENT if len(masks) > 1 else None,
        classes=None,
        channels=1,
        samples=len(masks),
        has_labels=True,
        background=background,
        ignore=ignore,
        bands=reader.bands,
        totals=reader.totals,
        early_agreement=partial(Agreement, numbered[0]),
        epistemic=None,
        truth=truth,
        truth_refusal=None,
        image=partial(grids.open_image, files, options, grid, masks[0], stack),
        predictions=grid,
        mask=masks[0],
        is_mask_tied=lambda: False,
        numbering=numbering if len(masks) == 1 else None,
        notes=(*notes, *(truth.notes if truth else ())),
        remarks=tuple(map(message, (*remarks, *on_names, *(truth.remarks if truth else ())))),
    )


def _refuse_needless(files: CaseFiles, options: ReadOptions) -> None:
    """Refuse the options that only probabilities can use."""
    needless: Message | None = None
    if options.kind not in ("auto", "masks"):
        needless = option("kind", options.kind)
    elif options.measure != ReadOptions.measure:
        needless = option("measure", options.measure)
    elif options.scale:
        needless = option("scale")
    elif files.labels:
        needless = option("labels") if options.labels else message("the manifest's labels")
    elif files.organs and (options.background != 0 or options.ignore is not None):
        needless = message(option("background"), " and ", option("ignore"), ", since organs have no numbers")
    if needless:
        raise AmbiguousInputError("these are masks, with no probabilities. Leave out ", needless, ".")


def _label_maps(files: CaseFiles, options: ReadOptions, ignore: int | None, stack: ExitStack) -> Members:
    """Each member's array. Masks of one class have no numbers to bring into line."""
    arrays = open_label_maps(files, options, hole_label(ignore), stack)
    if files.masks not in _READ_AS:
        return match_members(arrays, ignore)
    legend = replace(legend_of(arrays[0][1]), by_name=False)
    return Members(arrays, legend, (legend.note,) if legend.note else ())


def _numbers(files: CaseFiles) -> dict[str, int]:
    return {name: label for label, name in files.convention.class_names if label}


def _merged(
    organs: list[OrganMasks], numbers: dict[str, int], files: CaseFiles, options: ReadOptions
) -> tuple[Predictions, list[Mask]]:
    """Each member's label map of the organs that have a number."""
    members = zip(files.predictions, organs, strict=True)
    arrays = [(folder, held(folder, each.merged(numbers), len(organs))) for folder, each in members]
    return on_one_grid(arrays, files, options)


def _labels(
    mask: Mask, legend: Legend, files: CaseFiles, options: ReadOptions, ignore: int | None
) -> frozenset[int]:
    """The labels in a mask, which must fit what was decided for its source."""
    present = mask.present()
    labels = present - {ignore}
    is_guessed = (
        options.kind == "auto" and not files.convention.class_names and not labels <= {0, *legend.names}
    )
    if (lowest := min(labels, default=0)) < 0:
        advice = option("ignore", lowest)
        raise AmbiguousInputError(
            f"holds label {lowest}. To leave it out, pass ", advice, ".", file=mask.path
        )
    if files.masks is MaskReading.BINARY:
        if len(labels - {0}) > 1:
            raise InputError(
                f"holds the values {listed(sorted(labels))}, but the other masks of its source are binary. "
                "Export them all alike.",
                file=mask.path,
            )
    elif is_guessed and len(labels) > _SHADES and _is_speckled(mask):
        raise InputError(
            "its values change from pixel to pixel as probabilities do, but the others of its source are "
            "masks. Export them all alike. If it is a mask, pass ",
            AS_MASKS,
            ".",
            file=mask.path,
        )
    elif (
        files.masks is MaskReading.CLASSES
        and VOID in labels - set(legend.names)
        and max(labels - {VOID}, default=0) < 200
    ):
        raise AmbiguousInputError(
            f"holds label {VOID}, far from the other classes of its source. To leave those pixels out, pass ",
            IGNORE_VOID,
            ". If it is a class, give it the next free number.",
            file=mask.path,
        )
    return present


def _is_speckled(mask: Mask) -> bool:
    tally = tally_of(mask.array.stored)
    return tally is not None and are_speckled([tally])


def _inferred(files: CaseFiles, masks: list[Mask], options: ReadOptions) -> tuple[str | Message, ...]:
    """What was decided without being told."""
    inferred: list[str | Message] = []
    if options.kind == "auto":
        loss = _LOSS.format(_EXPORT_OF_OBJECTS if files.masks is MaskReading.OBJECTS else _EXPORT)
        inferred.append(loss if len(masks) == 1 else f"{len(masks)} masks, whose disagreement is the map")
    if isinstance(masks[0], RegionMask):
        inferred.append("a channel for each class but background, of which the innermost has a pixel")
    if files.organs:
        inferred.append("a folder for each case, with a file for each organ")
    if files.masks in _READ_AS:
        inferred.append(_READ_AS[files.masks])
    first = masks[0].array
    letters = first.letters.replace(SPARE, "")
    if options.axes is None and len(letters) > 2 and ("C" in letters or not names_its_axes(first.stored)):
        inferred.append(guessed_axes(first.letters, first.stored.axes))
    return tuple(inferred)


def _truth(
    source: MapSource,
    organs: list[OrganMasks],
    legend: Legend,
    predicted: set[int],
    background: int | None,
    files: CaseFiles,
    options: ReadOptions,
    stack: ExitStack,
) -> tuple[Truth | None, Legend]:
    """The truth, numbered as the masks are, and their legend with any class that only it names."""
    if files.truth is None or source.labels is None:
        return None, legend
    numbers = _numbers(files)
    shared = {name: label for name, label in numbers.items() if name in files.annotated}
    if files.true_organs and shared:
        stored = held(files.truth, OrganMasks(files.true_organs).merged(shared), 1)
    elif shared:
        raise InputError("holds no masks of organs. Add them, or leave this case out.", file=files.truth)
    elif organs and (files.annotated or len(numbers) > 1):
        raise AmbiguousInputError(
            f"has no file that is named after a predicted organ ({listed(numbers, 3)}). Give truth as a "
            "folder for each case, with a file of the same name for each organ.",
            file=files.truth,
        )
    else:
        stored = open_truth(files.truth, files, options, stack)
    true = MatchedTruth(stored, False, legend, ())
    if not files.true_organs:
        ignore = source.ignore
        true = match_truth(
            files.truth, stored, legend, taken=predicted, background=background, void=ignore, ignore=ignore
        )
    mask = source.labels.stored
    placed = grids.place_truth(files.truth, true.array, source.predictions, mask, files, options)
    classes = None
    if files.masks in _READ_AS or (len(numbers) == 1 and not files.true_organs):
        classes = 2
    elif files.masks is MaskReading.MANY_CLASSES:
        classes = 2**31
    truth = resolve_truth(
        placed,
        source,
        mask,
        files.convention,
        None if files.true_organs else options.truth_map,
        background=background,
        void=source.ignore,
        classes=classes,
        holds_classes=true.holds_classes,
    )
    if truth.mask.numbering.remark == SEVERAL_LABELS:  # whose advice is for probabilities
        truth = replace(truth, remarks=(_OBJECTS_IN_TRUTH,))
    elif files.true_organs and set(numbers) != set(files.annotated):
        truth = _on_shared_organs(truth, organs, shared, files, options)
    return true.noted(truth), true.legend


def _on_shared_organs(
    truth: Truth, organs: list[OrganMasks], shared: dict[str, int], files: CaseFiles, options: ReadOptions
) -> Truth:
    """The truth, to be held against only those organs that both it and the predictions have."""
    one_sided = sorted(set(_numbers(files)) ^ set(files.annotated))
    remark = f"Dice leaves out the organs that only truth or only the predictions have: {listed(one_sided)}."
    # Merged again, since an organ that is left out may have taken pixels from one that is not.
    masks = [NumberedMask(each, Numbering()) for each in _merged(organs, shared, files, options)[1]]
    judged = MaskReader(masks, {0, *shared.values()})
    return replace(truth, judged_bands=judged.bands, remarks=(*truth.remarks, remark))
