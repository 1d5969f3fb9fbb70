"""The measures of uncertainty for one pixel."""

from dubio.errors import InputError
from dubio.maps.axes import AXES
from dubio.messages import option

MEASURES = ("entropy", "expected_entropy", "mutual_information", "msp", "margin")
#: What several masks give in place of those.
DISAGREEMENT = "disagreement"


def check_measure(measure: str, samples: int | None = None) -> None:
    """Refuse a measure that is unknown, or that so few samples cannot give."""
    if measure not in MEASURES:
        raise InputError(f"There is no measure {measure!r}. Choose one of: {', '.join(MEASURES)}.")
    if measure == "mutual_information" and samples == 1:
        raise InputError(
            "mutual_information is the disagreement between samples, and there is only one. Name the sample "
            "axis with ",
            AXES,
            ", give several members with ",
            option("ensemble", True),
            ", or use ",
            option("measure", "entropy"),
            ".",
        )
