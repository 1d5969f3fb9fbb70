"""Which columns of a given score table describe its cases, where their cells alone do not tell."""

from collections.abc import Collection

import pandas as pd

from dubio.table.classifier import SCORES, described_columns, is_classifier_table
from dubio.table.columns import DECISION, DECISIONS
from dubio.table.kept import listed_columns, with_listing
from dubio.table.score_columns import listed_own_scores
from dubio.table.taken_names import free_name, is_of_a_score_table, plain_name, renaming, users_name
from dubio.table.texts import as_texts


def named_columns(table: pd.DataFrame, names: Collection[str]) -> list[str]:
    """The columns that these names mean in any spelling, but for dubio's own and those known to be scores."""
    wanted = set(map(users_name, names))
    named = [name for name in table.columns if users_name(name) in wanted]
    if not named:
        return []
    scores = listed_own_scores(table).union(SCORES if is_classifier_table(table) else ())
    scores.update(described_columns(table))
    return [name for name in named if name not in scores and can_be_users(name)]


def can_be_users(name: str) -> bool:
    """Whether a column of this name in a given score table can be other than dubio's."""
    return plain_name(name) == DECISION or not is_of_a_score_table(name)


def with_users_columns(table: pd.DataFrame, names: Collection[str]) -> tuple[pd.DataFrame, str]:
    """A tidy table in which the named columns are kept as text, and what to say of any that was renamed.

    A sign-off's `decision` is dropped. Any other is a score if it holds numbers, and otherwise the user's.
    """
    if _is_signed_off(table):
        table = table.drop(columns=DECISION)
    named = named_columns(table, names)
    decisions = [name for name in table.columns if plain_name(name) == DECISION]
    taken = [name for name in decisions if name in named or not _holds_numbers(table[name])]
    free = {name: free_name(name, table.columns) for name in taken}
    table, named = table.rename(columns=free), [free.get(name, name) for name in named]
    if kept := [*named, *free.values()]:
        table = table.assign(**{name: as_texts(table[name]) for name in kept})
        table = with_listing(table, list(dict.fromkeys([*listed_columns(table), *kept])))
    return table, renaming(list(free), list(free.values()))


def _is_signed_off(table: pd.DataFrame) -> bool:
    return DECISION in table and "flagged" in table and bool(as_texts(table[DECISION]).isin(DECISIONS).all())


def _holds_numbers(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" and bool(column.notna().any())
