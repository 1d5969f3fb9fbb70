"""From a review's folder back to its table, its reading options and its cases' files. Nothing is scored."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from dubio.cases.resolve import resolve
from dubio.cases.resolved import ResolvedCase
from dubio.cases.source_checks import settle_sources
from dubio.errors import InputError, add_advice, wording
from dubio.messages import Message, message
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import Place, ReadOptions
from dubio.table.classifier import is_classifier_table
from dubio.table.values import is_ok
from dubio.workflows.changes import change_in
from dubio.workflows.relocate import (
    Found,
    anchored,
    anchored_options,
    find_again,
    home_of,
    is_score_table,
    is_there,
    reference_cases,
)
from dubio.workflows.review_folder import TABLE
from dubio.workflows.stored_review import options_of, read_review, read_summary

PUT_BACK = "Put back what the review read, or run the review again."


@dataclass(frozen=True, kw_only=True)
class Reopened:
    """A finished review. The paths of its inputs are absolute."""

    folder: Path
    #: review.csv, in the order of review.
    table: pd.DataFrame
    summary: dict[str, Any]
    options: ReadOptions
    #: The folders, files, globs and manifests that are still there.
    sources: list[str]
    #: Each valid case is in one of these two: with its files, or with why it has none.
    cases: dict[str, CaseFiles]
    lost: dict[str, Message]
    #: Those of `cases` whose truth has gone.
    without_truth: set[str]
    #: The reference's folders, files, globs and tables, and a search for the cases that they still hold.
    references: list[str]
    reference_cases: Callable[[], list[CaseFiles]]

    @contextmanager
    def resolved(self, name: str) -> Iterator[ResolvedCase]:
        """A valid case with its files open. It is refused if they have gone, or changed since the review."""
        with resolve(self.files_of(name), self.options) as case:
            self.refuse_a_change(name, case)
            yield case

    def files_of(self, name: str) -> CaseFiles:
        if name in self.lost:
            raise InputError(self.lost[name])
        return self.cases[name]

    def refuse_a_change(self, name: str, case: ResolvedCase) -> None:
        files = self.cases[name]
        if change := change_in(case, self.table[self.table["case"] == name].iloc[0]):
            read = dict.fromkeys(filter(None, (*files.predictions, files.labels)))
            raise InputError(
                f"has changed since the review ({change}). {PUT_BACK}", file=" or ".join(map(str, read))
            )


def reopen(folder: Place) -> Reopened:
    """The review in a folder, from any working folder."""
    folder = Path(folder).expanduser()
    summary, inputs = read_summary(folder)
    table = read_review(folder)
    if is_classifier_table(table):
        raise InputError(
            f"{folder}: is the review of a classifier, which makes no masks to export. "
            f"Its ranked cases are in {TABLE}, and dubio serve shows their images."
        )
    given = [source for source in inputs.sources if source is not None]
    home = home_of(Path(inputs.folder), given, folder)
    present = [source for source in given if is_there(source, home)]
    gone = [anchored(source, home) for source in given if source not in present]
    sources = [source for source in present if not is_score_table(anchored(source, home))]
    options = options_of(inputs, folder)
    if gone and (options.ensemble or not sources):
        raise InputError(f"{gone[0]}: the review read it, and it is no longer there. {PUT_BACK}")
    if not sources:
        raise InputError(
            f"{folder}: is a review of score tables or of tables in memory, which lead to no masks or maps. "
            "Run dubio review on the predictions themselves, or on the file of their manifest."
        )
    settled = _settled(sources, options, home, set(table["case"][~is_ok(table)]))
    found = {case.name: case for case in settled.cases}
    references = [source for source in inputs.reference if source is not None]
    cases, lost, without_truth = {}, {}, set()
    for row in table[is_ok(table)].filter(["case", "source", "dice"]).to_dict("records"):
        name = row["case"]
        if name in found and not found[name].problem:
            cases[name] = case = found[name]
            had_truth = pd.notna(row.get("dice")) or case.predictions in settled.without_truth
            if had_truth and case.truth is None:
                without_truth.add(name)
        elif name in found:
            lost[name] = message(found[name].problem, " It was valid in the review. ", PUT_BACK)
        elif row.get("source") in (*sources, *(set(given) - set(present))):
            place = anchored(row["source"], home)
            lost[name] = message(f"{place}: the prediction for {name} is no longer there. {PUT_BACK}")
        else:
            lost[name] = message(
                f"none of the review's sources has a prediction for {name}. If it came from a score table, "
                f"review the predictions themselves. {PUT_BACK}"
            )
    return Reopened(
        folder=folder,
        table=table,
        summary=summary,
        options=anchored_options(options, home, sources[0]),
        sources=[anchored(source, home) for source in sources],
        cases=cases,
        lost=lost,
        without_truth=without_truth,
        references=[anchored(source, home) for source in references],
        reference_cases=partial(reference_cases, references, options, home),
    )


def _settled(sources: list[str], options: ReadOptions, home: Path, invalid: Collection[str]) -> Found:
    try:
        found = find_again(sources, options, home, invalid)
        return found._replace(cases=settle_sources(found.cases, anchored_options(options, home, sources[0])))
    except InputError as error:
        add_advice(error, PUT_BACK)
        raise InputError("The review's inputs have moved or changed. ", wording(error)) from None
