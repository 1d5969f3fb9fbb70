"""The conditions on which an unattended review exits with 4."""

from collections.abc import Sequence

from dubio.errors import InputError
from dubio.messages import option
from dubio.workflows.findings import Findings

CONDITIONS = ("flagged", "drift")


def conditions_in(fail_on: Sequence[str], *, can_flag: bool) -> list[str]:
    """`can_flag` is whether there is a reference or a monitor."""
    asked = [name.strip().lower() for given in fail_on for name in given.split(",")]
    for name in asked:
        if name not in CONDITIONS:
            raise InputError(option("fail_on", name), f": choose {' or '.join(CONDITIONS)}.")
    if asked and not can_flag:
        raise InputError(
            option("fail_on"),
            " could never hold without ",
            option("reference"),
            " or ",
            option("monitor"),
            ".",
        )
    return [name for name in CONDITIONS if name in asked]


def holding(conditions: Sequence[str], found: Findings) -> dict[str, bool]:
    holds = {"flagged": found.flagged > 0, "drift": found.has_drift}
    return {name: holds[name] for name in conditions}
