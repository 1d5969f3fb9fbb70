"""Joins the predictions of an ensemble's members, case by case."""

import os
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dubio.errors import InputError
from dubio.maps.kinds import AS_MASKS
from dubio.messages import Message, message, option
from dubio.sources.case_files import CaseFiles
from dubio.sources.tools import nnunet
from dubio.table.taken_names import users_name

ENSEMBLE = option("ensemble", True)


class MemberCases(NamedTuple):
    """What one member predicted, and where."""

    place: str
    cases: list[CaseFiles]


def members_of(found: list[list[CaseFiles]]) -> list[MemberCases]:
    """The members among the cases of each SOURCE. One glob, quoted or not, may span all their folders."""
    cases = [case for of_source in found for case in of_source]
    one_by_one = all(Path(case.source) in case.predictions for case in cases)
    distinct = len({case.name for case in cases})
    if one_by_one and distinct in (1, len(cases)):  # a single case, whose members need not share a name
        return [MemberCases(case.source, [replace(case, name=cases[0].name)]) for case in cases]
    if (one_by_one or len(found) == 1) and distinct < len(cases) and all(case.predictions for case in cases):
        return _by_folder(cases)
    return [MemberCases(of_source[0].source, of_source) for of_source in found]


def _by_folder(cases: list[CaseFiles]) -> list[MemberCases]:
    """One member for each folder just below the one that holds them all."""
    folders = [case.predictions[0].absolute().parent for case in cases]
    depth = len(Path(os.path.commonpath(folders)).parts)
    by_folder = defaultdict(list)
    for folder, case in zip(folders, cases, strict=True):
        by_folder[str(Path(*folder.parts[: depth + 1]))].append(case)
    return [MemberCases(place, held) for place, held in by_folder.items()]


def join_members(members: list[MemberCases]) -> list[CaseFiles]:
    """One case for each name, with every member's prediction."""
    if len(members) < 2:
        raise InputError(
            ENSEMBLE, f" needs two or more SOURCEs, one for each member, and {members[0].place} is one."
        )
    by_name: dict[str, dict[int, CaseFiles]] = defaultdict(dict)
    for number, member in enumerate(members):
        for case in member.cases:
            by_name[case.name][number] = case
    if all(len(parts) < len(members) for parts in by_name.values()):
        raise InputError(
            ENSEMBLE,
            ": no case is in every SOURCE. Each member must predict the same cases. "
            f"{nnunet.VALIDATION_IS_NO_ENSEMBLE}, so pass those without ",
            ENSEMBLE,
            ".",
        )
    cases = []
    for parts in by_name.values():
        absent = [member.place for number, member in enumerate(members) if number not in parts]
        cases.append(_joined(list(parts.values()), absent))
    return cases


def refuse_source_of_members(by: Collection[str], own: list[str]) -> None:
    """An ensemble's cases all have their first member as `source`. `own` are the user's columns."""
    if "source" in {name.strip().lower() for name in by} and users_name("source") not in map(users_name, own):
        raise InputError(
            option("by", "source"),
            " cannot tell cases apart with ",
            ENSEMBLE,
            ", since each case comes from all the members. Score each site's ensemble into a table of "
            "its own, and review those tables together.",
        )


def _joined(parts: list[CaseFiles], absent: list[str]) -> CaseFiles:
    """The members' files as one case, which is invalid if any member lacks it."""
    first = parts[0]
    files = tuple(file for part in parts for file in part.predictions)
    problem: str | Message | None = next((part.problem for part in parts if part.problem), None)
    if absent:
        problem = (
            f"{', '.join(sorted(absent))}: this member has no prediction for {first.name}. Predict it there."
        )
    elif len({os.path.realpath(file) for file in files}) < len(files):
        raise InputError(ENSEMBLE, f": {files[0]} is given more than once. Name each member once.")
    elif not problem and len({(bool(part.organs), bool(part.masks)) for part in parts}) > 1:
        problem = f"{first.name}: its members are not all in one form. Export them alike, or pass "
        problem = message(problem, AS_MASKS, " to use only their masks.")
    organs = tuple(held for part in parts for held in part.organs)
    labels = None if first.labels == first.own_mask else first.labels  # one member's is not the ensemble's
    return replace(first, predictions=files, organs=organs, labels=labels, problem=problem, kept=_kept(parts))


def _kept(parts: list[CaseFiles]) -> tuple[tuple[str, str], ...]:
    """The other columns of all members' manifests. Where those differ, a cell has each of their texts."""
    texts = defaultdict(list)
    for part in parts:
        for column, cell in part.kept:
            texts[column].append(cell)
    return tuple((column, "; ".join(filter(None, dict.fromkeys(cells)))) for column, cells in texts.items())
