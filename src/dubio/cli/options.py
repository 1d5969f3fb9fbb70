"""The flags that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import Field, fields
from pathlib import Path
from typing import Annotated, Any

import typer

from dubio.messages import option
from dubio.sources.options import ReadOptions

_READING = "Reading a source"
_RUNNING = "Running"


Sources = Annotated[
    list[str],
    typer.Argument(
        metavar="SOURCE",
        help="Folders, files or globs of predictions, a classifier's outputs, manifests, or score tables.",
        show_default=False,
    ),
]
Workers = Annotated[
    int | None,
    typer.Option(metavar="N", help="The cores to use. By default, all.", rich_help_panel=_RUNNING),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Score on this Dask cluster.", rich_help_panel=_RUNNING)
]
Scores = Annotated[
    str | None,
    typer.Option(
        metavar="LIST",
        help="Presets (paper, intensity, spatial) and score names, with commas between. "
        "Without --evidence, it leaves out shape and image.",
    ),
]
Groups = Annotated[
    Path | None,
    typer.Option(
        metavar="TABLE", help="Columns case and group: reference cases that share a patient or slide."
    ),
]
Marks = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="TABLE",
        help="marks.csv, or a review's folder. On the reference they stand in for truth, and a review shows "
        "those on new cases. May be repeated.",
    ),
]
Objects = Annotated[
    bool,
    typer.Option("--objects", help="Also judge each object: a number in the mask, or a connected piece."),
]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="Seed for the random numbers.")]
Alpha = Annotated[
    float, typer.Option(metavar="RATE", help="The share of familiar cases that may be flagged.")
]


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command every reading flag. It takes them as `**reading`, fit for `ReadOptions(**reading)`."""
    own = [
        each for each in inspect.signature(command).parameters.values() if each.kind is not each.VAR_KEYWORD
    ]
    parameters = [*own, *map(_reading_flag, fields(ReadOptions))]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _reading_flag(field: Field[Any]) -> inspect.Parameter:
    """The flag of one reading option. Most take text, which `ReadOptions` parses."""
    kind: Any = {"ensemble": bool, "ignore": int | None}.get(field.name, str | None)
    default = str(field.default) if field.name == "background" else field.default
    flag = typer.Option(option(field.name).command_line, rich_help_panel=_READING, **field.metadata)
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, annotation=Annotated[kind, flag], default=default
    )
