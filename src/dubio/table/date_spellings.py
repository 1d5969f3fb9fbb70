"""The ways in which one cell can be read as a day or a month."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache

from dateutil.parser import parserinfo

from dubio.table.month_names import foreign_month

DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "day first", "month first", "year first"

#: No date is longer, even with its time and zone.
_LONGEST = 80
_YEARS = range(1900, 2100)
#: Excel's numbers for the days from 1954 to 2091, and its day 0.
_SERIALS, _SERIAL_ZERO = range(20_000, 70_000), date(1899, 12, 30)
#: The English names of months and weekdays, whatever the locale.
_NAMES = parserinfo()

_HALF = r" ?[ap]\.?m\.?"
_CLOCK = rf"\d\d?(?::\d\d(?::\d\d(?:[.,]\d+)?)?(?:{_HALF})?|{_HALF})"
_PACKED_CLOCK = r"(?:[01]\d|2[0-3])[0-5]\d(?:[0-5]\d(?:\.\d+)?)?"
_HOUR = r"(?:[01]?\d|2[0-3])h?"
_ZONE = r"(?: ?(?:z|utc|uhr|[a-z]{1,4}t))?(?: ?[+-]\d\d?(?::?\d\d)?)?(?: ?[(\[].*[)\]])?"
_TIMES = (
    re.compile(rf"(?:(?<=\d)t|[ ,_]+(?:at |- )?|(?<=\d{{4}}):){_CLOCK}{_ZONE}(?=$| \d{{4}}$)"),
    re.compile(rf"(?<=^\d{{8}})[t_ -]?{_PACKED_CLOCK}{_ZONE}$"),
    re.compile(rf"(?<=^\d{{4}}-\d\d-\d\d)(?:[t_ ](?:{_PACKED_CLOCK}|\d\d[-.]\d\d(?:[-.]\d\d)?))?{_ZONE}$"),
    re.compile(rf"(?:(?<=^\d{{4}}[-/.]\d\d[-/.]\d\d)|(?<=^\d\d[-/.]\d\d[-/.]\d{{4}}))[t_ ]{_HOUR}{_ZONE}$"),
)
_ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th|er)\b(?: of\b)?| de(?= )")
_ACCENT = re.compile("[\u0300-\u036f]")
_PART = re.compile(r"[a-z]+|[0-9]+")

#: By a cell's shape, in which Y is a number of four digits, n one of one or two, and M a month's name.
_FORMATS = {
    "Ynn": {YEAR_FIRST: "%Y %m %d"},
    "YMn": {YEAR_FIRST: "%Y %m %d"},
    "nMY": {DAY_FIRST: "%d %m %Y"},
    "MnY": {MONTH_FIRST: "%m %d %Y"},
    "nnY": {DAY_FIRST: "%d %m %Y", MONTH_FIRST: "%m %d %Y"},
    "Mnn": {MONTH_FIRST: "%m %d %y"},
    "nMn": {DAY_FIRST: "%d %m %y", YEAR_FIRST: "%y %m %d"},
    "nnn": {DAY_FIRST: "%d %m %y", MONTH_FIRST: "%m %d %y", YEAR_FIRST: "%y %m %d"},
    "Yn": {YEAR_FIRST: "%Y %m"},
    "YM": {YEAR_FIRST: "%Y %m"},
    "nY": {MONTH_FIRST: "%m %Y"},
    "MY": {MONTH_FIRST: "%m %Y"},
}


@dataclass(frozen=True)
class Spelled:
    """A cell that can be read as a date."""

    #: The same for cells that are written alike, and so must be read in the same order.
    spelling: str
    #: By the order of its parts. A month is given by its first day.
    readings: dict[str, date]
    is_month: bool = False
    #: Whether a code could well look the same, as 20261230 and 2026-12 do.
    may_be_code: bool = False
    #: Whether it is more likely to be no date, as the number 46386 and the version 1.2.10 are.
    is_unlikely: bool = False
    has_short_year: bool = False
    #: Whether it is usual for a year of two digits to come last, as in 30/12/26. In 26-12-30 it is not.
    has_year_last_by_custom: bool = False

    @property
    def has_year_first(self) -> bool:
        """Beyond doubt, so in four digits."""
        return YEAR_FIRST in self.readings and not self.has_short_year


SERIAL = "serial"


def spelled(cell: str) -> Spelled | None:
    """None if the cell is no date. A time of day and its zone are passed over."""
    if len(cell) > _LONGEST:
        return None
    text = cell.lower().lstrip("'")
    for time in _TIMES:
        text = time.sub("", text)
    return _without_time(text)


@lru_cache(maxsize=4096)
def _without_time(text: str) -> Spelled | None:
    if packed := re.fullmatch(r"(\d{8})(?:\.0+)?", text):
        return _packed(packed[1])
    if (serial := re.fullmatch(r"([0-9]{5})(?:[.,][0-9]+)?", text)) and int(serial[1]) in _SERIALS:
        day = _SERIAL_ZERO + timedelta(int(serial[1]))
        return Spelled(SERIAL, {SERIAL: day}, may_be_code=True, is_unlikely=True)

    text = _ORDINAL.sub("", _ACCENT.sub("", unicodedata.normalize("NFD", text)))
    parts = [part for part in _PART.findall(text) if _NAMES.weekday(part) is None]
    shape = "".join(map(_shape, parts))
    marks = "".join(sorted(set(_PART.sub("", text)) - {" ", ","}))
    is_month, is_all_numbers = len(parts) == 2, "M" not in shape
    if shape not in _FORMATS or set(marks) - set("-/._–‐‑年月日"):
        return None
    if is_month and is_all_numbers and marks not in ("-", "/", "年月"):  # 2026.12 is a number
        return None
    if shape.endswith("n") and "Y" not in shape and len(parts[-1]) == 1:
        return None
    readings = _readings(" ".join(str(_month(part) or part) for part in parts), _FORMATS[shape])
    if not readings:
        return None
    is_foreign = any(part.isalpha() and not _NAMES.month(part) for part in parts)
    is_like_a_version = shape == "nnn" and marks != "/" and min(map(len, parts)) == 1
    is_like_a_code = is_all_numbers and (is_month or (shape == "nnn" and marks != "/"))
    return Spelled(
        shape + marks,
        readings,
        is_month,
        may_be_code=is_like_a_code or is_foreign,
        is_unlikely=is_like_a_version or is_foreign,
        has_short_year="Y" not in shape,
        has_year_last_by_custom=not is_all_numbers or marks in ("/", "."),
    )


def _packed(digits: str) -> Spelled | None:
    """Eight digits cannot have a year at both ends, since no month is 19 or 20."""
    if readings := _readings(f"{digits[:4]} {digits[4:6]} {digits[6:]}", _FORMATS["Ynn"]):
        return Spelled("packed Ynn", readings, may_be_code=True)
    if readings := _readings(f"{digits[:2]} {digits[2:4]} {digits[4:]}", _FORMATS["nnY"]):
        return Spelled("packed nnY", readings, may_be_code=True, is_unlikely=True)
    return None


def _month(part: str) -> int | None:
    return _NAMES.month(part) or foreign_month(part)


def _shape(part: str) -> str:
    if part.isalpha():
        return "M" if _month(part) else "?"
    return {1: "n", 2: "n", 4: "Y"}.get(len(part), "?")


def _readings(numbers: str, formats: dict[str, str]) -> dict[str, date]:
    days = {}
    for order, pattern in formats.items():
        with suppress(ValueError):
            days[order] = datetime.strptime(numbers, pattern).date()
    return {order: day for order, day in days.items() if day.year in _YEARS}
