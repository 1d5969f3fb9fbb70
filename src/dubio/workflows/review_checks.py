"""What a review refuses before it starts, and warns of on the way."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dubio.errors import InputError, warn
from dubio.messages import counted, listed, option
from dubio.monitor.flags import cases_needed
from dubio.monitor.objects.model import SCORES
from dubio.scores.catalog import PRESETS
from dubio.sources.given import Source, name_of
from dubio.sources.options import ReadOptions
from dubio.sources.search import files_of, find_cases
from dubio.table.columns import catalog_score
from dubio.table.files import is_table
from dubio.table.score_columns import feature_columns, of_kinds, score_columns
from dubio.table.selection import Selection, each_choice
from dubio.table.values import is_ok
from dubio.workflows.gallery import USUAL_PICTURES
from dubio.workflows.monitor import Monitor
from dubio.workflows.score import ScoredCases

_REFERENCE, _MONITOR = option("reference"), option("monitor")


def check_request(reference: Any, monitor: Any, groups: Any, alpha: float, pictures: int | None) -> None:
    """Refuse arguments that make no sense, alone or together."""
    if reference is not None and monitor is not None:
        raise InputError(
            "Give ", _REFERENCE, ", to fit a monitor, or ", _MONITOR, ", to use a saved one, but not both."
        )
    if groups is not None and reference is None:
        raise InputError(
            option("groups"), " says which reference cases belong together, so it needs ", _REFERENCE, "."
        )
    if not isinstance(monitor, Monitor | str | os.PathLike | None):
        raise InputError(f"monitor is a {type(monitor).__name__}. Give a Monitor, or the path of its file.")
    if pictures is not None and (not hasattr(pictures, "__index__") or pictures < 0):
        raise InputError(option("pictures", pictures), ": give a whole number of cases, or 0 for none.")
    cases_needed(alpha)


def warn_of_unused_request(
    reference: Any, monitor: Any, output: Any, *, alpha: float, seed: int, pictures: int | None
) -> None:
    """Warn of the review's own options, where they differ from their defaults and can have no effect."""
    if alpha != 0.05 and reference is None and monitor is None:
        warn(option("alpha"), " has no effect: flags need ", _REFERENCE, " or ", _MONITOR, ".")
    if seed != 0 and monitor is not None:
        warn(option("seed"), " has no effect: the monitor is fitted already. Give it when you fit one.")
    if pictures not in (None, 0, USUAL_PICTURES) and output is None:
        warn(option("pictures"), " has no effect: there is no report without ", option("output"), ".")


def warn_of_unlike_classes(known: ScoredCases, new: ScoredCases) -> None:
    """A file for each class is read by what the files sum to, which the two sides may settle differently."""
    sides = [{case.convention.class_sums for case in each.cases.values()} - {None} for each in (known, new)]
    if all(sides) and sides[0] != sides[1]:
        warn(
            "The classes' files of the reference and of the new cases do not sum alike, so they were read in "
            "different ways and the flags do not hold. Score both in one run of dubio score, split that "
            "table, and review its parts."
        )


def check_paths(sources: list[Source], references: list[Source]) -> None:
    """Refuse a mistyped path now, and not once the whole reference is scored."""
    for source in sources:
        if not isinstance(source, pd.DataFrame) and not Path(source).expanduser().exists():
            files_of(os.fspath(source))
    for name in map(name_of, references):
        if name.lower().endswith(".json"):
            raise InputError(
                option("reference", name),
                ": give predictions or scores. For a saved monitor use ",
                _MONITOR,
                ".",
            )


def check_scores_cover(monitor: Monitor | None, scores: Selection) -> None:
    """Refuse a choice that leaves out scores of the catalog which the monitor reads."""
    if monitor is None or scores is None:
        return
    choices = [choice for choice in each_choice(scores) if isinstance(choice, str)]
    names = [name for choice in choices for name in PRESETS.get(choice, [choice])]
    chosen = {score.name for score in map(catalog_score, names) if score}
    needed = [score.name for score in map(catalog_score, monitor.scores) if score]
    if lacking := [name for name in dict.fromkeys(needed) if name not in chosen]:
        raise InputError(
            f"The monitor reads {listed(lacking)}. Add those to ", option("scores"), ", or leave that out."
        )


def warn_of_invalid(reference: pd.DataFrame) -> int:
    """Warn of reference cases that could not be scored, and return how many there are."""
    invalid = reference[reference["status"] != "ok"]
    if len(invalid):
        warn(
            f"The monitor leaves out {counted(len(invalid), 'reference case')} that could not be scored, "
            f"such as {invalid['case'].iloc[0]}: {invalid['note'].iloc[0]}"
        )
    return len(invalid)


def without_shared_images(known: ScoredCases, sources: list[Source], options: ReadOptions) -> ScoredCases:
    """The reference without its images, if by its cases' names it has taken those of the new cases."""
    files = [source for source in sources if not isinstance(source, pd.DataFrame) and not is_table(source)]
    if not options.images or "{source}" in options.images or not files or not known.cases:
        return known
    with warnings.catch_warnings(action="ignore"):  # scoring the new cases gives those
        new = {case.image: case for case in find_cases(files, replace(options, truth=None)) if case.image}
    for theirs in known.cases.values():
        ours = new.get(theirs.image) if theirs.image else None
        if ours and _real(ours.predictions) != _real(theirs.predictions):
            warn(
                f"{theirs.image} is paired with both a reference case and a new case of that name, so the "
                "reference goes without images. Give each source its own folder, as in ",
                option("images", "{source}/../images"),
                ".",
            )
            table = of_kinds(known.table, ("map", "shape"))
            table = table.drop(columns=["image_stored_as", "encoder", "encoder_weights"], errors="ignore")
            cases = {name: replace(case, image=None) for name, case in known.cases.items()}
            objects = known.objects
            return ScoredCases(
                table,
                cases,
                objects if objects is None else objects.drop(columns=list(SCORES["image"]), errors="ignore"),
            )
    return known


def warn_of_shared_files(new: ScoredCases, known: ScoredCases) -> None:
    """Warn of new cases that are in the reference, or that took a reference case's mask by its name."""
    namesakes = [(case, known.cases[name]) for name, case in new.cases.items() if name in known.cases]
    repeated = {
        ours.name for ours, theirs in namesakes if _real(ours.predictions) == _real(theirs.predictions)
    }
    repeated |= _repeated_rows(new.table, known.table) - {ours.name for ours, _ in namesakes}
    if repeated:
        warn(
            f"The reference includes {counted(len(repeated))} under review, such as {min(repeated)}. "
            "Those will look more familiar than they are."
        )
    for role in ("labels", "truth"):
        for ours, theirs in namesakes:
            mask = getattr(ours, role)
            if mask and mask == getattr(theirs, role) and ours.name not in repeated:
                warn(
                    f"{mask} is paired with both a reference case and a new case of that name. If they are "
                    "different images, give each source its own folder, as in ",
                    option(role, f"{{source}}/../{role}"),
                    ".",
                )
                break


def _repeated_rows(new: pd.DataFrame, known: pd.DataFrame) -> set[str]:
    """The cases with the same name and scores in both tables, for tables that name no files."""
    of_known = score_columns(known)
    scores = [name for name in score_columns(new) if name in of_known]
    scores = scores or [name for name in feature_columns(new) if name in known]
    if not scores:
        return set()
    ours, theirs = (table[is_ok(table)].set_index("case")[scores].astype(float) for table in (new, known))
    ours, theirs = ours.align(theirs, join="inner", axis="index")
    return set(ours.index[np.isclose(ours, theirs, rtol=1e-6, atol=0, equal_nan=True).all(axis=1)])


def _real(paths: Sequence[Path]) -> list[Path]:
    return [path.resolve() for path in paths]
