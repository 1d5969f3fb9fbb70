"""Units of length, as headers spell them. Where one is in doubt there is none, and so no volume in mL."""

import math
from collections.abc import Iterable, Sequence

#: A step as it is written, and its unit.
Step = tuple[float | str | None, str | None]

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
    **dict.fromkeys(("å", "\\u00c5", "\\u212b", "angstrom", "ångström"), 1e-7),
    **dict.fromkeys(("nm", "nanometer"), 1e-6),
    # With the micro sign, with a Greek mu, and as ImageJ escapes them.
    **dict.fromkeys(("um", "\u00b5m", "\u03bcm", "\\u00b5m", "\\u03bcm"), 1e-3),
    **dict.fromkeys(("micron", "micrometer"), 1e-3),
    **dict.fromkeys(("mm", "millimeter"), 1.0),
    **dict.fromkeys(("cm", "centimeter"), 10.0),
    **dict.fromkeys(("dm", "decimeter"), 100.0),
    **dict.fromkeys(("m", "meter"), 1e3),
    **dict.fromkeys(("km", "kilometer"), 1e6),
}


def millimetres_in(unit: object) -> float | None:
    """The length of a unit, or None for "pixel" and whatever else is no known length."""
    spelling = str(unit).strip().lower().removesuffix("s").replace("metre", "meter")
    return _MILLIMETRES.get(spelling)


def in_one_unit(steps: Sequence[Step], shape: Sequence[int]) -> tuple[tuple[float | None, ...], float | None]:
    """Each axis' step in a unit that all share, and the millimetres in that. Axes of length 1 have no say.

    A step with no unit is taken for micrometres. One in a unit that is no length cannot stand beside those
    that are, and is dropped.
    """
    units = [unit for (step, unit), length in zip(steps, shape, strict=True) if step and length > 1]
    lengths = [millimetres_in(unit) for unit in units]
    shared = common_unit(
        length and length / _MICROMETRES.get(unit or "", 1.0)
        for unit, length in zip(units, lengths, strict=True)
    )
    is_mixed = shared is None and any(lengths)
    if is_mixed and all(lengths):
        shared = 1e-3

    def converted(step: float | str | None, unit: str | None) -> float | None:
        if step is None:
            return None
        if is_mixed and unit:
            length = millimetres_in(unit)
            return length and abs(float(step)) * round(length * 1e3, 15)
        return abs(float(step)) * _MICROMETRES.get(unit or "", 1.0)

    return tuple(converted(*step) for step in steps), shared and round(shared, 15)


def common_unit(lengths: Iterable[float | None]) -> float | None:
    """The one length that all axes have as their unit, if they do."""
    first, *others = list(lengths) or [None]
    is_shared = first is not None and all(other and math.isclose(other, first) for other in others)
    return first if is_shared else None
