"""Opens a case's files and settles its axes, kind, orientation, numbering, spacing, truth and image."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from math import isnan

from dubio.cases import grids
from dubio.cases.agreement import Agreement, is_tied
from dubio.cases.bands import MapSource
from dubio.cases.class_names import Labelling, own_legend, with_names
from dubio.cases.class_stack import with_painting_order
from dubio.cases.class_truth import on_shared_classes, open_labels, open_truth
from dubio.cases.epistemic import open_epistemic
from dubio.cases.geometry import geometry_of
from dubio.cases.grid_notes import on_members, on_placing
from dubio.cases.map_reader import MapReader
from dubio.cases.masks import Mask, size_of
from dubio.cases.members import open_members
from dubio.cases.missing import hole_label
from dubio.cases.numbering import NumberedMask, Numbering, label_numberings, special_labels
from dubio.cases.predictions import Predictions
from dubio.cases.regions import SIGMOIDS_NOTE, as_regions, predicted_order
from dubio.cases.resolved import ResolvedCase
from dubio.cases.segments import legend_of, match_members, match_truth
from dubio.cases.truth import resolve_truth
from dubio.errors import AmbiguousInputError, InputError, add_advice, naming, stopping_the_run
from dubio.maps.measures import check_measure
from dubio.maps.values import NotFiniteError
from dubio.messages import Message, message, option
from dubio.sources import tools
from dubio.sources.case_files import CaseFiles, Convention
from dubio.sources.options import NO_MARK, ReadOptions

_FINISHED_MEASURES = {"uncertainty": "uncertainty", "confidence": "msp"}
_NESTED = message(
    "Some sigmoids lie inside later ones, and the innermost has each pixel. Channel i, from 1, paints "
    "label i: if a true label map numbers them otherwise, pass ",
    option("truth_map"),
    ".",
)
_NO_DICE = message("No Dice: finished maps have no labels to compare. Give them with ", option("labels"), ".")


@contextmanager
def resolve(files: CaseFiles, options: ReadOptions) -> Iterator[ResolvedCase]:
    """The case, with its files open. Refusals that arise inside the block name the file that they concern."""
    if files.problem:
        raise InputError(files.problem)
    with ExitStack() as stack, naming(files.predictions[0]), tools.advising(files.convention):
        try:
            if files.masks is not None or options.kind == "masks":
                from dubio.cases.resolve_masks import resolve_masks

                yield resolve_masks(files, options, stack)
            else:
                yield _resolve(files, options, stack)
        except NotFiniteError as error:
            if not (isinstance(options.nodata, float) and isnan(options.nodata)):
                add_advice(
                    error, message("If NaN marks pixels with no data, pass ", option("nodata", "nan"), ".")
                )
            raise


def _resolve(files: CaseFiles, options: ReadOptions, stack: ExitStack) -> ResolvedCase:
    files = with_painting_order(files, options)
    # The masks' headers come first, since their size can show which axes of the prediction are spatial.
    mask_path = files.labels or files.own_mask
    hole = hole_label(special_labels(files.convention, options)[1])
    stored_mask = open_labels(mask_path, files, options, hole, stack) if mask_path else None
    stored_truth = open_truth(files.truth, files, options, stack) if files.truth else None
    members = open_members(files, options, size_of(stored_mask, stored_truth), stack)
    predictions = Predictions(members, members[0].array.shape[2:])
    convention = tools.convention_of(files, members[0].array.stored.key, predictions.classes)
    if convention is not files.convention:
        files = replace(files, convention=convention)

    background, ignore = special_labels(convention, options)
    if any(member.layout.nodata for member in members) or (stored_mask and stored_mask.nodata == hole):
        ignore = hole_label(ignore)
    # With probabilities, a mask's numbers are the model's. The argmax will show if they are not.
    header = replace(legend_of(stored_mask), by_name=False)
    notes = [header.note] if header.note else []
    ways = []
    if mask_path and stored_mask:
        if predictions.classes is None:
            matched = match_members([(mask_path, stored_mask)], ignore)
            stored_mask, header, notes = matched.arrays[0][1], matched.legend, list(matched.notes)
        ways = grids.place_mask(mask_path, stored_mask, predictions, files, options)
        predictions = predictions.resized_to(ways[0].array)
        ways = [as_regions(way, predictions, convention.paint) or way for way in ways]
    reader, mask, agreements = _choose_mask(ways, predictions, files, options, ignore)
    source = reader.source
    background = _background_class(background, source)
    has_labels = predictions.classes is not None or source.labels is not None
    labelling = _labelling(source, convention)
    legend = own_legend(convention, labelling.of_classes(header))

    truth, truth_refusal = None, None
    if files.truth and stored_truth:
        try:
            taken = source.paint or range(predictions.classes or 0)
            true = match_truth(
                files.truth,
                stored_truth,
                legend,
                taken=taken,
                background=background,
                void=ignore,
                ignore=source.ignore,
            )
            placed = grids.place_truth(files.truth, true.array, predictions, mask, files, options)
            truth = resolve_truth(
                placed,
                source,
                mask,
                convention,
                None if true.holds_classes else options.truth_map,  # which came before the names
                background=background,
                void=ignore,
                holds_classes=true.holds_classes,
            )
            truth, legend = on_shared_classes(true.noted(truth), source, files), true.legend
        except InputError as error:
            if has_labels:
                raise
            truth_refusal = error.with_traceback(None)  # which would keep the arrays alive
    geometry = geometry_of(files, predictions, mask, options)

    if predictions.layout.independent and not source.paint:
        notes.append(SIGMOIDS_NOTE)
    remarks = list(_remarks(source, convention, options, spacing_is_recorded=geometry.is_recorded))
    notes += on_members([member.array for member in members]).notes
    if mask:
        on_mask = on_placing("mask", mask, predictions, None)
        notes += on_mask.notes
        remarks += on_mask.remarks
    if files.truth and not has_labels:
        remarks.append(_NO_DICE)
    elif truth:
        notes += truth.notes
        remarks += truth.remarks
    epistemic = open_epistemic(files, predictions, stack)
    notes += epistemic.notes
    remarks += epistemic.remarks
    convention, on_names = with_names(convention, legend, files.given_names, labelling)
    return ResolvedCase(
        layout=predictions.layout,
        convention=convention,
        shape=predictions.shape,
        spacing=geometry.spacing,
        millimetres=geometry.millimetres,
        orientation=geometry.orientation,
        measure=_FINISHED_MEASURES.get(options.kind, options.measure),
        classes=predictions.classes,
        channels=predictions.channels,
        samples=predictions.samples,
        stored_as=predictions.first.array.stored.dtype.name,
        has_labels=has_labels,
        background=background,
        ignore=source.ignore,
        bands=reader.bands,
        totals=reader.totals,
        early_agreement=reader.early_agreement,
        epistemic=epistemic.array,
        truth=truth,
        truth_refusal=truth_refusal,
        image=partial(grids.open_image, files, options, predictions, mask, stack),
        predictions=predictions,
        mask=mask,
        is_mask_tied=partial(is_tied, agreements, ways),
        numbering=source.labels.numbering if source.labels else None,
        notes=tuple(notes),
        remarks=(*map(message, remarks), *on_names),
    )


def _choose_mask(
    ways: list[Mask], predictions: Predictions, files: CaseFiles, options: ReadOptions, ignore: int | None
) -> tuple[MapReader, Mask | None, list[Agreement]]:
    """Of the mask's orientations and numberings, take the one that agrees best with the argmax.

    Comparing them makes the map. The likeliest is nearly always right, and then that work is kept.
    The agreements are given if there were several orientations.
    """
    background, _ = special_labels(files.convention, options)
    independent = predictions.layout.independent
    with stopping_the_run():
        check_measure(options.measure, predictions.samples)
    plain = MapSource(
        predictions, None, options.measure, files.convention.paint if independent else None, ignore
    )
    if independent and not plain.paint:
        plain = replace(plain, order=predicted_order(predictions))
    reader_of = partial(MapReader, is_cropped=bool(files.convention.keys))
    if not ways:
        return reader_of(plain, []), None, []
    numberings = label_numberings(ways[0], None if independent else predictions.classes, background, ignore)
    candidates = [NumberedMask(way, numbering) for way in ways for numbering in numberings]

    def reader_for(masks: list[NumberedMask]) -> MapReader:
        if files.labels:
            return reader_of(replace(plain, labels=masks[0], ignore=masks[0].numbering.ignore), masks)
        # One member's own mask is not the ensemble's, and shows only how the files lie.
        return reader_of(plain, masks if len(masks) > 1 else [])

    reader = reader_for(candidates)
    best = reader.best_mask() if len(candidates) > 1 else candidates[0]
    agreements = reader.agreements() if len(ways) > 1 else []
    if files.labels and best is not candidates[0]:
        reader = reader_for([best])
    return reader, best.stored, agreements


def _labelling(source: MapSource, convention: Convention) -> Labelling:
    classes = None if source.paint else source.predictions.classes
    if source.labels:
        return Labelling(source.labels.numbering, classes)
    void = () if source.ignore is None else (source.ignore,)
    return Labelling(Numbering(void=void, ignore=source.ignore), classes, convention.counts_from_one)


def _background_class(label: int | None, source: MapSource) -> int | None:
    """The class that the background's label stands for. It must be one of the model's."""
    background = source.labels.numbering.class_of(label) if label and source.labels else label
    classes = source.predictions.classes
    if background is not None and classes is not None and not source.paint and not 0 <= background < classes:
        raise AmbiguousInputError(
            option("background", label),
            f" is none of its {classes} classes, which count from 0 in the order of the channels. "
            "For no background pass ",
            option("background", None),
            ".",
        )
    return background


def _remarks(
    source: MapSource, convention: Convention, options: ReadOptions, *, spacing_is_recorded: bool
) -> Iterator[str | Message]:
    """What was decided about the prediction and its mask without being told."""
    if source.order and list(source.order) != sorted(source.order):
        yield _NESTED
    layout = source.predictions.layout
    tags = layout.nodata if options.nodata is None else ()
    may_be_true = layout.independent or source.predictions.channels == 1
    if tags and may_be_true and 0 <= tags[0] <= layout.scale:
        said = f"The files mark {tags[0]:g} as no data, and such pixels are left out. If it is a value, pass "
        yield message(said, option("nodata", NO_MARK), ".")
    if convention.labels_remark:
        yield convention.labels_remark
    elif convention.ignore is not None and options.ignore is None:
        yield f"Label {convention.ignore} is ignored, as the model was trained."
    if spacing_is_recorded and options.spacing:
        yield message(option("spacing"), " is not used for files that record their own.")
    if source.labels and source.labels.numbering.remark:
        yield source.labels.numbering.remark
