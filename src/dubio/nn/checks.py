"""Refuses options that are out of range, in the same words for constructors and recipes."""

import math
from collections.abc import Iterable

from dubio.errors import InputError
from dubio.validation import suggestion


def check_choice(known: Iterable[str], **options: object) -> None:
    names = list(known)
    for name, value in options.items():
        if value not in names:
            raise InputError(f"{name} cannot be {value!r}. {suggestion(value, names)}")


def check_at_least(lowest: float, **options: float) -> None:
    for name, value in options.items():
        if not lowest <= value < math.inf:
            raise InputError(f"{name} cannot be {value}. Give a finite number that is at least {lowest}.")


def check_positive(**options: float) -> None:
    for name, value in options.items():
        if not 0 < value < math.inf:
            raise InputError(f"{name} cannot be {value}. Give a finite number above 0.")


def check_share(**options: float) -> None:
    for name, value in options.items():
        if not 0 <= value < 1:
            raise InputError(f"{name} cannot be {value}. Give a number that is at least 0 and below 1.")
