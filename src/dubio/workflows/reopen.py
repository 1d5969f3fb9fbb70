"""From a review's folder back to its table, its reading options and its cases' files. Nothing is scored."""

import glob
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, ValidationError

from dubio.cases.resolve import resolve
from dubio.cases.resolved import ResolvedCase
from dubio.cases.source_checks import settle_sources
from dubio.errors import InputError, add_advice, within, wording
from dubio.messages import Message, message
from dubio.progress import log
from dubio.sources.case_files import CaseFiles
from dubio.sources.given import table_in
from dubio.sources.listing import expand
from dubio.sources.manifests import is_manifest
from dubio.sources.options import PARTNER_OPTIONS, Place, ReadOptions, with_objects
from dubio.sources.search import find_cases
from dubio.table.files import is_table, read_table
from dubio.table.values import is_ok
from dubio.workflows.changes import change_in
from dubio.workflows.review_folder import SUMMARY, TABLE
from dubio.workflows.summary import FORMAT, is_summary

_AGAIN = "Run dubio review on the predictions again, into the same folder."
_PUT_BACK = "Put back what the review read, or run the review again."
_SOURCE = "{source}"


class _Inputs(BaseModel):
    """The part of summary.json that leads to the cases."""

    folder: str
    sources: list[str | None]
    reading: dict[str, Any]
    objects: bool = False


@dataclass(frozen=True, kw_only=True)
class Reopened:
    """A finished review. The paths of its inputs are absolute."""

    folder: Path
    #: review.csv, in the order of review.
    table: pd.DataFrame
    summary: dict[str, Any]
    options: ReadOptions
    #: The folders, files, globs and manifests that are still there.
    sources: list[str]
    #: Each valid case is in one of these two: with its files, or with why it has none.
    cases: dict[str, CaseFiles]
    lost: dict[str, Message]

    @contextmanager
    def resolved(self, name: str) -> Iterator[ResolvedCase]:
        """A valid case with its files open. It is refused if they have gone, or changed since the review."""
        if name in self.lost:
            raise InputError(self.lost[name])
        files = self.cases[name]
        row = self.table[self.table["case"] == name].iloc[0]
        with resolve(files, self.options) as case:
            if change := change_in(case, row):
                read = dict.fromkeys(filter(None, (*files.predictions, files.labels)))
                raise InputError(
                    f"has changed since the review ({change}). {_PUT_BACK}", file=" or ".join(map(str, read))
                )
            yield case


def reopen(folder: Place) -> Reopened:
    """The review in a folder, from any working folder."""
    folder = Path(folder).expanduser()
    summary, inputs = _read_summary(folder)
    table = _read_review(folder / TABLE)
    given = [source for source in inputs.sources if source is not None]
    home = _home(Path(inputs.folder), given, folder)
    present = [source for source in given if _is_there(source, home)]
    gone = [_anchored(source, home) for source in given if source not in present]
    sources = [source for source in present if not _is_score_table(_anchored(source, home))]
    options = _read_options(inputs, folder / SUMMARY)
    if gone and (options.ensemble or not sources):
        raise InputError(f"{gone[0]}: the review read it, and it is no longer there. {_PUT_BACK}")
    if not sources:
        raise InputError(
            f"{folder}: is a review of score tables or of tables in memory, which lead to no masks or maps. "
            "Run dubio review on the predictions themselves, or on the file of their manifest."
        )
    found = {case.name: case for case in _find(sources, options, home)}
    cases, lost = {}, {}
    for row in table[is_ok(table)].filter(["case", "source"]).to_dict("records"):
        name = row["case"]
        if name in found and not found[name].problem:
            cases[name] = found[name]
        elif name in found:
            lost[name] = message(found[name].problem, " It was valid in the review. ", _PUT_BACK)
        elif row.get("source") in (*sources, *(set(given) - set(present))):
            place = _anchored(row["source"], home)
            lost[name] = message(f"{place}: the prediction for {name} is no longer there. {_PUT_BACK}")
        else:
            lost[name] = message(
                f"none of the review's sources has a prediction for {name}. If it came from a score table, "
                f"review the predictions themselves. {_PUT_BACK}"
            )
    return Reopened(
        folder=folder,
        table=table,
        summary=summary,
        options=_anchored_options(options, home, sources[0]),
        sources=[_anchored(source, home) for source in sources],
        cases=cases,
        lost=lost,
    )


def _read_summary(folder: Path) -> tuple[dict[str, Any], _Inputs]:
    file = folder / SUMMARY
    if not (folder / TABLE).is_file():
        raise InputError(f"{folder}: is no folder with a {TABLE}. Give the folder that dubio review wrote.")
    if not file.exists():
        raise InputError(
            f"{folder}: has no {SUMMARY}, which leads to the predictions. dubio 1.0 wrote none. {_AGAIN}"
        )
    if not is_summary(file):
        raise InputError(f"{file}: is damaged, or is not the summary of a review. {_AGAIN}")
    summary = json.loads(file.read_bytes())
    if summary.get("format") != FORMAT:
        raise InputError(f"{file}: has format {summary.get('format')}, and not {FORMAT}. Upgrade dubio.")
    try:
        return summary, _Inputs.model_validate(summary.get("inputs"))
    except ValidationError:
        raise InputError(f"{file}: its field inputs is damaged. {_AGAIN}") from None


def _read_review(file: Path) -> pd.DataFrame:
    table = read_table(file)
    has_columns = {"rank", "status", "flagged", "reason"} <= set(table)
    if not has_columns or table["rank"].dtype.kind not in "iu" or table["case"].duplicated().any():
        raise InputError(f"{file}: lacks columns or ranks of a review, or has a case twice. {_AGAIN}")
    return table.sort_values("rank", kind="stable", ignore_index=True)


def _read_options(inputs: _Inputs, file: Path) -> ReadOptions:
    if unknown := sorted(set(inputs.reading) - set(vars(ReadOptions()))):
        raise InputError(f"{file}: has the reading option {unknown[0]}, which is unknown. Upgrade dubio.")
    with within(file):
        options = ReadOptions(**inputs.reading)
    return with_objects(options) if inputs.objects else options


def _home(recorded: Path, sources: list[str], folder: Path) -> Path:
    """Where relative paths start. If a whole project has moved, that is a folder above its review."""
    relative = [source for source in sources if not Path(source).expanduser().is_absolute()]
    review = folder.resolve()
    for home in (recorded, review, *review.parents):
        if any(_is_there(source, home) for source in relative):
            if home != recorded:
                log.info(f"The review's inputs are no longer under {recorded}. Taking those under {home}.")
            return home
    return recorded


def _anchored(place: str, home: Path) -> str:
    """A path or a glob, starting from `home`, whose own name may hold a glob's characters."""
    place = os.path.expanduser(place)  # noqa: PTH111 (a Path would drop a glob's last slash)
    is_glob = not (home / place).exists() and glob.escape(place) != place
    return os.path.join(glob.escape(str(home)) if is_glob else home, place)  # noqa: PTH118


def _is_there(source: str, home: Path) -> bool:
    place = _anchored(source, home)
    return Path(place).is_file() or bool(expand(place))


def _is_score_table(source: str) -> bool:
    table = table_in(source)
    return table is not None and not is_manifest(table)


def _anchored_options(options: ReadOptions, home: Path, source: str) -> ReadOptions:
    """Inside a path, {source} must stand for the folder as it was spelled. At its start it is absolute."""
    is_folder = (home / source).is_dir() and not is_table(source)
    spelled = str(Path(source) if is_folder else Path(source).parent)
    places: dict[str, Any] = {
        name: _anchored(place.replace(_SOURCE, spelled), home)
        for name in (*PARTNER_OPTIONS, "names")
        if (place := getattr(options, name)) and not place.startswith(_SOURCE)
    }
    return replace(options, **places)


def _find(sources: list[str], options: ReadOptions, home: Path) -> list[CaseFiles]:
    places = [getattr(options, name) or "" for name in PARTNER_OPTIONS]
    one_by_one = any(place.find(_SOURCE) > 0 for place in places) and not options.ensemble
    cases = []
    try:
        for group in [[source] for source in sources] if one_by_one else [sources]:
            anchored = _anchored_options(options, home, group[0])
            cases += find_cases([_anchored(source, home) for source in group], anchored)
        return settle_sources(cases, anchored)
    except InputError as error:
        add_advice(error, _PUT_BACK)
        raise InputError("The review's inputs have moved or changed. ", wording(error)) from None
