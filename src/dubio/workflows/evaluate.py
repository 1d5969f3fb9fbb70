"""From sources to the tables and the page of an evaluation."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from dubio.atomic import write_text
from dubio.errors import InputError
from dubio.evaluation.dataset import REFERENCE, TEST, DataSet, gather
from dubio.evaluation.suite import Entry, as_list, named_shifts, read_suite
from dubio.evaluation.tables import TABLES, evaluate_datasets
from dubio.monitor.density import Recipe
from dubio.report.evaluation import evaluation_page
from dubio.scores import catalog
from dubio.sources.options import ReadOptions
from dubio.table.files import is_table, read_groups, read_table, write_table
from dubio.table.values import listed
from dubio.workflows.outputs import claim
from dubio.workflows.score import Place, ScoredCases, Source, score_sources

PAGE = "evaluation.html"

Sources = Source | Sequence[Source]


def evaluate(
    suite: Place | None = None,
    *,
    reference: Sources | None = None,
    test: Sources | None = None,
    ood: Sources | Mapping[str, Sources] | None = None,
    output: Place | None = None,
    scores: catalog.Selection = None,
    groups: Any = None,
    seed: int = 0,
    kind: str = "auto",
    axes: str | None = None,
    key: str | None = None,
    labels: Place | None = None,
    truth: Place | None = None,
    images: Place | None = None,
    background: int | None = 0,
    ignore: int | None = None,
    spacing: Sequence[float] | None = None,
    dice: str = "macro",
    measure: str = "entropy",
    ensemble: bool = False,
    workers: int | None = None,
    scheduler: Any = None,
) -> dict[str, pd.DataFrame]:
    """Compare every score and monitor against known shifts and against truth.

    Returns the tables by name, `metrics` and `ranks` first. Those that the data do not allow are absent.

    Args:
        suite: A TOML file of several data sets, in place of the next three.
        reference: Ordinary cases, to fit the monitors on.
        test: Other ordinary cases.
        ood: Shifted cases: a source, a list with one for each shift, or a dict from names to sources.
            With `ensemble`, a list holds the members for one shift.
        output: A folder in which to write each table as CSV, and evaluation.html.
        groups: Which reference cases belong together, as in `Monitor.fit`.
        seed: For the resamples and the mixtures.

    The other arguments are those of `dubio.score`. AURC and E-AURC need `truth`, or a `dice` column.
    """
    arguments = locals()
    options = ReadOptions(**{name: arguments[name] for name in ReadOptions.__dataclass_fields__})
    Recipe(seed=seed)
    given = Entry(
        name="data",
        options=options,
        scores=scores,
        groups=groups,
        reference=as_list(reference),
        test=as_list(test),
        shifts=named_shifts(ood, as_list(test), ensemble),
    )
    entries = _entries(suite, given)
    inputs = [suite, *(entry.paths for entry in entries)]
    names = [PAGE, *(f"{name}.csv" for name in TABLES)]
    with nullcontext() if output is None else claim(output, inputs, writes=names) as journal:
        scorer = partial(score_sources, workers=workers, scheduler=scheduler, journal=journal)
        datasets = []
        for entry in entries:
            try:
                datasets.append(_dataset(entry, scorer, seed))
            except InputError as error:
                if suite is None:
                    raise
                raise type(error)(f"{suite}, [datasets.{entry.name}]: {error}") from error
        tables = evaluate_datasets(datasets, seed)
        if output is not None:
            _write(tables, Path(output))
    return tables


def _entries(suite: Place | None, given: Entry) -> list[Entry]:
    if suite is None:
        if not (given.reference and given.test):
            raise InputError("Give both --reference and --test, or a suite's TOML file.")
        return [given]
    if given.reference or given.test or given.shifts:
        raise InputError("Give either a suite's TOML file or --reference, --test and --ood, not both.")
    if not isinstance(suite, str | Path):
        raise InputError("The first argument is a suite's TOML file. Pass sources as reference= and test=.")
    return read_suite(suite, given)


def _dataset(entry: Entry, scorer: Callable[..., ScoredCases], seed: int) -> DataSet:
    def scored(sources: list[Any]) -> pd.DataFrame:
        return scorer(sources, entry.options, scores=entry.scores).table

    if isinstance(entry.groups, str | Path) and is_table(entry.groups):
        read_groups(entry.groups)  # a mistake in it should show before the cases are scored
    sources = {REFERENCE: entry.reference, TEST: entry.test} if entry.table is None else _splits(entry.table)
    reference, test = scored(sources.pop(REFERENCE)), scored(sources.pop(TEST))
    return gather(
        entry.name,
        reference,
        test,
        {name: scored(each) for name, each in (entry.shifts | sources).items()},
        {name: [scored(level) for level in levels] for name, levels in entry.series.items()},
        scores=entry.scores,
        groups=entry.groups,
        seed=seed,
    )


def _splits(path: str) -> dict[str, list[Any]]:
    table = read_table(path)
    remedy = "Give each row the split reference, test, or the name of its shift."
    if "split" not in table or (table["split"].isna() | (table["split"] == "")).any():
        raise InputError(f"{path}: has no column split, or that column has empty cells. {remedy}")
    splits = {str(name): [rows.drop(columns="split")] for name, rows in table.groupby("split")}
    if lacking := [name for name in (REFERENCE, TEST) if name not in splits]:
        raise InputError(f"{path}: has no split {lacking[0]}, only {listed(splits)}. {remedy}")
    return splits


def _write(tables: dict[str, pd.DataFrame], folder: Path) -> None:
    page, is_rerun = evaluation_page(tables), (folder / PAGE).exists()
    for name in TABLES:
        if name in tables:
            write_table(tables[name], folder / f"{name}.csv")
        elif is_rerun:  # an earlier run's table would pass for this one's
            (folder / f"{name}.csv").unlink(missing_ok=True)
    write_text(folder / PAGE, page)
