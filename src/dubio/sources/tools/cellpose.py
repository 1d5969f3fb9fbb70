"""Cellpose, versions 2 to 4: masks, the cell probability and much else, all beside the image."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from dubio.errors import InputError, warn
from dubio.formats import open_array
from dubio.maps.kinds import AS_MASKS
from dubio.messages import message
from dubio.sources import names
from dubio.sources.case_files import CaseFiles, Convention, MaskReading
from dubio.sources.listing import entries
from dubio.sources.options import ReadOptions
from dubio.sources.tools.beside_images import is_picture, leaves_unit_range, lone_case, with_images
from dubio.sources.tools.tool import Gathered, Tool

_MASKS = "_cp_masks"
#: The command line puts the masks' ending after each of these. The window puts `_cp` in front.
_BYPRODUCT = r"_(?:cp_)?(?:flows(?:_\d)?|dP|outlines|cp_output)"
_CELLPROB = re.compile("(.+?)_(?:cp_)?cellprob(.*)")
#: What `--in_folders` makes.
_SUBFOLDERS = ("masks", "flows", "outlines")
_WITNESSES = 8

_SAVE = "Run Cellpose with --save_tif, and in version 4 with --save_flows for its cell probability."
_NO_MASKS = f"Cellpose has saved no masks for this image. {_SAVE}"


class Cellpose(Tool):
    endings: ClassVar = {"prediction": "cp_cellprob|cellprob"}

    def gather(self, files: list[Path], options: ReadOptions) -> Gathered:
        by_home = defaultdict(list)
        for file in files:
            by_home[file.parent.parent if file.parent.name in _SUBFOLDERS else file.parent].append(file)
        found: Gathered = {}
        for home, given in by_home.items():
            inner = _in_subfolders(home, given) if options.labels is None else []
            found |= _Outputs([*given, *inner], options).gathered()
        return found


def _in_subfolders(home: Path, given: list[Path]) -> list[Path]:
    """What `--in_folders` has put below the images, if Cellpose evidently ran on these."""
    if any(file.parent != home for file in given) or not (home / "masks").is_dir():
        return []
    if not ((home / "flows").is_dir() or any(map(_is_pickle, given))):
        return []
    inner = [file for name in _SUBFOLDERS if (home / name).is_dir() for file in entries(home / name)[0]]
    stems = set(map(names.stem, given))
    return inner if any(f"{stem}{_MASKS}" in stems | set(map(names.stem, inner)) for stem in stems) else []


def _is_pickle(file: Path) -> bool:
    """Whether it is Cellpose's `_seg.npy`, whose header announces Python objects."""
    if file.name.endswith("_seg.npy"):
        with suppress(OSError), file.open("rb") as opened:
            return b"'|O'" in opened.read(128)
    return False


def _is_for_display(file: Path) -> bool:
    """The window of versions 3 and 4 saves what it shows: the logits, stretched over 8 bits by percentile."""
    if names.stem(file).endswith("_cp_cellprob"):
        with suppress(InputError), open_array(file) as stored:  # scoring reports a refusal
            return stored.dtype.itemsize == 1
    return False


class _Outputs:
    """One folder's files, by their role and their image's name."""

    def __init__(self, files: list[Path], options: ReadOptions) -> None:
        self._files, self._options = files, options
        self._masks: dict[str, Path] = {}
        self._every_mask: dict[Path, str] = {}
        self._cellprobs: dict[str, Path] = {}
        self._pickles: dict[str, Path] = {}
        self._pictures: dict[str, Path] = {}
        self._byproducts: dict[Path, str] = {}
        self._others: list[Path] = []
        self._stems = {names.stem(file) for file in files}
        endings = self._endings()
        self._byproduct = re.compile(f"(.+?){_BYPRODUCT}(?:{'|'.join(map(re.escape, endings))})?")
        for file in files:  # of a mask that is saved twice, the TIFF comes last and is kept
            self._sort(file, endings)

    def _endings(self) -> list[str]:
        """The masks' endings. Another than the usual one shows in the name of the flows."""
        chosen = {match[1] for stem in self._stems if (match := re.fullmatch(".+_dP(.+)", stem))}
        return [_MASKS, *sorted(chosen - {_MASKS})]

    def _sort(self, file: Path, endings: list[str]) -> None:
        stem = names.stem(file)
        ending = next((each for each in endings if stem.endswith(each) and stem != each), None)
        if (match := _CELLPROB.fullmatch(stem)) and match[2] in ("", *endings):
            (self._pictures if _is_for_display(file) else self._cellprobs)[match[1]] = file
        elif match := self._byproduct.fullmatch(stem):
            self._byproducts[file] = match[1]
        elif ending:
            self._masks[stem.removesuffix(ending)] = file
            self._every_mask[file] = stem.removesuffix(ending)
        elif stem.endswith("_seg") and (_is_pickle(file) or f"{stem[:-4]}{_MASKS}" in self._stems):
            self._pickles[stem.removesuffix("_seg")] = file
        else:
            self._others.append(file)

    def gathered(self) -> Gathered:
        """Nothing, unless they are Cellpose's and the options ask for what it predicted."""
        options = self._options
        every = {*self._masks, *self._cellprobs, *self._pickles, *self._pictures}
        if self._cellprobs and options.kind != "masks":
            is_logit = any(map(leaves_unit_range, list(self._cellprobs.values())[:_WITNESSES]))
            convention = Convention(tool="Cellpose", holds_logits=True) if is_logit else Convention()
            cases = {
                name: replace(self._with_cellprob(name), convention=convention) for name in sorted(every)
            }
        elif every and options.kind in ("auto", "masks") and options.labels is None:
            cases = {name: self._masks_alone(name) for name in sorted(every)}
            self._warn_of_pictures()
        else:
            return {}
        truths = {f"{name}_masks" for name in every}  # as Cellpose's training names them
        others = [file for file in self._others if names.stem(file) not in truths]
        others += [
            file for file, name in self._byproducts.items() if name not in every and not is_picture(file)
        ]
        if any(names.stem(file) not in every for file in others):  # which would hide that these are masks
            cases = {name: self._as_objects(case) for name, case in cases.items()}
        passed_over = dict.fromkeys(set(self._files).difference(others))
        masks = {file: cases[name] for file, name in self._every_mask.items()}
        masks |= {file: cases[name] for name, file in self._pickles.items()}  # so that none passes for truth
        return passed_over | masks | with_images(cases, others, options, _NO_MASKS)

    def _as_objects(self, case: CaseFiles) -> CaseFiles:
        return replace(case, masks=MaskReading.OBJECTS) if case.predictions[0] in self._every_mask else case

    def _with_cellprob(self, name: str) -> CaseFiles:
        cellprob, mask = self._cellprobs.get(name), self._masks.get(name)
        if cellprob and not self._masks:
            return lone_case(cellprob)
        if cellprob and (mask or self._options.labels):
            return replace(lone_case(cellprob), name=name, labels=mask, own_mask=mask)
        if mask is None:
            return self._masks_alone(name)
        problem = message(
            f"{mask}: has no cell probability beside it, as other masks have. Save that too, or judge all "
            "masks alone with ",
            AS_MASKS,
            ".",
        )
        return replace(lone_case(mask), name=name, problem=problem)

    def _masks_alone(self, name: str) -> CaseFiles:
        if name in self._masks:
            return lone_case(self._masks[name])
        file = self._cellprobs.get(name) or self._pickles.get(name) or self._pictures[name]
        unread = ", other than in a pickle, which dubio never loads" if name in self._pickles else ""
        problem = f"{file}: Cellpose has saved no masks for {name}{unread}. {_SAVE}"
        return replace(lone_case(file, problem), name=name)

    def _warn_of_pictures(self) -> None:
        if self._pictures and self._masks and self._options.kind == "auto":
            warn(
                f"{min(self._pictures.values())}: Cellpose's window has stretched these values over 8 bits "
                f"for display, so they are no probabilities, and the masks are judged alone. {_SAVE}"
            )
