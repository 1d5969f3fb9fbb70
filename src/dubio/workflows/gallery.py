"""Reads the top cases, the suspects and the worst objects again, and pictures them within the page's room."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from dubio.cases.memory import memory_needed
from dubio.cases.resolve import resolve
from dubio.cases.resolved import ResolvedCase
from dubio.cases.view import view_of, windows_of
from dubio.errors import warn, wording
from dubio.messages import as_unicode, option
from dubio.monitor.fitting import suspects_sentence
from dubio.monitor.objects.model import ORDINARY
from dubio.out_of_memory import is_out_of_memory, out_of_memory
from dubio.progress import log, progress
from dubio.report.objects import close_up, tile_words
from dubio.report.packing import size_in_page
from dubio.report.pictures import picture_case
from dubio.report.review import Gallery, ObjectSheet, Suspects
from dubio.report.structures import centre_of, worst_structures
from dubio.run.resources import MemoryBudget, usable_memory, usable_threads
from dubio.sources.case_files import CaseFiles
from dubio.sources.open_files import most_at_once
from dubio.sources.options import ReadOptions

#: How many cases are pictured, unless more are flagged or a number is given.
USUAL_PICTURES = 100
PICTURE_BYTES = 13_000_000
#: The suspects' pictures take no more than this part of that, and so do the objects'.
_SHARE = 0.2
#: A volume's strip of slices may take this part of the spare room that the cases before it were not offered.
_STRIP_SHARE = 0.1
MOST_SUSPECTS = 20
MOST_OBJECTS = 60
#: Specks rank highest and are many, and would leave no room for merged cells.
_OF_ONE_REASON = 12

NO_PICTURES = "This report was made without pictures."


def picture_cases(
    cases: Sequence[CaseFiles],
    options: ReadOptions,
    *,
    most: int,
    threads: int,
    beside: Suspects | None = None,
    structures: pd.DataFrame | None = None,
    objects: ObjectSheet | None = None,
    first: Sequence[str] = (),
    has_tables: bool = False,
    spare: int = 0,
) -> Gallery:
    """Picture the first `most` cases, in the room that the suspects `beside` them and `objects` have left.

    With `structures`, each shows its worst. One that fails is reported on the page, and the review goes on.
    `first` names the kinds of case that were put ahead of their rank, and `has_tables` says whether the
    review has other cases, from a score table. `spare` is room that the list may turn out to leave.
    """
    if not cases:
        return Gallery({}, "A score table holds no pictures. Review the predictions themselves to see them.")
    if not most:
        return Gallery({}, NO_PICTURES)
    room = PICTURE_BYTES - size_in_page([beside and beside.gallery.pictures, objects and objects.tiles])
    pictures = _within_room(cases[:most], options, threads, room, "the top cases", structures, spare)
    if len(pictures) < len(cases[:most]):
        why = _no_room(len(pictures), first)
    elif len(cases) > most:
        flag = option("pictures").command_line
        pictured = "case has" if most == 1 else f"{most:,} cases have"
        why = f"Only the first {pictured} pictures{_order(first)}. Raise {flag} to see more."
    else:
        return Gallery(pictures, "This case came from a score table, which holds no pictures.")
    if has_tables:
        why += " Cases from a score table have none, and are not counted."
    return Gallery(pictures, why)


def picture_suspects(
    reasons: Mapping[str, str],
    files: Mapping[str, CaseFiles],
    options: ReadOptions,
    *,
    most: int,
    threads: int,
) -> Suspects | None:
    """The suspect reference cases, if there are any, with pictures of the first that have `files`."""
    if not reasons:
        return None
    cases = [files[name] for name in reasons if name in files]
    chosen = cases[: min(most, MOST_SUSPECTS)]
    room = int(_SHARE * PICTURE_BYTES)
    pictures = _within_room(chosen, options, threads, room, "the suspect reference cases") if chosen else {}
    if cases and not most:
        why = NO_PICTURES
    elif len(pictures) == most < min(len(cases), MOST_SUSPECTS):
        why = f"Raise {option('pictures').command_line} to see more of them."
    elif len(pictures) < len(cases):
        why = f"The report has room for pictures of {len(pictures):,} of them."
    else:
        why = "A score table or a monitor holds no pictures. Give the reference's predictions to see them."
    return Suspects(suspects_sentence(len(reasons)), reasons, Gallery(pictures, why))


def picture_objects(
    objects: pd.DataFrame,
    files: Mapping[str, CaseFiles],
    options: ReadOptions,
    *,
    most: int,
    threads: int,
    opened: Callable[[CaseFiles], AbstractContextManager[ResolvedCase]] | None = None,
) -> ObjectSheet:
    """The worst rows of an object table, with close-ups of up to `most` whose cases have `files`.

    `opened` takes the place of `resolve`, to refuse files that have changed.
    """
    rows = _for_the_sheet(objects).to_dict("records")
    room = int(_SHARE * PICTURE_BYTES)
    places: dict[str, list[int]] = {}
    for place, row in enumerate(rows[:most]):
        if row["case"] in files:
            places.setdefault(row["case"], []).append(place)

    def close_ups(case: CaseFiles) -> dict[str, Any]:
        own = [rows[place] for place in places[case.name]]
        with opened(case) if opened else resolve(case, options) as resolved:
            windows = windows_of(resolved, [(centre_of(row) or (), row["size"]) for row in own])
            allowance = int(0.9 * room / len(rows))
            frames = {index: close_up(window, own[index], allowance) for index, window in windows}
        return {"frames": [frames[index] for index in range(len(own))]}

    tiles, error = [tile_words(row) for row in rows], ""
    with _drawing([files[name] for name in places], close_ups, options, threads, "the worst objects") as made:
        for name, drawn in made:
            error = error or drawn.get("error", "")
            for place, frame in zip(places[name], drawn.get("frames", ()), strict=False):
                tiles[place]["frame"] = frame
    fitting = sum(size <= room for size in accumulate(map(size_in_page, tiles)))
    if not most:
        why = NO_PICTURES
    elif most < len(rows):
        why = f"Raise {option('pictures').command_line} to see more close-ups."
    else:
        why = f"Some close-ups could not be made. {error}".strip()
    return ObjectSheet(tiles[:fitting], len(objects), why)


def unpictured_sheet(objects: pd.DataFrame) -> ObjectSheet:
    return ObjectSheet([tile_words(row) for row in _for_the_sheet(objects).to_dict("records")], len(objects))


def _for_the_sheet(objects: pd.DataFrame) -> pd.DataFrame:
    """The first rows, with their ranks. Those that rank above every ordinary object take turns by reason."""
    reasons = objects["reason"]
    turns = reasons.groupby(reasons.to_numpy(), dropna=False).cumcount().to_numpy() // _OF_ONE_REASON
    turns = np.where(reasons.isin([ORDINARY]).cummax(), len(objects), turns)
    chosen = np.sort(np.argsort(turns, kind="stable")[:MOST_OBJECTS])
    return objects.iloc[chosen].assign(rank=chosen + 1)


def _within_room(
    cases: Sequence[CaseFiles],
    options: ReadOptions,
    threads: int,
    room: int,
    called: str,
    structures: pd.DataFrame | None = None,
    spare: int = 0,
) -> dict[str, dict[str, Any]]:
    """The pictures of as many of the first cases as fit in `room` bytes.

    With `spare` bytes, cases that do not fit go on into those, and volumes get strips of slices. Both may
    claim the same bytes, which `trimmed` settles.
    """
    names, usual = [case.name for case in cases], room // min(len(cases), USUAL_PICTURES)
    # However many are flagged, the top cases keep their share. The others divide the spare room.
    later = min(usual, spare // max(len(cases) - USUAL_PICTURES, 1))
    allowances = {name: usual if place < USUAL_PICTURES else later for place, name in enumerate(names)}
    worst, labels = {}, {}
    strip_bytes = dict(zip(names, _falling_shares(spare), strict=False)) if spare else {}
    if structures is not None and len(structures):
        rows = structures[structures["case"].isin(names)]
        worst = worst_structures(rows)
        labels = {name: each.dropna().astype(int).tolist() for name, each in rows.groupby("case")["label"]}

    def picture(case: CaseFiles) -> dict[str, Any]:
        with resolve(case, options) as resolved:
            view = view_of(resolved)
        no_image = _why_no_image(case, options) if view.image is None else view.channels
        name = case.name
        made = picture_case(
            view,
            allowances[name],
            labels=labels.get(name),
            worst=worst.get(name),
            strip_bytes=strip_bytes.get(name),
        )
        return made | {"noImage": no_image}

    pictures = {}
    with _drawing(cases, picture, options, threads, called) as made:
        for name, drawn in made:
            room -= size_in_page([name, _without_strip(drawn)])
            if room + spare < 0:
                break
            pictures[name] = drawn
    return pictures


def _falling_shares(room: int) -> Iterator[int]:
    while True:
        share = int(_STRIP_SHARE * room)
        yield share
        room -= share


def _without_strip(picture: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in picture.items() if key != "strip"}


def trimmed(gallery: Gallery, excess: int, first: Sequence[str]) -> Gallery:
    """The gallery less `excess` bytes: strips from the last case up and, only when all are gone, pictures."""
    pictures = dict(gallery.pictures)
    for name, picture in reversed(gallery.pictures.items()):
        if excess > 0 and "strip" in picture:
            pictures[name] = _without_strip(picture)
            excess -= size_in_page(picture["strip"])
    if excess <= 0:
        return Gallery(pictures, gallery.why_absent)
    while excess > 0 and pictures:
        excess -= size_in_page(pictures.popitem())
    return Gallery(pictures, _no_room(len(pictures), first))


def _no_room(pictured: int, first: Sequence[str]) -> str:
    why = f"The report has room for pictures of the first {pictured:,} cases only{_order(first)}."
    log.info(why)
    return why


def _order(first: Sequence[str]) -> str:
    return f", taking first those that are {', then those '.join(first)}" if first else ""


@contextmanager
def _drawing(
    cases: Sequence[CaseFiles],
    draw: Callable[[CaseFiles], dict[str, Any]],
    options: ReadOptions,
    threads: int,
    called: str,
) -> Iterator[Iterator[tuple[str, dict[str, Any]]]]:
    """Each case's name, in order, with what `draw` makes of it or an `error`. Leaving stops the rest."""
    memory = MemoryBudget(usable_memory())
    failed: list[str] = []

    def attempt(case: CaseFiles) -> dict[str, Any]:
        try:
            with memory.holding(memory_needed(case, options)):
                return draw(case)
        except Exception as error:  # whatever went wrong, hours of scoring matter more than one picture
            cause = out_of_memory(case.predictions[0]) if is_out_of_memory(error) else error
            return {"error": wording(cause).command_line[:1000] or type(error).__name__}

    def results(advance: Callable[[int], None]) -> Iterator[tuple[str, dict[str, Any]]]:
        try:
            attempts = pool.map(attempt, cases)
        except RuntimeError:  # the system starts no more threads
            pool.shutdown(cancel_futures=True)
            attempts = map(attempt, cases)
        for case, made in zip(cases, attempts, strict=True):
            if "error" in made:
                failed.append(made["error"])
            yield case.name, made
            advance(1)

    pool = ThreadPoolExecutor(usable_threads(min(threads, most_at_once(cases))), thread_name_prefix="dubio")
    try:
        with progress(f"Drawing {called}", len(cases)) as advance:
            yield results(advance)
    finally:
        pool.shutdown(cancel_futures=True)
    if failed:
        warn(f"No pictures for {len(failed)} of {called}; their scores stand. {failed[0]}")


def _why_no_image(case: CaseFiles, options: ReadOptions) -> str:
    if case.image is not None:
        return f"The image {as_unicode(case.image.name)} cannot be read, or does not fit the prediction."
    if options.images:
        return "No image is paired with this case."
    return f"Give {option('images').command_line} to see the image too."
