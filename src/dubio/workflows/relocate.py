"""Finds the files that a review read, from any working folder, and after a project has moved."""

import glob
import os
import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from dubio.errors import DubioWarning, InputError
from dubio.progress import log
from dubio.sources.case_files import CaseFiles
from dubio.sources.given import table_in
from dubio.sources.listing import expand
from dubio.sources.manifests import is_manifest
from dubio.sources.options import PARTNER_OPTIONS, ReadOptions
from dubio.sources.search import find_cases
from dubio.table.files import is_table

_SOURCE = "{source}"


class Found(NamedTuple):
    cases: list[CaseFiles]
    #: The predictions of those that were found only by leaving their truth out.
    without_truth: set[tuple[Path, ...]]


def home_of(recorded: Path, sources: list[str], folder: Path) -> Path:
    """Where relative paths start. If a whole project has moved, that is a folder above its review."""
    relative = [source for source in sources if not Path(source).expanduser().is_absolute()]
    review = folder.resolve()
    for home in (recorded, review, *review.parents):
        if any(is_there(source, home) for source in relative):
            if home != recorded:
                log.info(f"The review's inputs are no longer under {recorded}. Taking those under {home}.")
            return home
    return recorded


def anchored(place: str, home: Path) -> str:
    """A path or a glob, starting from `home`, whose own name may hold a glob's characters."""
    place = os.path.expanduser(place)  # noqa: PTH111 (a Path would drop a glob's last slash)
    is_glob = not (home / place).exists() and glob.escape(place) != place
    return os.path.join(glob.escape(str(home)) if is_glob else home, place)  # noqa: PTH118


def is_there(source: str, home: Path) -> bool:
    place = anchored(source, home)
    return Path(place).is_file() or bool(expand(place))


def is_score_table(source: str) -> bool:
    table = table_in(source)
    return table is not None and not is_manifest(table)


def anchored_options(options: ReadOptions, home: Path, source: str) -> ReadOptions:
    """Inside a path, {source} must stand for the folder as it was spelled. At its start it is absolute."""
    is_folder = (home / source).is_dir() and not is_table(source)
    spelled = str(Path(source) if is_folder else Path(source).parent)
    places: dict[str, Any] = {
        name: anchored(place.replace(_SOURCE, spelled), home)
        for name in (*PARTNER_OPTIONS, "names")
        if (place := getattr(options, name)) and not place.startswith(_SOURCE)
    }
    return replace(options, **places)


def find_again(sources: list[str], options: ReadOptions, home: Path, invalid: Collection[str] = ()) -> Found:
    """The cases of sources as the review was given them. Those that were `invalid` in it stay so."""
    places = [getattr(options, name) or "" for name in PARTNER_OPTIONS]
    one_by_one = any(place.find(_SOURCE) > 0 for place in places) and not options.ensemble
    found = Found([], set())
    for group in [[source] for source in sources] if one_by_one else [sources]:
        paths = [anchored(source, home) for source in group]
        for case, has_lost_truth in _cases_of(paths, anchored_options(options, home, group[0]), invalid):
            found.cases.append(case)
            if has_lost_truth:
                found.without_truth.add(case.predictions)
    return found


def _cases_of(
    sources: list[str], options: ReadOptions, invalid: Collection[str]
) -> list[tuple[CaseFiles, bool]]:
    """Each case, and whether its truth has gone."""
    no_truth = replace(options, truth=None)
    try:
        cases = find_cases(sources, options)
    except InputError:
        if options.truth is None:
            raise
        return [(case, case.truth is None) for case in find_cases(sources, no_truth)]
    faulty = {case.name for case in cases if case.problem and case.name not in invalid}
    bare = {case.name: case for case in find_cases(sources, no_truth)} if faulty and options.truth else {}
    pairs = []
    for case in cases:
        if case.name in faulty and case.name in bare:
            pairs.append((bare[case.name], True))
        elif case.truth and not case.truth.exists() and case.name not in invalid:  # a manifest names it
            pairs.append((replace(case, truth=None, true_organs=()), True))
        else:
            pairs.append((case, False))
    return pairs


def reference_cases(references: list[str], options: ReadOptions, home: Path) -> list[CaseFiles]:
    """As far as they can still be found. What the review has warned of is not said again."""
    cases = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DubioWarning)
        for source in references:
            with suppress(InputError):
                if not is_score_table(anchored(source, home)):
                    cases += _one_reference(source, options, home)
    return cases


def _one_reference(source: str, options: ReadOptions, home: Path) -> list[CaseFiles]:
    alone = replace(options, ensemble=False)
    try:
        return find_again([source], alone, home).cases
    except InputError:  # its masks or images have gone
        return find_cases(
            [anchored(source, home)], replace(alone, labels=None, truth=None, images=None, names=None)
        )
