"""Reads a review's summary and table back from its folder, and checks them. It needs none of the inputs."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, ValidationError

from dubio.errors import InputError, within
from dubio.sources.options import ReadOptions, with_objects
from dubio.table.files import read_table
from dubio.workflows.review_folder import SUMMARY, TABLE
from dubio.workflows.summary import FORMAT, is_summary

_AGAIN = "Run dubio review on the predictions again, into the same folder."


class Inputs(BaseModel):
    """The part of summary.json that leads to the cases."""

    folder: str
    sources: list[str | None]
    reference: list[str | None] = []
    monitor: list[str | None] = []
    reading: dict[str, Any]
    objects: bool = False


def read_summary(folder: Path) -> tuple[dict[str, Any], Inputs]:
    file = folder / SUMMARY
    if not (folder / TABLE).is_file():
        raise InputError(f"{folder}: is no folder with a {TABLE}. Give the folder that dubio review wrote.")
    if not file.exists():
        raise InputError(
            f"{folder}: has no {SUMMARY}, which leads to the predictions. dubio 1.0 wrote none. {_AGAIN}"
        )
    if not is_summary(file):
        raise InputError(f"{file}: is damaged, or is not the summary of a review. {_AGAIN}")
    summary = json.loads(file.read_bytes())
    if summary.get("format") != FORMAT:
        raise InputError(f"{file}: has format {summary.get('format')}, and not {FORMAT}. Upgrade dubio.")
    try:
        return summary, Inputs.model_validate(summary.get("inputs"))
    except ValidationError:
        raise InputError(f"{file}: its field inputs is damaged. {_AGAIN}") from None


def read_review(folder: Path) -> pd.DataFrame:
    """review.csv, in the order of review."""
    file = folder / TABLE
    table = read_table(file)
    has_columns = {"rank", "status", "flagged", "reason"} <= set(table)
    if not has_columns or table["rank"].dtype.kind not in "iu" or table["case"].duplicated().any():
        raise InputError(f"{file}: lacks columns or ranks of a review, or has a case twice. {_AGAIN}")
    return table.sort_values("rank", kind="stable", ignore_index=True)


def options_of(inputs: Inputs, folder: Path) -> ReadOptions:
    """The review's reading options, with their paths as they were spelled."""
    file = folder / SUMMARY
    if unknown := sorted(set(inputs.reading) - set(vars(ReadOptions()))):
        raise InputError(f"{file}: has the reading option {unknown[0]}, which is unknown. Upgrade dubio.")
    with within(file):
        options = ReadOptions(**inputs.reading)
    return with_objects(options) if inputs.objects else options
