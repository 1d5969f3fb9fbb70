"""The settings that a table's scores were made with. Scores compare only where these agree."""

import numpy as np
import pandas as pd

from dubio.errors import InputError
from dubio.maps.measures import DISAGREEMENT
from dubio.messages import listed
from dubio.table.columns import SETTINGS

#: For each setting, the values that it takes.
Settings = dict[str, list[str]]


def read_settings(table: pd.DataFrame, rows: np.ndarray) -> Settings:
    """The values that each setting takes in these rows."""
    settings = {}
    for name in SETTINGS:
        if name in table:
            blank = "none" if name in ("background", "ignore") else ""
            cells = set(table[name].to_numpy(dtype=object, na_value="")[rows])
            if known := sorted({setting_text(cell) or blank for cell in cells} - {""}):
                settings[name] = known
    return settings


def is_from_votes(settings: Settings) -> bool:
    """Whether the maps count the votes of several masks, which are no probabilities."""
    return settings.get("measure") == [DISAGREEMENT]


def setting_text(value: object) -> str:
    """A setting, spelled alike whatever file it came through."""
    return str(value).strip().lower().removesuffix(".0")


def require_same_settings(reference: Settings, found: Settings) -> None:
    """Refuse scores that were made another way than the reference's."""
    differences = []
    for name, values in found.items():
        if name in reference and (other := [value for value in values if value not in reference[name]]):
            differences.append(
                f"{name} is {listed(other)} here and {listed(reference[name])} in the reference"
            )
    if differences:
        raise InputError(
            f"These scores cannot be compared with the reference's: {'; '.join(differences)}. "
            "Use the same model and reading options for both, or fit a new monitor."
        )
