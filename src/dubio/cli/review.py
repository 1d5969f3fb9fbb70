"""dubio review"""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from dubio.cli.invalid import SOME_INVALID, name_invalid
from dubio.cli.options import (
    Alpha,
    Groups,
    Marks,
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
from dubio.startup import importing_for_command

CONDITION_HOLDS = 4


@with_reading_flags
def review(
    sources: Sources,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="DIR", help="The folder for the report, the tables and the monitor."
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
        int | None,
        typer.Option(
            metavar="N",
            help="The most cases that the report pictures, flagged ones first; 0 for none. "
            "By default 100, or all that are flagged if those are more; of a classifier's, all that fit.",
        ),
    ] = None,
    good: Annotated[
        float | None, typer.Option(metavar="DICE", help="Sign off: the lowest Dice of a good case.")
    ] = None,
    risk: Annotated[
        float | None,
        typer.Option(
            metavar="RATE",
            help="Sign off: the share of accepted cases that may be bad, or for a classifier wrong. "
            "With --good, 0.05 by default.",
        ),
    ] = None,
    marks: Marks = None,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(metavar="flagged|drift", help="Exit with 4 if this holds. May be repeated."),
    ] = None,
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

    With --good or --risk it also says which cases can be accepted unseen.

    Run the same command again to score only the cases that are new or changed.
    """
    with importing_for_command():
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
        good=good,
        risk=risk,
        marks=marks,
        by=by,
        fail_on=fail_on or (),
    )
    print_review(found)
    has_invalid = name_invalid(found.table)
    if held := [name for name, holds in found.fail_on.items() if holds]:
        flags = " ".join(f"--fail-on {name}" for name in held)
        print(f"Exit code {CONDITION_HOLDS}, as {flags} asks.", file=sys.stderr)
        raise typer.Exit(CONDITION_HOLDS)
    if has_invalid or found.lost:
        raise typer.Exit(SOME_INVALID)
