"""The types of the values in recipes and studies, each with its range.

Ranges go through `checks` rather than pydantic's constraints, whose messages give no remedy.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Discriminator, Tag, ValidationInfo

from dubio.nn.checks import check_at_least, check_choice, check_positive, check_share


def _checked_by(check: Callable[..., None]) -> AfterValidator:
    """A validator that calls `check(KEY=value)`."""

    def validate(value: Any, info: ValidationInfo) -> Any:
        check(**{str(info.field_name): value})
        return value

    return AfterValidator(validate)


def at_least(lowest: int) -> AfterValidator:
    return _checked_by(partial(check_at_least, lowest))


def one_of(names: Iterable[str]) -> AfterValidator:
    return _checked_by(partial(check_choice, names))


def _list_as_tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


Count = Annotated[int, at_least(1)]
CountFromZero = Annotated[int, at_least(0)]
NotNegative = Annotated[float, at_least(0)]
Positive = Annotated[float, _checked_by(check_positive)]
Share = Annotated[float, _checked_by(check_share)]

#: Whole pixels, or below 1 a share of the image's side.
Pixels = Annotated[
    Annotated[CountFromZero, Tag("whole")] | Annotated[Share, Tag("share")],
    Discriminator(lambda value: "share" if isinstance(value, float) and 0 < value < 1 else "whole"),
]

Item = TypeVar("Item")
#: Written as a list, and kept as a tuple.
ListOf = Annotated[tuple[Item, ...], BeforeValidator(_list_as_tuple)]
#: One length for all axes, or one for each.
Sides = Annotated[
    Annotated[Count, Tag("one")] | Annotated[ListOf[Count], Tag("each")],
    Discriminator(lambda value: "each" if isinstance(value, list | tuple) else "one"),
]
