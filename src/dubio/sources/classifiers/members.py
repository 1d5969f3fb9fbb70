"""The arrays in an npz, HDF5, Zarr or safetensors file, by their roles in a classifier's outputs."""

import math
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from dubio.errors import AmbiguousInputError, InputError
from dubio.formats import format_of, list_keys, open_array, read_texts
from dubio.messages import listed, option
from dubio.sources.classifiers.outputs import (
    CASE_WORDS,
    EMBEDDING_WORDS,
    KIND_WORDS,
    LABEL_WORDS,
    LOGITS,
    PROBABILITIES,
    check_amount,
)
from dubio.sources.options import ReadOptions
from dubio.table.texts import as_texts

_FORMATS = ("npy", "hdf5", "safetensors", "zarr")


def can_hold_outputs(path: Path) -> bool:
    return format_of(path) in _FORMATS


def holds_only_images(path: Path) -> bool:
    with suppress(InputError):
        keys = list_keys(path)
        return "images" in keys and not any(map(_kind_and_prefix, keys))
    return False


def read_member(path: Path, key: str | None) -> np.ndarray:
    """A whole array of numbers or of text."""
    if key is not None and (texts := read_texts(path, key)) is not None:
        return texts
    with open_array(path, key=key) as array:
        check_amount(math.prod(array.shape), 1)
        return array.whole()


def texts_of(values: np.ndarray) -> list[str]:
    return as_texts(pd.Series(values.tolist(), dtype=object)).tolist()


def _kind_and_prefix(key: str) -> tuple[str, str] | None:
    """Such as ("logits", "test/") for test/logits."""
    for kind, words in KIND_WORDS.items():
        for word in words:
            prefix = key[: -len(word)]
            if key.lower().endswith(word) and prefix[-1:] in ("", "/", "_", "."):
                return kind, prefix
    return None


class SeveralOutputsError(AmbiguousInputError):
    """A file holds the outputs for several sets of cases."""


class Members:
    """A container's arrays by their roles. Those of `test/logits` or `val_logits` begin as it does."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path, self._keys = path, list_keys(path)
        self.key = (
            (options.key.strip("/") if options.key else self._usual_key(options)) if self._keys else None
        )
        key = self.key or ""
        named = _kind_and_prefix(key)
        self.called = named[0] if named else None
        self._prefix = named[1] if named else key[: key.rfind("/") + 1]

    def _usual_key(self, options: ReadOptions) -> str | None:
        """Logits tell more than probabilities, unless those are asked for."""
        found = {key: named for key in self._keys if (named := _kind_and_prefix(key))}
        plain = {key: named for key, named in found.items() if named[1] in ("", "log_")} or found
        if len({prefix for _, prefix in plain.values()} - {"log_"}) > 1:
            if all(len(self.shape(key)) < 3 for key in plain):
                raise SeveralOutputsError(
                    f"holds several arrays: {listed(plain)}. Name the prediction with ",
                    option("key"),
                    ".",
                    file=self._path,
                )
            return None
        wanted = PROBABILITIES if options.kind == PROBABILITIES else LOGITS
        if plain:
            return min(plain, key=lambda key: plain[key][0] != wanted)
        rest = [key for key in self._keys if key.lower() not in EMBEDDING_WORDS + LABEL_WORDS + CASE_WORDS]
        return rest[0] if len(rest) == 1 else None

    def named(self, words: tuple[str, ...]) -> str | None:
        keys = {key.lower(): key for key in self._keys if key != self.key}
        spellings = (prefix + word for prefix in (self._prefix.lower(), "") for word in words)
        return next((keys[each] for each in spellings if each in keys), None)

    def case_key(self, cases: int) -> str | None:
        """An array `image` or `name` may well hold something else, and file names may repeat."""
        if own := self.named(CASE_WORDS[:2]):
            return own
        fitting = []
        for key in filter(None, (self.named((word,)) for word in CASE_WORDS)):
            is_of_files = "file" in key.lower() or "path" in key.lower()  # if unreadable, that must be said
            if (self.shape if is_of_files else self._shape_if_usable)(key) in ((cases,), (cases, 1)):
                fitting.append(key)
        distinct = [key for key in fitting if len(set(self.read(key).flat)) == cases]
        return next(iter(distinct or fitting), None)

    def has_a_row_for_each(self, shape: tuple[int, ...]) -> bool:
        """Whether labels, names or embeddings show that the rows of this shape are cases."""
        of_labels = tuple(word for word in LABEL_WORDS if word != "y")  # beside a map, that is a coordinate
        lists = [key for words in (of_labels, CASE_WORDS[:2]) if (key := self.named(words))]
        shapes = [self._shape_if_usable(key) for key in lists]
        if any(each == (shape[0],) or each == (shape[0], 1) for each in shapes):
            return True
        embeddings = self.named(EMBEDDING_WORDS[:2])
        return bool(
            embeddings and (found := self._shape_if_usable(embeddings))[:1] == shape[:1] and len(found) == 2
        )

    def has_a_value_for_each(self, shape: tuple[int, ...]) -> bool:
        """Whether labels, names or embeddings begin with these axes."""
        keys = filter(None, map(self.named, (LABEL_WORDS, CASE_WORDS[:2], EMBEDDING_WORDS)))
        return any(self._shape_if_usable(key)[: len(shape)] == shape for key in keys)

    def shape(self, key: str) -> tuple[int, ...]:
        if (texts := read_texts(self._path, key)) is not None:
            return texts.shape
        with open_array(self._path, key=key) as array:
            return array.shape

    def _shape_if_usable(self, key: str) -> tuple[int, ...]:
        try:
            return self.shape(key)
        except InputError:
            return ()

    def read(self, key: str) -> np.ndarray:
        return read_member(self._path, key)

    def rows(self, key: str, cases: int) -> np.ndarray:
        """An array with a row for each case, without its other axes of length 1."""
        values = np.atleast_1d(self.read(key))
        if len(values) != cases:
            raise InputError(
                f"`{key}` has {len(values):,} rows, and the outputs have {cases:,}. Save one row for each "
                "case in both. If the classes come first, pass ",
                option("axes", "CN"),
                ".",
            )
        return values.reshape(cases, *(length for length in values.shape[1:] if length != 1))

    def column(self, key: str, cases: int) -> np.ndarray:
        if (values := self.rows(key, cases)).ndim > 1:
            raise InputError(f"`{key}` has the shape {values.shape}. Save one name for each case.")
        return values

    def embeddings(self, key: str, cases: int) -> np.ndarray:
        values = self.rows(key, cases)
        if values.ndim > 2 or values.dtype.hasobject:
            raise InputError(
                f"`{key}` has the shape {values.shape} and the type {values.dtype}. Save one vector of "
                "numbers for each case, as by averaging over the positions."
            )
        return values.reshape(cases, -1)

    def others(self, cases: int, used: set[str | None]) -> pd.DataFrame:
        """The other arrays that have one value for each case, such as a site."""
        columns = {}
        for key in self._keys:
            is_ours = key.startswith(self._prefix) and "/" not in key.removeprefix(self._prefix)
            is_other = key not in used and not _kind_and_prefix(key)
            if is_ours and is_other and self._shape_if_usable(key) == (cases,):
                columns[key.removeprefix(self._prefix)] = self.read(key)
        return pd.DataFrame(columns)
