"""Sums up a review."""

import pandas as pd

from dubio.messages import counted, listed, option
from dubio.monitor.breakdown import Breakdown
from dubio.monitor.joint import JointMonitor
from dubio.monitor.ranking import FEWEST_FOR_BULK
from dubio.report.review import Verdict
from dubio.table.columns import WITHOUT_EPISTEMIC
from dubio.table.score_columns import score_columns
from dubio.workflows.doubtful_truth import doubted_cases
from dubio.workflows.monitor import Monitor, fitted_of


def verdict_on(
    table: pd.DataFrame,
    scored: pd.DataFrame,
    monitor: Monitor | None,
    alpha: float,
    structures: pd.DataFrame | None = None,
    breakdown: Breakdown | None = None,
) -> Verdict:
    """Sum up a review table. `scored` is the score table that was judged."""
    valid = table[table["status"] == "ok"]
    total, invalid = len(valid), len(table) - len(valid)
    if not total:
        return Verdict("No case could be scored.", ["Each one's cause is given as its reason."], False)

    fitted, size = monitor and fitted_of(monitor), monitor.size if monitor else 0
    if isinstance(fitted, JointMonitor):
        size = fitted.compared_with(valid)
    can_flag = size >= Monitor.cases_needed(alpha)
    rate = f"a false-alarm rate of {100 * alpha:g}%"
    if monitor is None:
        headline = f"{counted(total)} ranked. With no reference, dubio cannot flag any."
        sentences = _without_reference(valid)
    elif not can_flag:
        alike = " with the same evidence" if size < monitor.size else ""
        headline = f"{counted(total)} ranked. The reference is too small to flag any."
        sentences = [f"It has {size:,}{alike}, and {rate} needs {monitor.cases_needed(alpha):,}."]
    else:
        flagged = int(valid["flagged"].sum())
        headline = (
            f"{flagged:,} of {counted(total)} {'is' if flagged == 1 else 'are'} flagged as unlike the "
            f"reference; {_by_chance(alpha * total)} expected by chance."
        )
        sentences = [f"Compared with {counted(size, 'reference case')} at {rate}."]
    if monitor is not None:
        sentences.append(monitor.drift(valid).sentence)
    sentences += breakdown.sentences if breakdown else []
    if structures is not None and structures["structure"].nunique() > 1:
        sentences += _on_structures(structures[structures["flagged"]])
    if doubted := doubted_cases(valid):
        sentences.append(
            f"Dice is far below what was expected in {counted(len(doubted))}, whose truth may be wrong: "
            f"{listed(doubted, 3)}. The column truth_doubt ranks them."
        )
    if WITHOUT_EPISTEMIC in table:
        sentences.append("These cases have no epistemic map, so only their other scores count.")
    if invalid:
        comes = "it comes" if invalid == 1 else "they come"
        sentences.append(f"{counted(invalid, 'more case')} could not be scored; {comes} first in the list.")
    if not isinstance(fitted, JointMonitor):
        return Verdict(headline, sentences, can_flag, breakdown=breakdown)
    sentences += [remark.command_line for remark in fitted.lacking(scored)]
    return Verdict(
        headline, sentences, can_flag, [each.command_line for each in fitted.differences(scored)], breakdown
    )


def _on_structures(flagged: pd.DataFrame) -> list[str]:
    counts = (
        flagged.groupby("structure", sort=False)["case"].nunique().sort_values(ascending=False, kind="stable")
    )
    named = [f"{name} in {counted(count)}" for name, count in counts.items()]
    return [f"Flagged structures: {listed(named, 3)}."] if named else []


def _without_reference(valid: pd.DataFrame) -> list[str]:
    reference = option("reference").command_line
    if valid["novelty"].notna().any():
        return [
            "Each case was held against the bulk of its own batch, which promises no false-alarm rate and "
            "misses a fault that many cases share.",
            f"For both, give {reference}.",
        ]
    sign = "the model's own confidence" if score_columns(valid) else "how far the masks fall into pieces"
    return [
        f"It takes {FEWEST_FOR_BULK} cases that were scored alike to hold each against the rest. So the "
        f"order rests on {sign}, and a confidently wrong case can come last.",
        f"To find those, give {reference}.",
    ]


def _by_chance(expected: float) -> str:
    if expected < 0.95:
        return "fewer than 1 is"
    return "about 1 is" if expected < 1.5 else f"about {round(expected):,} are"
