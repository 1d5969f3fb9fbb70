"""Joins the tables of several files: as more cases of one classifier, or as the members of an ensemble."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from dubio.errors import InputError
from dubio.messages import listed, message, option
from dubio.progress import log
from dubio.sources.classifiers.outputs import check_amount
from dubio.sources.ensembles import ENSEMBLE
from dubio.table.classifier import (
    LABEL,
    PROBABILITY,
    classes_of,
    embedding_columns,
    embeddings_of,
    probabilities_of,
)
from dubio.table.classifier_rows import classifier_table
from dubio.table.geometry import texts_in
from dubio.table.kept import kept_columns, with_kept
from dubio.table.values import is_ok


class Part(NamedTuple):
    """The score table of one file, or of one member."""

    name: str
    table: pd.DataFrame
    #: Whether its cases are named only by their rows.
    is_by_row: bool = False


def check_one_model(parts: Sequence[Part], *, are_members: bool) -> None:
    """Refuse tables whose columns do not mean the same."""
    first, classes = parts[0].name, classes_of(parts[0].table)
    for name, table, _ in parts[1:]:
        if set(theirs := classes_of(table)) != set(classes):
            alike = message("Name them alike, as with ", option("names"), ".")
            raise InputError(
                f"{first} has {len(classes):,} classes ({listed(classes, 3)}), and {name} has "
                f"{len(theirs):,} ({listed(theirs, 3)}). ",
                alike if len(theirs) == len(classes) else "Score each classifier's outputs separately.",
            )
    if are_members:
        return
    widths = {len(columns): name for name, table, _ in parts if (columns := embedding_columns(table))}
    if len(widths) > 1:
        (width, one), (other_width, other) = list(widths.items())[:2]
        raise InputError(
            f"The embeddings of {one} have {width:,} numbers, and those of {other} {other_width:,}, so they "
            "come from different models. Score them separately."
        )
    if widths and (bare := [name for name, table, _ in parts if not embedding_columns(table)]):
        log.info(f"{listed(bare)}: no embeddings, which other sources have. Those cells stay empty.")
    check_amount(sum(len(part.table) for part in parts), len(classes) + max(widths, default=0))


def refuse_members(parts: Sequence[Part]) -> None:
    """Refuse files that have the very same cases. Row numbers, as `dubio predict` gives, say nothing."""
    seen: dict[frozenset[str], str] = {}
    for name, table, is_by_row in parts:
        cases = frozenset(table["case"])
        if is_by_row or all(map(str.isdecimal, cases)):
            continue
        if (first := seen.setdefault(cases, name)) != name:
            raise InputError(
                f"{first} and {name} have the same cases, such as {min(cases)}. If they are members of one "
                "ensemble, pass ",
                ENSEMBLE,
                "; if not, score them separately.",
            )


def averaged(members: Sequence[Part]) -> Part:
    """The table of the members' mean probabilities. It has the first one's embeddings and other columns."""
    first = members[0].table
    classes, total = classes_of(first), np.zeros(probabilities_of(first).shape)
    labels, notes = np.full(len(first), "", object), np.full(len(first), "", object)
    for member in members:
        table = _aligned(member, members[0])
        total += probabilities_of(table[[PROBABILITY + name for name in classes]])
        theirs = texts_in(table, LABEL)
        if (differs := (labels != "") & (theirs != "") & (labels != theirs)).any():
            raise InputError(
                f"{member.name} gives the case {first['case'][differs].iloc[0]} another label than an "
                "earlier member does. Check that all have the same cases, in one order if they have no names."
            )
        labels = np.where(labels == "", theirs, labels)
        notes = np.where(is_ok(table), notes, f"in {member.name}, " + texts_in(table, "note"))
    table = classifier_table(
        cases=first["case"].tolist(),
        probabilities=total / len(members),
        classes=classes,
        embeddings=embeddings_of(first),
        labels=labels.tolist() if labels.any() else None,
        source=members[0].name,
    )
    table = table.assign(note=table["note"].mask(notes != "", notes), **first.filter(["group"]))
    embeddings = f", with the embeddings of {members[0].name}" if embedding_columns(first) else ""
    log.info(f"Scoring the mean probabilities of {len(members)} members{embeddings}.")
    return Part(members[0].name, with_kept(table, first[kept_columns(first)]))


def _aligned(member: Part, first: Part) -> pd.DataFrame:
    """A member's rows in the order of the first one's."""
    table, cases = member.table, first.table["case"]
    if member.is_by_row and first.is_by_row and len(table) == len(cases):
        return table
    if odd := set(table["case"]).symmetric_difference(cases):
        raise InputError(
            f"{first.name} has {len(cases):,} cases and {member.name} has {len(table):,}, and only one "
            f"has {min(odd)}. The members of an ensemble need the same cases, named in all or in none."
        )
    return table.iloc[pd.Index(table["case"]).get_indexer(pd.Index(cases))].reset_index(drop=True)
