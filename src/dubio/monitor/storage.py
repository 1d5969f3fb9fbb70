"""The monitor's file: JSON that holds a format version and the fields of its State."""

import dataclasses
import json
import os
import types
import typing
from pathlib import Path
from typing import Any

import numpy as np

from dubio.atomic import write_text
from dubio.errors import InputError
from dubio.monitor.state import RANGE, State

FORMAT = 1
_KIND = "dubio monitor"


def save_state(state: State, path: str | os.PathLike[str]) -> None:
    document = {"format": FORMAT, **_plain(state), "kind": _KIND}
    lines = [f"  {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in document.items()]
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def load_state(path: str | os.PathLike[str]) -> State:
    remedy = "Make one with: dubio fit REFERENCE -o monitor.json"
    try:
        document = json.loads(Path(path).expanduser().read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"{path}: cannot be read ({error.strerror}). Give a monitor's file. {remedy}"
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not a monitor, or is cut short (it is not JSON). {remedy}") from error
    if not isinstance(document, dict) or document.get("kind") != _KIND:
        raise InputError(f"{path}: is not a monitor. {remedy}")
    if document.get("format") != FORMAT:
        raise InputError(
            f"{path}: has format version {document.get('format')}, and this dubio reads version {FORMAT}. "
            "Upgrade dubio, or fit the monitor again."
        )
    try:
        state = _build(State, document, "the monitor")
        _try_out(state)
    except (TypeError, ValueError, IndexError, ArithmeticError) as error:
        raise InputError(f"{path}: is damaged ({error}). Restore it, or fit the monitor again.") from error
    return state


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        parts = {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
        return {"kind": type(value).__name__.lower(), **parts}
    return value.tolist() if isinstance(value, np.ndarray) else value


def _build(kind: Any, value: Any, name: str) -> Any:
    """`value` as the annotated type `kind`. Only classes that State's annotations name can be made."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        wanted = "nonetype" if value is None else value.get("kind") if isinstance(value, dict) else None
        for option in arguments:
            if option.__name__.lower() == wanted:
                return _build(option, value, name)
    elif dataclasses.is_dataclass(kind) and isinstance(kind, type) and isinstance(value, dict):
        fields = typing.get_type_hints(kind)
        if missing := [field for field in fields if field not in value]:
            raise ValueError(f"{name} lacks {missing[0]}")
        return kind(**{field: _build(each, value[field], field) for field, each in fields.items()})
    elif origin is list and isinstance(value, list):
        return [_build(arguments[0], item, name) for item in value]
    elif origin is dict and isinstance(value, dict):
        return {key: _build(arguments[1], item, name) for key, item in value.items()}
    elif kind in (np.ndarray, float):
        array = np.array(value, dtype=np.float64)
        if array.size and np.isfinite(array).all() and (array.ndim == 0) == (kind is float):
            return float(array) if kind is float else array
    elif type(value) is kind:
        return value
    raise ValueError(f"{name} holds the wrong kind of value")


def _try_out(state: State) -> None:
    """Run every part once, so that parts which do not fit together fail now and not in a later check."""
    width = len(state.scores)
    if state.ranges.shape != (width, len(RANGE)) or state.design_effect < 1:
        raise ValueError("ranges does not match scores")
    if state.held_out.ndim != 1 or (np.diff(state.held_out) < 0).any():
        raise ValueError("held_out is not a sorted list")
    model = state.density.model
    for part in (state.density.scaling, model):
        for name, array in vars(part).items():
            # An array of length 1 would broadcast, and so pass the trial below.
            along = 0 if name == "quantiles" else -1
            if isinstance(array, np.ndarray) and name != "constants" and array.shape[along] != width:
                raise ValueError(f"{name} does not match scores")
    values = state.ranges.T
    with np.errstate(divide="raise", invalid="raise"):
        novelty = state.density.novelty(values)
        if state.priority:
            state.priority(values, novelty)
        if state.quality:
            state.quality.estimate(values, 0.5)
