"""TotalSegmentator: its previews, and its npz of probabilities, which lies in RAS on its own grid.

The conventions come from the source of its release 2.18. Only its masks are brought back to the scan's grid.
"""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dubio.errors import InputError
from dubio.formats import list_keys, open_array
from dubio.maps.kinds import AS_MASKS
from dubio.messages import Message, message
from dubio.sources import names
from dubio.sources.case_files import CaseFiles, Convention
from dubio.sources.options import ReadOptions
from dubio.sources.tools.folders import Folder, has_archives
from dubio.sources.tools.tool import Gathered, Tool

_KEY = "probabilities"
_PREVIEW = re.compile(r"preview(_\w+)?\.png")
#: The pickle beside the npz has an entry of this name if its reader turned the scan to RAS.
_TURNED = b"reoriented_affine"
_PICKLE_BYTES = 2**16

OWN_GRID = message(
    "TotalSegmentator saves probabilities in RAS on its model's own grid, which is resampled and may be "
    "cropped, and only its masks on the scan's. Judge those masks with ",
    AS_MASKS,
    ".",
)


class TotalSegmentator(Tool):
    def gather(self, files: list[Path], options: ReadOptions) -> Gathered:
        with_volumes = {file.parent for file in files if names.suffix(file) in (".nii", ".nii.gz", ".npz")}
        return {file: None for file in files if _PREVIEW.fullmatch(file.name) and file.parent in with_volumes}

    def folder(self, path: Path, files: list[Path]) -> Folder | None:
        return _Probabilities() if has_archives(files) and any(map(_is_turned, files)) else None

    def checked(self, cases: list[CaseFiles], options: ReadOptions) -> list[CaseFiles]:
        """An npz that has no mask does not say where it lies in its truth's field, so it is never resized."""
        return [replace(case, problem=_on_another_grid(case)) if _is_bare(case) else case for case in cases]


class _Probabilities(Folder):
    def case(self, file: Path, source: str) -> CaseFiles:
        plain = super().case(file, source)
        if not _is_turned(file):
            return plain
        sidecars = (file.with_suffix(".pkl"),)
        convention = Convention(tool="TotalSegmentator", sidecars=sidecars, keys=(_KEY,), reoriented=True)
        return replace(plain, convention=convention)


def _is_turned(file: Path) -> bool:
    """The pickle's bytes are searched for a word, and never loaded."""
    if names.suffix(file) == ".npz":
        with suppress(OSError), file.with_suffix(".pkl").open("rb") as pickled:
            return _TURNED in pickled.read(_PICKLE_BYTES)
    return False


def _is_bare(case: CaseFiles) -> bool:
    """Whether it is an npz with truth and a pickle, but with nothing else that nnU-Net writes."""
    if (
        case.problem
        or case.labels
        or not case.truth
        or case.convention.tool not in (None, "TotalSegmentator")
    ):
        return False
    file = case.predictions[0]
    return names.suffix(file) == ".npz" and file.with_suffix(".pkl").is_file()


def _on_another_grid(case: CaseFiles) -> Message | None:
    file = case.predictions[0]
    assert case.truth is not None
    with suppress(InputError):  # scoring reports it
        if _KEY not in list_keys(file):
            return None
        with open_array(file, key=_KEY) as ours, open_array(case.truth, role="mask") as true:
            sides = [sorted(side for side in shape if side > 1) for shape in (ours.shape[1:], true.shape)]
            if len(sides[0]) == len(sides[1]) == 3 and sides[0] != sides[1]:
                return message(
                    f"{file}: has the grid {ours.shape[1:]}, and {case.truth} has {true.shape}. ", OWN_GRID
                )
    return None
