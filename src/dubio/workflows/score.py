"""From sources to their score table."""

import operator
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

import dubio
from dubio.errors import DubioWarning, InputError
from dubio.evidence.rows import CaseResult, settle
from dubio.progress import log, progress
from dubio.run.cluster import run_on_cluster
from dubio.run.journal import Journal
from dubio.run.threads import run_on_threads
from dubio.scores import catalog
from dubio.sources.case_files import Case
from dubio.sources.options import ReadOptions
from dubio.sources.search import find_cases
from dubio.table.joining import as_score_table, as_unicode, each_source, from_rows, joined, name_of

Place: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = Place | pd.DataFrame

_INFERRED_LINES = 4


@dataclass(frozen=True)
class ScoredCases:
    table: pd.DataFrame
    #: The files of each case that came from files and not from a score table.
    cases: dict[str, Case]


def score(
    source: Source | Sequence[Source],
    *,
    scores: catalog.Selection = None,
    kind: str = "auto",
    axes: str | None = None,
    key: str | None = None,
    labels: Place | None = None,
    truth: Place | None = None,
    images: Place | None = None,
    background: int | None = 0,
    ignore: int | None = None,
    spacing: Sequence[float] | None = None,
    dice: str = "macro",
    measure: str = "entropy",
    ensemble: bool = False,
    workers: int | None = None,
    scheduler: Any = None,
) -> pd.DataFrame:
    """Score a model's saved predictions, and return the score table: one row for each case.

    A case that cannot be read gets the `status` "invalid" and its cause in `note`, and the others finish.

    Args:
        source: A folder, a file, a glob, a manifest or a score table, or a list of them.
        scores: Presets, score names and your own named functions of (values, labels). By default `paper`,
            with whichever of `foreground`, `soft_dice_loss` and `pairwise_dice_loss` the input allows.
        kind: What the values are: "probabilities", "logits", "uncertainty", or "auto" to infer it.
        axes: The order of the axes, from S (sample), C (class), Z, Y and X.
        key: The array inside an npz, HDF5, Zarr or safetensors container.
        labels: The folder of predicted masks. Here and in the next two, "{source}" is each source's folder.
        truth: The folder of true masks, which adds the column `dice`.
        images: The folder of raw images.
        background: The background class, or None if there is none.
        ignore: A label to leave out.
        spacing: The voxel size (Z, Y, X), where the files have none.
        dice: How Dice is averaged over classes: "macro" or "micro".
        measure: The per-pixel measure of uncertainty.
        ensemble: Whether the sources are members of one ensemble, and not more cases.
        workers: The number of threads. By default, all usable cores.
        scheduler: A Dask client, or a scheduler's address, to score on a cluster.

    Raises:
        InputError: If a source as a whole cannot be used, or could be read in two ways.
    """
    reading: dict[str, Any] = {"labels": labels, "truth": truth, "images": images, "spacing": spacing}
    options = ReadOptions(
        kind=kind,
        axes=axes,
        key=key,
        background=background,
        ignore=ignore,
        dice=dice,
        measure=measure,
        ensemble=ensemble,
        **reading,
    )
    return score_sources(source, options, scores=scores, workers=workers, scheduler=scheduler).table


def score_sources(
    sources: Source | Sequence[Source],
    options: ReadOptions,
    *,
    scores: catalog.Selection = None,
    workers: int | None = None,
    scheduler: Any = None,
    journal: Path | None = None,
) -> ScoredCases:
    """Rows come in the order of the sources. One `journal` may serve several calls, one after the other."""
    threads = _thread_count(workers)
    scores = list(scores) if isinstance(scores, Iterator) else scores
    with _saying_where():
        given = [(source, as_score_table(source, scores)) for source in each_source(sources)]
        files = [source for source, table in given if table is None]
        _check_tables(
            [(name_of(s), table) for s, table in given if table is not None], options, mixed=bool(files)
        )
        cases = settle(find_cases(files, options), options) if files or not given else []
    by_source: dict[str, list[CaseResult]] = {}
    if cases:
        chosen = catalog.select(scores, labels=True, soft=True, pairwise=True)
        # Nothing tells whether a user's function has changed since the last run.
        resumable = journal if not any(each.function for each in chosen) else None
        results = _results(cases, options, scores, threads, scheduler, resumable)
        for case, result in zip(cases, results, strict=True):
            by_source.setdefault(case.source, []).append(result)
        _say_inferred(results)
        _refuse_useless(by_source)
    parts = []
    for source, table in given:
        if table is not None:
            parts.append((name_of(source), table))
        elif (name := "the manifest" if isinstance(source, pd.DataFrame) else name_of(source)) in by_source:
            parts.append((name, from_rows(result.row for result in by_source.pop(name))))
    parts += [(name, from_rows(result.row for result in left)) for name, left in by_source.items()]
    return ScoredCases(joined(parts), {as_unicode(case.name): case for case in cases})


@contextmanager
def _saying_where() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read ({error.strerror}). Check the path.") from error


def _check_tables(tables: list[tuple[str, pd.DataFrame]], options: ReadOptions, *, mixed: bool) -> None:
    for name, table in tables:
        if options.ensemble and (mixed or len(tables) > 1):
            raise InputError(
                f"{name}: a score table cannot be a member of an ensemble. Give its predictions."
            )
        if options.truth and "dice" not in table:
            log.info(
                f"{name}: going on without truth, since a score table holds no masks to compare with it."
            )
        _warn_of_unused(name, table, options)


def _warn_of_unused(name: str, table: pd.DataFrame, options: ReadOptions) -> None:
    """An option that was asked for, and that the table's rows were scored without."""
    for option in ("measure", "background", "ignore", "dice"):
        asked, column = getattr(options, option), "dice_average" if option == "dice" else option
        if asked != getattr(ReadOptions, option) and column in table:
            asked = str(asked).lower()
            recorded = {str(value).removesuffix(".0") for value in table[column].dropna()} - {"", asked}
            if recorded:
                message = (
                    f"{name}: was scored with {option} {min(recorded)}, and --{option} {asked} does not "
                    "change a score table. To apply it, give the predictions."
                )
                warnings.warn(message, DubioWarning, stacklevel=2)


def _thread_count(workers: int | None) -> int | None:
    if workers is None:
        return None
    if not hasattr(workers, "__index__") or workers < 1:
        raise InputError(f"--workers {workers}: give a whole number of threads, 1 or more.")
    return operator.index(workers)


def _results(
    cases: list[Case],
    options: ReadOptions,
    scores: catalog.Selection,
    threads: int | None,
    scheduler: Any,
    journal_path: Path | None,
) -> list[CaseResult]:
    with ExitStack() as stack:
        journal = None
        results: list[Any] = [None] * len(cases)
        if journal_path is not None:
            settings = repr((dubio.__version__, replace(options, images=None), scores))
            journal = stack.enter_context(closing(Journal(journal_path, settings)))
            stamps = [journal.stamp(case) for case in cases]
            results = [journal.recall(stamp) for stamp in stamps]
        left = [index for index, result in enumerate(results) if result is None]
        if len(left) < len(cases):
            log.info(f"Resuming: {len(cases) - len(left)} of {len(cases)} cases are already scored.")
        advance = stack.enter_context(progress("Scoring", len(left)))

        def finished(position: int, result: CaseResult) -> None:
            results[left[position]] = result
            if journal is not None:
                journal.record(stamps[left[position]], result)
            advance(1)

        todo = [cases[index] for index in left]
        if scheduler is None:
            run_on_threads(todo, options, scores, finished, threads)
        elif todo:
            run_on_cluster(todo, options, scores, finished, scheduler)
    return results


def _say_inferred(results: list[CaseResult]) -> None:
    lines = list(dict.fromkeys(line for result in results for line in result.inferred))
    # Many layouts in one folder must not crowd out a remark on the masks.
    layouts = [line for line in lines if line.startswith("Read as")]
    for kind in (layouts, [line for line in lines if line not in layouts]):
        for line in kind[:_INFERRED_LINES]:
            log.info(line)
        if len(kind) > _INFERRED_LINES:
            log.info(f"({len(kind) - _INFERRED_LINES} more such lines are not shown.)")


def _refuse_useless(by_source: dict[str, list[CaseResult]]) -> None:
    everything = [result for found in by_source.values() for result in found]
    if not any(result.row["status"] == "ok" for result in everything):
        lead = f"None of the {len(everything)} cases can be scored. " if len(everything) > 1 else ""
        raise InputError(lead + everything[0].row["note"])
    # A shell turns a glob into many sources of one case each, so those are only judged together.
    several = [found for found in by_source.values() if len(found) > 1]
    for found in several or [everything]:
        valid = [result for result in found if result.row["status"] == "ok"]
        if valid and all(result.hard for result in valid):
            raise InputError(
                f"{valid[0].row['source']}: every value is 0 or 1, so these are masks and hold no "
                "uncertainty. Export probabilities: in nnU-Net with --save_probabilities, in ilastik as "
                "Probabilities, and from your own code before the argmax or threshold."
            )
