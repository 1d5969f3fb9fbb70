"""For the tools that write their output beside its image, under the image's name and an ending."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from dubio.progress import log
from dubio.sources import names
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ReadOptions
from dubio.sources.tools.shades import may_be_probabilities
from dubio.sources.tools.tool import Gathered

_PICTURES = (".tif", ".tiff", ".ome.tif", ".ome.tiff", ".png", ".jpg", ".jpeg", ".bmp", ".nrrd")
_TRUTH = re.compile("(.+?)[_.-](?:masks?|labels?|segmentation|gt|truth)", re.IGNORECASE)
_WITNESSES = 3


def is_picture(file: Path) -> bool:
    return names.suffix(file) in _PICTURES


def lie_beside_probabilities(cases: Collection[str], others: Iterable[Path], options: ReadOptions) -> bool:
    """Whether what would be these cases' raw images may as well be the predictions."""
    pictures = [file for file in others if is_picture(file) and names.stem(file) in cases]
    return options.kind == "auto" and any(
        may_be_probabilities(file, options) for file in pictures[:_WITNESSES]
    )


def truths_among(cases: Collection[str], others: Iterable[Path]) -> set[Path]:
    """Files such as X_masks or X_gt, for a case whose image is X or X_img."""
    known = {*cases, *map(names.without_image_word, cases)}
    matches = {file: _TRUTH.fullmatch(names.stem(file)) for file in others if names.stem(file) not in cases}
    return {file for file, match in matches.items() if match and match[1] in known}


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
