"""Cells of any type as the text that a person would have written."""

from datetime import datetime, time

import pandas as pd

from dubio.messages import as_unicode


def as_text(value: object) -> str:
    """Nothing for a missing value. A whole number has no decimals, though a gap made its column floats."""
    if isinstance(value, str):
        return as_unicode(value)
    if pd.isna(value) is True:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def as_texts(column: pd.Series) -> pd.Series:
    """The same for a column. A day has no time, and a short float no more digits than it was given."""
    if column.dtype == "float32":
        column = column.astype(str).astype(float)
    texts = [as_text(value.date() if _is_a_day(value) else value) for value in column.tolist()]
    return pd.Series(texts, column.index, dtype=str)


def _is_a_day(value: object) -> bool:
    if not isinstance(value, datetime) or pd.isna(value):
        return False
    return value.tzinfo is None and value.time() == time()
