"""dubio predict"""

from pathlib import Path
from typing import Annotated

import typer

from dubio.cli.invalid import SOME_INVALID


def predict(
    model: Annotated[Path, typer.Argument(help="A folder written by dubio train.")],
    images: Annotated[
        Path, typer.Argument(help="A folder of images, or for a classifier an npz with `images`.")
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="OUT", help="A table for a classifier; a folder for a segmenter."
        ),
    ],
    embeddings: Annotated[
        bool, typer.Option("--embeddings", help="Add a classifier's backbone features, for the monitor.")
    ] = False,
) -> None:
    """Predict with a trained model, and give the uncertainty of each case."""
    from dubio.nn.predicting import predict_files

    if predict_files(model, images, output, embeddings=embeddings):
        raise typer.Exit(SOME_INVALID)
