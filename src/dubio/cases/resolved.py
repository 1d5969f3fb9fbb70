"""A case with everything settled. Scores and pictures take it from here, and decide nothing again."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from dubio.cases.agreement import Agreement
from dubio.cases.bands import Band
from dubio.cases.map_reader import Totals
from dubio.cases.masks import Mask
from dubio.cases.numbering import Numbering
from dubio.cases.oriented import Oriented
from dubio.cases.predictions import Predictions
from dubio.cases.truth import Truth
from dubio.errors import InputError
from dubio.maps.layout import Layout
from dubio.messages import Message
from dubio.sources.case_files import Convention


@dataclass(frozen=True, kw_only=True)
class ResolvedCase:
    """Its arrays are on one grid, (Y, X) or (Z, Y, X). They can be read while `resolve` holds the files."""

    #: The axes of the prediction's file, and what its values are.
    layout: Layout
    convention: Convention
    shape: tuple[int, ...]
    spacing: tuple[float, ...] | None
    #: The length of one unit of `spacing`. None where that is unknown, or is no real length.
    millimetres: float | None = None
    #: For each axis of a volume, the side of the patient towards which its index grows, such as "SAR".
    orientation: str | None = None

    #: The per-pixel measure, "uncertainty" for a finished map, or "disagreement" for several masks.
    #: None for a single mask, which has no map: its bands' values are all 0.
    measure: str | None
    #: With background; None for a finished map and for masks.
    classes: int | None
    #: As many as the files hold. A sample may itself be a mean: see `convention`.
    channels: int
    samples: int
    #: The type of the predictions' values. None for masks.
    stored_as: str | None = None
    has_labels: bool
    #: In the numbering of the bands' classes.
    background: int | None
    #: Pixels with no data have it too. If the case ignores nothing else, it is `missing.NO_DATA`.
    ignore: int | None

    #: One pass over the map and its labels.
    bands: Callable[[], Iterator[Band]]
    #: The sums over all bands. After a whole pass they cost nothing.
    totals: Callable[[], Totals]
    #: How a given mask agrees with the argmax, at little cost.
    early_agreement: Callable[[], Agreement]
    epistemic: Oriented | None
    truth: Truth | None
    #: Why a given truth does not fit. A case with no labels has no Dice, and is scored all the same.
    truth_refusal: InputError | None
    #: Opens the raw image, as (C, *grid). Its grid may be another: see `grids.zoom_of`.
    image: Callable[[], Oriented | None]

    #: The files that the grid is laid on: the prediction's, and the predicted mask's if it has one.
    predictions: Predictions
    mask: Mask | None
    #: Whether that mask agrees with the argmax as well in another orientation. The likeliest was taken.
    is_mask_tied: Callable[[], bool]
    #: How that mask's labels became the classes. None where the classes come from an argmax or from votes.
    numbering: Numbering | None

    #: For the case's own row.
    notes: tuple[str, ...]
    #: What was decided without being told, beyond `layout`. Each is said once for all cases.
    remarks: tuple[Message, ...]
