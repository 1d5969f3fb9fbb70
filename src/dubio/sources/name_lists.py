"""Class names without a header: a name on each line or in a JSON list, with or without its label."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from dubio.errors import InputError
from dubio.messages import counted

#: Where it is written, the label and the name.
Listed = tuple[str, str, str]
#: A classifier's classes in the order of its outputs: each one's label, and what its own file calls it.
OwnClasses = Mapping[int, str]

_NUMBERED = re.compile(r"([0-9]+)(?:\s*[:=,;]\s*|\s+)(.+)")
#: A viewer's colour table has further numbers, and a dictionary has quotes. Neither is part of a name.
_MORE_THAN_A_NAME = re.compile(r"""\b[0-9]+[\s,;]+[0-9]+[\s,;]+[0-9]+\b|#[0-9a-fA-F]{6}|^["']|\t""")
#: As in "1. cat" or "cat, 1".
_BESIDE_A_NAME = re.compile(r"([0-9]{1,9})[-.)]\D.*|.+[\s:=,;]([0-9]{1,9})")
_BACKGROUND = re.compile(r"_*(background|bg)_*", re.I)
_EACH_ITS_LABEL = 'each name its label, as in `1 liver` or in JSON {"1": "liver"}.'


def of_lines(path: Path, background: int | None, outputs: OwnClasses | None) -> list[Listed]:
    """Either every line begins with its label, or the lines are `in_order`."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from error
    if not text.strip():
        return []
    lines = {f"line {number}": line.strip() for number, line in enumerate(text.rstrip().split("\n"), 1)}
    found = {place: _NUMBERED.fullmatch(line) for place, line in lines.items() if line[:1] not in ("", "#")}
    if 2 * sum(map(bool, found.values())) <= len(found):
        if comment := next((place for place, line in lines.items() if line.startswith("#")), None):
            raise InputError(f"{comment} may be a comment or a name. Delete it, or number the lines.")
        _refuse_other_labels(list(lines.values()))
        return in_order(lines, background, outputs)
    rows = []
    for place, match in found.items():
        if not match or _MORE_THAN_A_NAME.search(match[2]):
            raise InputError(
                f"{place}: {lines[place][:60]!r} is not a label and a name alone, as in `1 liver`. "
                "Write each line so, or save a table with the columns `label` and `name`."
            )
        rows.append((place, match[1], match[2]))
    return rows


def _refuse_other_labels(lines: list[str]) -> None:
    """Numbers that look like labels may be part of the names. That matters only if they are out of order."""
    numbers = [int(match[1] or match[2]) for match in map(_BESIDE_A_NAME.fullmatch, lines) if match]
    from_0, from_1 = list(range(len(lines))), list(range(1, len(lines) + 1))
    if sorted(numbers) in (from_0, from_1) and numbers != sorted(numbers):
        raise InputError(f"numbers its names in another order than that of its lines. Give {_EACH_ITS_LABEL}")


def in_order(names: dict[str, str], background: int | None, outputs: OwnClasses | None) -> list[Listed]:
    """Label names, each under its place in the file, by their order."""
    if not names:
        return []
    if outputs is None:
        _check_start(next(iter(names.values())), background)
    else:
        names = dict(zip(names, told_apart(list(names.values())), strict=True))
        _check_order(names, outputs)
    labels = outputs or range(len(names))
    return [(place, str(label), name) for label, (place, name) in zip(labels, names.items(), strict=True)]


def told_apart(names: Sequence[str]) -> list[str]:
    """A classifier's names, each with its place if another shares it. ImageNet has two cranes."""
    uses = Counter(filter(None, names))
    return [f"{name} ({place})" if uses[name] > 1 else name for place, name in enumerate(names)]


def _check_start(first: str, background: int | None) -> None:
    """Masks' lists count from 0 or from 1, and a wrong guess would give every organ its neighbour's name."""
    if not (background == 0 and _BACKGROUND.fullmatch(first)):
        add = 'If it is 1, put the name "background" before it. Otherwise give' if background == 0 else "Give"
        raise InputError(
            f"does not say whether its first name, {first[:60]!r}, is label 0 or 1. {add} {_EACH_ITS_LABEL}"
        )


def _check_order(names: dict[str, str], outputs: OwnClasses) -> None:
    """A list in another order than the classifier's own could be that of its labels, or a mistake."""
    if len(outputs) != len(names):
        raise InputError(
            f"lists {counted(len(names), 'name')}, and the classifier has {len(outputs):,} classes. "
            "List one for each, in the order of its outputs."
        )
    known = set(outputs.values())
    for (place, name), own in zip(names.items(), outputs.values(), strict=True):
        if name != own and name in known:
            raise InputError(
                f"{place} is {name!r}, where the classifier's outputs have {own!r}. List them in that order, "
                f"or give {_EACH_ITS_LABEL}"
            )
