"""What dubio says, held in two wordings: one names flags, for the command line, and one names keywords."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Message:
    """Join it to other text with `message`. In an f-string it would keep only its wording for Python."""

    command_line: str
    python: str

    def __str__(self) -> str:
        return self.python


def message(*parts: object) -> Message:
    """Text and other messages, one after the other."""
    return Message(
        command_line="".join(part.command_line if isinstance(part, Message) else str(part) for part in parts),
        python="".join(str(part) for part in parts),
    )


def option(name: str, value: object = ...) -> Message:
    """An option of dubio's, alone or with a value: `--kind logits`, and in Python `kind='logits'`."""
    flag = "-o" if name == "output" else f"--{name}"
    if value is ...:
        return Message(flag, f"{name}=")
    if value is True:
        return Message(flag, f"{name}=True")
    word = "none" if value is None else shlex.quote(str(value))
    return Message(f"{flag} {word}", f"{name}={value!r}")


def listed(names: Iterable[object], most: int = 6) -> str:
    """The first few names, and how many more there are."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def counted(number: int, noun: str = "case") -> str:
    """Such as "1 case" or "2,000 cases"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
