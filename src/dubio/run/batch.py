"""Scores a list of cases: those in the journal are recalled, and the others run here or on a cluster."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dubio.errors import InputError
from dubio.evidence.embedding import check_encoder
from dubio.messages import option
from dubio.progress import log, progress
from dubio.run.helpers import Helper, end_helpers
from dubio.run.journal import Journal
from dubio.run.one_case import CaseResult
from dubio.run.processes import are_many_and_small, run_with_helpers
from dubio.run.threads import Finished, run_on_threads
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ReadOptions
from dubio.table.selection import Selection, select_all


@dataclass(frozen=True)
class Running:
    """Where cases are scored, and where their results are kept for a later run."""

    #: How many cases run at once, or None to choose it.
    workers: int | None = None
    #: A Dask client, or a scheduler's address.
    scheduler: Any = None
    journal: Path | None = None
    #: Processes that were started in case they are needed.
    helpers: list[Helper] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.workers is not None and (not hasattr(self.workers, "__index__") or self.workers < 1):
            raise InputError(option("workers", self.workers), ": give a whole number, 1 or more.")


def score_cases(
    cases: Sequence[CaseFiles], options: ReadOptions, scores: Selection, running: Running
) -> list[CaseResult]:
    """A result for each case, in their order."""
    # Nothing tells whether a user's function has changed since the last run.
    is_resumable = not any(score.function for score in select_all(scores))
    weights = check_encoder(options.encoder) if options.encoder else ""
    with ExitStack() as stack:
        journal = None
        results: list[Any] = [None] * len(cases)
        if running.journal is not None and is_resumable:
            journal = stack.enter_context(closing(Journal(running.journal, options, scores, weights)))
            stamps = [journal.stamp(case) for case in cases]
            results = [journal.recall(stamp) for stamp in stamps]
        if recalled := sum(result is not None for result in results):
            log.info(f"Resuming: {recalled} of {len(cases)} cases are already scored.")
        advance = stack.enter_context(progress("Scoring", len(cases) - recalled))

        def unscored() -> tuple[list[CaseFiles], Finished]:
            """The cases that have no result yet, and where each one's goes."""
            left = [index for index, result in enumerate(results) if result is None]

            def finished(position: int, result: CaseResult) -> None:
                results[left[position]] = result
                if journal is not None:
                    journal.record(stamps[left[position]], result)
                advance(1)

            return [cases[index] for index in left], finished

        todo, finished = unscored()
        if running.scheduler is None and are_many_and_small(todo, options, scores):
            run_with_helpers(todo, options, scores, finished, running.workers, running.helpers)
            todo, finished = unscored()
        end_helpers(running.helpers)
        if running.scheduler is None:
            run_on_threads(todo, options, scores, finished, running.workers)
        elif todo:
            from dubio.run.cluster import run_on_cluster

            run_on_cluster(todo, options, scores, finished, running.scheduler)
    return results
