"""dubio review"""

from pathlib import Path
from typing import Annotated, Any

import typer

from dubio.cli.invalid import SOME_INVALID, exit_if_invalid
from dubio.cli.options import (
    Alpha,
    Groups,
    Objects,
    Scheduler,
    Scores,
    Seed,
    Sources,
    Workers,
    with_reading_flags,
)
from dubio.cli.summary import print_review
from dubio.sources.options import ReadOptions


@with_reading_flags
def review(
    sources: Sources,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="DIR", help="The folder for the tables, report.html and monitor.json."
        ),
    ],
    reference: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SOURCE",
            help="Predictions for ordinary cases that the model was not trained on. May be repeated.",
        ),
    ] = None,
    monitor: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A saved monitor, in place of a reference.")
    ] = None,
    alpha: Alpha = 0.05,
    groups: Groups = None,
    seed: Seed = 0,
    pictures: Annotated[
        int, typer.Option(metavar="N", help="How many of the top cases the report pictures; 0 for none.")
    ] = 100,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="Flags and drift for each site, date or other value. May be repeated."
        ),
    ] = None,
    scores: Scores = None,
    objects: Objects = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **reading: Any,
) -> None:
    """Rank cases by how soon a person should look, and flag those unlike the reference.

    With neither --reference nor --monitor it ranks but cannot flag.

    Run the same command again to score only the cases that are new or changed.
    """
    from dubio.run.batch import Running
    from dubio.workflows.review import run_review

    found = run_review(
        sources,
        ReadOptions(**reading),
        Running(workers, scheduler),
        reference=reference or None,
        monitor=monitor,
        output=output,
        alpha=alpha,
        groups=groups,
        seed=seed,
        pictures=pictures,
        scores=scores,
        objects=objects,
        by=by,
    )
    print_review(found)
    exit_if_invalid(found.table)
    if found.lost:
        raise typer.Exit(SOME_INVALID)
