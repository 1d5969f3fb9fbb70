"""Finds a case's mask, truth or image by name."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from dubio.errors import InputError
from dubio.sources import names
from dubio.sources.listing import expand


class Partners:
    """The files at one place that play `role` (labels, truth or images), indexed by name."""

    def __init__(
        self, place: str | Path, role: str, *, exclude: Collection[Path] = (), cases: Collection[str] = ()
    ) -> None:
        self.place, self.role, self._cases = place, role, cases
        self.files = [file for file in expand(str(place)) if file not in exclude]
        if role == "labels":  # ilastik exports beside its inputs
            self.files = [file for file in self.files if names.is_ilastik_segmentation(file)] or self.files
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
                closest = self._only([file for endings, file in found if endings == fewest], case)
                if fewest == 0 and self.role != "images":
                    self._refuse_rival(closest, [file for endings, file in found if endings], case)
                return closest
        return None

    def _refuse_rival(self, plain: Path, tagged: list[Path], case: str) -> None:
        """Beside X_mask.tif, X.tif is often the image, which would pass for a mask of numbered objects."""
        for file in tagged:
            if names.stem(file) not in self._cases and names.suffix(file) != ".npz":
                ending = names.stem(file).removeprefix(names.stem(plain)) + names.suffix(file)
                raise InputError(
                    f"{plain} and {file} both match case {case}. Move one away, or narrow --{self.role} "
                    f"with a glob such as '{file.parent}/*{ending}'."
                )

    def _only(self, files: list[Path], case: str) -> Path:
        if len(files) > 1:  # nnU-Net keeps probabilities beside each mask
            files = [file for file in files if names.suffix(file) != ".npz"] or files
        if len(files) > 1 and self.role != "images":
            raise InputError(
                f"{files[0]} and {files[1]} both match case {case}. Remove one, or narrow --{self.role} "
                f"with a glob such as '{files[0].parent}/*{names.suffix(files[0])}'."
            )
        return files[0]
