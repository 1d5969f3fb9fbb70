"""What dubio says, held in two wordings: one names flags, for the command line, and one names keywords."""

import json
import os
import shlex
from collections.abc import Iterable
from dataclasses import dataclass

#: Python holds a byte of a file's name that is not UTF-8 as the surrogate 0xDC00 + byte.
_SPELLED_OUT = {code: f"\\x{code % 256:02x}" for code in range(0xD800, 0xE000)}

#: For those who give their photos where predictions belong.
FOR_PHOTOS = (
    "Photos need a model's predictions first: `dubio train due-pretrained` learns from a folder for each "
    "class, and `dubio predict` writes the table to review."
)


@dataclass(frozen=True)
class Message:
    """Join it to other text with `message`. In an f-string it would keep only its wording for Python."""

    command_line: str
    python: str

    def __str__(self) -> str:
        return self.python


def message(*parts: object) -> Message:
    """Text and other messages, one after the other."""
    return joined("", parts)


def joined(separator: str, parts: Iterable[object]) -> Message:
    """`str.join` for messages."""
    messages = [part if isinstance(part, Message) else _plain(part) for part in parts]
    return Message(
        command_line=separator.join(each.command_line for each in messages),
        python=separator.join(each.python for each in messages),
    )


def _plain(part: object) -> Message:
    text = as_unicode(str(part))
    return Message(text, text)


def option(name: str, value: object = ...) -> Message:
    """An option of dubio's, alone or with a value: `--kind logits`, and in Python `kind="logits"`."""
    flag = "-o" if name == "output" else f"--{name.replace('_', '-')}"
    if value is ...:
        return Message(flag, f"{name}=")
    if value is True:
        return Message(flag, f"{name}=True")
    text = as_unicode(str(value))
    word = "none" if value is None else shlex.quote(text)
    literal = json.dumps(text, ensure_ascii=False) if isinstance(value, str | os.PathLike) else text
    return Message(f"{flag} {word}", f"{name}={literal}")


def as_unicode(text: str) -> str:
    """Text that UTF-8 can hold. The bytes of a file's name that were not UTF-8 are spelled out, as \\xe9."""
    return text if text.isascii() else text.translate(_SPELLED_OUT)


def listed(names: Iterable[object], most: int = 6) -> str:
    """The first few names, and how many more there are."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def counted(number: int, noun: str = "case") -> str:
    """Such as "1 case" or "2,000 cases"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
