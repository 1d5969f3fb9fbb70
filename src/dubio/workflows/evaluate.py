"""From sources to the tables and the page of an evaluation."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from dubio.atomic import write_text
from dubio.errors import InputError, within
from dubio.evaluation.classifiers.dataset import ClassifierSet
from dubio.evaluation.classifiers.tables import evaluate_classifiers
from dubio.evaluation.collector import TABLES
from dubio.evaluation.dataset import DataSet
from dubio.evaluation.entries import Entry, as_list, named_shifts
from dubio.evaluation.models import CLASSIFIERS, SEGMENTERS, Parts, joined_parts
from dubio.evaluation.remarks import each_once
from dubio.evaluation.tables import evaluate_datasets
from dubio.messages import message, option
from dubio.monitor.density import DensityFitter
from dubio.report.evaluation import evaluation_page
from dubio.run.batch import Running
from dubio.sources.given import Sources
from dubio.sources.options import Place, Reading, ReadOptions, read_options, with_reading_keywords
from dubio.table.files import write_table
from dubio.table.kept import without_listed
from dubio.table.selection import Selection
from dubio.workflows.evaluate_splits import scored_dataset
from dubio.workflows.outputs import claim_folder, first_columns, replacing_and_keeping
from dubio.workflows.unused_options import OptionUse

PAGE = "evaluation.html"
#: For the classifiers of a suite that has segmenters too.
SECOND_PAGE = "evaluation-classifiers.html"


@with_reading_keywords
def evaluate(
    suite: Place | None = None,
    *,
    reference: Sources | None = None,
    test: Sources | None = None,
    ood: Sources | Mapping[str, Sources] | None = None,
    output: Place | None = None,
    scores: Selection = None,
    groups: Any = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: Any = None,
    **reading: Unpack[Reading],
) -> dict[str, pd.DataFrame]:
    """Compare every score, monitor and kind of evidence against known shifts and against truth.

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
    A classifier's need labels, which also give the tables `accuracy` and `reliability`.
    Classifiers and segmenters in one suite are ranked apart, as the column `models` then says.
    """
    given = given_entry(reference, test, ood, read_options(reading), scores, groups)
    return joined_parts(run_evaluation(suite, given, output, seed, Running(workers, scheduler)))


def given_entry(
    reference: Sources | None,
    test: Sources | None,
    ood: Sources | Mapping[str, Sources] | None,
    options: ReadOptions,
    scores: Selection,
    groups: Any,
) -> Entry:
    """The data set that the arguments give. With a suite it has only the options for all of them."""
    return Entry(
        name="data",
        options=options,
        scores=list(scores) if isinstance(scores, Iterator) else scores,
        groups=groups,
        reference=as_list(reference),
        test=as_list(test),
        shifts=named_shifts(ood, as_list(test), options.ensemble),
    )


def run_evaluation(
    suite: Place | None, given: Entry, output: Place | None, seed: int, running: Running
) -> Parts:
    """`evaluate`, with the tables of each kind of model apart."""
    fitter = DensityFitter(seed=seed)
    entries = _entries(suite, given)
    output = None if output is None else Path(output).expanduser()
    inputs = [suite, *([*entry.paths, entry.options.names] for entry in entries)]
    writes = [PAGE, SECOND_PAGE, *(f"{name}.csv" for name in TABLES)]
    with each_once(), nullcontext() if output is None else claim_folder(output, inputs, writes) as journal:
        segmenters: list[DataSet] = []
        classifiers: list[ClassifierSet] = []
        use = OptionUse()
        for entry in entries:
            with nullcontext() if suite is None else within(f"{suite}, [datasets.{entry.name}]"):
                data = scored_dataset(entry, fitter.seed, replace(running, journal=journal), use)
            if isinstance(data, ClassifierSet):
                classifiers.append(data)
            else:
                segmenters.append(data)
        use.warn()
        parts = {SEGMENTERS: evaluate_datasets(segmenters, seed)} if segmenters else {}
        parts |= {CLASSIFIERS: evaluate_classifiers(classifiers, seed)} if classifiers else {}
        if output is not None:
            _write(parts, output)
    return parts


def pages_of(parts: Parts) -> dict[str, str]:
    """The name of each part's page."""
    return dict(zip(parts, (PAGE, SECOND_PAGE), strict=False))


def _entries(suite: Place | None, given: Entry) -> list[Entry]:
    """The one data set that the arguments give, or those of the suite."""
    reference, test = option("reference"), option("test")
    if suite is None:
        if not (given.reference and given.test):
            raise InputError("Give both ", reference, " and ", test, ", or a suite's TOML file.")
        return [given]
    if given.reference or given.test or given.shifts:
        sources = message(reference, ", ", test, " and ", option("ood"))
        raise InputError("Give either a suite's TOML file or ", sources, ", not both.")
    if not isinstance(suite, str | Path):
        raise InputError("The first argument is a suite's TOML file. Pass sources as reference= and test=.")
    from dubio.evaluation.suite import read_suite  # which loads pydantic

    return read_suite(Path(suite).expanduser(), given)


def _write(parts: Parts, folder: Path) -> None:
    """Replace the earlier evaluation as a whole. Any table left of it would pass for this one's."""
    tables, names, pages = joined_parts(parts), pages_of(parts), {}
    for models, part in parts.items():
        others = {other: name for other, name in names.items() if other != models}
        pages[names[models]] = evaluation_page(part | {"cases": without_listed(part["cases"])}, others)
    files = [file for name in TABLES if (file := folder / f"{name}.csv").is_file()]
    ours = [file.name for file in files if first_columns(file)[:1] in (["dataset"], ["metric"])]
    foreign = [file.name for file in files if file.stem in tables and file.name not in ours]
    second = [SECOND_PAGE] if (folder / SECOND_PAGE).is_file() else []
    earlier = ours + second if (folder / PAGE).exists() else []
    with replacing_and_keeping(folder, "evaluation", removing=earlier, keeping=foreign) as draft:
        for name, table in tables.items():
            write_table(table, draft / f"{name}.csv")
        for name, page in pages.items():
            write_text(draft / name, page)
