"""The names of a score table's columns, and what they mean."""

import json
from functools import lru_cache

from dubio.scores import catalog
from dubio.table.evidence import KINDS

#: Come first. `status` is "ok" or "invalid"; `note` holds the cause, or remarks joined by "; ".
IDENTITY = ("case", "status", "note")

#: Give the scores their meaning. A monitor refuses a table in which these differ from its reference's.
SETTINGS = ("measure", "classes", "samples", "dimensions", "background", "ignore", "encoder_weights")

#: How a case was stored and read. They change scores a little, so a monitor says when they differ.
CIRCUMSTANCES = ("stored_as", "labels_from", "grid_size", "voxel_size", "image_stored_as", "encoder")

#: Lists, as JSON, the columns that a user's own score functions gave.
OWN_SCORES = "own_scores"

#: Lists, as JSON, the user's other columns, such as a manifest's site and date.
KEPT_COLUMNS = "kept_columns"

#: Names the labels, as JSON.
CLASS_NAMES = "class_names"

#: The direction in the patient of each axis of the grid, the voxel's sides in millimetres, and those names.
ANATOMY = ("patient_axes", "voxel_mm", CLASS_NAMES)

#: Follow the scores, in this order. Each is present only where it applies.
AFTER_SCORES = (
    *("dice", "object_f1", *SETTINGS, "dice_average", OWN_SCORES),
    *("group", "source", *CIRCUMSTANCES, *ANATOMY, KEPT_COLUMNS),
)

#: An estimate of Dice, and the ends of its interval.
EXPECTED_DICE = ("expected_dice", "expected_dice_low", "expected_dice_high")

#: True where a monitor had to judge a case without its epistemic scores. Absent where it had not.
WITHOUT_EPISTEMIC = "without_epistemic"

#: Lists the aspects of the evidence that a monitor judged a case on.
JUDGED_ON = "judged_on"

#: The p-value of each kind of evidence by itself.
KIND_P_VALUES = {kind: f"p_value_{kind}" for kind in KINDS}

#: The column that a sign-off adds, and its values. A score of numbers may have that name instead.
DECISION = "decision"
ACCEPT, REVIEW = DECISIONS = ("accept", "review")

#: How far a classifier's case is from the reference's embeddings, and the names of the nearest, as JSON.
NEIGHBOUR_DISTANCE, CLASS_DISTANCE, NEAREST_CASES = "neighbour_distance", "class_distance", "nearest_cases"

#: What a review adds in front of the score table's columns.
VERDICT = (
    *("rank", "priority", "novelty", "p_value", "flagged", "reason", *EXPECTED_DICE),
    *("truth_doubt", "worst_structure"),
    *(*KIND_P_VALUES.values(), JUDGED_ON, WITHOUT_EPISTEMIC),
    *(NEIGHBOUR_DISTANCE, CLASS_DISTANCE, NEAREST_CASES),
)

#: No score has one of these names.
RESERVED = frozenset(IDENTITY + AFTER_SCORES + VERDICT)

#: Scores of a case's second, epistemic map carry this prefix, as in `epistemic_avg`.
EPISTEMIC_PREFIX = "epistemic_"

#: How a score's spread over many cases is summed up: a name for each of these quantiles.
RANGE = {"min": 0.0, "low": 0.05, "median": 0.5, "high": 0.95, "max": 1.0}


@lru_cache(maxsize=1024)
def catalog_score(column: str) -> catalog.Score | None:
    """The catalog's score behind a column, on either map."""
    return catalog.find(column.removeprefix(EPISTEMIC_PREFIX))


def own_scores_cell(columns: list[str]) -> str:
    """What the column `own_scores` holds, for these columns."""
    return json.dumps(columns, ensure_ascii=False)


def title(column: str) -> str:
    """A score's name in words, for a heading."""
    score = catalog_score(column)
    if score is None:
        return column
    return score.title if score.name == column else f"{score.title} (epistemic)"


@lru_cache(maxsize=1024)
def subject(column: str) -> str:
    """A score's name in words, to start a clause."""
    score = catalog_score(column)
    if score is None:
        return column
    words = score.title if score.title.startswith("Dice") else score.title[0].lower() + score.title[1:]
    if score.name == column:
        return words
    if "uncertainty" in words:
        return words.replace("uncertainty", "epistemic uncertainty")
    return f"epistemic {words}"
