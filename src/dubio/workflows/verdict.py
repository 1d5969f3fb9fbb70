"""Sums up a review."""

import pandas as pd

from dubio.messages import counted, listed, option
from dubio.monitor.classifier.model import ClassifierMonitor
from dubio.monitor.joint import JointMonitor
from dubio.monitor.ranking import FEWEST_FOR_BULK
from dubio.report.review import Verdict
from dubio.table.classifier import is_classifier_table
from dubio.table.columns import WITHOUT_EPISTEMIC
from dubio.table.score_columns import score_columns
from dubio.workflows.doubtful_truth import doubted_cases
from dubio.workflows.findings import Findings
from dubio.workflows.monitor import fitted_of


def verdict_on(found: Findings) -> Verdict:
    """It opens with the sign-off, or else with drift in a part of the batch, or else with the flags."""
    signed, breakdown = found.sign_off, found.breakdown
    of_parts = breakdown.sentences if breakdown else []
    if found.valid.empty:
        whose = "Its" if len(found.table) == 1 else "Each one's"
        causes = f"{whose} cause is given as its reason."
        return Verdict("No case could be scored.", [causes, *of_parts], False, breakdown=breakdown)
    of_whole = _on_flags(found)
    has_drifted_part = breakdown is not None and breakdown.drifted
    said = [signed.headline, *signed.sentences] if signed else []
    if signed and signed.accepted.any() and found.drift and found.drift.drifted:
        come = "case comes" if signed.accepted.sum() == 1 else "cases come"
        of_whole.append(f"The accepted {come} from a part of it that shows no such drift.")
    said += [*of_parts, *of_whole] if has_drifted_part else [*of_whole, *of_parts]
    said += _on_cases(found)
    notices, lacking = [], []
    fitted = found.monitor and fitted_of(found.monitor)
    if isinstance(fitted, ClassifierMonitor):
        lacking = [remark.command_line for remark in fitted.lacking(found.judged)]
    if isinstance(fitted, JointMonitor):
        lacking = [remark.command_line for remark in fitted.lacking(found.judged, found.kinds)]
        notices = [each.command_line for each in fitted.differences(found.judged)]
    is_alarming = bool(signed.void or signed.left_out) if signed else has_drifted_part
    return Verdict(said[0], [*said[1:], *lacking], found.can_flag, notices, breakdown, is_alarming, lacking)


def _on_flags(found: Findings) -> list[str]:
    total, monitor, size = len(found.valid), found.monitor, found.compared_with
    if monitor is None or found.drift is None:
        headline = f"{counted(total)} ranked. With no reference, dubio cannot flag any."
        return [headline, *_without_reference(found.valid)]
    rate = f"a false-alarm rate of {100 * found.alpha:g}%"
    if not found.can_flag:
        alike = " with the same evidence" if size < monitor.size else ""
        return [
            f"{counted(total)} ranked. The reference is too small to flag any.",
            f"It has {size:,}{alike}, and {rate} needs {monitor.cases_needed(found.alpha):,}.",
            found.drift.sentence,
        ]
    are = "is" if 1 in (found.flagged, total) else "are"
    return [
        f"{found.flagged:,} of {counted(total)} {are} flagged as unlike the reference; "
        f"{_by_chance(found.alpha * total)} expected by chance.",
        f"Compared with {counted(size, 'reference case')} at {rate}.",
        found.drift.sentence,
    ]


def _on_cases(found: Findings) -> list[str]:
    sentences = []
    if named := [f"{name} in {counted(count)}" for name, count in found.flagged_structures.items()]:
        sentences.append(f"Flagged structures: {listed(named, 3)}.")
    if len(correct := found.correct):
        labelled = counted(len(correct), "labelled case")
        sentences.append(f"Accuracy is {correct.mean():.1%}: {correct.sum():,} of {labelled}.")
    if doubted := doubted_cases(found.valid):
        lead = f"Dice is far below what was expected in {counted(len(doubted))}, whose truth may be wrong"
        if is_classifier_table(found.table):
            lead = f"The model all but rules out the label of {counted(len(doubted))}, which may be wrong"
        them = "it" if len(doubted) == 1 else "them"
        sentences.append(f"{lead}: {listed(doubted, 3)}. The column truth_doubt ranks {them}.")
    if WITHOUT_EPISTEMIC in found.table:
        these, their = ("This case has", "its") if len(found.valid) == 1 else ("These cases have", "their")
        sentences.append(f"{these} no epistemic map, so only {their} other scores count.")
    if invalid := len(found.table) - len(found.valid):
        comes = "it comes" if invalid == 1 else "they come"
        sentences.append(f"{counted(invalid, 'more case')} could not be scored; {comes} first in the list.")
    return sentences


def _without_reference(valid: pd.DataFrame) -> list[str]:
    reference = option("reference").command_line
    if valid["novelty"].notna().any():
        return [
            "Each case was held against the bulk of its own batch, which promises no false-alarm rate and "
            "misses a fault that many cases share.",
            f"To flag cases and find such a fault, give {reference}.",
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
