"""The reading options. Their flags, their keywords and their keys in a suite all come from here."""

import inspect
import math
import operator
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeAlias, TypedDict, TypeVar

from dubio.errors import InputError
from dubio.maps.axes import parse_axes
from dubio.maps.kinds import FINISHED, check_kind
from dubio.maps.measures import MEASURES
from dubio.messages import option
from dubio.sources.truth_map import TruthMap, parse_truth_map
from dubio.table.evidence import parse_kinds

Place: TypeAlias = str | os.PathLike[str]
Function = TypeVar("Function", bound=Callable[..., Any])

#: The options that name where each case's other files lie.
PARTNER_OPTIONS = ("labels", "truth", "images")
#: What each option that holds a path takes.
_PATHS = {
    **dict.fromkeys(PARTNER_OPTIONS, "the path of a folder. For arrays in memory use dubio.aggregate"),
    "names": "the path of a table of label and name, or of a dataset.json",
    "encoder": "a model's name, or the path of its folder",
}
#: As `nodata`: every pixel has data, whatever a file's tag says.
NO_MARK = "none"


def _field(default: object, metavar: str | None, text: str) -> Any:
    return field(default=default, metadata={"metavar": metavar, "help": text})


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a source, checked. Each option may also be given as text."""

    kind: str = _field(
        "auto",
        "NAME",
        "What the values are: auto, probabilities, logits, scores, uncertainty, confidence or masks.",
    )
    axes: str | None = _field(None, "NSCZYX", "Order of the axes: case, sample, class, depth, row, column.")
    key: str | None = _field(None, "NAME", "The array inside an npz, HDF5, Zarr or safetensors file.")
    scale: float | None = _field(None, "N", "The stored value that means 1, such as 100 for percentages.")
    nodata: float | str | None = _field(
        None,
        "VALUE|none",
        "Leave out the pixels with this value, or nan. With none, a file's tag is not used.",
    )
    labels: str | None = _field(None, "DIR", "Predicted masks, paired by case name.")
    truth: str | None = _field(
        None, "DIR", "True masks, for Dice. {source} is each SOURCE's folder: '{source}/../truth'."
    )
    truth_map: TruthMap | None = _field(  # noqa: RUF009 (it is a field)
        None, "4=3,0=ignore", "Renumber the truth. -1 lowers every label by one, and ignores 0."
    )
    images: str | None = _field(None, "DIR", "Raw images, as evidence and for the report.")
    names: str | None = _field(
        None, "FILE", "Class names: a table of label, name and optionally colour, a list, or a dataset.json."
    )
    background: int | None = _field(0, "N|none", "The background class.")
    ignore: int | None = _field(None, "N", "A label to leave out.")
    spacing: tuple[float, ...] | None = _field(None, "Z,Y,X", "Voxel size in mm, where the files have none.")
    dice: str = _field("macro", "macro|micro", "How Dice is averaged over classes.")
    measure: str = _field(
        "entropy", "NAME", "Per-pixel measure: entropy, expected_entropy, mutual_information, msp or margin."
    )
    ensemble: bool = _field(False, None, "The SOURCEs are members of one ensemble, not more cases.")
    evidence: tuple[str, ...] | None = _field(
        None, "LIST", "Kinds to use: map, shape, image, embedding. By default, all that the inputs allow."
    )
    encoder: str | None = _field(
        None, "NAME", "A timm or Hugging Face model, or its folder, to embed the images with."
    )

    def __post_init__(self) -> None:
        check_kind(self.kind)
        for name, choices in (("dice", ("macro", "micro")), ("measure", MEASURES)):
            if (value := getattr(self, name)) not in choices:
                raise InputError(option(name, value), f": choose one of {', '.join(choices)}.")
        for name, value in list(vars(self).items()):
            if value is not None:
                object.__setattr__(self, name, _parsed(name, value))
        if self.encoder and self.evidence and "embedding" not in self.evidence:
            raise InputError(
                option("encoder"), " gives the kind embedding. Add that to ", option("evidence"), "."
            )
        kind, measures = option("kind", self.kind), ("entropy", "msp" if self.kind == "confidence" else "")
        if self.kind in FINISHED and (self.ensemble or self.measure not in measures):
            needy = option("ensemble", True) if self.ensemble else option("measure")
            raise InputError(needy, " needs probabilities or logits, but ", kind, " reads finished maps.")
        if self.scale is not None and self.kind in ("masks", "scores"):
            raise InputError(option("scale"), " means nothing with ", kind, ". Leave it out.")


class ObjectOptions(ReadOptions):
    """The same options, for a run that also measures each object."""


def with_objects(options: ReadOptions) -> ReadOptions:
    return ObjectOptions(**vars(options))


class Reading(TypedDict, total=False):
    """The same options as Python's callers may give them, for editors and type checkers."""

    kind: str
    axes: str | None
    key: str | None
    scale: float | None
    nodata: float | str | None
    labels: Place | None
    truth: Place | None
    truth_map: str | int | Mapping[int, int | str] | None
    images: Place | None
    names: Place | None
    background: int | None
    ignore: int | None
    spacing: Sequence[float] | None
    dice: str
    measure: str
    ensemble: bool
    evidence: str | Sequence[str] | None
    encoder: Place | None


def with_reading_keywords(function: Function) -> Function:
    """Spell out a function's `**reading` in its signature and at the end of its docstring."""
    signature = inspect.signature(function)
    own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
    keywords, lines = [], ["Reading options:"]
    for each in fields(ReadOptions):
        keyword = inspect.Parameter(each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default)
        keywords.append(keyword.replace(annotation=Reading.__annotations__[each.name]))
        lines.append(f"    {each.name}: {each.metadata['help']}")
    running = list(signature.parameters).index("workers")
    parameters = [*own[:running], *keywords, *own[running:]]
    function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    function.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), "", *lines])
    return function


def read_options(reading: Any) -> ReadOptions:
    """The options in a function's `**reading`, where they may still be text or paths."""
    if unknown := [name for name in reading if name not in Reading.__annotations__]:
        raise TypeError(f"got an unexpected keyword argument {unknown[0]!r}")
    return ReadOptions(**reading)


def parse_label(value: Any, origin: object) -> int | None:
    """A class number, or None. `origin` opens the refusal, and shows the value."""
    if value is None or (isinstance(value, str) and value.strip().lower() == "none"):
        return None
    try:
        return int(value) if isinstance(value, str) else operator.index(value)
    except (TypeError, ValueError):
        raise InputError(origin, ": give one whole number, or none.") from None


def parse_spacing(value: Any, origin: object) -> tuple[float, ...]:
    """Two or three positive steps. `origin` opens the refusal, and shows the value."""
    try:
        steps = tuple(float(step) for step in (value.split(",") if isinstance(value, str) else value))
    except (TypeError, ValueError):
        steps = ()
    if len(steps) not in (2, 3) or not all(0 < step < math.inf for step in steps):
        raise InputError(origin, ": give the voxel size as positive numbers Z,Y,X, as in 5,0.8,0.8.")
    return steps


def _number(value: Any, name: str, wanted: str) -> float:
    try:
        return float(value)
    except (OverflowError, TypeError, ValueError):
        raise InputError(option(name, value), f": give {wanted}.") from None


def _parsed(name: str, value: Any) -> Any:
    """An option's value in the type that `ReadOptions` declares."""
    if name == "axes":
        return parse_axes(value)
    if name == "spacing":
        return parse_spacing(value, option(name, value))
    if name in ("background", "ignore"):
        return parse_label(value, option(name, value))
    if name == "scale":
        if not 0 < (scale := _number(value, name, "a positive number")) < math.inf:
            raise InputError(option(name, value), ": give a positive number.")
        return scale
    if name == "nodata":
        return (
            NO_MARK
            if str(value).strip().lower() == NO_MARK
            else _number(value, name, "a number, nan or none")
        )
    if name == "truth_map":
        return parse_truth_map(value)
    if name == "evidence":
        return parse_kinds(value)
    if name not in _PATHS:
        return value
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise InputError(option(name), f" takes {_PATHS[name]}.")
    return os.fspath(value)
