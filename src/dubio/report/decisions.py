"""Reads the sign-off of a table of cases or structures."""

import pandas as pd

from dubio.table.columns import ACCEPT, DECISIONS


def has_decisions(table: pd.DataFrame) -> bool:
    return "decision" in table and bool(table["decision"].isin(DECISIONS).any())


def is_to_review(table: pd.DataFrame) -> pd.Series:
    """Whatever is not expressly accepted needs a look. Without a sign-off, no row does."""
    if not has_decisions(table):
        return pd.Series(False, index=table.index)
    return ~table["decision"].isin([ACCEPT])
