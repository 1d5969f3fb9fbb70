"""The main job: from predictions to a ranked list, a monitor and a report."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from dubio.errors import InputError, recorded_warnings, warn
from dubio.evidence.rows import kinds_to_monitor
from dubio.report.review import Verdict
from dubio.run.batch import Running
from dubio.run.resources import usable_cores
from dubio.sources.given import Sources
from dubio.sources.options import (
    Place,
    Reading,
    ReadOptions,
    read_options,
    with_objects,
    with_reading_keywords,
)
from dubio.sources.review_marks import GivenMarks, Marks
from dubio.table.classifier import is_classifier_table
from dubio.table.columns import DECISION, EPISTEMIC_PREFIX, catalog_score
from dubio.table.evidence import KINDS, kind_of
from dubio.table.score_columns import number_columns
from dubio.table.selection import DEFAULT_SCORES, Selection
from dubio.workflows.fail_on import holding
from dubio.workflows.findings import Findings, judge
from dubio.workflows.folder_marks import kept_marks, most_wanted_first, warn_of_marks_left_out
from dubio.workflows.monitor import Monitor, fitted_of
from dubio.workflows.outputs import claim_folder
from dubio.workflows.review_checks import (
    warn_of_invalid,
    warn_of_shared_files,
    warn_of_unlike_classes,
    without_shared_images,
)
from dubio.workflows.review_folder import OBJECTS, STRUCTURES, TABLE, files_written, write_review
from dubio.workflows.review_objects import ranked_objects
from dubio.workflows.review_report import report_on
from dubio.workflows.review_request import Request, checked_request
from dubio.workflows.review_signoff import check_reference, marks_for_batch
from dubio.workflows.score import ScoredCases, score_sources, warn_of_cases_without
from dubio.workflows.second_maps import without_lone_epistemic
from dubio.workflows.summary import inputs_of, summary_text
from dubio.workflows.unused_options import warn_of_unused
from dubio.workflows.verdict import verdict_on


@dataclass(frozen=True)
class Review:
    """What a review found, and the files that it wrote."""

    found: Findings
    verdict: Verdict
    #: The report comes first.
    written: list[Path]
    #: How many reference cases could not be scored.
    lost: int
    #: For each condition to fail on, whether it holds.
    fail_on: dict[str, bool]

    @property
    def table(self) -> pd.DataFrame:
        return self.found.table


@with_reading_keywords
def review(
    source: Sources,
    *,
    reference: Sources | None = None,
    monitor: Monitor | Place | None = None,
    output: Place | None = None,
    alpha: float = 0.05,
    groups: Any = None,
    seed: int = 0,
    pictures: int | None = None,
    objects: bool = False,
    good: float | None = None,
    risk: float | None = None,
    marks: GivenMarks | None = None,
    by: str | Sequence[str] | None = None,
    scores: Selection = None,
    workers: int | None = None,
    scheduler: Any = None,
    **reading: Unpack[Reading],
) -> pd.DataFrame:
    """Rank cases by how soon a person should look at them, and flag those unlike the reference.

    Returns the review table: `rank`, what `Monitor.check` gives, then the score table's columns. Invalid
    cases come first. With neither `reference` nor `monitor` it holds each case against the bulk of its
    own batch, and flags nothing.

    Args:
        source: A folder, a file, a glob, a manifest or a score table, or a list of them.
        reference: The same for ordinary cases that the model was not trained on, to fit a monitor on.
        monitor: A fitted monitor, or its file, in place of a reference.
        output: A folder for review.csv, structures.csv, report.html, summary.json and, when one is fitted,
            monitor.json. A second run into it scores only what is new or changed. With None nothing is
            written.
        alpha: The share of familiar cases that may be flagged.
        groups, seed: As in `Monitor.fit`.
        pictures: The most cases that the report pictures, flagged ones first. With 0 it holds no pixels.
            By default 100, or all that are flagged if those are more; of a classifier's, all that fit.
        objects: Also judge each object, in objects.csv: a number in the mask, or else a connected piece.
        good, risk: Sign off, as `Monitor.check` does. The column `decision` follows `rank`.
        marks: As in `Monitor.fit`, for the reference. Those on new cases are shown in the report, as are
            those that `dubio serve` stored in `output`. A case that is marked rejected is never accepted.
        by: Columns of the manifest or table. Each of their values is tested for drift, and a warning names
            those that have drifted. summary.json and the report have them all.

    `scores` and the options after it are those of `dubio.score`, and apply to the reference too.
    """
    done = run_review(
        source,
        read_options(reading),
        Running(workers, scheduler),
        reference=reference,
        monitor=monitor,
        output=output,
        alpha=alpha,
        groups=groups,
        seed=seed,
        pictures=pictures,
        scores=scores,
        objects=objects,
        good=good,
        risk=risk,
        marks=marks,
        by=by,
    )
    # The table alone would not tell.
    if done.found.sign_off:
        done.found.sign_off.warn_if_withheld()
    if done.found.breakdown and done.found.breakdown.drifted:
        warn(" ".join(done.found.breakdown.sentences))
    return done.table


def run_review(source: Sources, options: ReadOptions, running: Running, **asked: Any) -> Review:
    """`review`, with the verdict and the files written as well as the table. `asked` makes a `Request`."""
    with recorded_warnings() as warned:
        request = checked_request(source, **asked)
        options = with_objects(options) if request.objects else options
        if request.folder is None:
            return _review(request, options, running, warned)
        writes = files_written(has_objects=request.objects, has_monitor=request.references is not None)
        with claim_folder(request.folder, [*request.given.values(), options.names], writes) as journal:
            return _review(request, options, replace(running, journal=journal), warned)


def _review(request: Request, options: ReadOptions, running: Running, warned: list[str]) -> Review:
    new, known, monitor, lost = _scored(request, options, running)
    _check_room_for_decisions(request, new.table)
    given_marks = marks_for_batch(request.marks, new.table, known.table if known else None)
    kept = kept_marks(request.folder, new.table, signs_off=request.terms is not None)
    marks = Marks([*given_marks.records, *kept.records])
    warn_of_marks_left_out(request.folder, new.table, marks, request.marks)
    found = judge(
        new.table,
        monitor,
        kinds=kinds_to_monitor(options, request.scores),
        alpha=request.alpha,
        seed=request.seed,
        by=request.by,
        terms=request.terms,
        rejected=marks.rejected_in(new.table) == 1,
        reference=known.table if known else None,
        named=None if request.scores is None else number_columns(new.table),
    )
    warn_of_cases_without(found.judged)
    fitted = fitted_of(monitor) if monitor else None
    objects = ranked_objects(new, found.table, fitted) if request.objects else None
    # With no pictures in the page, a classifier's images are still those that `dubio serve` shows.
    has_pictures = request.folder is not None and (request.pictures != 0 or is_classifier_table(new.table))
    warn_of_unused(options, running, *filter(None, (known, new)), has_pictures=has_pictures)
    verdict, holds = verdict_on(found), holding(request.fail_on, found)
    if request.folder is None:
        return Review(found, verdict, [], lost, holds)

    # All is made before anything is written, so that an interruption leaves the earlier review whole.
    given = request.given
    page = report_on(
        found,
        verdict,
        objects,
        options,
        new=new.cases,
        known=known.cases if known else {},
        origins={"Cases": given["sources"], "Reference": given["reference"], "Monitor": given["monitor"]},
        pictures=request.pictures,
        threads=running.workers or usable_cores(),
        marks=most_wanted_first(marks, new.table),
        reference=known.table if known else None,
    )
    inputs = inputs_of(given, options)
    summary = summary_text(found, verdict, lost=lost, fail_on=holds, warnings=warned, inputs=inputs)
    tables = {TABLE: found.table, STRUCTURES: found.structures, OBJECTS: objects}
    written = write_review(
        request.folder, page, summary, tables, monitor, is_new=known is not None, marks=given_marks.records
    )
    return Review(found, verdict, written, lost, holds)


def _scored(
    request: Request, options: ReadOptions, running: Running
) -> tuple[ScoredCases, ScoredCases | None, Monitor | None, int]:
    """The new cases, the reference's, the monitor, and how many reference cases could not be scored."""
    sources, scores, by = request.sources, request.scores, request.by
    if request.references is None:
        new = score_for_monitor(request.saved, sources, options, scores, running, by)
        return new, None, request.saved, 0
    # The reference is not broken down, so its tables need no source.
    known = score_sources(request.references, options, scores, running, set(by) - {"source"})
    lost = warn_of_invalid(known.table)
    known = without_shared_images(known, sources, options)
    monitor = _fitted(known, request, options)
    check_reference(request.terms, request.marks, known.table, monitor)
    new = score_for_monitor(monitor, sources, options, scores, running, by)
    if (fewer := without_lone_epistemic(known.table, known.cases.values(), new.table)) is not None:
        known = replace(known, table=fewer)
        monitor = _fitted(known, request, options)
    warn_of_shared_files(new, known)
    warn_of_unlike_classes(known, new)
    return new, known, monitor, lost


def _check_room_for_decisions(request: Request, table: pd.DataFrame) -> None:
    if request.terms and DECISION in table:
        raise InputError(
            f"A sign-off writes the column {DECISION}, and these cases have a score of that name. Rename "
            "that score here and in the reference, and fit any saved monitor again."
        )


def _fitted(known: ScoredCases, request: Request, options: ReadOptions) -> Monitor:
    table, marks = known.table, request.marks
    return Monitor.fit(
        table,
        # `scores` has left the table only the numbers that it names, with their epistemic twins.
        scores=None if request.scores is None else number_columns(table),
        groups=request.groups,
        seed=request.seed,
        evidence=kinds_to_monitor(options, request.scores),
        objects=known.objects if known.objects is not None and len(known.objects) else None,
        marks=marks and marks.only(marks.are_on(table)),
    )


def score_for_monitor(
    monitor: Monitor | None,
    sources: Sources,
    options: ReadOptions,
    scores: Selection,
    running: Running,
    by: Collection[str] = (),
) -> ScoredCases:
    """Unless scores are chosen, take those that the monitor reads, if some are not scored by default."""
    of_map = [name for name in monitor.scores if kind_of(name) == "map"] if monitor else []
    names = list(dict.fromkeys(name.removeprefix(EPISTEMIC_PREFIX) for name in of_map))
    if scores is None and any(catalog_score(name) and name not in DEFAULT_SCORES for name in names):
        scores, options = names, replace(options, evidence=options.evidence or KINDS)
    return score_sources(sources, options, scores, running, by)
