"""dubio train"""

from pathlib import Path
from typing import Annotated

import typer

from dubio.cli.options import Seed

Data = Annotated[
    str,
    typer.Option(
        metavar="PATH",
        help="A folder for each class, an npz with `images` and `labels`, or a torchvision data set's name.",
    ),
]
Test = Annotated[str | None, typer.Option(metavar="PATH", help="Labelled familiar images to measure on.")]
Ood = Annotated[
    list[str] | None,
    typer.Option(metavar="SET", help="Other classes: a path, a name, oodom or oodom:SET. May be repeated."),
]
Shifted = Annotated[
    list[str] | None,
    typer.Option(metavar="SET", help="The same classes under a shift: a path, or cmnist. May be repeated."),
]


def train(
    recipe: Annotated[
        str,
        typer.Argument(
            help="A built-in name, such as due-pretrained for photos or unet-small for masks, or a TOML file."
        ),
    ],
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The folder to write.")],
    seed: Seed = 0,
    devices: Annotated[
        int,
        typer.Option(metavar="N", min=1, help="GPUs to share each batch among; without any, CPU processes."),
    ] = 1,
    test: Test = None,
    ood: Ood = None,
    shifted: Shifted = None,
) -> None:
    """Train a model that gives its uncertainty in one pass. Run it again to resume.

    For a segmenter, --data is a folder with images/ and truth/.
    """
    import dubio.nn

    dubio.nn.train(
        recipe, data, output, seed=seed, devices=devices, test=test, ood=ood or (), shifted=shifted or ()
    )
    print(f"Wrote the model to {output}")
