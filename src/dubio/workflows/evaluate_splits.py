"""Scores the splits of one data set and fits its monitor, as a review of each split would."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from dubio.errors import AmbiguousInputError, InputError, warn
from dubio.evaluation.classifiers.dataset import (
    ClassifierSet,
    DefaultMonitor,
    gather_classifier,
    with_baseline,
)
from dubio.evaluation.classifiers.methods import BASELINE
from dubio.evaluation.dataset import DataSet, gather
from dubio.evaluation.entries import Entry
from dubio.evaluation.splits import REFERENCE, TEST, Splits, level_name, refuse_taken_names
from dubio.evidence.rows import kinds_to_monitor
from dubio.messages import listed, option
from dubio.monitor.classifier.fitting import is_judged_as_classifier
from dubio.monitor.joint import JointMonitor
from dubio.run.batch import Running
from dubio.sources.groups import check_groups_file
from dubio.sources.manifests import is_manifest
from dubio.sources.options import ReadOptions
from dubio.table.evidence import kind_of
from dubio.table.files import read_table
from dubio.table.score_columns import columns_to_monitor, known_scores, number_columns, of_kinds
from dubio.table.spelling import as_seen
from dubio.workflows.evaluate_labels import without_labels
from dubio.workflows.monitor import Monitor, fitted_of
from dubio.workflows.review import score_for_monitor
from dubio.workflows.review_checks import check_paths, without_shared_images
from dubio.workflows.score import ScoredCases, score_sources
from dubio.workflows.unused_options import OptionUse


def scored_dataset(entry: Entry, seed: int, running: Running, use: OptionUse) -> DataSet | ClassifierSet:
    """Score every split of a data set, and fit the default monitor on its reference."""
    options, scores = entry.options, entry.scores
    check_groups_file(entry.groups)
    given = {REFERENCE: entry.reference, TEST: entry.test} if entry.table is None else _splits(entry.table)
    references, test = given.pop(REFERENCE), given.pop(TEST)
    shifts = entry.shifts | given
    refuse_taken_names(shifts)
    sources = {TEST: test} | shifts
    for name, levels in entry.series.items():
        sources |= {level_name(name, number): level for number, level in enumerate(levels)}
    for each in sources.values():
        check_paths(each, [])

    known = score_sources(references, options, scores, running)
    for each in sources.values():
        known = without_shared_images(known, each, options)
    kinds = kinds_to_monitor(options, scores)
    chosen = None if scores is None else number_columns(known.table)
    monitor = Monitor.fit(known.table, scores=chosen, groups=entry.groups, seed=seed, evidence=kinds)
    fitted = fitted_of(monitor)
    assert isinstance(fitted, DefaultMonitor)

    scored = {}
    for name, each in sources.items():
        try:
            scored[name] = score_for_monitor(monitor, each, options, scores, running)
        except AmbiguousInputError:
            # A shift's labels are often another data set's. Any other refusal comes again without them.
            if name == TEST or (table := without_labels(each, options, scores, kinds)) is None:
                raise
            _warn_of_foreign_labels(entry.name, name)
            scored[name] = ScoredCases(table, {}, from_outputs=True)
    use.note(options, running, known, *scored.values())
    tables = {name: of_kinds(table, kinds) for name, table in _with_own_images(scored, options).items()}
    splits = Splits(
        entry.name,
        of_kinds(known.table, kinds),
        tables[TEST],
        {name: tables[name] for name in shifts},
        {
            name: [tables[level_name(name, number)] for number in range(len(levels))]
            for name, levels in entry.series.items()
        },
    )
    named = [] if scores is None else columns_to_monitor(known.table, scores)
    if is_judged_as_classifier(known.table):
        splits = splits.each(lambda _, table: with_baseline(table))
        return gather_classifier(splits, fitted, _classifier_scores([*splits.splits, *splits.levels], named))
    assert isinstance(fitted, JointMonitor)
    return gather(splits, fitted, _map_scores(fitted, named))


def _warn_of_foreign_labels(dataset: str, shift: str) -> None:
    warn(
        f"{dataset}, {shift}: its labels cannot be matched with the model's classes, so it goes without "
        "them. That is right if they are another data set's. Otherwise number them as the outputs' columns "
        "are, or name the model's classes with ",
        option("names"),
        ".",
    )


def _classifier_scores(tables: list[pd.DataFrame], named: list[str]) -> list[str]:
    """The baseline and those that the user named, or else all that any split has, read or not."""
    found = [name for table in tables for name in known_scores(table) if table[name].notna().any()]
    chosen = [*named, BASELINE] if named and BASELINE in found else named or found
    return [name for name in dict.fromkeys(chosen) if kind_of(name) == "map"]


def _map_scores(monitor: JointMonitor, named: list[str]) -> list[str]:
    """Those that the monitor reads, in the order that the user named them, on which a mixture depends."""
    read = monitor.aspects["map"].scores if "map" in monitor.aspects else []
    return [name for name in dict.fromkeys([*named, *read]) if name in read]


def _with_own_images(scored: Mapping[str, ScoredCases], options: ReadOptions) -> dict[str, pd.DataFrame]:
    """Each split's table. Splits whose different cases took one image by their names go without images."""
    tables = {name: split.table for name, split in scored.items()}
    if not options.images or "{source}" in options.images:
        return tables
    takers: dict[Path, dict[str, tuple[Path, ...]]] = defaultdict(dict)
    for name, split in scored.items():
        for case in split.cases.values():
            if case.image:
                takers[case.image][name] = tuple(path.resolve() for path in case.predictions)
    shared = [image for image, predictions in takers.items() if len(set(predictions.values())) > 1]
    if not shared:
        return tables
    sharing = [name for name in scored if any(name in takers[image] for image in shared)]
    warn(
        f"{shared[0]} is paired with different cases of that name, so these splits go without images: "
        f"{listed(sharing)}. Give each source its own folder, as in ",
        option("images", "{source}/../images"),
        ".",
    )
    return tables | {name: of_kinds(tables[name], ("map", "shape")) for name in sharing}


def _splits(path: str) -> dict[str, list[Any]]:
    """The rows of one table, by their column `split`."""
    table = read_table(path, as_written=is_manifest)
    remedy = "Give each row the split reference, test, or the name of its shift."
    if "split" not in table or (table["split"].isna() | (table["split"] == "")).any():
        raise InputError(f"{path}: has no column split, or that column has empty cells. {remedy}")
    names = table["split"].map(lambda name: as_seen(name) if isinstance(name, str) else name)
    splits = {str(name): [rows.drop(columns="split")] for name, rows in table.groupby(names)}
    if lacking := [name for name in (REFERENCE, TEST) if name not in splits]:
        raise InputError(f"{path}: has no split {lacking[0]}, only {listed(splits)}. {remedy}")
    return splits
