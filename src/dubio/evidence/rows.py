"""A case's row of the score table, whether the case came from files or from a live model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from dubio.cases.missing import NO_DATA
from dubio.cases.numbering import special_labels
from dubio.cases.resolved import ResolvedCase
from dubio.evidence import map as map_evidence
from dubio.evidence.dice import DiceCounter
from dubio.evidence.features import features_of, shortened
from dubio.evidence.shape import MOST_CLASSES
from dubio.evidence.slabs import structure_names
from dubio.maps.measures import DISAGREEMENT
from dubio.messages import Message, message
from dubio.scores.compute import Scored
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ReadOptions
from dubio.table.class_names import names_cell
from dubio.table.columns import CLASS_NAMES, OWN_SCORES, RESERVED, catalog_score, own_scores_cell
from dubio.table.evidence import KINDS, NEEDS, kind_of
from dubio.table.selection import Selection, kinds_named
from dubio.table.structures import of_structure, structure_column

Row = dict[str, Any]


def rows_of(
    files: Sequence[CaseFiles], cases: Sequence[ResolvedCase], scores: Selection, options: ReadOptions
) -> Iterator[Row]:
    """Measure the chosen kinds of evidence in each resolved case, and its Dice if it has truth.

    All maps are scored first. A case's image is not opened before its row is asked for.
    """
    kinds = kinds_to_monitor(options, scores) or kinds_named(scores)
    counters = [DiceCounter(case, case.truth) if case.truth and case.has_labels else None for case in cases]
    watched = [
        replace(case, bands=counter.bands) if counter else case
        for case, counter in zip(cases, counters, strict=True)
    ]
    evidence = [[map_evidence.measure(case, scores)] if "map" in kinds else [] for case in watched]
    for place, case in enumerate(watched):
        features, notes = features_of(case, files[place], kinds, options.encoder)
        yield _row(files[place], cases[place], evidence[place], features, notes, counters[place], options)


def _row(
    files: CaseFiles,
    case: ResolvedCase,
    evidence: Sequence[Scored],
    features: Row,
    notes: list[str],
    counter: DiceCounter | None,
    options: ReadOptions,
) -> Row:
    totals = case.totals()
    row = scored_row(
        files.name,
        evidence,
        notes=(*case.notes, *totals.notes, *notes),
        hard=totals.hard,
        measure=case.measure,
        classes=case.classes,
        samples=case.samples * case.convention.samples,
        shape=case.shape,
        background=case.background,
        ignore=special_labels(case.convention, options)[1] if case.ignore == NO_DATA else case.ignore,
    )
    if counter:
        row |= {"dice": counter.dice(options.dice), "dice_average": options.dice}
    labels_from = None if case.classes is None else "masks" if files.labels else "argmax"
    row |= circumstances(case.shape, case.spacing, case.stored_as, labels_from) | _anatomy(case)
    if counter and "shape.classes" in features:
        features |= _dice_of_structures(case, files, counter.by_class())
    return row | features


def _anatomy(case: ResolvedCase) -> Row:
    """What the files say of the classes' names, the patient's axes and the unit of length."""
    names = dict(case.convention.class_names)
    named = {label: names[label] for label in structure_names(case, list(names))}
    cells = {
        CLASS_NAMES: named and names_cell(named, by_name=case.convention.named_classes),
        "patient_axes": case.orientation,
    }
    return {column: cell for column, cell in cells.items() if cell} | in_millimetres(
        case.spacing, case.millimetres
    )


def in_millimetres(spacing: Sequence[float] | None, unit: float | None) -> Row:
    """`unit` is how many millimetres one step of `spacing` is."""
    return {"voxel_mm": "x".join(f"{step * unit:.7g}" for step in spacing)} if spacing and unit else {}


def _dice_of_structures(case: ResolvedCase, files: CaseFiles, dice: dict[int, float]) -> Row:
    """Of each class in either mask, and of the other organs that the truth has files for."""
    if len(dice) > MOST_CLASSES:
        return {}
    cells = {name: dice[label] for label, name in structure_names(case, list(dice)).items()}
    cells |= {
        name: 1.0 for _, name in case.convention.class_names if name in set(files.annotated) - set(cells)
    }
    return shortened({structure_column("dice", name): value for name, value in cells.items()})


def kinds_to_monitor(options: ReadOptions, scores: Selection) -> tuple[str, ...] | None:
    """The kinds that the user has asked for. None means all there are or, with `scores`, just those."""
    if options.evidence is None and options.encoder and scores is not None:
        return ("map", "embedding")
    return options.evidence


def lacking(row: Row, options: ReadOptions) -> list[Message]:
    """A remark on each kind of evidence that was asked for by name, and that this row has none of."""
    if options.evidence is None or options.evidence == KINDS:  # both mean all that the inputs allow
        return []
    found = {kind_of(column) for column in row if column not in RESERVED and not of_structure(column)}
    return [
        message(f"Cases are left without {kind} evidence, which needs ", NEEDS[kind], ".")
        for kind in options.evidence
        if kind not in found
    ]


def circumstances(
    grid: Sequence[int], spacing: Sequence[float] | None, stored_as: str | None, labels_from: str | None
) -> Row:
    """How a case was stored and read, for a monitor to tell such a difference from a shift."""
    row = {"grid_size": "x".join(map(str, grid))}
    if spacing:
        row["voxel_size"] = "x".join(f"{step:.4g}" for step in spacing)
    if stored_as:
        row["stored_as"] = stored_as
    if labels_from:
        row["labels_from"] = labels_from
    return row


def scored_row(
    name: str,
    evidence: Sequence[Scored],
    *,
    notes: Sequence[str] = (),
    hard: bool,
    measure: str | None,
    classes: int | None,
    samples: int,
    shape: Sequence[int],
    background: int | None,
    ignore: int | None,
) -> Row:
    """The row of a case with this evidence, and the settings that give it meaning.

    `hard` is whether the prediction holds only 0 and 1. A finished map has no `classes`.
    """
    values = {column: value for scored in evidence for column, value in scored.values.items()}
    all_notes = [note for scored in evidence for note in scored.notes] + list(notes)
    if hard:
        all_notes.append("only 0 and 1, as in a mask")
    row: Row = {"case": name, "status": "ok", "note": "; ".join(all_notes), **values}
    if measure is not None:
        row["measure"] = measure
    if classes is not None:
        row |= {"classes": classes, "samples": samples}
    elif measure == DISAGREEMENT:
        row["samples"] = samples
    row["dimensions"] = max(2, sum(length > 1 for length in shape))
    row["background"] = "none" if background is None else background
    row["ignore"] = "none" if ignore is None else ignore
    if own := [column for column in values if not catalog_score(column)]:
        row[OWN_SCORES] = own_scores_cell(own)
    return row


def invalid_row(name: str, cause: str) -> Row:
    """The row of a case that could not be scored."""
    return {"case": name, "status": "invalid", "note": cause}
