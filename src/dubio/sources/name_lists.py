"""Class names without a header: a name on each line or in a JSON list, with or without its label."""

import re
from collections.abc import Sequence
from pathlib import Path

from dubio.errors import InputError
from dubio.messages import counted

#: Where it is written, the label and the name.
Listed = tuple[str, str, str]

_NUMBERED = re.compile(r"([0-9]+)(?:\s*[:=,;]\s*|\s+)(.+)")
#: A viewer's colour table has further numbers, and a dictionary has quotes. Neither is part of a name.
_MORE_THAN_A_NAME = re.compile(r"""\b[0-9]+[\s,;]+[0-9]+[\s,;]+[0-9]+\b|#[0-9a-fA-F]{6}|^["']|\t""")
_BACKGROUND = re.compile(r"_*(background|bg)_*", re.I)


def of_lines(path: Path, background: int | None, labels: Sequence[int] | None) -> list[Listed]:
    """Either every line begins with its label, or the lines are `in_order`."""
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from error
    lines = {f"line {number}": line.strip() for number, line in enumerate(text.rstrip().splitlines(), 1)}
    found = {place: _NUMBERED.fullmatch(line) for place, line in lines.items() if line[:1] not in ("", "#")}
    if 2 * sum(map(bool, found.values())) <= len(found):
        if comment := next((place for place, line in lines.items() if line.startswith("#")), None):
            raise InputError(f"{comment} may be a comment or a name. Delete it, or number the lines.")
        return in_order(lines, background, labels)
    rows = []
    for place, match in found.items():
        if not match or _MORE_THAN_A_NAME.search(match[2]):
            raise InputError(
                f"{place}: {lines[place][:60]!r} is not a label and a name alone, as in `1 liver`. "
                "Write each line so, or save a table with the columns `label` and `name`."
            )
        rows.append((place, match[1], match[2]))
    return rows


def in_order(names: dict[str, str], background: int | None, labels: Sequence[int] | None) -> list[Listed]:
    """Label names, each under its place in the file, by their order. `labels` are a classifier's.

    Masks' lists count from 0 or from 1, and a wrong guess would give every organ its neighbour's name.
    So the first name must say that it is the background.
    """
    if not names:
        return []
    first = next(iter(names.values()))
    if labels is not None and len(labels) != len(names):
        raise InputError(
            f"lists {counted(len(names), 'name')}, and the classifier has {len(labels):,} classes. "
            "List one for each, in the order of its outputs."
        )
    if labels is None and not (background == 0 and _BACKGROUND.fullmatch(first)):
        add = 'If it is 1, put the name "background" before it. Otherwise give' if background == 0 else "Give"
        raise InputError(
            f"does not say whether its first name, {first[:60]!r}, is label 0 or 1. {add} each name its "
            'label, as in `1 liver` or in JSON {"1": "liver"}.'
        )
    numbers = range(len(names)) if labels is None else labels
    return [(place, str(label), name) for label, (place, name) in zip(numbers, names.items(), strict=True)]
