"""From SOURCEs to cases."""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from dubio.errors import DubioWarning, InputError
from dubio.progress import log
from dubio.sources import names
from dubio.sources.case_files import Case
from dubio.sources.folders import Folders
from dubio.sources.listing import expand, is_folder, known_suffixes
from dubio.sources.manifests import manifest_cases
from dubio.sources.options import ReadOptions
from dubio.sources.pairing import Partners
from dubio.table.files import is_table, read_table

__all__ = ["Case", "find_cases"]

#: Each pairing option, and the field of a case that it fills.
ROLES = {"labels": "labels", "truth": "truth", "images": "image"}


def find_cases(sources: Iterable[Any], options: ReadOptions) -> list[Case]:
    """The cases of folders, files, globs and manifests (files or DataFrames), each paired with its masks."""
    sources = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    if not sources:
        raise InputError("No SOURCE was given. Pass a folder, a file, a glob or a manifest.")
    search = _Search(options)
    found = [search.cases_of(source) for source in sources]
    if options.ensemble:
        members = _members(found)
        for _, member in members:
            _refuse_duplicates(member)
        return search.paired(_join_members(members))
    cases = [case for listed in found for case in listed]
    _refuse_duplicates(cases)
    return search.paired(cases)


class _Search:
    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.folders = Folders()
        #: For a SOURCE that is a folder or a manifest, what {source} stands for.
        self.homes: dict[str, Path] = {}

    def cases_of(self, source: Any) -> list[Case]:
        if not isinstance(source, str | os.PathLike):
            return self._listed(source, "the manifest", Path())
        source = os.fspath(source)
        path = Path(source).expanduser()
        if path.is_file() and is_table(path):
            return self._listed(read_table(path), source, path.parent)
        files = expand(source) if source else []
        if is_folder(path):
            self.homes[source] = path
        if not files:
            raise InputError(
                f"{source}: holds no predictions. dubio reads {known_suffixes()}."
                if source and path.exists()
                else f"{source}: no such file or folder, and no file matches it. Check the path."
            )
        wanted = self.folders.predictions_among(files)
        if len(wanted) < len(files):
            skipped = sorted(set(files).difference(wanted))
            log.info(
                f"{source}: left out {len(skipped)} files that are no predictions, such as {skipped[0].name}."
            )
        cases = {}
        for file in wanted:
            case = self.folders[file.parent].case(file, source)
            cases[case.predictions] = case
        return list(cases.values())

    def _listed(self, table: Any, source: str, home: Path) -> list[Case]:
        self.homes[source] = home
        if cases := manifest_cases(table, source, home, self.folders):
            return cases
        raise InputError(f"{source}: lists no cases. Add one row for each.")

    def _home(self, case: Case) -> Path:
        if case.source in self.homes:
            return self.homes[case.source]
        file = case.predictions[0]
        return file.parent.parent if names.in_own_folder(file) else file.parent

    def paired(self, cases: list[Case]) -> list[Case]:
        for role in ROLES:
            by_place = defaultdict(list)
            for index, case in enumerate(cases):
                if place := self._place(case, role):
                    by_place[place].append(index)
            for place, indices in by_place.items():
                for index, case in zip(
                    indices, self._pair([cases[i] for i in indices], place, role), strict=True
                ):
                    cases[index] = case
        return cases

    def _place(self, case: Case, role: str) -> str | None:
        """Where to look for the case's partner, unless a manifest has named it."""
        if case.problem or getattr(case, ROLES[role]) not in (None, case.own_mask):
            return None
        if (place := getattr(self.options, role)) is not None:
            return place.replace("{source}", str(self._home(case))) if "{source}" in place else place
        notes = self.folders[case.predictions[0].parent].notes if case.convention else None
        return str(notes.images) if role == "images" and notes and notes.images else None

    def _pair(self, cases: list[Case], place: str, role: str) -> list[Case]:
        own = {file for case in cases for file in case.predictions}
        partners = Partners(place, role, exclude=own, cases={case.name for case in cases})
        files = [partners.find(case.name, case.predictions[0]) for case in cases]
        if len(cases) == 1 and partners.files == [Path(place)]:  # one file for one file, whatever their names
            files = [Path(place)]
        if not any(files):
            self._report_unpaired(cases[0], partners)
            return cases
        paired = []
        for case, file in zip(cases, files, strict=True):
            change: dict[str, Any] = {ROLES[role]: file}
            if file is None and role != "images":
                change["problem"] = f"{place}: its mask is missing from --{role}. Add one named {case.name}."
            paired.append(replace(case, **change))
        return paired

    def _report_unpaired(self, case: Case, partners: Partners) -> None:
        """Often only the reference has truth, and only new cases have images; labels are always needed."""
        role, place = partners.role, partners.place
        given = getattr(self.options, role)
        if partners.files:
            message = (
                f"--{role} {place}: no file there is named after a case of {case.source} (it has "
                f"{partners.files[0].name}; one case is {case.name}). If they belong together, rename them "
                "or use a manifest."
            )
            if given and "{source}" not in given:
                message += (
                    f" For a folder beside each SOURCE, write --{role} '{{source}}/../{Path(place).name}'."
                )
        else:
            message = f"--{role} {place}: no such folder, or no files that dubio reads in it."
        if role == "labels" or not (partners.files or given is None or "{source}" in given):
            raise InputError(message)
        if partners.files:
            warnings.warn(f"{message} Going on without {role} for that source.", DubioWarning, stacklevel=2)
        else:
            log.info(f"{case.source}: going on without {role}, since there is nothing at {place}.")


def _refuse_duplicates(cases: list[Case]) -> None:
    seen: dict[str, Case] = {}
    for case in cases:
        first = seen.setdefault(case.name, case)
        if first is not case:
            one, other = (each.predictions[0] if each.predictions else each.source for each in (first, case))
            if first.source != case.source:
                remedy = (
                    "If the SOURCEs are members of one ensemble, pass --ensemble; if not, score them "
                    "separately or give them other names in a manifest."
                )
            elif (fold := Path(one).parent).name.startswith("fold_") and (fold / "validation").is_dir():
                remedy = f"For nnU-Net's cross-validation cases, give '{fold.parent}/fold_*/validation'."
            elif Path(one).parent != Path(other).parent:
                remedy = (
                    "Give the subfolder that holds the predictions, or other names in a manifest. If the "
                    "folders are members of one ensemble, pass --ensemble."
                )
            else:
                remedy = "Keep one, choose with a glob such as '*.npy', or give other names in a manifest."
            raise InputError(f"{one} and {other} both give the case name {case.name}. {remedy}")


def _members(found: list[list[Case]]) -> list[tuple[str, list[Case]]]:
    """Each member's place and cases. One glob, quoted or expanded by a shell, may span all their folders."""
    cases = [case for listed in found for case in listed]
    one_by_one = all(Path(case.source) in case.predictions for case in cases)
    distinct = len({case.name for case in cases})
    if (one_by_one or len(found) == 1) and distinct < len(cases) and all(c.predictions for c in cases):
        folders = [case.predictions[0].absolute().parent for case in cases]
        depth = len(Path(os.path.commonpath(folders)).parts)
        by_folder = defaultdict(list)
        for folder, case in zip(folders, cases, strict=True):
            by_folder[str(Path(*folder.parts[: depth + 1]))].append(case)
        if distinct > 1 or not one_by_one:
            return list(by_folder.items())
    if one_by_one:  # the members of a single case need not share a name
        return [(case.source, [replace(case, name=cases[0].name)]) for case in cases]
    return [(listed[0].source, listed) for listed in found]


def _join_members(members: list[tuple[str, list[Case]]]) -> list[Case]:
    if len(members) < 2:
        raise InputError(
            f"--ensemble needs two or more SOURCEs, one for each member, and {members[0][0]} is one."
        )
    by_name: dict[str, list[Case]] = defaultdict(list)
    for _, member in members:
        for case in member:
            by_name[case.name].append(case)
    if all(len(parts) < len(members) for parts in by_name.values()):
        raise InputError(
            "--ensemble: no case is in every SOURCE. Each member must predict the same cases. nnU-Net's "
            "validation folders do not, so pass those without --ensemble."
        )
    cases = []
    holdings = [(place, {case.name for case in member}) for place, member in members]
    for name, parts in by_name.items():
        first = parts[0]
        files = tuple(file for part in parts for file in part.predictions)
        problem = next((part.problem for part in parts if part.problem), None)
        if len(parts) < len(members):
            absent = [place for place, held in holdings if name not in held]
            problem = (
                f"{', '.join(sorted(absent))}: this member has no prediction for {name}. Predict it there."
            )
        elif len({os.path.realpath(file) for file in files}) < len(files):
            raise InputError(f"--ensemble: {files[0]} is given more than once. Name each member once.")
        # One member's mask is not the ensemble's.
        labels = None if first.labels == first.own_mask else first.labels
        cases.append(replace(first, predictions=files, labels=labels, problem=problem))
    return cases
