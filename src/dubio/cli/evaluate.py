"""dubio evaluate"""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from dubio.cli.invalid import SOME_INVALID
from dubio.cli.options import Groups, Scheduler, Scores, Seed, Workers, with_reading_flags
from dubio.startup import importing_for_command


def _sources(text: str) -> Any:
    return typer.Option(metavar="SOURCE", help=text, show_default=False)


@with_reading_flags
def evaluate(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the tables and the page.")
    ],
    suite: Annotated[
        Path | None,
        typer.Argument(metavar="SUITE.toml", help="Several data sets to compare over.", show_default=False),
    ] = None,
    reference: Annotated[list[str] | None, _sources("Ordinary cases, to fit the monitors on.")] = None,
    test: Annotated[list[str] | None, _sources("Other ordinary cases.")] = None,
    ood: Annotated[list[str] | None, _sources("Shifted cases. Repeat it for each kind of shift.")] = None,
    scores: Scores = None,
    groups: Groups = None,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **reading: Any,
) -> None:
    """Find out which score works for your data.

    With --ood, it measures how well each score, monitor and kind of evidence tells shifted cases apart.

    With --truth, it measures how well each puts the worst predictions first.

    For a classifier's outputs with labels, it measures that too, and accuracy and calibration.
    """
    with importing_for_command():
        from dubio.evaluation.answer import answer
        from dubio.evaluation.models import joined_parts
        from dubio.run.batch import Running
        from dubio.sources.options import read_options
        from dubio.workflows.evaluate import given_entry, pages_of, run_evaluation

    given = given_entry(reference, test, ood, read_options(reading), scores, groups)
    parts = run_evaluation(suite, given, output, seed, Running(workers, scheduler))
    for models, part in parts.items():
        if len(parts) > 1:
            print(f"Of the {models} ({', '.join(part['cases']['dataset'].unique())}), ranked by themselves:")
        for finding in answer(part):
            print(finding)
    tables, pages = joined_parts(parts), [str(output / page) for page in pages_of(parts).values()]
    print(f"Wrote {', '.join(pages)} and {len(tables)} tables beside {'it' if len(pages) == 1 else 'them'}.")
    if "invalid" in tables:
        first = tables["invalid"].iloc[0]
        print(
            f"Invalid cases left out: {len(tables['invalid'])}, listed in {output / 'invalid.csv'}. "
            f"The first is {first['case']}: {first['note']}",
            file=sys.stderr,
        )
        raise typer.Exit(SOME_INVALID)
