"""The main job: from predictions to a ranked list, a monitor and a report."""

import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from dubio.evidence.rows import kinds_to_monitor
from dubio.messages import listed
from dubio.monitor.breakdown import break_down
from dubio.monitor.ranking import rank_without_reference
from dubio.report.review import Verdict, review_page
from dubio.run.batch import Running
from dubio.run.resources import usable_cores
from dubio.sources.given import Sources, each_source, name_of
from dubio.sources.groups import check_groups_file
from dubio.sources.options import (
    Place,
    Reading,
    ReadOptions,
    read_options,
    with_objects,
    with_reading_keywords,
)
from dubio.table.columns import EPISTEMIC_PREFIX, catalog_score
from dubio.table.evidence import KINDS, kind_of
from dubio.table.levels import ranked
from dubio.table.score_columns import number_columns, of_kinds
from dubio.table.selection import DEFAULT_SCORES, Selection
from dubio.table.structure_rows import has_structures
from dubio.workflows.doubtful_truth import with_truth_doubt
from dubio.workflows.gallery import picture_cases, picture_objects, picture_suspects
from dubio.workflows.monitor import Monitor, fitted_of
from dubio.workflows.outputs import claim_folder
from dubio.workflows.review_by import columns_in, requested_columns
from dubio.workflows.review_checks import (
    check_paths,
    check_request,
    check_scores_cover,
    warn_of_invalid,
    warn_of_shared_files,
    warn_of_unlike_classes,
    warn_of_unused_request,
    without_shared_images,
)
from dubio.workflows.review_folder import MONITOR, OBJECTS, REPORT, STRUCTURES, TABLE, write_review
from dubio.workflows.review_objects import ranked_objects
from dubio.workflows.score import ScoredCases, score_sources, warn_of_cases_without
from dubio.workflows.second_maps import without_lone_epistemic
from dubio.workflows.unused_options import warn_of_unused
from dubio.workflows.verdict import verdict_on


@dataclass(frozen=True)
class Review:
    """What a review found, and the files that it wrote."""

    table: pd.DataFrame
    verdict: Verdict
    #: The report comes first.
    written: list[Path]
    #: How many reference cases could not be scored.
    lost: int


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
    pictures: int = 100,
    objects: bool = False,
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
        output: A folder for review.csv, structures.csv, report.html and, when one is fitted, monitor.json.
            A second run into it scores only what is new or changed. With None nothing is written.
        alpha: The share of familiar cases that may be flagged.
        groups, seed: As in `Monitor.fit`.
        pictures: How many of the top cases the report pictures. With 0 it holds no pixels.
        objects: Also judge each object, in objects.csv: a number in the mask, or else a connected piece.

    `scores` and the options after it are those of `dubio.score`, and apply to the reference too.
    """
    return run_review(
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
        by=by,
    ).table


def run_review(
    source: Sources,
    options: ReadOptions,
    running: Running,
    *,
    reference: Sources | None,
    output: Place | None,
    monitor: Monitor | Place | None = None,
    alpha: float = 0.05,
    groups: Any = None,
    seed: int = 0,
    pictures: int = 100,
    scores: Selection = None,
    objects: bool = False,
    by: str | Sequence[str] | None = None,
) -> Review:
    """`review`, with the verdict and the files written as well as the table."""
    scores = list(scores) if isinstance(scores, Iterator) else scores
    check_request(reference, monitor, groups, alpha, pictures)
    warn_of_unused_request(reference, monitor, output, alpha=alpha, seed=seed, pictures=pictures)
    sources = list(each_source(source))
    references = [] if reference is None else list(each_source(reference))
    check_paths(sources, references)
    check_groups_file(groups)
    by = requested_columns(by, sources, can_flag=reference is not None or monitor is not None)
    monitor_files = [] if isinstance(monitor, Monitor | None) else [Path(monitor)]
    fitted = monitor if isinstance(monitor, Monitor | None) else Monitor.load(monitor)
    check_scores_cover(fitted, scores)
    kinds = kinds_to_monitor(options, scores)
    folder = None if output is None else Path(output).expanduser()
    options = with_objects(options) if objects else options
    writes = [
        TABLE,
        REPORT,
        STRUCTURES,
        *([OBJECTS] if objects else []),
        *([] if reference is None else [MONITOR]),
    ]
    groups_files = [groups] if isinstance(groups, str | os.PathLike) else []
    inputs = [sources, references, monitor_files, groups_files, options.names]

    with nullcontext() if folder is None else claim_folder(folder, inputs, writes) as journal:
        running = replace(running, journal=journal)
        known, lost = None, 0
        if reference is not None:
            known = score_sources(references, options, scores, running)
            lost = warn_of_invalid(known.table)
            known = without_shared_images(known, sources, options)
            fitted = _fitted(known, scores, groups, seed, kinds)
        new = score_for_monitor(fitted, sources, options, scores, running)
        if known is not None:
            if (fewer := without_lone_epistemic(known.table, known.cases.values(), new.table)) is not None:
                known = replace(known, table=fewer)
                fitted = _fitted(known, scores, groups, seed, kinds)
            warn_of_shared_files(new, known)
            warn_of_unlike_classes(known, new)
        judged = of_kinds(new.table, kinds)
        state = fitted_of(fitted) if fitted else None
        checked = state.check(judged, alpha) if state else rank_without_reference(judged, kinds, seed)
        structures = ranked(checked.structures(), "structure") if has_structures(judged).any() else None
        warn_of_cases_without(judged)
        table = with_truth_doubt(_with_worst(_ranked(new.table, checked.cases), structures))
        of_objects = ranked_objects(new, table, state) if objects else None
        has_pictures = folder is not None and pictures > 0
        warn_of_unused(options, running, *filter(None, (known, new)), has_pictures=has_pictures)
        breakdown = break_down(table, columns_in(table, by), state.drift, alpha) if by and state else None
        verdict = verdict_on(table, judged, fitted, alpha, structures, breakdown)
        if folder is None:
            return Review(table, verdict, [], lost)

        # All is made before anything is written, so that an interruption leaves the earlier review whole.
        top = [new.cases[name] for name in table["case"][table["status"] == "ok"] if name in new.cases]
        origins: dict[str, Any] = {"Cases": sources, "Reference": references, "Monitor": monitor_files}
        threads = running.workers or usable_cores()
        suspects = picture_suspects(
            state,
            known.cases if known else {},
            options,
            most=pictures,
            threads=threads,
        )
        sheet = (
            None
            if of_objects is None
            else picture_objects(of_objects, new.cases, options, most=pictures, threads=threads)
        )
        gallery = picture_cases(
            top,
            options,
            most=pictures,
            threads=threads,
            beside=suspects,
            structures=structures,
            objects=sheet,
        )
        page = review_page(
            table,
            verdict,
            reference_range=fitted.reference_range if fitted else None,
            gallery=gallery,
            origins={title: listed(map(name_of, given), 5) for title, given in origins.items() if given},
            suspects=suspects,
            structures=structures,
            objects=sheet,
        )
        tables = {TABLE: table, STRUCTURES: structures, OBJECTS: of_objects}
        written = write_review(folder, page, tables, fitted, is_new=reference is not None)
    return Review(table, verdict, written, lost)


def _fitted(
    known: ScoredCases, scores: Selection, groups: Any, seed: int, kinds: tuple[str, ...] | None
) -> Monitor:
    # `scores` has left the table only the numbers that it names, with their epistemic twins.
    chosen = None if scores is None else number_columns(known.table)
    learnt = known.objects if known.objects is not None and len(known.objects) else None
    return Monitor.fit(known.table, scores=chosen, groups=groups, seed=seed, evidence=kinds, objects=learnt)


def score_for_monitor(
    monitor: Monitor | None, sources: Sources, options: ReadOptions, scores: Selection, running: Running
) -> ScoredCases:
    """Unless scores are chosen, take those that the monitor reads, if some are not scored by default."""
    of_map = [name for name in monitor.scores if kind_of(name) == "map"] if monitor else []
    names = list(dict.fromkeys(name.removeprefix(EPISTEMIC_PREFIX) for name in of_map))
    if scores is None and any(catalog_score(name) and name not in DEFAULT_SCORES for name in names):
        scores, options = names, replace(options, evidence=options.evidence or KINDS)
    return score_sources(sources, options, scores, running)


def _ranked(scores: pd.DataFrame, checked: pd.DataFrame) -> pd.DataFrame:
    """Invalid cases, then the others by falling priority. Names settle ties, not the order of input."""
    table = pd.concat([checked, scores.drop(columns="case")], axis="columns")
    # A table from elsewhere can have a gap in a row that it does not call invalid.
    unjudged = table["priority"].isna() & (table["status"] == "ok")
    table.loc[unjudged, "note"] = table.loc[unjudged, "reason"]
    table.loc[unjudged, "status"] = "invalid"
    table = table.sort_values(
        ["priority", "case"], ascending=[False, True], na_position="first", ignore_index=True
    )
    table.insert(0, "rank", table.index + 1)
    return table


def _with_worst(table: pd.DataFrame, structures: pd.DataFrame | None) -> pd.DataFrame:
    """Add `worst_structure` where no monitor has."""
    if structures is not None and "worst_structure" not in table:
        first = structures[structures["size"] > 0].drop_duplicates("case")
        worst = dict(zip(first["case"], first["structure"], strict=True))
        table.insert(
            list(table).index("status"), "worst_structure", [worst.get(name, "") for name in table["case"]]
        )
    return table
