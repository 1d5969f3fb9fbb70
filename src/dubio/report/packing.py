"""Packs a table's columns into JSON for the page, and says how much room that takes."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pandas as pd

LONGEST_TEXT = 1000

Packed = TypeVar("Packed")


def rounded(values: pd.Series) -> list[float | None]:
    """Numbers as short as the page can show rightly, and None for what is no finite number."""
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
    finite = np.isfinite(numbers).tolist()
    return [_short(x) if ok else None for x, ok in zip(numbers.tolist(), finite, strict=True)]


def _short(number: float) -> float:
    """Four significant digits, or more where the page, which rounds again, would then show a wrong one.

    That takes a last digit of 5: 31.048 would become 31.05 and then 31.1. Up to a million, it shows all
    digits before the point.
    """
    fewest = len(str(int(abs(number)))) if 1e4 <= abs(number) < 1e6 else 4
    for digits in range(fewest, 17):
        text = f"{number:.{digits - 1}e}"
        is_halfway = text.partition("e")[0].rstrip("0.").endswith("5")
        if not is_halfway or float(text) == number:
            return float(text)
    return number


def whole(values: pd.Series) -> list[int | None]:
    """Counts and labels, with all their digits."""
    return [None if pd.isna(value) else int(value) for value in values.tolist()]


def coded(texts: pd.Series, *, shorten: bool = True) -> dict[str, list[Any]]:
    """The distinct texts, and each row's place among them."""
    codes, distinct = pd.factorize(texts.astype("string").fillna(""))
    return {"codes": codes.tolist(), "distinct": [shortened(text) if shorten else text for text in distinct]}


def shortened(text: str) -> str:
    """A long text without its last clauses. A name that is cut could lose the side that it ends in."""
    if len(text) <= LONGEST_TEXT:
        return text
    start = text[:LONGEST_TEXT]
    kept = start.rpartition("; ")[0] or start.rpartition(", ")[0] or start
    return f"{kept} …"


def size_in_page(value: Any) -> int:
    """Bytes in the page, where each character that could end a script is written as six."""
    text = json.dumps(value, separators=(",", ":"))
    return len(text) + 5 * sum(text.count(each) for each in "<>&'" if each in text)  # `in` is far faster


def first_that_fit(pack: Callable[[int], Packed], most: int, room: int) -> tuple[Packed, int]:
    """What `pack` makes of as many rows as fit in `room` bytes, and their number."""
    count = most
    while (size := size_in_page(packed := pack(count))) > room and count:
        count = int(count * min(0.95, max(room, 0) / size))
    return packed, count
