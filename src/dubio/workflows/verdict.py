"""Sums up a review."""

import pandas as pd

from dubio.messages import counted, option
from dubio.report.review import Verdict
from dubio.table.columns import WITHOUT_EPISTEMIC
from dubio.workflows.monitor import Monitor


def verdict_on(table: pd.DataFrame, monitor: Monitor | None, alpha: float) -> Verdict:
    """Sum up a review table."""
    valid = table[table["status"] == "ok"]
    total, invalid = len(valid), len(table) - len(valid)
    if not total:
        return Verdict("No case could be scored.", ["Each one's cause is given as its reason."], False)

    can_flag = monitor is not None and monitor.size >= monitor.cases_needed(alpha)
    rate = f"a false-alarm rate of {100 * alpha:g}%"
    if monitor is None:
        headline = f"{counted(total)} ranked. With no reference, dubio cannot flag any."
        sentences = [
            "The order rests on the model's own confidence, so a confidently wrong case can come last.",
            f"To find those, give {option('reference').command_line}.",
        ]
    elif not can_flag:
        headline = f"{counted(total)} ranked. The reference is too small to flag any."
        sentences = [f"It has {monitor.size:,}, and {rate} needs {monitor.cases_needed(alpha):,}."]
    else:
        flagged = int(valid["flagged"].sum())
        headline = (
            f"{flagged:,} of {counted(total)} {'is' if flagged == 1 else 'are'} flagged as unlike the "
            f"reference; {_by_chance(alpha * total)} expected by chance."
        )
        sentences = [f"Compared with {counted(monitor.size, 'reference case')} at {rate}."]
    if monitor is not None:
        sentences.append(monitor.drift(valid).sentence)
    if WITHOUT_EPISTEMIC in table:
        sentences.append("These cases have no epistemic map, so only their other scores count.")
    if invalid:
        comes = "it comes" if invalid == 1 else "they come"
        sentences.append(f"{counted(invalid, 'more case')} could not be scored; {comes} first in the list.")
    return Verdict(headline, sentences, can_flag)


def _by_chance(expected: float) -> str:
    if expected < 0.95:
        return "fewer than 1 is"
    return "about 1 is" if expected < 1.5 else f"about {round(expected):,} are"
