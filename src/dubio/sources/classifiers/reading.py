"""From the outputs that `finding` has found to a classifier's score table."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from dubio.errors import InputError, naming
from dubio.out_of_memory import refusing_lack_of_memory
from dubio.progress import log_first
from dubio.sources.classifiers.arrays import read_outputs
from dubio.sources.classifiers.finding import Found, find_outputs
from dubio.sources.classifiers.joining import Part, averaged, check_one_model, refuse_members
from dubio.sources.classifiers.scoring import table_of, with_options
from dubio.sources.classifiers.tables import is_scored
from dubio.sources.ensembles import ENSEMBLE
from dubio.sources.given import Source
from dubio.sources.options import ReadOptions
from dubio.table.assembly import concatenated
from dubio.table.score_columns import with_only
from dubio.table.selection import Selection

#: How many files' readings are said.
_MOST_LINES = 3


def classifier_scores(
    found: Sequence[Found], options: ReadOptions, scores: Selection, kinds: Sequence[str] | None
) -> pd.DataFrame:
    """The one score table of all that `find_outputs` found."""
    parts, readings = [], []
    for each in found:
        with refusing_lack_of_memory(), naming(each.name):
            part, reading = _part(each, options)
        parts.append(part)
        readings += [f"{each.name}: read {reading}."] if reading else []
    log_first(readings, _MOST_LINES)
    check_one_model(parts, are_members=options.ensemble)
    if options.ensemble and not (len(found) == 1 and found[0].is_scored):
        parts = [averaged(_members(found, parts))]
    else:
        refuse_members([part for part, each in zip(parts, found, strict=True) if not each.is_scored])
    chosen = []
    for name, table, _ in parts:
        with naming(name):
            chosen.append((name, table if scores is None else with_only(table, scores, kinds)))
    return _joined(chosen)


def as_scored(source: Source, scores: Selection = None) -> pd.DataFrame | None:
    """The score table of a table of outputs, with its index if it is in memory. None for any other table."""
    if isinstance(source, pd.DataFrame) and is_scored(source):
        return None
    found = find_outputs([source], ReadOptions(), scores)
    if not found or found[0].is_scored:
        return None
    table = classifier_scores(found, ReadOptions(), None, None)
    return table.set_axis(source.index) if isinstance(source, pd.DataFrame) else table


def _joined(tables: list[tuple[str, pd.DataFrame]]) -> pd.DataFrame:
    return concatenated(tables, {name for name, _ in tables if Path(name).expanduser().exists()})


def _part(found: Found, options: ReadOptions) -> tuple[Part, str]:
    """Its score table, and how it was read unless it was one already."""
    if isinstance(found.content, pd.DataFrame):
        return Part(found.name, with_options(found.content, options, found.name)), ""
    outputs = read_outputs(found.content, options) if isinstance(found.content, Path) else found.content
    table, reading = table_of(outputs, options, found.name, found.stem)
    return Part(found.name, table, outputs.cases is None), reading


def _members(found: Sequence[Found], parts: list[Part]) -> list[Part]:
    """Each SOURCE is a member, or each file if there is only one SOURCE."""
    if len(parts) < 2:
        raise InputError(ENSEMBLE, f" needs two classifiers' outputs or more, and has only {parts[0].name}.")
    places = sorted({each.place for each in found})
    if len(places) == 1:
        return parts
    members = []
    for place in places:
        shards = [part for part, each in zip(parts, found, strict=True) if each.place == place]
        table = _joined([(part.name, part.table) for part in shards])
        members.append(Part(shards[0].name, table, all(part.is_by_row for part in shards)))
    return members
