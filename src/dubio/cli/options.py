"""The flags that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

_READING = "Reading a source"
_RUNNING = "Running"


def _reading(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=_READING)


Sources = Annotated[
    list[str],
    typer.Argument(
        metavar="SOURCE",
        help="Folders, files or globs of predictions, manifests, or score tables.",
        show_default=False,
    ),
]
Kind = Annotated[str, _reading("NAME", "What the values are: auto, probabilities, logits or uncertainty.")]
Axes = Annotated[str | None, _reading("SCZYX", "Order of the axes: sample, class, depth, row, column.")]
Key = Annotated[str | None, _reading("NAME", "The array inside an npz, HDF5, Zarr or safetensors file.")]
Labels = Annotated[str | None, _reading("DIR", "Predicted masks, paired by case name.")]
Truth = Annotated[
    str | None,
    _reading("DIR", "True masks, for Dice. {source} is each SOURCE's folder: '{source}/../truth'."),
]
Images = Annotated[str | None, _reading("DIR", "Raw images, for the report.")]
Background = Annotated[str, _reading("N|none", "The background class.")]
Ignore = Annotated[int | None, _reading("N", "A label to leave out.")]
Spacing = Annotated[str | None, _reading("Z,Y,X", "Voxel size, where the files have none.")]
Dice = Annotated[str, _reading("macro|micro", "How Dice is averaged over classes.")]
Measure = Annotated[
    str, _reading("NAME", "Per-pixel measure: entropy, expected_entropy, mutual_information, msp or margin.")
]
Ensemble = Annotated[
    bool,
    typer.Option(
        "--ensemble",
        help="The SOURCEs are members of one ensemble, not more cases.",
        rich_help_panel=_READING,
    ),
]
Workers = Annotated[
    int | None,
    typer.Option(metavar="N", help="Threads. By default, all usable cores.", rich_help_panel=_RUNNING),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Score on this Dask cluster.", rich_help_panel=_RUNNING)
]
Scores = Annotated[
    str | None,
    typer.Option(
        metavar="LIST", help="Presets (paper, intensity, spatial) and score names, with commas between."
    ),
]
Groups = Annotated[
    Path | None,
    typer.Option(
        metavar="TABLE", help="Columns case and group: reference cases that share a patient or slide."
    ),
]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="Seed for the random numbers.")]
Alpha = Annotated[
    float, typer.Option(metavar="RATE", help="The share of familiar cases that may be flagged.")
]

_READING_FLAGS = {
    "kind": (Kind, "auto"),
    "axes": (Axes, None),
    "key": (Key, None),
    "labels": (Labels, None),
    "truth": (Truth, None),
    "images": (Images, None),
    "background": (Background, "0"),
    "ignore": (Ignore, None),
    "spacing": (Spacing, None),
    "dice": (Dice, "macro"),
    "measure": (Measure, "entropy"),
    "ensemble": (Ensemble, False),
}


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command every reading flag. It takes them as `**reading`, fit for `ReadOptions(**reading)`."""
    own = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
    flags = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
        for name, (annotation, default) in _READING_FLAGS.items()
    ]
    command.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *flags)}
    return command
