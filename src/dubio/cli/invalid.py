"""How a command ends when some of its cases could not be scored."""

import sys
from typing import TYPE_CHECKING

import typer

from dubio.messages import counted

if TYPE_CHECKING:
    import pandas as pd

SOME_INVALID = 3
_SHOWN = 5


def exit_if_invalid(table: "pd.DataFrame") -> None:
    if name_invalid(table):
        raise typer.Exit(SOME_INVALID)


def name_invalid(table: "pd.DataFrame", verb: str = "scored") -> bool:
    """Name the first few invalid cases with their causes, and return whether there are any."""
    invalid = table[table["status"] == "invalid"]
    if invalid.empty:
        return False
    print(f"{len(invalid)} of {counted(len(table))} could not be {verb}:", file=sys.stderr)
    for case, note in zip(invalid["case"][:_SHOWN], invalid["note"][:_SHOWN], strict=True):
        print(f"  {case}: {note}", file=sys.stderr)
    if len(invalid) > _SHOWN:
        print(f"  and {len(invalid) - _SHOWN} more", file=sys.stderr)
    return True
