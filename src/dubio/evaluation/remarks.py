"""Keeps an evaluation, which reads and checks many splits, from saying the same thing many times."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from dubio.errors import DubioWarning, warn, wording
from dubio.messages import Message, listed, message
from dubio.progress import log


@dataclass
class Remarks:
    """Holds back what the monitor says, with the splits that it says it of."""

    remarks: dict[Message, list[str]] = field(default_factory=dict)
    warned: dict[Message, list[str]] = field(default_factory=dict)

    @contextmanager
    def about(self, split: str) -> Iterator[None]:
        def hold(record: logging.LogRecord) -> bool:
            self.remarks.setdefault(wording(record.msg), []).append(split)
            return False

        log.filters.insert(0, hold)  # ahead of `each_once`
        try:
            with warnings.catch_warnings(record=True, action="always", category=DubioWarning) as caught:
                yield
        finally:
            log.removeFilter(hold)
        for each in caught:
            if isinstance(each.message, DubioWarning):
                self.warned.setdefault(wording(each.message), []).append(split)
            else:
                warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)

    def say(self, dataset: str) -> None:
        for remark, splits in self.remarks.items():
            log.info(message(f"{dataset}, {listed(splits)}: ", remark))
        for warning, splits in self.warned.items():
            warn(f"{dataset}, {listed(splits)}: ", warning)


@contextmanager
def unheard() -> Iterator[None]:
    """For a second look at cases that the monitor has spoken of already."""
    with Remarks().about(""):
        yield


@contextmanager
def each_once() -> Iterator[None]:
    """Drop any remark that has been made before in the block."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        text = record.getMessage()
        is_repeated = text in said
        said.add(text)
        return not is_repeated

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)
