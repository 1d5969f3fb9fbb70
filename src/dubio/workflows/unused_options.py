"""Warns of each option that was given and had no effect on any source of a run."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Protocol

import pandas as pd

from dubio.errors import warn
from dubio.formats import split_suffix
from dubio.messages import Message, message, option
from dubio.run.batch import Running
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ObjectOptions, ReadOptions
from dubio.table.classifier import LABEL, is_classifier_table

_CONTAINERS = (".npz", ".h5", ".hdf5", ".hdf", ".zarr", ".ome.zarr", ".safetensors")
#: The options that act on a score table too.
_FOR_TABLES = ("names", "evidence")
#: The options that a score table records, each with its column. Scoring warns where the two differ.
RECORDED = {"measure": "measure", "background": "background", "ignore": "ignore", "dice": "dice_average"}
_SCORED = "a score table is scored already. To apply it, give the predictions."
_IN_ONE_PROCESS = "a classifier's outputs are scored in this process."


@dataclass(frozen=True)
class _Run:
    """All that was read with one set of options."""

    options: ReadOptions
    cases: list[CaseFiles]
    tables: list[pd.DataFrame]
    has_pictures: bool
    from_outputs: bool


class Scored(Protocol):
    """Some sources' score table, and the cases among its rows that came from files."""

    @property
    def table(self) -> pd.DataFrame: ...

    @property
    def cases(self) -> dict[str, CaseFiles]: ...

    @property
    def from_outputs(self) -> bool: ...


class OptionUse:
    """Is told of every source of a command, since an option need only serve one of them."""

    def __init__(self) -> None:
        #: For each option with its value, why it had no effect; None once it had one.
        self._causes: dict[tuple[str, str], str | Message | None] = {}

    def note(
        self, options: ReadOptions, running: Running, *scored: Scored, has_pictures: bool = False
    ) -> None:
        """`has_pictures` is whether a report shows these cases."""
        cases = [case for each in scored for case in each.cases.values()]
        tables, from_outputs = [each.table for each in scored], any(each.from_outputs for each in scored)
        run = _Run(options, cases, tables, has_pictures, from_outputs)
        for each in fields(ReadOptions):
            if (value := getattr(options, each.name)) != each.default:
                self._add(each.name, value, _cause(each.name, run))
        if isinstance(options, ObjectOptions):
            self._add("objects", True, None if cases else _SCORED)
        if running.scheduler is not None:
            self._add("scheduler", None, None if cases else _IN_ONE_PROCESS if from_outputs else _SCORED)
            if running.workers is not None:
                cause = (
                    "the cluster's workers have threads of their own. Set those with dask worker --nthreads."
                )
                self._add("workers", None, None if has_pictures else cause)

    def _add(self, name: str, value: object, cause: str | Message | None) -> None:
        key = (name, repr(value))
        if self._causes.setdefault(key, cause) is not None:
            self._causes[key] = cause

    def warn(self) -> None:
        for (name, value), cause in self._causes.items():
            if cause is not None:
                warn(option(name, True if value == "True" else ...), " has no effect: ", cause)


def warn_of_unused(
    options: ReadOptions, running: Running, *scored: Scored, has_pictures: bool = False
) -> None:
    """For a command that reads all its sources with the same options."""
    use = OptionUse()
    use.note(options, running, *scored, has_pictures=has_pictures)
    use.warn()


def _cause(name: str, run: _Run) -> str | Message | None:
    """Why the option had no effect. One that is not listed here acts on any file, and on no table."""
    if name in _FOR_TABLES:
        return None
    if run.tables and all(map(is_classifier_table, run.tables)):
        return _for_a_classifier(name, run)
    if not run.cases:
        return None if any(RECORDED.get(name) in table for table in run.tables) else _SCORED
    return _NEEDS[name](run) if name in _NEEDS else None


def _for_a_classifier(name: str, run: _Run) -> str | Message | None:
    if name in ("kind", "axes", "key", "scale", "ensemble"):
        return None if run.from_outputs else _SCORED
    if name in ("truth_map", "ignore"):
        has_labels = run.options.truth or (run.from_outputs and any(LABEL in table for table in run.tables))
        return None if has_labels else "no labels were read with these outputs."
    if name == "images":
        return None if run.has_pictures else "a classifier's images are only shown in a review's report."
    if name == "labels":
        return message("it gives a segmenter's masks. True classes go in ", option("truth"), ".")
    if name == "encoder":
        return "a classifier is judged by its own embeddings. Save them with its outputs, as `embeddings`."
    return None if name == "truth" else "it is for a segmenter's maps, and these are a classifier's outputs."


def _key(run: _Run) -> str | None:
    files = (path for case in run.cases for path in _prediction_files(case))
    if any((parts := split_suffix(path.name)) and parts[1] in _CONTAINERS for path in files):
        return None
    return "no prediction is an npz, HDF5, Zarr or safetensors file, so each holds one array."


def _prediction_files(case: CaseFiles) -> list[Path]:
    return [file for held in case.organs for _, file in held] or list(case.predictions)


def _needs_truth(run: _Run) -> Message | None:
    if any(case.truth for case in run.cases):
        return None
    return message("no case that was scored here has truth. Give ", option("truth"), ".")


def _dice(run: _Run) -> Message | None:
    return None if any(RECORDED["dice"] in table for table in run.tables) else _needs_truth(run)


def _unless_listed(role: str, run: _Run) -> str | None:
    return (
        "the manifest names that file for every case." if all(role in c.listed for c in run.cases) else None
    )


def _images(run: _Run) -> str | Message | None:
    kinds = run.options.evidence
    if kinds and not {"image", "embedding"} & set(kinds) and not run.has_pictures:
        return message(option("evidence"), " leaves out image and embedding. Add one of them.")
    return _unless_listed("images", run)


def _spacing(run: _Run) -> str | None:
    given = {f"{step:.4g}" for step in run.options.spacing or ()}
    cells = {cell for table in run.tables if "voxel_size" in table for cell in table["voxel_size"].dropna()}
    if not cells or any(set(str(cell).split("x")) <= given for cell in cells):
        return None
    return "every case's files record their own. To change that, correct their headers."


def _measure(run: _Run) -> Message | None:
    kinds = run.options.evidence
    if kinds and "map" not in kinds and not run.has_pictures and not isinstance(run.options, ObjectOptions):
        return message(option("evidence"), " leaves out map. Add that.")
    return None


#: What else an option needs, once there are files.
_NEEDS: dict[str, Callable[[_Run], str | Message | None]] = {
    "key": _key,
    "labels": lambda run: _unless_listed("labels", run),
    "truth": lambda run: _unless_listed("truth", run),
    "truth_map": _needs_truth,
    "dice": _dice,
    "images": _images,
    "spacing": _spacing,
    "measure": _measure,
}
