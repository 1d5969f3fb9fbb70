"""The default monitor's one setting for all data. benchmarks/monitors.py compares it with its rivals.

A saved monitor holds its own copy of those for cases, so changing them never changes its results. Those that
apply when structures are checked or cases signed off are part of the file's format, and tests/data/monitor-v2
pins them.
"""

from collections.abc import Sequence

import numpy as np

from dubio.table.columns import EPISTEMIC_PREFIX

#: The share of each score's variance that is added to the covariance's diagonal.
SHRINKAGE = 0.1

#: Mild shifts mostly raise uncertainty, so a rise in these scores counts extra towards novelty.
RISING, RISE_WEIGHT = ("bca", "aqa_0.9"), 8.0

#: One pixel over the threshold takes an `ata_` score from 0 to above it. That jump is a few of these.
SLACK_OF_ATA = 0.1

#: Features of shape and image are logarithms or shares. A difference below this is none.
LEAST_SPREAD = 0.03

#: Scores that rise as the model grows less sure of its mask: the first of these sets that a table has any of.
#: The last is for a table made without labels, or a classifier's.
DOUBT = (
    ("soft_dice_loss",),
    ("bca", "qfr", "pairwise_dice_loss"),
    ("aqa_0.9", "plm_10", "avg", "predictive"),
)
#: Thick patches of doubt are errors more often than thin rims are. Together these count half.
PATCHES, PATCH_WEIGHT = ("plm_10", "mor", "bca"), 0.5
#: With so many true masks, a regression on them joins the doubt, at this weight.
FEWEST_WITH_TRUTH, TRUTH_WEIGHT = 20, 2.0
#: With nothing predicted, the expected Dice is 0 however sure the model is. These still tell.
DOUBT_OF_EMPTY = ("plm_10", "bca", "qfr", "avg")
#: So many empty predictions in a reference make them usual.
USUAL_EMPTY = 3

#: The map's distance adds to priority above this quantile of the reference's, so much for each factor of e.
GATE, RATE = 0.9, 4.0
#: The shape's surprise adds a little throughout.
SHAPE_RATE = 0.2

#: For drift, the reference's tail has at least so many cases, so that one wild case cannot blind the test.
LEAST_TAIL = 2

#: The share of a reference that each step of the search for strays holds back. The last but one gives
#: the islands, and the last the other far cases.
SUSPECTED_SHARES = (0.25, 0.15, 0.075)
#: A case that is held back is far from this z in any aspect.
FAR_Z = 4.0
#: To be suspect, an image must be so many times as far, and so must the output of an unsure model.
IMAGE_ALLOWANCE, UNSURE_ALLOWANCE = 2.0, 3.0
#: It is a stray from this novelty, and so much more for each aspect.
STRAY_NOVELTY, STRAY_NOVELTY_AN_ASPECT = 12.0, 3.5

#: Cases from this z on are an island, if their squared gap to the rest is so many times that between them.
ISLAND_Z, ISLAND_GAP = 2.5, 9.0
#: Another such case joins an island at this ratio.
SHORE_GAP = 1.5
#: A rare class makes an island of masks, so only these aspects are searched.
ISLAND_ASPECTS = ("map", "tone", "texture", "embedding")
#: In fewer dimensions, the cases of any tail lie near each other.
FEWEST_DIMENSIONS = 6
#: In a smaller reference, an island of two would be more than a twentieth.
FEWEST_FOR_ISLANDS = 40

#: A check's gate is what all but this share of the reference cases stay within, times the margin, and times
#: the length of the check's tail to this power.
ODD_SHARE, ODD_MARGIN, ODD_TAIL = 0.02, 1.1, 0.25
#: If no more than this share of the reference lacks a structure, those are faulty cases and excuse no loss.
RARE_LOSSES = 0.1
#: Over the reference's size, what is added to the level of its own odd cases.
HELD_OUT_ALLOWANCE = 1.5
#: From this level beyond a gate, a case is as novel as all but this share of the reference.
ODD_RAMP, HIGH_SHARE = 0.1, 0.03
#: What a level adds to the case's novelty beyond that, for each aspect, and to the structure's priority.
ODD_NOVELTY, ODD_STRUCTURE = 0.4, 0.02
#: A missing structure comes before another odd one of its case, by so many levels.
MISSING_FIRST = 2.0
#: What a level adds to the case's priority, up to so much.
ODD_PRIORITY, MOST_ODD_PRIORITY = 4.0, 4.0
#: An absent structure counts as lost from the first surprise on, and in full from the second.
SURELY_LOST = (3.0, 5.0)
#: What it then adds to the case's priority: beyond the gate, and where the reference loses structures too.
LOST_PRIORITY = (15.0, 0.5)
#: So that a loss outweighs all else, other priorities above the first of these level off towards the second.
LEVELLING_OFF = (5.0, 10.0)
#: In a structure's priority: the weights of its oddness, and within that of its neighbours' doubt.
ODDNESS_WEIGHT, AROUND_WEIGHT = 1.0, 0.8
#: That of the logarithm of a size above the expected.
GROWTH_WEIGHT = 0.15
#: Those of its case's priority and, if it is the only class, of the case's distance from the reference.
CASE_WEIGHT, FAR_WEIGHT = 0.06, 0.3
#: A class that the model is sure is absent counts as this soft Dice loss, if the reference always has it.
DOUBT_OF_ABSENCE = 0.1


def doubt_scores(scores: Sequence[str], *, from_votes: bool = False) -> list[str]:
    """The scores that say how unsure the model is, if any. A few masks' votes are no probabilities."""
    choices = (("pairwise_dice_loss",), *DOUBT) if from_votes else DOUBT
    for names in choices:
        if found := [name for name in names if name in scores]:
            return found
    return []


def doubt_weights(scores: Sequence[str], *, from_votes: bool = False) -> dict[str, float]:
    main = doubt_scores(scores, from_votes=from_votes)
    weights = dict.fromkeys(main, 1 / max(len(main), 1))
    for name in PATCHES if main else ():
        weights[name] = weights.get(name, 0) + PATCH_WEIGHT / len(PATCHES)
    return weights


def doubt_weights_of_empty(scores: Sequence[str]) -> dict[str, float]:
    names = [name for name in DOUBT_OF_EMPTY if name in scores]
    return dict.fromkeys(names, 1 / max(len(names), 1))


def slack(scores: Sequence[str]) -> np.ndarray:
    return np.array(
        [SLACK_OF_ATA * score.removeprefix(EPISTEMIC_PREFIX).startswith("ata_") for score in scores]
    )


def rise(scores: Sequence[str]) -> np.ndarray:
    """For each score, the extra weight that a rise in it has in novelty."""
    return np.array([RISE_WEIGHT * (score.removeprefix(EPISTEMIC_PREFIX) in RISING) for score in scores])
