"""The columns of a score table that are not scores."""

#: Come first. `status` is "ok" or "invalid"; `note` holds the cause, or remarks joined by "; ".
IDENTITY = ("case", "status", "note")

#: Give the scores their meaning. A monitor refuses a table in which these differ from its reference's.
SETTINGS = ("measure", "classes", "samples", "dimensions", "background", "ignore")

#: Describe a case without being a score or a setting. Each is present only where it applies.
DETAILS = ("dice", "dice_average", "group", "source")

#: What a review adds in front of the score table's columns.
VERDICT = (
    "rank",
    "priority",
    "novelty",
    "p_value",
    "flagged",
    "reason",
    "expected_dice",
    "expected_dice_low",
    "expected_dice_high",
)

#: Scores of a case's second, epistemic map carry this prefix, as in `epistemic_avg`.
EPISTEMIC_PREFIX = "epistemic_"

RESERVED = frozenset(IDENTITY + SETTINGS + DETAILS + VERDICT)
