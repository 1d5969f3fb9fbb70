"""From sources to their score table."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from dubio.cases.source_checks import judged_together, settle_sources
from dubio.errors import InputError, warn
from dubio.evidence.rows import kinds_to_monitor
from dubio.maps.kinds import AS_MASKS
from dubio.messages import listed, message, option
from dubio.progress import log, log_first
from dubio.run.batch import Running, score_cases
from dubio.run.one_case import CaseResult
from dubio.sources import tools
from dubio.sources.case_files import CaseFiles
from dubio.sources.class_names import read_names
from dubio.sources.classifiers.finding import Found, find_outputs
from dubio.sources.ensembles import refuse_source_of_members
from dubio.sources.given import Source, Sources, as_score_table, distinct_name, each_source, name_of
from dubio.sources.manifests import UNNAMED
from dubio.sources.options import (
    ObjectOptions,
    Place,
    Reading,
    ReadOptions,
    read_options,
    with_objects,
    with_reading_keywords,
)
from dubio.sources.search import find_cases
from dubio.table.assembly import concatenated, from_rows
from dubio.table.class_names import renamed
from dubio.table.classifier import embedding_columns, is_classifier_table
from dubio.table.files import check_table_path, write_table
from dubio.table.kept import kept_columns, with_kept, with_kept_of_cases
from dubio.table.levels import check_level, object_rows, with_class_names
from dubio.table.selection import Selection, kinds_named
from dubio.table.settings import setting_text
from dubio.table.structure_rows import (
    NEEDS_STRUCTURES,
    has_structures,
    listed_keys,
    require_structures,
    structure_rows,
)
from dubio.table.values import is_ok
from dubio.workflows.misreadings import warn_of_misreading
from dubio.workflows.second_maps import epistemic_for_all_or_none
from dubio.workflows.unused_options import RECORDED, warn_of_unused

#: How many different lines are said of one kind.
_MOST_LINES = 4
_NO_FINER_LEVELS = message(
    "A classifier's cases have no structures or objects. Leave out ",
    option("level"),
    " and ",
    option("objects"),
    ".",
)


@dataclass(frozen=True)
class ScoredCases:
    table: pd.DataFrame
    #: The files of each case that came from files and not from a score table.
    cases: dict[str, CaseFiles]
    #: A row for each object of those, if the options ask for that.
    objects: pd.DataFrame | None = None
    #: Whether some rows were made from a classifier's outputs just now.
    from_outputs: bool = False


@with_reading_keywords
def score(
    source: Sources,
    *,
    scores: Selection = None,
    level: str = "case",
    workers: int | None = None,
    scheduler: Any = None,
    **reading: Unpack[Reading],
) -> pd.DataFrame:
    """Score a model's saved predictions, and return the score table: one row for each case.

    A case that cannot be read gets the `status` "invalid" and its cause in `note`, and the others finish.

    Args:
        source: A folder, a file, a glob, a manifest, a score table or a classifier's outputs, or a list.
        scores: Presets, score names and your own named functions of (values, labels). By default `paper`,
            with whichever of `foreground`, `soft_dice_loss` and `pairwise_dice_loss` the input allows.
        level: "structure" gives a row for each case and each class but background, and "object" one for each
            object. Invalid cases then have no row, and are named in a warning.
        workers: How many threads, or for many small cases processes. By default, all usable cores.
        scheduler: A Dask client, or a scheduler's address, to score on a cluster.

    Raises:
        InputError: If a source as a whole cannot be used, or could be read in two ways.
    """
    table, rows = _at_level(source, read_options(reading), scores, Running(workers, scheduler), level)
    if level != "case" and (invalid := table[~is_ok(table)]).size:
        first = invalid.iloc[0]
        warn(f"{listed(invalid['case'])} could not be scored. {first['case']}: {first['note']}")
    return rows


def score_to_file(
    sources: Sources,
    output: Place,
    options: ReadOptions,
    scores: Selection,
    running: Running,
    level: str = "case",
) -> tuple[pd.DataFrame, int]:
    """Write the rows of this level. Returns the table of cases, and how many rows were written.

    A second run scores only what is new or changed.
    """
    from dubio.workflows.outputs import claim_file

    output = Path(output).expanduser()
    check_table_path(output)
    with claim_file(output, [sources, options.names]) as journal:
        table, rows = _at_level(sources, options, scores, replace(running, journal=journal), level)
        write_table(rows, output)
    return table, len(rows)


def _at_level(
    sources: Sources, options: ReadOptions, scores: Selection, running: Running, level: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table of cases, and the rows of this level."""
    check_level(level)
    if level == "case":
        scored = score_sources(sources, options, scores, running)
        warn_of_unused(options, running, scored)
        return scored.table, scored.table
    if scores is not None:
        raise InputError(
            option("scores"),
            " chooses among a case's scores. Leave it out with ",
            option("level", level),
            ".",
        )
    scored = score_sources(sources, with_objects(options) if level == "object" else options, None, running)
    table = scored.table
    if is_classifier_table(table):
        raise InputError(_NO_FINER_LEVELS)
    warn_of_unused(options, running, scored)
    if scored.objects is not None:
        if not scored.cases:
            raise InputError("A score table holds no objects. Give the predictions.")
        return table, with_kept_of_cases(with_class_names(scored.objects, table, {}), table)
    require_structures(table)
    warn_of_cases_without(table)
    whole = table[has_structures(table)]
    return table, structure_rows(whole, listed_keys(whole), {})


def warn_of_cases_without(table: pd.DataFrame) -> None:
    """Name the valid cases that have no rows among the structures, if others have."""
    has = has_structures(table)
    if has.any() and (lacking := table["case"][is_ok(table) & ~has]).size:
        warn(f"There are no structures for {listed(lacking)}. That takes ", NEEDS_STRUCTURES, ".")


def score_sources(
    sources: Sources, options: ReadOptions, scores: Selection, running: Running, by: Collection[str] = ()
) -> ScoredCases:
    """Score what is files, take score tables as they are, and join them all in the order of the sources.

    `by` names the columns that the cases will be broken down by.
    """
    scores = list(scores) if isinstance(scores, Iterator) else scores
    kinds = kinds_to_monitor(options, scores)
    try:
        sources = list(each_source(sources))
        if outputs := find_outputs(sources, options, scores, by):
            scored = _of_a_classifier(outputs, options, scores, kinds)
            if options.ensemble and (scored.from_outputs or len(outputs) > 1):
                refuse_source_of_members(by, kept_columns(scored.table))
            return scored
        given = [(source, as_score_table(source, scores, kinds, by)) for source in sources]
        files = [source for source, table in given if table is None]
        for source, table in given:
            if table is not None:
                _check_table(name_of(source), table, options, is_alone=len(given) == 1)
        cases = find_cases(files, options) if files or not given else []
        if options.ensemble and cases:
            refuse_source_of_members(by, [column for case in cases for column, _ in case.kept])
        cases = settle_sources(cases, options)
    except OSError as error:
        raise InputError(
            f"cannot be read ({error.strerror}). Check the path.", file=error.filename
        ) from error
    results = _score_files(cases, options, scores, running) if cases else {}
    objects = None
    if isinstance(options, ObjectOptions):
        found = [result for of_source in results.values() for result in of_source]
        objects = object_rows((result.row["case"], result.objects or {}) for result in found)
    if options.names:
        names = read_names(options.names, options.background).names
        given = [(source, table if table is None else renamed(table, names)) for source, table in given]
    if "source" in by:
        given = _with_sources(given)
    by_name = {case.name: case for case in cases}
    tables = [source for source, table in given if table is not None]
    paths = {name_of(source) for source in tables if not isinstance(source, pd.DataFrame)}
    return ScoredCases(concatenated(list(_parts(given, results, by_name)), paths), by_name, objects)


def _of_a_classifier(
    outputs: list[Found], options: ReadOptions, scores: Selection, kinds: tuple[str, ...] | None
) -> ScoredCases:
    from dubio.sources.classifiers.reading import classifier_scores

    if isinstance(options, ObjectOptions):
        raise InputError(_NO_FINER_LEVELS)
    table = classifier_scores(outputs, options, scores, kinds)
    from_outputs = not all(each.is_scored for each in outputs)
    if from_outputs and kinds and "embedding" not in kinds:
        table = table.drop(columns=embedding_columns(table))
    return ScoredCases(table, {}, from_outputs=from_outputs)


def _with_sources(
    given: list[tuple[Source, pd.DataFrame | None]],
) -> list[tuple[Source, pd.DataFrame | None]]:
    """A table is itself the source of those of its cases that name no other."""
    sources = [source for source, _ in given]
    named = []
    for place, (source, table) in enumerate(given):
        if table is not None:
            name = distinct_name(sources, place)
            table = table.assign(source=table["source"].replace("", name) if "source" in table else name)
        named.append((source, table))
    return named


def _check_table(name: str, table: pd.DataFrame, options: ReadOptions, *, is_alone: bool) -> None:
    """Speak up about the options that cannot apply to a table, whose rows are scored already."""
    if options.ensemble and not is_alone:
        raise InputError(f"{name}: a score table cannot be a member of an ensemble. Give its predictions.")
    if options.truth and "dice" not in table:
        log.info(f"{name}: going on without truth, since a score table holds no masks to compare with it.")
    for key, column in RECORDED.items():
        asked = getattr(options, key)
        if asked == getattr(ReadOptions, key) or column not in table:
            continue
        if recorded := set(map(setting_text, table[column].dropna())) - {"", setting_text(asked)}:
            warn(
                f"{name}: was scored with {key} {min(recorded)}, and ",
                option(key, asked),
                " does not change a score table. To apply it, give the predictions.",
            )


def _score_files(
    cases: list[CaseFiles], options: ReadOptions, scores: Selection, running: Running
) -> dict[str, list[CaseResult]]:
    """Each source's results."""
    if options.encoder and not any(case.image for case in cases):
        warn(option("encoder"), f" has nothing to embed for {cases[0].source}. Give ", option("images"), ".")
    if options.images and options.evidence is None and "image" not in kinds_named(scores):
        log.info(
            message(
                option("scores"),
                " leaves out the evidence of shapes and images. To have it, name it in ",
                option("evidence"),
                ".",
            )
        )
    results = epistemic_for_all_or_none(cases, score_cases(cases, options, scores, running))
    # Many layouts in one folder must not crowd out a remark on the masks.
    log_first((result.read_as for result in results if result.read_as), _MOST_LINES)
    log_first((remark for result in results for remark in result.remarks), _MOST_LINES)
    by_source = defaultdict(list)
    for case, result in zip(cases, results, strict=True):
        by_source[case.source].append(result)
    _refuse_useless(results, list(by_source.values()))
    rows = {result.row["case"]: result.row for result in results}
    for together in judged_together(cases).values():
        warn_of_misreading(together, [rows[case.name] for case in together], options)
    return by_source


def _refuse_useless(results: list[CaseResult], by_source: list[list[CaseResult]]) -> None:
    """Refuse a run with no valid case, and masks that were read as probabilities."""
    if all(result.refusal for result in results):
        lead = f"None of the {len(results)} cases can be scored. " if len(results) > 1 else ""
        raise InputError(lead, results[0].refusal)
    # A shell turns a glob into many sources of one case each, so those are only judged together.
    several = [of_source for of_source in by_source if len(of_source) > 1]
    for of_source in several or [results]:
        valid = [result for result in of_source if not result.refusal]
        if valid and all(result.hard for result in valid):
            raise InputError(
                f"{valid[0].row['source']}: every value is 0 or 1, so these are masks and hold no "
                f"uncertainty. Export probabilities: {tools.EXPORT_ADVICE}, and from your own code before "
                "the argmax or threshold. To judge the masks alone, pass ",
                AS_MASKS,
                ".",
            )


def _parts(
    given: list[tuple[Source, pd.DataFrame | None]],
    results: dict[str, list[CaseResult]],
    cases: dict[str, CaseFiles],
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each source's name and table. Last come cases whose source was not given, as an ensemble's."""
    left = dict(results)
    for source, table in given:
        name = UNNAMED if isinstance(source, pd.DataFrame) and table is None else name_of(source)
        if table is not None:
            yield name, table
        elif name in left:
            yield name, _table_of(left.pop(name), cases)
    for name, of_source in left.items():
        yield name, _table_of(of_source, cases)


def _table_of(results: list[CaseResult], cases: dict[str, CaseFiles]) -> pd.DataFrame:
    """A manifest's other columns join only here, so they are never an earlier run's."""
    cells = pd.DataFrame([dict(cases[result.row["case"]].kept) for result in results])
    return with_kept(from_rows([result.row for result in results]), cells)
