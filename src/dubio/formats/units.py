"""Units of length, as headers spell them. Where one is in doubt there is none, and so no volume in mL."""

import math
from collections.abc import Iterable

#: The units whose steps microscopy's formats hand back in micrometres. Other steps stay as they are written.
_MICROMETRES = {
    **dict.fromkeys(("Å", "angstrom"), 1e-4),
    **dict.fromkeys(("nm", "nanometer"), 1e-3),
    **dict.fromkeys(("mm", "millimeter"), 1e3),
    **dict.fromkeys(("cm", "centimeter"), 1e4),
    **dict.fromkeys(("m", "meter"), 1e6),
}
#: In lower case and in the singular. Inches are left out, since they come from a printer's resolution.
_MILLIMETRES = {
    **dict.fromkeys(("pm", "picometer"), 1e-9),
    **dict.fromkeys(("å", "angstrom"), 1e-7),
    **dict.fromkeys(("nm", "nanometer"), 1e-6),
    # With the micro sign, with a Greek mu, and as ImageJ escapes the first.
    **dict.fromkeys(("um", "\u00b5m", "\u03bcm", "\\u00b5m", "micron", "micrometer"), 1e-3),
    **dict.fromkeys(("mm", "millimeter"), 1.0),
    **dict.fromkeys(("cm", "centimeter"), 10.0),
    **dict.fromkeys(("m", "meter"), 1e3),
}


def micrometres(step: float | str | None, unit: str | None) -> float | None:
    """A step in micrometres. An unknown unit is taken for that: it is OME's default, with many spellings."""
    return None if step is None else float(step) * _MICROMETRES.get(unit or "", 1.0)


def millimetres_in(unit: object) -> float | None:
    """The length of a unit, or None for "pixel" and whatever else is no known length."""
    spelling = str(unit).strip().lower().removesuffix("s").replace("metre", "meter")
    return _MILLIMETRES.get(spelling)


def converted_unit(units: Iterable[str | None]) -> float | None:
    """The millimetres in one unit of the steps that `micrometres` gives for axes in these units."""
    lengths = []
    for unit in units:
        length = millimetres_in(unit)
        lengths.append(length and length / _MICROMETRES.get(unit or "", 1.0))
    unit_length = common_unit(lengths)
    return unit_length and round(unit_length, 15)


def common_unit(lengths: Iterable[float | None]) -> float | None:
    """The one length that all axes have as their unit, if they do."""
    first, *others = list(lengths) or [None]
    is_shared = first is not None and all(other and math.isclose(other, first) for other in others)
    return first if is_shared else None
