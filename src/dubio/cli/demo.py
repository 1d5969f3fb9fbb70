"""dubio demo"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from dubio.cli.options import Seed
from dubio.cli.summary import print_review
from dubio.startup import importing_for_command


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the review and its inputs.")
    ] = Path("dubio-demo"),
    seed: Seed = 0,
) -> None:
    """Review a small model's predictions on synthetic micrographs. Needs no download.

    Draws nuclei and a bead, trains five pixel classifiers, and predicts on new images.

    Some are blurred, dim or full of debris, and one prediction is confidently wrong.

    The predictions stay, for trying other commands.
    """
    with importing_for_command():
        from dubio.demo.folders import NAMES_FILE, write_inputs
        from dubio.progress import log
        from dubio.run.batch import Running
        from dubio.sources.options import ReadOptions
        from dubio.workflows.review import run_review

    write_inputs(output, seed)
    new, reference = (str(output / name / "predictions") for name in ("new", "reference"))
    truth, images = "{source}/../truth", "{source}/../images"
    names = str(output / NAMES_FILE)
    log.info("Reviewing.")
    options = ReadOptions(truth=truth, images=images, names=names)
    found = run_review(new, options, Running(), reference=reference, output=output, seed=seed)
    print()
    print_review(found)
    print("\nThe images are synthetic. This command makes the same review from their predictions:\n")
    first = ["dubio", "review", new, "--reference", reference]
    seeded = ["--seed", str(seed)] if seed else []
    second = ["--truth", truth, "--images", images, "--names", names, *seeded, "-o", str(output)]
    print(f"  {shlex.join(first)} \\\n    {shlex.join(second)}")
