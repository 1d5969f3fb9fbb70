"""For the tools that write their output beside its image, under the image's name and an ending."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dubio.errors import InputError
from dubio.formats import open_array
from dubio.maps.blocks import blocks_as_stored
from dubio.maps.values import ROUNDING
from dubio.progress import log
from dubio.sources import names
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ReadOptions
from dubio.sources.tools.tool import Gathered

_PICTURES = (".tif", ".tiff", ".ome.tif", ".ome.tiff", ".png", ".jpg", ".jpeg", ".bmp", ".nrrd")


def is_picture(file: Path) -> bool:
    return names.suffix(file) in _PICTURES


def leaves_unit_range(file: Path) -> bool:
    """Whether some stored value is below 0 or above 1."""
    with suppress(InputError), open_array(file, role="image") as stored:  # scoring reports a refusal
        blocks = map(stored.read, blocks_as_stored(stored.shape, stored.axes, stored.chunks))
        return any(((block < -ROUNDING) | (block > 1 + ROUNDING)).any() for block in blocks)
    return False


def lone_case(file: Path, problem: str | None = None) -> CaseFiles:
    """A case under the name of its file. The search fills in its source."""
    return CaseFiles(name=names.stem(file), source="", predictions=(file,), problem=problem)


def with_images(
    cases: dict[str, CaseFiles], others: Iterable[Path], options: ReadOptions, unsegmented: str
) -> Gathered:
    """The case of each file. `cases` are by their image's name, and `others` may be those images.

    An image with no output is an invalid case, whose note is `unsegmented`.
    """
    pictures = [file for file in others if is_picture(file)]
    images = {names.stem(file): file for file in reversed(pictures) if names.stem(file) in cases}
    if images and options.images is None:
        cases = {name: replace(case, image=images.get(name)) for name, case in cases.items()}
        first = min(images.values())
        log.info(f"{first.parent}: files such as {first.name} are taken as the cases' raw images.")
    found: Gathered = {
        file: case for case in cases.values() for file in (*case.predictions, case.labels) if file
    }
    suffixes = set(map(names.suffix, images.values()))
    for file in pictures:
        if names.stem(file) in cases:
            found[file] = cases[names.stem(file)]
        elif names.suffix(file) in suffixes:
            found[file] = lone_case(file, f"{file}: {unsegmented}")
    return found
