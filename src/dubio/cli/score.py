"""dubio score"""

from pathlib import Path
from typing import Annotated, Any

import typer

from dubio.cli.invalid import exit_if_invalid
from dubio.cli.options import Scheduler, Scores, Sources, Workers, with_reading_flags
from dubio.run.helpers import head_start
from dubio.sources.options import ReadOptions
from dubio.startup import importing_for_command


@with_reading_flags
def score(
    sources: Sources,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="TABLE", help="The table to write: .csv, .tsv or .parquet."),
    ],
    scores: Scores = None,
    level: Annotated[
        str, typer.Option(metavar="case|structure|object", help="What each row stands for.")
    ] = "case",
    workers: Workers = None,
    scheduler: Scheduler = None,
    **reading: Any,
) -> None:
    """Write a table of uncertainty scores and other evidence, one row for each case, structure or object.

    Run the same command again to score only the cases that are new or changed.
    """
    with head_start(sources, workers) as helpers:
        with importing_for_command():
            from dubio.run.batch import Running
            from dubio.workflows.score import score_to_file

        running = Running(workers, scheduler, helpers=helpers)
        table, rows = score_to_file(sources, output, ReadOptions(**reading), scores, running, level)
    print(f"Wrote {output}: {rows} {level}{'' if rows == 1 else 's'}.")
    exit_if_invalid(table)
