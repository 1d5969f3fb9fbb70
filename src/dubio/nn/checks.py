"""Refusals of options, worded the same for constructors and recipes."""

import difflib
from collections.abc import Iterable

from dubio.errors import InputError


def suggestion(given: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the known names, and lists them."""
    names = list(known)
    near = difflib.get_close_matches(str(given), names, n=1)
    return (f"Did you mean {near[0]!r}? " if near else "") + f"Choose from: {', '.join(names)}."


def check_choice(name: str, given: object, known: Iterable[str]) -> None:
    names = list(known)
    if given not in names:
        raise InputError(f"{name} cannot be {given!r}. {suggestion(given, names)}")


def check_at_least(lowest: float, **options: float) -> None:
    for name, value in options.items():
        if not lowest <= value < float("inf"):
            raise InputError(f"{name} cannot be {value}. Give a finite number that is at least {lowest}.")


def check_positive(**options: float) -> None:
    for name, value in options.items():
        if not 0 < value < float("inf"):
            raise InputError(f"{name} cannot be {value}. Give a finite number above 0.")


def check_share(**options: float) -> None:
    for name, value in options.items():
        if not 0 <= value < 1:
            raise InputError(f"{name} cannot be {value}. Give a number that is at least 0 and below 1.")
