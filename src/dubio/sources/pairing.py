"""Finds a case's mask, truth or image by name."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import cache
from pathlib import Path

from dubio.errors import InputError
from dubio.messages import Message, message, option
from dubio.sources import names, tools
from dubio.sources.listing import expand
from dubio.sources.tools import monai

#: What people add to a case's name, for files in each role. The tools have more.
_ENDINGS = {
    "prediction": f"cp_masks|{names.PREDICTION_WORDS}",
    "labels": "cp_masks|masks?|labels?|seg|segmentation|preds?|predictions?",
    "truth": "cp_masks|masks?|labels?|seg|segmentation|gt|truth",
    "images": "img|image|raw",
}


def shortenings(name: str, role: str) -> list[str]:
    """`name`, then what is left of it as each ending that is usual for `role` comes off."""
    shortened = [name]
    while len(shortened) < 20 and (match := _with_ending(role).fullmatch(shortened[-1])):  # not quadratic
        shortened.append(match[1])
    return shortened


@cache
def _with_ending(role: str) -> re.Pattern[str]:
    endings = "|".join([_ENDINGS[role], *tools.endings(role)])
    return re.compile(f"(.+?)(?:[_.-]| (?=stardist))(?:{endings})", re.IGNORECASE)


class Partners:
    """The files at one place that play `role` (labels, truth or images), indexed by name."""

    def __init__(
        self, place: str | Path, role: str, *, exclude: Collection[Path] = (), cases: Collection[str] = ()
    ) -> None:
        self.place, self.role, self._cases = place, role, cases
        files = [file for file in expand(str(place)) if file not in exclude]
        self.files = tools.exports_among(files, role) or files
        #: For each name, the files that have it, and how many endings each had to lose.
        self._index: dict[str, list[tuple[int, Path]]] = defaultdict(list)
        for file in self.files:
            shortened = shortenings(names.stem(file), role)
            for endings, name in enumerate(shortened):
                self._index[name].append((endings, file))
            if (folder := monai.folder_name(file)) and folder not in shortened:
                self._index[folder].append((1, file))

    def find(self, case: str, prediction: Path | None = None) -> Path | None:
        """The file whose name is closest to `case`, once the usual endings are off."""
        wanted = shortenings(case, "prediction")
        if prediction and (folder := monai.folder_name(prediction)):
            wanted.append(folder)
        for name in wanted:
            if found := self._index.get(name):
                fewest = min(endings for endings, _ in found)
                closest = self._only([file for endings, file in found if endings == fewest], case)
                if fewest == 0 and self.role != "images":
                    self._refuse_rival(closest, name, case)
                    self._refuse_rival(closest, names.without_image_word(name), case)
                return closest
        return None

    def _refuse_rival(self, plain: Path, name: str, case: str) -> None:
        """Refuse X.tif or X_img.tif beside X_mask.tif. An image would pass for numbered objects."""
        for endings, file in self._index.get(name, ()):
            if endings and names.stem(file) not in self._cases and names.suffix(file) != ".npz":
                ending = names.stem(file).removeprefix(name) + names.suffix(file)
                raise InputError(
                    f"{plain} and {file} both match case {case}. Move one away", self._narrow(file, ending)
                )

    def _only(self, files: list[Path], case: str) -> Path:
        """The one of these equally close files that is meant. Any image will do."""
        if len(files) > 1:  # an npz beside a mask holds its probabilities
            files = [file for file in files if names.suffix(file) != ".npz"] or files
        if len(files) > 1 and self.role != "images":
            raise InputError(
                f"{files[0]} and {files[1]} both match case {case}. Remove one",
                self._narrow(*_telling_apart(files[0], files[1])),
            )
        return files[0]

    def _narrow(self, file: Path, ending: str) -> Message:
        return message(
            ", or narrow ", option(self.role), f" with a glob such as '{_folders(file)}/*{ending}'."
        )


def _folders(file: Path) -> Path:
    """The file's folder, or a glob for all like it if each case has its own."""
    return file.parent.parent / "*" if monai.folder_name(file) else file.parent


def _telling_apart(one: Path, other: Path) -> tuple[Path, str]:
    """One of two files, and the shortest ending of whole words that only it has."""
    for file, rival in ((one, other), (other, one)):
        stem = names.stem(file)
        starts = [len(stem), *reversed([match.start() for match in re.finditer("[ _.-]", stem)])]
        for ending in (stem[start:] + names.suffix(file) for start in starts):
            if not rival.name.lower().endswith(ending.lower()):
                return file, ending
    return one, names.suffix(one)
