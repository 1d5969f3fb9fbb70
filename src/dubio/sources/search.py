"""From SOURCEs to the files of each case."""

import glob
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from dubio.errors import InputError, warn
from dubio.maps.kinds import AS_MASKS, AS_PROBABILITIES
from dubio.messages import Message, message, option
from dubio.progress import log
from dubio.sources import class_folders, class_words, names, organs, tools
from dubio.sources.case_files import CaseFiles
from dubio.sources.class_names import as_legend, read_names
from dubio.sources.ensembles import ENSEMBLE, join_members, members_of
from dubio.sources.listing import entries, expand, is_folder, known_suffixes
from dubio.sources.manifests import UNNAMED, is_manifest, manifest_cases
from dubio.sources.mixed_folders import refuse_masks_among
from dubio.sources.options import ReadOptions
from dubio.sources.pairing import Partners
from dubio.sources.tools import nnunet
from dubio.sources.tools.tool import Gathered
from dubio.table.files import is_table, read_table

#: Each pairing option, and the field of a case that it fills.
_FIELDS = {"labels": "labels", "truth": "truth", "images": "image"}


def find_cases(sources: Iterable[Any], options: ReadOptions) -> list[CaseFiles]:
    """The cases of folders, files, globs and manifests (files or DataFrames), each paired with its masks."""
    sources = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    if not sources:
        raise InputError("No SOURCE was given. Pass a folder, a file, a glob or a manifest.")
    given_names = as_legend(read_names(options.names, options.background)) if options.names else None
    search = _Search(options)
    found = search.cases_of_each(sources)
    if options.ensemble:
        members = members_of(found)
        for member in members:
            _refuse_duplicates(member.cases)
        cases = join_members(members)
    else:
        cases = [case for of_source in found for case in of_source]
        _refuse_duplicates(cases)
    cases = organs.with_listed_truth(class_folders.numbered(organs.numbered(cases), options))
    for role in _FIELDS:
        cases = search.paired(cases, role)
    cases = tools.checked(cases, options)
    return [replace(case, given_names=given_names) for case in cases] if given_names else cases


class _Search:
    """Lists each folder once, however many of its files are asked for."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._folder = cache(lambda path: tools.folder_of(path, entries(path)[0]))
        #: For a SOURCE that is a folder or a manifest, what {source} stands for.
        self._homes: dict[str, Path] = {}
        #: The predictions of the cases that are made of several given files, once a SOURCE has them.
        self._taken: set[tuple[Path, ...]] = set()
        #: The files of all SOURCEs.
        self._given: set[Path] = set()
        #: The images and outputs that a tool's cases are made of.
        self._of_tools: set[Path] = set()

    def cases_of_each(self, sources: list[Any]) -> list[list[CaseFiles]]:
        """The cases of each SOURCE. A shell may have spread one case's files over many."""
        listed = {os.fspath(each): files_of(os.fspath(each)) for each in sources if not _is_manifest(each)}
        every = [file for files in listed.values() for file in files]
        self._given = set(every)
        self._homes |= {each: path for each in listed if is_folder(path := Path(each).expanduser())}
        gathered = self._gathered(list(dict.fromkeys(every)))
        found = []
        for source in sources:
            if _is_manifest(source):
                found.append(self._of_listed(source))
                continue
            source = os.fspath(source)
            found.append(self._of_files(listed[source], gathered, source))
            if source in self._homes:
                _remark_on_subfolders(self._homes[source], listed[source], gathered)
        if not any(found):
            raise InputError(
                f"{next(iter(listed))}: holds only files that are no predictions. Check the path."
            )
        return [cases for cases in found if cases]

    def _gathered(self, files: list[Path]) -> Gathered:
        """The cases that are a whole folder, and those of a tool that writes several files for each."""
        options = self._options
        of_organs = organs.organ_folders(files, options)
        cases = {home: organs.organ_case(home, held, "") for home, held in of_organs.items()}
        found: Gathered = {file: cases[home] for file in files if (home := organs.case_folder(file)) in cases}
        of_tools = tools.gather([file for file in files if file not in found], options)
        self._of_tools = {file for file, case in of_tools.items() if case}
        found |= of_tools
        rest = [file for file in files if file not in found]
        of_classes = class_folders.class_folders(rest, options)
        cases = {home: class_folders.class_case(home, held, "") for home, held in of_classes.items()}
        return found | {file: cases[home] for file in rest if (home := organs.case_folder(file)) in cases}

    def _of_listed(self, manifest: Any) -> list[CaseFiles]:
        if not isinstance(manifest, str | os.PathLike):
            return self._of_manifest(manifest, UNNAMED, Path())
        path = Path(manifest).expanduser()
        table = read_table(path, as_written=is_manifest)
        return self._of_manifest(table, os.fspath(manifest), path.parent)

    def _of_files(self, files: list[Path], gathered: Gathered, source: str) -> list[CaseFiles]:
        cases = []
        for case in filter(None, map(gathered.get, files)):
            is_new = case.predictions not in self._taken
            self._taken.add(case.predictions)
            cases += [replace(case, source=source)] if is_new else []
        wanted = self._predictions_among([file for file in files if file not in gathered])
        refuse_masks_among(wanted, self._options)
        if skipped := sorted({file for file in files if not gathered.get(file)}.difference(wanted)):
            log.info(
                f"{source}: left out {len(skipped)} files that are no predictions, such as {skipped[0].name}."
            )
        own = set(files)
        for case in (self._case(file, source) for file in wanted):
            # A shell makes a SOURCE of a mask, and another of the prediction beside it.
            if case.predictions[0] in own or case.predictions[0] not in self._given:
                cases.append(case)
        return list({case.predictions: case for case in cases}.values())  # a mask leads to its case too

    def _case(self, file: Path, source: str) -> CaseFiles:
        folder = self._folder(file.parent)
        if self._options.kind == "masks":
            return folder.mask_case(file, source)
        return folder.case(file, source)

    def _listed_case(self, path: Path, source: str) -> CaseFiles:
        """The case of a manifest's prediction, which may be a folder."""
        if not is_folder(path):
            case = tools.gather([path], self._options).get(path)
            is_known = case is not None and (case.masks or case.convention.tool)
            return replace(case, source=source) if case and is_known else self._case(path, source)
        held = organs.in_folder(path)
        classes = class_folders.classes_among(path, held, is_a_case=True)
        if class_folders.hold_shares([classes], self._options):
            return class_folders.class_case(path, classes, source)
        return organs.organ_case(path, held, source)

    def _predictions_among(self, files: list[Path]) -> list[Path]:
        """Leave out images, masks and plots, where their names tell them apart."""
        role = "labels" if self._options.kind == "masks" else "prediction"
        if exports := tools.exports_among(files, role):
            return exports
        of_cases = [file for file in files if not self._folder(file.parent).is_bystander(file)]
        return [file for file in of_cases if names.suffix(file) not in (".jpg", ".jpeg")] or files

    def _of_manifest(self, table: Any, source: str, home: Path) -> list[CaseFiles]:
        self._homes[source] = home
        return manifest_cases(table, source, home, self._listed_case)

    def paired(self, cases: list[CaseFiles], role: str) -> list[CaseFiles]:
        """The same cases, each with its partner in this role if it has one."""
        by_place = defaultdict(list)
        for case in cases:
            if place := self._place(case, role):
                by_place[place].append(case)
        paired = {
            case.name: case for place, some in by_place.items() for case in self._pair(some, place, role)
        }
        return [paired.get(case.name, case) for case in cases]

    def _place(self, case: CaseFiles, role: str) -> str | None:
        """Where to look for the case's partner, unless a manifest has named it."""
        if case.problem or getattr(case, _FIELDS[role]) not in (None, case.own_mask):
            return None
        file, place = case.predictions[0], getattr(self._options, role)
        if place is not None:
            home = self._homes.get(case.source) or self._folder(file.parent).home(file)
            return place.replace("{source}", str(home))
        if role == "images" and case.convention.tool and (images := self._folder(file.parent).images):
            return str(images)
        return None

    def _pair(self, cases: list[CaseFiles], place: str, role: str) -> list[CaseFiles]:
        """The cases with their partners from one place. A case whose mask is missing is invalid."""
        own = {file for case in cases for file in case.predictions}
        if role == "truth":  # a tool's folder may hold it beside each image and its output
            own |= self._of_tools
        elif role == "labels":
            own |= {case.image for case in cases if case.image}
        partners = Partners(place, role, exclude=own, cases={case.name for case in cases})
        may_be_folders = role == "truth" and all(case.organs for case in cases)
        files: list[Path | None] = []
        if not (may_be_folders and organs.are_named_after(cases, partners.files)):
            files = [partners.find(case.name, case.predictions[0]) for case in cases]
        if may_be_folders and not any(files):
            cases, files = organs.with_truth(cases, partners.files)
        if role == "images":
            scans = organs.scan_among(partners.files) if any(case.organs for case in cases) else {}
            files = [file or scans.get(case.name) for case, file in zip(cases, files, strict=True)]
        if len(cases) == 1 and partners.files == [Path(place)]:  # one file for one file, whatever their names
            files = [files[0] or Path(place)]
        if not any(files):
            _report_unpaired(cases[0], partners, getattr(self._options, role))
            return cases
        paired = []
        for case, file in zip(cases, files, strict=True):
            change: dict[str, Any] = {_FIELDS[role]: file}
            if file is None and role != "images":
                remedy = f". Add one named {case.name}."
                change["problem"] = message(f"{place}: its mask is missing from ", option(role), remedy)
            paired.append(replace(case, **change))
        return paired


def _remark_on_subfolders(folder: Path, files: list[Path], gathered: Gathered) -> None:
    """A stray file or two would hide the cases that have a folder each."""
    if len(files) > 2 or any(file.parent != folder or gathered.get(file) for file in files):
        return
    inner = [each for each in entries(folder)[1] if os.access(each, os.R_OK) and entries(each)[0]]
    if len(inner) > len(files):
        log.info(
            f"{folder}: only its own files are read, such as {files[0].name}. For those of its {len(inner)} "
            f"subfolders, give '{folder}/*/'."
        )


def _is_manifest(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike):
        return True
    path = Path(source).expanduser()
    return path.is_file() and is_table(path)


def files_of(source: str) -> list[Path]:
    """The array files of a folder, a file or a glob. It must have some."""
    if source and (files := expand(source)):
        return files
    if source and Path(source).expanduser().exists():
        raise InputError(f"{source}: holds no predictions. dubio reads {known_suffixes()}.")
    is_cut_short = source and glob.glob(f"{glob.escape(source)} *")  # noqa: PTH207
    remedy = "Put a path that has spaces in quotes." if is_cut_short else "Check the path."
    raise InputError(f"{source}: no such file or folder, and no file matches it. {remedy}")


def _report_unpaired(case: CaseFiles, partners: Partners, given: str | None) -> None:
    """Refuse or go on, when no case has a partner at a place. Often only the reference has truth."""
    role, place = partners.role, partners.place
    is_shared = given is not None and "{source}" not in given
    if not partners.files:
        if (role == "labels" or is_shared) and expand(str(place)):
            raise InputError(
                option(role, place),
                f": all its files are read as part of {case.source}. Give a SOURCE that leaves them out, as "
                "with a glob, or move them to a folder of their own.",
            )
        if role == "labels" or is_shared:
            raise InputError(option(role, place), ": no such folder, or no files that dubio reads in it.")
        log.info(f"{case.source}: going on without {role}, since there is nothing at {place}.")
        return
    said = message(
        option(role, place),
        f": no file there is named after a case of {case.source} (it has {partners.files[0].name}; one case "
        f"is {case.name}). If they belong together, rename them or use a manifest.",
    )
    if is_shared:
        beside = option(role, f"{{source}}/../{Path(place).name}")
        said = message(said, " For a folder beside each SOURCE, write ", beside, ".")
    if role == "labels":
        raise InputError(said)
    warn(said, f" Going on without {role} for that source.")


def _refuse_duplicates(cases: list[CaseFiles]) -> None:
    """Refuse two cases of one name."""
    seen: dict[str, CaseFiles] = {}
    for case in cases:
        first = seen.setdefault(case.name, case)
        if first is not case:
            one, other = (each.predictions[0] if each.predictions else each.source for each in (first, case))
            remedy = _remedy_for_duplicates(Path(one), Path(other), first.source == case.source)
            raise InputError(f"{one} and {other} both give the case name {case.name}. ", remedy)


def _remedy_for_duplicates(one: Path, other: Path, same_source: bool) -> str | Message:
    if not same_source:
        return message(
            "If the SOURCEs are members of one ensemble, pass ",
            ENSEMBLE,
            "; if not, score them separately or give them other names in a manifest.",
        )
    if pattern := nnunet.cross_validation_glob(one):
        return f"For nnU-Net's cross-validation cases, give '{pattern}'."
    if one.parent != other.parent:
        is_a_word = not class_words.may_be_a_case(names.stem(one)) and not class_words.is_role(
            names.stem(one)
        )
        of_classes = message(", and with probabilities for each class, ", AS_PROBABILITIES)
        return message(
            "Give the subfolder that holds the predictions, or other names in a manifest. If the "
            "folders are members of one ensemble, pass ",
            ENSEMBLE,
            ". If each is one case, with a binary mask for each organ, pass ",
            AS_MASKS,
            of_classes if is_a_word else ", or give each folder as a prediction in a manifest",
            ".",
        )
    return "Keep one, choose with a glob such as '*.npy', or give other names in a manifest."
