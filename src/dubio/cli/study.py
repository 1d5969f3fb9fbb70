"""dubio study"""

from pathlib import Path
from typing import Annotated

import typer

from dubio.cli.options import Seed
from dubio.cli.train import Ood, Shifted, Test


def study(
    study: Annotated[str, typer.Argument(help="A built-in name, such as latent-dimension, or a TOML file.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")],
    data: Annotated[
        str | None, typer.Option(metavar="PATH", help="Training images, as for dubio train.")
    ] = None,
    scale: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="small (tiny networks), features (a frozen backbone's, on a CPU), or paper (for a GPU).",
        ),
    ] = "small",
    recipe: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Vary this recipe, not the study's own. May be repeated."),
    ] = None,
    seed: Seed = 0,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="How many seeds, from --seed up.")
    ] = None,
    test: Test = None,
    ood: Ood = None,
    shifted: Shifted = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count the runs, estimate their time, and write nothing.")
    ] = False,
) -> None:
    """Train variants of a recipe over several seeds, and compare them. Run it again to resume."""
    from dubio.nn.studies.study import run_study

    text = run_study(
        study,
        data,
        output,
        scale=scale,
        seed=seed,
        seeds=seeds,
        recipes=recipe or (),
        test=test,
        ood=ood or (),
        shifted=shifted or (),
        dry_run=dry_run,
    )
    print(text if dry_run else f"{text}\nWrote the tables and plots to {output}")
