"""The parts of summary.json that the page shows."""

from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, ValidationError

from dubio.errors import InputError
from dubio.monitor.breakdown.drifting import Breakdown
from dubio.monitor.breakdown.subsets import Subset
from dubio.report.review import Verdict
from dubio.table.columns import RANGE
from dubio.workflows.stored_review import Inputs


class _Reference(BaseModel):
    suspects: dict[str, str]
    ranges: dict[str, dict[str, float]]


class _By(BaseModel):
    columns: list[str]
    dated: list[str]
    sentences: list[str]
    subsets: list[Subset]


class _SignOff(BaseModel):
    void: bool
    void_for: list[str]


class StoredVerdict(BaseModel):
    headline: str
    sentences: list[str]
    notices: list[str]
    alpha: float
    can_flag: bool
    reference: _Reference | None
    by: _By | None
    sign_off: _SignOff | None
    inputs: Inputs

    @classmethod
    def of(cls, summary: dict[str, Any], file: Path) -> "StoredVerdict":
        try:
            return cls.model_validate(summary)
        except ValidationError as error:
            field = error.errors()[0]["loc"][0]
            raise InputError(f"{file}: its field {field} is damaged. Run the review again.") from None

    @property
    def verdict(self) -> Verdict:
        by, signed = self.by, self.sign_off
        breakdown = Breakdown(by.columns, by.dated, self.alpha, by.subsets, by.sentences) if by else None
        is_alarming = (
            bool(signed.void or signed.void_for) if signed else bool(breakdown and breakdown.drifted)
        )
        return Verdict(self.headline, self.sentences, self.can_flag, self.notices, breakdown, is_alarming)

    @property
    def suspects(self) -> dict[str, str]:
        return self.reference.suspects if self.reference else {}

    @property
    def reference_range(self) -> pd.DataFrame | None:
        if self.reference is None:
            return None
        return pd.DataFrame.from_dict(self.reference.ranges, "index", float).reindex(columns=list(RANGE))
