"""Whether a case's files still hold what a review saw. It goes by their content, so copies of them pass."""

from math import isclose

import pandas as pd

from dubio.cases.resolved import ResolvedCase
from dubio.evidence import map as map_evidence
from dubio.evidence import shape
from dubio.evidence.dice import DiceCounter
from dubio.evidence.features import features_of, shortened
from dubio.sources.case_files import CaseFiles
from dubio.table.columns import EPISTEMIC_PREFIX, catalog_score

#: The features that tell one mask from another.
_OF_MASK = ("shape.classes", "shape.size.", "shape.place_")
#: A feature keeps six digits, and another machine may round the last of them otherwise.
_TOLERANCE = 2e-5
_OF_IMAGE = "image."
#: An image's features are sums in float32, and many lie near 0.
_IMAGE_TOLERANCE = 1e-3


def change_in(case: ResolvedCase, row: pd.Series) -> str | None:
    """How the case differs from its row of the review, as far as that row can tell."""
    row = row.dropna()
    grid = "x".join(map(str, case.shape))
    if (recorded := row.get("grid_size")) and recorded != grid:
        return f"its grid is {grid}, and was {recorded}"
    if (recorded := row.get("patient_axes")) and recorded != case.orientation:
        return "its header gives another orientation"
    if features := _features_in(row):
        measured = shape.measure(case, with_doubt=False) if case.has_labels else None
        if _differs(shortened(measured or {}), row, features):
            return "its mask differs"
    if scores := _scores_in(row):
        # These cost least. The mean by class also changes if the map is turned under its mask.
        chosen = [name for name in scores if name in ("avg", "bca")] if "avg" in scores else scores
        if case.measure is None or _differs(map_evidence.measure(case, chosen).values, row, chosen):
            return "its uncertainty differs"
    return None


def shows_changes(row: pd.Series) -> bool:
    """False for the row of a review that measured neither the map nor the mask."""
    return bool(_scores_in(row.dropna()) or _features_in(row.dropna()))


def has_another_image(case: ResolvedCase, files: CaseFiles, row: pd.Series) -> bool:
    """Whether the image differs from the one that the review measured, as far as the row can tell."""
    names = _image_features_in(row)
    if not names:
        return False
    measured, _ = features_of(case, files, ["image"], None)
    return not all(
        name in measured
        and isclose(measured[name], row[name], rel_tol=_IMAGE_TOLERANCE, abs_tol=_IMAGE_TOLERANCE)
        for name in names
    )


def has_another_truth(case: ResolvedCase, row: pd.Series) -> bool:
    """For a prediction that has not changed: whether the truth now gives it another Dice."""
    if case.truth is None or not case.has_labels or pd.isna(row.get("dice")):
        return False
    dice = DiceCounter(case, case.truth).dice(row["dice_average"])
    return not isclose(dice, row["dice"], rel_tol=_TOLERANCE, abs_tol=1e-9)


def shows_a_turned_image(case: ResolvedCase, row: pd.Series) -> bool:
    """An image's own features are the same for its slices in reverse, so a volume needs those of a class."""
    names = _image_features_in(row)
    of_classes = [name for name in names if "." in name.removeprefix(_OF_IMAGE)]
    return bool(of_classes if len(case.shape) == 3 else names)


def _image_features_in(row: pd.Series) -> list[str]:
    return [name for name in row.dropna().index if name.startswith(_OF_IMAGE)]


def _scores_in(row: pd.Series) -> list[str]:
    return [name for name in row.index if catalog_score(name) and not name.startswith(EPISTEMIC_PREFIX)]


def _features_in(row: pd.Series) -> list[str]:
    return [name for name in row.index if name.startswith(_OF_MASK)]


def _differs(measured: dict[str, float], row: pd.Series, names: list[str]) -> bool:
    twins = [EPISTEMIC_PREFIX + name for name in names if EPISTEMIC_PREFIX + name in row]
    return not all(
        name in measured and isclose(measured[name], row[name], rel_tol=_TOLERANCE, abs_tol=1e-9)
        for name in (*names, *twins)
    )
