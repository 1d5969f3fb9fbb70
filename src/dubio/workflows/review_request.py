"""What a review is asked to do, checked before any case is scored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dubio.monitor.signoff.terms import Terms, terms_of
from dubio.sources.given import Source, Sources, each_source
from dubio.sources.groups import check_groups_file
from dubio.sources.options import Place
from dubio.sources.review_marks import GivenMarks, Marks, each_table, read_marks
from dubio.table.selection import Selection
from dubio.workflows.fail_on import conditions_in
from dubio.workflows.monitor import Monitor
from dubio.workflows.review_by import requested_columns
from dubio.workflows.review_checks import (
    check_paths,
    check_request,
    check_scores_cover,
    warn_of_unused_request,
)
from dubio.workflows.review_signoff import check_sign_off


@dataclass(frozen=True, kw_only=True)
class Request:
    sources: list[Source]
    #: None if no monitor is to be fitted.
    references: list[Source] | None
    saved: Monitor | None
    folder: Path | None
    alpha: float
    groups: Any
    seed: int
    #: None for the usual number, and more if more are flagged.
    pictures: int | None
    scores: Selection
    objects: bool
    terms: Terms | None
    marks: Marks | None
    by: list[str]
    fail_on: list[str]
    #: The inputs as they were given, by their role.
    given: dict[str, list[Any]]


def checked_request(
    source: Sources,
    *,
    reference: Sources | None,
    output: Place | None,
    monitor: Monitor | Place | None = None,
    alpha: float = 0.05,
    groups: Any = None,
    seed: int = 0,
    pictures: int | None = None,
    scores: Selection = None,
    objects: bool = False,
    good: float | None = None,
    risk: float | None = None,
    marks: GivenMarks | None = None,
    by: str | Sequence[str] | None = None,
    fail_on: Sequence[str] = (),
) -> Request:
    """From the arguments that `dubio.review` documents."""
    scores = list(scores) if isinstance(scores, Iterator) else scores
    check_request(reference, monitor, groups, alpha, pictures)
    terms, marked = terms_of(good, risk), read_marks(marks)
    warn_of_unused_request(reference, monitor, output, alpha=alpha, seed=seed, pictures=pictures)
    sources = list(each_source(source))
    references = None if reference is None else list(each_source(reference))
    check_paths(sources, references or [])
    check_groups_file(groups)
    has_monitor = reference is not None or monitor is not None
    saved = monitor if isinstance(monitor, Monitor | None) else Monitor.load(monitor)
    check_scores_cover(saved, scores)
    check_sign_off(terms, marked, references, saved)
    return Request(
        sources=sources,
        references=references,
        saved=saved,
        folder=None if output is None else Path(output).expanduser(),
        alpha=alpha,
        groups=groups,
        seed=seed,
        pictures=pictures,
        scores=scores,
        objects=objects,
        terms=terms,
        marks=marked,
        by=requested_columns(by, sources, has_monitor=has_monitor, monitored=saved.scores if saved else ()),
        fail_on=conditions_in(fail_on, has_monitor=has_monitor),
        given={
            "sources": sources,
            "reference": references or [],
            "monitor": [] if isinstance(monitor, Monitor | None) else [monitor],
            "groups": [] if groups is None else [groups],
            "marks": each_table(marks),
        },
    )
