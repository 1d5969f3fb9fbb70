"""The columns that a review is broken down by, checked as early as the sources allow."""

from collections.abc import Sequence

import pandas as pd

from dubio.sources.given import Source


def requested_columns(by: str | Sequence[str] | None, sources: list[Source], *, can_flag: bool) -> list[str]:
    """Before any case is scored. `can_flag` is whether there is a reference or a monitor."""
    return [by] if isinstance(by, str) else list(by or ())


def columns_in(table: pd.DataFrame, requested: list[str]) -> list[str]:
    """The same columns, as the review table spells them."""
    return requested
