"""The conditions on which an unattended review exits with 4."""

from collections.abc import Sequence

from dubio.errors import InputError
from dubio.messages import option
from dubio.monitor.flags import cases_needed
from dubio.workflows.findings import Findings

CONDITIONS = ("flagged", "drift")


def conditions_in(fail_on: Sequence[str], *, has_monitor: bool) -> list[str]:
    """`has_monitor` is whether one is given or will be fitted."""
    for name in fail_on:
        if name not in CONDITIONS:
            raise InputError(option("fail_on", name), ": choose flagged or drift. For both, repeat it.")
    if fail_on and not has_monitor:
        raise InputError(
            option("fail_on"),
            " could never hold without ",
            option("reference"),
            " or ",
            option("monitor"),
            ".",
        )
    return [name for name in CONDITIONS if name in fail_on]


def holding(conditions: Sequence[str], found: Findings) -> dict[str, bool]:
    """Refuses a condition that cannot hold, or a pipeline would take that for good news."""
    if "flagged" in conditions and len(found.valid) and not found.can_flag:
        raise InputError(
            option("fail_on", "flagged"),
            f" could never hold: flagging at alpha {found.alpha:g} needs {cases_needed(found.alpha):,} "
            f"reference cases, and there are {found.compared_with:,}. Add more, or raise ",
            option("alpha"),
            ".",
        )
    holds = {"flagged": found.flagged > 0, "drift": found.has_drift}
    return {name: holds[name] for name in conditions}
