"""What the name of a file in a case's folder says about the class that it holds."""

import re

from dubio.sources import organs

_ROLE = f"{organs.ROLE}|argmax|confidence|variance|std|epistemic|aleatoric|overlay|probmap"
_WITH_ROLE = re.compile(f"(?:(?:{organs.ROLE})[_.-])?(.+?)(?:[_.-](?:{organs.ROLE}))?", re.IGNORECASE)
_BACKGROUND = re.compile("(?:[0-9]+[_-])?(?:background|backgr|bg|bkg|bgd)", re.IGNORECASE)
_NUMBER = re.compile("(?:(?:class|label|organ|structure|segment|channel|ch|c)[ _-]?)?([0-9]+)", re.IGNORECASE)
#: Classes that are common beside organs.
_USUAL = re.compile(
    "(?:foreground|kidney|lung|bone|tumou?r|lesion|cyst|o?edema|necrosis|vessel|myocardium|gm|wm|csf|wt|tc|et|"
    "lv|rv|myo|nuclei|nucleus|cell|cytoplasm|membrane|boundary|mitochondria|stroma|road|building|water|"
    "vegetation|forest|tree|sky|car|person|crop|weed|cloud)s?",
    re.IGNORECASE,
)


def class_name(stem: str) -> str:
    """`liver` for liver, liver_prob or mask_liver. A number keeps its word, as in label_2."""
    match = _WITH_ROLE.fullmatch(stem)
    return match[1] if match and not organs.NUMBERED_CLASS.fullmatch(stem) else stem


def is_role(name: str) -> bool:
    """Whether it says what kind of file this is, and names no class."""
    return bool(re.fullmatch(_ROLE, name, re.IGNORECASE))


def is_background(name: str) -> bool:
    return bool(_BACKGROUND.fullmatch(name))


def is_usual(name: str) -> bool:
    """Whether the name alone shows a class."""
    return any(
        words.fullmatch(name) for words in (_USUAL, _BACKGROUND, organs.ANATOMY, organs.NUMBERED_CLASS)
    )


def may_be_a_case(name: str) -> bool:
    """Whether it looks like a case's name: one with a digit, or a single letter."""
    return not is_usual(name) and (len(name) < 2 or any(map(str.isdigit, name)))


def number_in(name: str) -> int | None:
    """2, for class_2 and the like."""
    match = _NUMBER.fullmatch(name)
    return int(match[1]) if match else None
