"""dubio fit"""

from pathlib import Path
from typing import Annotated, Any

import typer

from dubio.cli.invalid import exit_if_invalid
from dubio.cli.options import (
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
from dubio.sources.options import ReadOptions, with_objects
from dubio.startup import importing_for_command


@with_reading_flags
def fit(
    sources: Sources,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The monitor to write, as JSON.")
    ],
    method: Annotated[
        str, typer.Option(metavar="default|gmm", help="dubio's own, or the aggregation paper's mixture.")
    ] = "default",
    scaling: Annotated[
        str, typer.Option(metavar="NAME", help="How scores are scaled: standard, none, quantile or beta.")
    ] = "standard",
    scores: Scores = None,
    groups: Groups = None,
    marks: Marks = None,
    seed: Seed = 0,
    objects: Objects = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **reading: Any,
) -> None:
    """Learn what ordinary cases look like, and save that as a monitor for dubio review --monitor.

    Give at least 19 cases that the model was not trained on. With --truth, the monitor also estimates Dice.
    With --truth, --marks or a classifier's labels, it can sign off.
    """
    with importing_for_command():
        from dubio.monitor.density import DensityFitter
        from dubio.run.batch import Running
        from dubio.workflows.fit import fit_to_file

    options, running = ReadOptions(**reading), Running(workers, scheduler)
    options = with_objects(options) if objects else options
    fitter = DensityFitter(method, scaling, seed)
    monitor, table = fit_to_file(
        sources, output, options, running, fitter, scores=scores, groups=groups, marks=marks
    )
    print(f"Wrote {output}: a {monitor}.")
    if monitor.size < (needed := monitor.cases_needed(0.05)):
        print(f"It can rank cases, but flagging at alpha 0.05 needs {needed} reference cases.")
    exit_if_invalid(table)
