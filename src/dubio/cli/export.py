"""dubio export"""

from pathlib import Path
from typing import Annotated

import typer

from dubio.cli.invalid import SOME_INVALID, name_invalid
from dubio.messages import counted
from dubio.startup import importing_for_command


def export(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The folder that dubio review wrote.", show_default=False)
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="The folder for the files and export.csv.")
    ],
    top: Annotated[int | None, typer.Option(metavar="N", help="The first N valid cases, by rank.")] = None,
    marked: Annotated[
        str | None, typer.Option(metavar="rejected", help="The cases that a reviewer rejected.")
    ] = None,
    marks: Annotated[
        list[Path] | None,
        typer.Option(metavar="TABLE", help="Reviewers' marks, in place of those in DIR. May be repeated."),
    ] = None,
) -> None:
    """Write reviewed cases' masks and uncertainty maps for 3D Slicer, ITK-SNAP, napari or QGIS.

    By default it takes the cases that a sign-off leaves to review, else the flagged ones, else the top 20.
    """
    with importing_for_command():
        from dubio.workflows.export import EXPORT, export_review

    table = export_review(folder, output, top=top, marked=marked, marks=marks or ())
    print(f"Wrote {output / EXPORT} and the files of {counted(int((table['status'] == 'ok').sum()))}.")
    if name_invalid(table, "exported"):
        raise typer.Exit(SOME_INVALID)
