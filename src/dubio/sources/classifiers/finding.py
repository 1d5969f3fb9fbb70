"""Finds out whether SOURCEs hold a classifier's outputs. Every run asks, so this loads little."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from dubio.errors import AmbiguousInputError, InputError, naming
from dubio.maps.kinds import AS_LOGITS
from dubio.messages import as_unicode, message, option
from dubio.progress import log
from dubio.sources import names
from dubio.sources.classifiers.arrays import holds_outputs, may_be_logits, may_be_rows, stacked_logits
from dubio.sources.classifiers.members import can_hold_outputs, holds_only_images
from dubio.sources.classifiers.outputs import Outputs
from dubio.sources.given import Source, distinct_name, name_of
from dubio.sources.listing import expand
from dubio.sources.options import ReadOptions
from dubio.sources.search import files_of
from dubio.table.assembly import from_given
from dubio.table.classifier import LABEL, embedding_columns, probability_columns
from dubio.table.files import is_table, with_numbers
from dubio.table.selection import Selection

#: Of many files of maps, only so many are opened to see that they are no classifier's.
_TRIED = 24
#: More files than this are likelier maps than a classifier's sets of cases.
_FEW = 2


class Found(NamedTuple):
    """One file or table that is a classifier's."""

    #: The place of its SOURCE among them all.
    place: int
    name: str
    #: What its cases are named after, if it does not name them.
    stem: str
    #: A file of arrays, outputs in a table, or a score table.
    content: Path | Outputs | pd.DataFrame

    @property
    def is_scored(self) -> bool:
        return isinstance(self.content, pd.DataFrame)


def find_outputs(
    sources: Sequence[Source], options: ReadOptions, scores: Selection = None, by: Collection[str] = ()
) -> list[Found]:
    """Each file and table of these sources, if they are a classifier's. None is, if any is not."""
    found: list[Found] = []
    files: dict[int, list[Path]] = {}
    for place, source in enumerate(sources):
        if isinstance(source, pd.DataFrame) or (is_table(source) and not Path(source).is_dir()):
            with naming(name_of(source)):
                content = _in_table(source, options, scores, by)
            name = distinct_name(sources, place)
            stem = name.removeprefix("the ").replace(" ", "_") if isinstance(source, pd.DataFrame) else None
            found += [] if content is None else [Found(place, name, stem or names.stem(Path(name)), content)]
        else:
            with suppress(InputError):  # the search for maps says what is wrong
                files[place] = expand(name) if (name := str(source)) else []
    every = [file for each in files.values() for file in each if can_hold_outputs(file)]
    tried = every[:: len(every) // _TRIED + 1]
    if found or any(holds_outputs(file, options, is_among_many=len(every) > _FEW) for file in tried):
        for place, each in files.items():
            found += _in_files(place, each, options)
    elif tried and all(may_be_logits(file, options) for file in tried):
        _speak_of_axes(tried[0], options, are_logits=True)
    elif tried and all(may_be_rows(file, options) for file in tried):
        _speak_of_axes(tried[0], options, are_logits=False)
    elif 0 < len(every) <= _FEW and all(shapes := [stacked_logits(file, options) for file in every]):
        raise _stacked(every[0], shapes[0])
    if found and (others := set(range(len(sources))) - {each.place for each in found}):
        other = sources[min(others)]
        if not isinstance(other, pd.DataFrame) and not Path(other).is_file():
            files_of(str(other))  # which refuses a path that leads nowhere
        raise _mixture(found[0].name, name_of(other))
    return sorted(found, key=lambda each: each.place)


def may_be_outputs(sources: Sequence[Source]) -> bool:
    """Whether some are a classifier's and not scored yet, or could be with the right options."""
    try:
        return not all(each.is_scored for each in find_outputs(sources, ReadOptions()))
    except InputError as error:
        return isinstance(error, AmbiguousInputError)


def _in_table(
    source: Source, options: ReadOptions, scores: Selection, by: Collection[str]
) -> Outputs | pd.DataFrame | None:
    from dubio.sources.classifiers.sheets import numbers_in, sheet_of
    from dubio.sources.classifiers.tables import is_scored, outputs_in

    try:
        cells = sheet_of(source if isinstance(source, pd.DataFrame) else Path(source))
    except OSError:
        return None
    if cells is None:
        return None
    if not is_scored(cells):
        return outputs_in(cells, options, scores, name_of(source))
    bulk = probability_columns(cells) + embedding_columns(cells)
    rest, values = cells.drop(columns=bulk), pd.DataFrame(numbers_in(cells, bulk), cells.index, bulk)
    if not isinstance(source, pd.DataFrame) and Path(source).suffix.lower() != ".parquet":
        rest = with_numbers(rest, [*by, LABEL])
    return from_given(pd.concat([rest, values], axis="columns"), None, None, by)


def _in_files(place: int, files: list[Path], options: ReadOptions) -> list[Found]:
    """Pictures, and files of nothing else, may lie among the outputs."""
    arrays = [file for file in files if can_hold_outputs(file)]
    ours = [file for file in arrays if holds_outputs(file, options)]
    if ours and (others := [file for file in arrays if file not in ours and not holds_only_images(file)]):
        raise _mixture(str(ours[0]), str(others[0]))
    return [Found(place, as_unicode(str(file)), names.stem(file), file) for file in ours]


def _speak_of_axes(file: Path, options: ReadOptions, *, are_logits: bool) -> None:
    """The advice for a map's logits would have a classifier's read as one image."""
    as_rows = message("If it has a row for each case of a classifier, pass ", option("axes", "NC"), ".")
    if are_logits and options.kind == "auto":
        raise AmbiguousInputError(
            f"{file}: has values below 0, so they are not probabilities. For logits pass ",
            AS_LOGITS,
            " if it is one image's map. ",
            as_rows,
        )
    log.info(message(f"{file}: is taken for one image's map. ", as_rows))


def _stacked(file: Path, shape: tuple[int, ...]) -> AmbiguousInputError:
    return AmbiguousInputError(
        f"{file}: has logits of shape {shape}. If those are a classifier's batches, join them with "
        f"numpy.concatenate into {(shape[0] * shape[1], shape[2])}, and any labels and embeddings likewise. "
        "If they are cases, samples and classes, pass ",
        option("axes", "NSC"),
        ". For logits pass ",
        AS_LOGITS,
        " if it is one image's map.",
    )


def _mixture(ours: str, other: str) -> InputError:
    return InputError(
        f"{ours} holds a classifier's outputs, and {other} holds none that dubio can read. Score them "
        "separately, which says what is wrong if both are meant to."
    )
