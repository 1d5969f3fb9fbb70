"""dubio fit"""

from pathlib import Path
from typing import Annotated, Any

import typer

from dubio.cli.invalid import exit_if_invalid
from dubio.cli.options import Groups, Scheduler, Scores, Seed, Sources, Workers, with_reading_flags


@with_reading_flags
def fit(
    sources: Sources,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The monitor to write, as JSON.")
    ],
    method: Annotated[
        str, typer.Option(metavar="default|gmm", help="dubio's own monitor, or the paper's Gaussian mixture.")
    ] = "default",
    scaling: Annotated[
        str, typer.Option(metavar="NAME", help="How scores are scaled: standard, none, quantile or beta.")
    ] = "standard",
    scores: Scores = None,
    groups: Groups = None,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **reading: Any,
) -> None:
    """Learn what ordinary cases look like, and save that as a monitor for dubio review --monitor.

    Give at least 19 cases that the model was not trained on. With --truth, the monitor also estimates Dice.
    """
    from dubio.monitor.density import Recipe
    from dubio.monitor.monitor import Monitor
    from dubio.sources.options import ReadOptions
    from dubio.table.files import read_groups
    from dubio.workflows.outputs import claim
    from dubio.workflows.score import score_sources

    options = ReadOptions(**reading)
    # Mistakes in these should show before the cases are scored.
    Recipe(method, scaling, seed)
    if groups is not None:
        read_groups(groups)
    with claim(output, [sources, groups], writes=()) as journal:
        table = score_sources(
            sources, options, scores=scores, workers=workers, scheduler=scheduler, journal=journal
        ).table
        monitor = Monitor.fit(table, method=method, scaling=scaling, scores=scores, groups=groups, seed=seed)
        monitor.save(output)
    print(f"Wrote {output}: a {monitor}.")
    if monitor.size < (needed := Monitor.cases_needed(0.05)):
        print(f"It can rank cases, but flagging at alpha 0.05 needs {needed} reference cases.")
    exit_if_invalid(table)
