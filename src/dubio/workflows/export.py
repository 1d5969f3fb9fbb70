"""From a review's folder to its cases' masks and maps, as files for a viewer.

The predictions are read again, from the paths in summary.json. Each is held against its row of review.csv, so
copies pass and edited files do not. `cases/overlay.py` chooses the geometry. Viewers hide label 0, so a case
in which that is a class gets a note.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from dubio.atomic import replacing, write_text
from dubio.cases.overlay import Overlay, overlay_of
from dubio.cases.resolved import ResolvedCase
from dubio.cases.whole_layers import LAYERS, whole_layers
from dubio.errors import InputError, warn, wording
from dubio.messages import Message, as_unicode, listed, option
from dubio.progress import log, progress
from dubio.sources.options import Place
from dubio.table.files import write_table
from dubio.workflows.changes import has_another_image, shows_a_turned_image, shows_changes
from dubio.workflows.colour_tables import (
    COLOUR_TABLES,
    LabelEntry,
    colour_tables,
    hides_a_class,
    label_entries,
)
from dubio.workflows.export_checks import refuse_among_inputs
from dubio.workflows.export_choice import check_choice, chosen_rows
from dubio.workflows.export_folder import replacing_export
from dubio.workflows.export_names import Draft, stem_of
from dubio.workflows.outputs import claim_folder
from dubio.workflows.reopen import PUT_BACK, Reopened, reopen

EXPORT = "export.csv"
_OF_THE_REVIEW = ("rank", "case", "reason", "worst_structure")
COLUMNS = (*_OF_THE_REVIEW, *LAYERS, "image", "truth", "status", "note")
_IMAGE_GONE = "the image that the review read is no longer there, so the files may not lie on it"
_UNCHECKED = "the review measured neither map nor mask, so a change to the files since then would not show"
_IMAGE_UNCHECKED = "the review measured too little of the image to show that it has not been turned since"
_TRUTH_GONE = "the truth that the review read is no longer there"
_HIDDEN = "label 0 is a class and not the background, and viewers hide label 0"


@dataclass(frozen=True)
class _Exported:
    """What became of one case."""

    paths: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    entries: set[LabelEntry] = field(default_factory=set)
    refusal: Message | None = None


def export_review(
    folder: Place,
    output: Place,
    *,
    top: int | None = None,
    marked: str | None = None,
    marks: Sequence[Place] = (),
) -> pd.DataFrame:
    """Write the chosen cases' files, and return export.csv. A case that has gone or changed is invalid."""
    check_choice(top, marked, marks)
    review, output = reopen(folder), Path(output).expanduser()
    rows = chosen_rows(review, top, marked, marks)
    if rows.empty:
        which = f"is marked {marked}" if marked else "is left to export"
        raise InputError(
            f"No valid case {which}, so {output} is left as it is. For the cases of highest rank, pass ",
            option("top"),
            ".",
        )
    refuse_among_inputs(output, review)
    fixed = (EXPORT, *COLOUR_TABLES)
    inputs = [review.sources, review.references, list(marks), review.options.names]
    with claim_folder(output, inputs, fixed), replacing_export(output, fixed) as draft:
        done = {}
        with progress("Exporting", len(rows)) as advance:
            for _, row in rows.iterrows():
                done[row["case"]] = _export_case(review, row, draft)
                advance(1)
        refusals = [each.refusal for each in done.values()]
        if all(refusals):
            lead = f"None of the {len(done)} cases can be exported. " if len(done) > 1 else ""
            raise InputError(lead, refusals[0])
        table = _table(rows, list(done.values()))
        write_table(table, draft.folder / EXPORT)
        _write_colour_tables({entry for each in done.values() for entry in each.entries}, draft)
    _warn_of_notes(done)
    return table


def _export_case(review: Reopened, row: pd.Series, draft: Draft) -> _Exported:
    name = row["case"]
    with ExitStack() as stack:
        try:
            with review.resolved(name) as case:
                files = review.cases[name]
                overlay = overlay_of(case, files)
                notes = list(overlay.notes)
                if overlay.is_by_index:
                    notes += _check_image(review, row, case, overlay)
                whole = whole_layers(case, overlay, draft.folder, stack)
        except InputError as error:
            return _Exported(refusal=wording(error))
        paths = {"image": str(files.image or ""), "truth": str(files.truth or "")}
        for kind, layer in whole.layers.items():
            path = draft.path_for(f"{stem_of(row['rank'], name)}_{kind}", overlay.template.suffix)
            with replacing(path) as file:
                overlay.template.write(file, *layer)
            paths[kind] = path.name
    if not shows_changes(row):
        notes.append(_UNCHECKED)
    if row.get("image_stored_as") and files.image is None:
        notes.append(_IMAGE_GONE)
    if name in review.without_truth:
        notes.append(_TRUTH_GONE)
    if hides_a_class(whole.classes, case):
        notes.append(_HIDDEN)
    return _Exported(paths, notes, label_entries(whole.classes, case))


def _check_image(review: Reopened, row: pd.Series, case: ResolvedCase, overlay: Overlay) -> list[str]:
    """For a case that no headers lay on its image: refuse it if that may now lie otherwise, or give notes."""
    files = review.cases[row["case"]]
    if has_another_image(case, files, row):
        raise InputError(
            f"has changed since the review, and no header lays the prediction on it. {PUT_BACK}",
            file=files.image,
        )
    if overlay.template.is_medical and files.name in review.without_truth:
        raise InputError(
            f"no header lays it on its image, and the truth that would confirm its orientation is no longer "
            f"there. {PUT_BACK}"
        )
    return [] if shows_a_turned_image(case, row) else [_IMAGE_UNCHECKED]


def _table(rows: pd.DataFrame, done: list[_Exported]) -> pd.DataFrame:
    records = []
    for row, each in zip(rows.filter(_OF_THE_REVIEW).to_dict("records"), done, strict=True):
        paths = {column: as_unicode(path) for column, path in each.paths.items()}
        note = each.refusal.command_line if each.refusal else "; ".join(each.notes)
        status = "invalid" if each.refusal else "ok"
        records.append(dict.fromkeys(COLUMNS, "") | row | paths | {"status": status, "note": note})
    return pd.DataFrame(records, columns=list(COLUMNS))


def _write_colour_tables(entries: set[LabelEntry], draft: Draft) -> None:
    if len({entry.label for entry in entries}) < len(entries):
        log.info("No colour tables are written, since these cases give one label several names or colours.")
    elif entries:
        for name, text in colour_tables(entries).items():
            write_text(draft.folder / name, text)


def _warn_of_notes(done: dict[str, _Exported]) -> None:
    cases = defaultdict(list)
    for name, each in done.items():
        for note in each.notes:
            cases[note].append(name)
    for note, names in cases.items():
        warn(f"{listed(names, 3)}: {note}.")
