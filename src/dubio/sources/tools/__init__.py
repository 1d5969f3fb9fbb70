"""The conventions of the tools whose output dubio reads: a module for each, and here all together."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from dubio.errors import InputError, add_advice
from dubio.messages import Message
from dubio.sources.case_files import CaseFiles, Convention
from dubio.sources.options import ReadOptions
from dubio.sources.tools.cellpose import Cellpose
from dubio.sources.tools.cityscapes import Cityscapes
from dubio.sources.tools.dubio_predict import DubioPredict
from dubio.sources.tools.folders import Folder
from dubio.sources.tools.ilastik import Ilastik
from dubio.sources.tools.monai import Monai
from dubio.sources.tools.nnunet import NnUNet
from dubio.sources.tools.stardist import StarDist
from dubio.sources.tools.tool import Gathered
from dubio.sources.tools.totalsegmentator import TotalSegmentator

#: Where two would claim a folder, the earlier one has it.
TOOLS = (
    DubioPredict(),
    NnUNet(),
    TotalSegmentator(),
    Monai(),
    Ilastik(),
    Cityscapes(),
    Cellpose(),
    StarDist(),
)

SIDECARS = tuple(name for tool in TOOLS for name in tool.sidecars)
EXPORT_ADVICE = ", ".join(tool.export_advice for tool in TOOLS if tool.export_advice)


def endings(role: str) -> list[str]:
    """Patterns for what the tools add to a case's name, for files in this role."""
    return [tool.endings[role] for tool in TOOLS if role in tool.endings]


def exports_among(files: list[Path], role: str) -> list[Path]:
    """The files whose names show that a tool wrote them for this role."""
    return [file for file in files if any(tool.is_export(file, role) for tool in TOOLS)]


def gather(files: list[Path], options: ReadOptions) -> Gathered:
    """The cases of those files whose names a tool explains."""
    found: Gathered = {}
    for tool in TOOLS:
        found |= tool.gather([file for file in files if file not in found], options)
    return found


def checked(cases: list[CaseFiles], options: ReadOptions) -> list[CaseFiles]:
    """The paired cases, with what the tools see in them."""
    for tool in TOOLS:
        cases = tool.checked(cases, options)
    return cases


def folder_of(path: Path, files: list[Path]) -> Folder:
    """The folder with these array files, as its tool laid it out."""
    for tool in TOOLS:
        if folder := tool.folder(path, files):
            return folder
    return Folder()


def as_mask(case: CaseFiles) -> CaseFiles:
    """A case that has turned out to be a mask, with whatever the tools' files say of it."""
    for tool in TOOLS:
        case = tool.as_mask(case)
    return case


def convention_of(files: CaseFiles, key: str | None, classes: int | None) -> Convention:
    """The case's convention, given the name of its prediction's array and its number of classes."""
    for tool in TOOLS:
        if (convention := tool.recognise(files, key, classes)) is not files.convention:
            files = replace(files, convention=convention)
    return files.convention


def remarks_on(row: Mapping[str, Any], convention: Convention) -> list[Message]:
    """What the tools have to say of a scored row."""
    return [remark for tool in TOOLS if (remark := tool.remark(row, convention))]


@contextmanager
def advising(convention: Convention) -> Iterator[None]:
    """Add the tools' advice to a refusal that arises in the block."""
    try:
        yield
    except InputError as error:
        for tool in TOOLS:
            if advice := tool.advice(error, convention):
                add_advice(error, advice)
        raise
