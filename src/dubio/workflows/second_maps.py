"""Keeps the scores of an epistemic map only if every case of the run has them."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from dubio.errors import warn
from dubio.messages import listed
from dubio.run.one_case import CaseResult
from dubio.sources.case_files import CaseFiles
from dubio.table.columns import EPISTEMIC_PREFIX


def epistemic_for_all_or_none(cases: list[CaseFiles], results: list[CaseResult]) -> list[CaseResult]:
    """A gap in those columns would keep a monitor from judging a case, or from learning from it."""
    valid = [result.row for result in results if not result.refusal]
    lacking = [row["case"] for row in valid if not any(name.startswith(EPISTEMIC_PREFIX) for name in row)]
    if len(lacking) in (0, len(valid)) or any(case.convention.epistemic_key for case in cases):
        return results
    warn(
        f"The array epistemic is not used for any case, since {listed(lacking, 3)} has none that is a map in "
        "[0, 1]. Save such a map for every case."
    )
    return [replace(result, row=_without(result.row)) for result in results]


def without_lone_epistemic(
    reference: pd.DataFrame, cases: Collection[CaseFiles], new: pd.DataFrame
) -> pd.DataFrame | None:
    """The reference without a map that its files happen to hold and the new cases lack. Otherwise None.

    The map that `dubio predict` vouches for is the model's main signal, and a monitor refuses to go without.
    """
    ours, theirs = (
        [name for name in table if name.startswith(EPISTEMIC_PREFIX)] for table in (reference, new)
    )
    if theirs or not ours or not cases or any(case.convention.epistemic_key for case in cases):
        return None
    warn("The reference's array epistemic is not used, since the new cases have none. Save it for them too.")
    return reference.drop(columns=ours)


def _without(row: dict[str, object]) -> dict[str, object]:
    return {name: cell for name, cell in row.items() if not name.startswith(EPISTEMIC_PREFIX)}
