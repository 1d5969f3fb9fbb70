"""Finds binary masks of 0 and 255 whose tag, copied from an image, calls their foreground no data."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from dubio.cases.numbering import VOID
from dubio.errors import InputError
from dubio.formats import open_array
from dubio.maps.blocks import blocks_as_stored
from dubio.messages import Message, message, option
from dubio.progress import log
from dubio.sources import names
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ReadOptions

#: The formats that have such a tag.
_TAGGED = (".tif", ".tiff", ".btf", ".zarr")
#: For each role, a case's files, and what leaves the value out all the same.
_ROLES: dict[str, tuple[Callable[[CaseFiles], Iterable[Path | None]], Message]] = {
    "predictions": (lambda case: () if case.organs else case.predictions, option("nodata", VOID)),
    "labels": (lambda case: [case.labels], option("ignore", VOID)),
    "truth's files": (
        lambda case: [file for _, file in case.true_organs] or [case.truth],
        option("ignore", VOID),
    ),
}


def without_copied_tags(source: str, cases: list[CaseFiles], options: ReadOptions) -> list[CaseFiles]:
    """The source's cases, with such files marked. One case cannot show it, since it may be empty."""
    if options.nodata is not None or options.ignore == VOID:
        return cases
    for role, (files_of, remedy) in _ROLES.items():
        paths = dict.fromkeys(path for case in cases for path in files_of(case) if path)
        if paths and all(map(_is_binary_and_tagged, paths)):
            said = f"{source}: the {role} hold only 0 and {VOID}, so {VOID} is foreground despite their tag."
            log.info(message(said, " If it does mark no data, pass ", remedy, "."))
            cases = [
                replace(case, untagged=(*case.untagged, *filter(None, files_of(case)))) for case in cases
            ]
    return cases


def _is_binary_and_tagged(path: Path) -> bool:
    if names.suffix(path) not in _TAGGED:
        return False
    try:
        with open_array(path, role="mask") as stored:
            blocks = map(stored.read, blocks_as_stored(stored.shape, stored.axes, stored.chunks))
            return stored.nodata == VOID and all(((each == 0) | (each == VOID)).all() for each in blocks)
    except InputError:
        return False  # scoring reports it
