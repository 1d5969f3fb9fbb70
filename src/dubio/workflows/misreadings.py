"""Warns of what a source's rows show together: that its truth or its channels may have been misread."""

from dubio.cases.regions import SIGMOIDS_NOTE
from dubio.errors import warn
from dubio.evidence.rows import Row
from dubio.maps.kinds import AS_SCORES
from dubio.messages import counted
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ReadOptions

#: Dice is low throughout if this share of the cases is below that value. One class lost of three gives 2/3.
_MOST, _LOW = 0.75, 0.7


def warn_of_misreading(cases: list[CaseFiles], rows: list[Row], options: ReadOptions) -> None:
    """For the cases of one source, each with its row."""
    _warn_of_low_dice(cases, rows, options)
    _warn_of_mixed_channels(cases[0].source, rows)


def _warn_of_low_dice(cases: list[CaseFiles], rows: list[Row], options: ReadOptions) -> None:
    judged = [(case, row["dice"]) for case, row in zip(cases, rows, strict=True) if _is_telling(row)]
    low = [case for case, dice in judged if dice < _LOW]
    if not low or len(low) < _MOST * len(judged):
        return
    from dubio.cases.truth_trials import better_reading

    if advice := better_reading(low, options):
        warn(f"{cases[0].source}: Dice is low throughout. ", advice)


def _is_telling(row: Row) -> bool:
    """An empty prediction has the same Dice however the truth is read."""
    return "dice" in row and bool(row.get("shape.classes", row.get("foreground", 1)))


def _warn_of_mixed_channels(source: str, rows: list[Row]) -> None:
    sigmoids = [row for row in rows if SIGMOIDS_NOTE in row["note"]]
    if sigmoids and any(row.get("classes") == sigmoids[0]["classes"] - 1 for row in rows):
        warn(
            f"{source}: the channels of {counted(len(sigmoids))}, such as {sigmoids[0]['case']}, are read as "
            "independent sigmoids, and those of others as classes that sum to 1. Their scores do not "
            "compare. If the first channel is the background's, pass ",
            AS_SCORES,
            ".",
        )
