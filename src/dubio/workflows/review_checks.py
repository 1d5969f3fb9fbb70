"""What a review refuses before it starts, and warns of on the way."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dubio.errors import DubioWarning, InputError
from dubio.monitor.monitor import Monitor
from dubio.report.verdict import counted
from dubio.sources.listing import expand
from dubio.sources.options import ReadOptions
from dubio.sources.search import find_cases
from dubio.table.files import read_groups
from dubio.table.joining import name_of, score_columns
from dubio.workflows.score import ScoredCases, Source


def check_request(reference: Any, monitor: Any, groups: Any, alpha: float, pictures: int) -> None:
    if reference is not None and monitor is not None:
        raise InputError(
            "Give --reference, to fit a monitor, or --monitor, to use a saved one, but not both."
        )
    if groups is not None and reference is None:
        raise InputError("--groups says which reference cases belong together, so it needs --reference.")
    if not isinstance(monitor, Monitor | str | os.PathLike | None):
        raise InputError(f"monitor is a {type(monitor).__name__}. Give a Monitor, or the path of its file.")
    if not hasattr(pictures, "__index__") or pictures < 0:
        raise InputError(f"--pictures {pictures}: give a whole number of cases, or 0 for none.")
    Monitor.cases_needed(alpha)


def check_paths(sources: list[Source], references: list[Source], groups: Any) -> None:
    """Refuse a mistyped path now, and not once the whole reference is scored."""
    for source in sources:
        if (
            not isinstance(source, pd.DataFrame)
            and not Path(source).expanduser().exists()
            and not expand(os.fspath(source))
        ):
            find_cases([source], ReadOptions())  # which says what is wrong
    for name in map(name_of, references):
        if name.lower().endswith(".json"):
            raise InputError(
                f"--reference {name}: give predictions or scores. For a saved monitor use --monitor."
            )
    if isinstance(groups, os.PathLike):
        read_groups(groups)


def warn_of_invalid(reference: pd.DataFrame) -> int:
    invalid = reference[reference["status"] != "ok"]
    if len(invalid):
        message = (
            f"The monitor leaves out {counted(len(invalid), 'reference case')} that could not be scored, "
            f"such as {invalid['case'].iloc[0]}: {invalid['note'].iloc[0]}"
        )
        warnings.warn(message, DubioWarning, stacklevel=4)
    return len(invalid)


def warn_of_shared_files(new: ScoredCases, known: ScoredCases) -> None:
    """Two mistakes that would otherwise give plausible numbers."""
    pairs = [(case, known.cases[name]) for name, case in new.cases.items() if name in known.cases]
    repeated = {a.name for a, b in pairs if _real(a.predictions) == _real(b.predictions)}
    repeated |= _repeated_rows(new.table, known.table).difference(a.name for a, _ in pairs)
    if repeated:
        message = (
            f"The reference includes {counted(len(repeated))} under review, such as {min(repeated)}. "
            "Those will look more familiar than they are."
        )
        warnings.warn(message, DubioWarning, stacklevel=4)
    for role in ("labels", "truth"):
        masks = (
            getattr(a, role)
            for a, b in pairs
            if a.name not in repeated and getattr(a, role) == getattr(b, role)
        )
        if mask := next(filter(None, masks), None):
            message = (
                f"{mask} is paired with both a reference case and a new case of that name. If they are "
                f"different images, give each source its own folder, as in --{role} '{{source}}/../{role}'."
            )
            warnings.warn(message, DubioWarning, stacklevel=4)


def _repeated_rows(new: pd.DataFrame, known: pd.DataFrame) -> set[str]:
    """A score table names no files, so a case is known by its name and its scores."""
    scores = [name for name in score_columns(new) if name in score_columns(known)]
    ours, theirs = (table.set_index("case")[scores].astype(float) for table in (new, known))
    ours, theirs = ours.align(theirs, join="inner", axis="index")
    return set(ours.index[np.isclose(ours, theirs, rtol=1e-6, atol=0).all(axis=1)]) if scores else set()


def _real(paths: Sequence[Path]) -> list[Path]:
    return [path.resolve() for path in paths]
