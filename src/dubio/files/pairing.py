"""Finds a case's mask, truth or image by name."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from dubio.errors import InputError
from dubio.files import names
from dubio.files.finding import expand


class Partners:
    """The files at one place that play `role` (labels, truth or images), indexed by name."""

    def __init__(self, place: str | Path, role: str, *, exclude: Collection[Path] = ()) -> None:
        self.place, self.role = place, role
        self.files = [file for file in expand(str(place)) if file not in exclude]
        self._index: dict[str, list[tuple[int, Path]]] = defaultdict(list)
        for file in self.files:
            shortened = names.shortenings(names.stem(file), role)
            for endings, name in enumerate(shortened):
                self._index[name].append((endings, file))
            if (folder := names.folder_name(file)) and folder not in shortened:
                self._index[folder].append((1, file))

    def find(self, case: str, prediction: Path | None = None) -> Path | None:
        """The file whose name is closest to `case`, once the usual endings are off."""
        folder = names.folder_name(prediction) if prediction else None
        for name in [*names.shortenings(case, "prediction"), *filter(None, [folder])]:
            if found := self._index.get(name):
                fewest = min(endings for endings, _ in found)
                return self._only([file for endings, file in found if endings == fewest], case)
        return None

    def _only(self, files: list[Path], case: str) -> Path:
        if len(files) > 1:  # nnU-Net keeps probabilities beside each mask
            files = [file for file in files if names.suffix(file) != ".npz"] or files
        if len(files) > 1 and self.role != "images":
            raise InputError(
                f"{files[0]} and {files[1]} both match case {case}. Remove one, or narrow --{self.role} "
                f"with a glob such as '{files[0].parent}/*{names.suffix(files[0])}'."
            )
        return files[0]
