"""summary.json: all that a review's verdict says, for a program to read. docs/formats.md lists its fields."""

import json
import os
import platform
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import dubio
from dubio.messages import as_unicode
from dubio.monitor.breakdown.drifting import Breakdown
from dubio.monitor.signoff.result import SignOff
from dubio.report.review import Verdict
from dubio.sources.options import ObjectOptions, ReadOptions
from dubio.table.evidence import kind_of
from dubio.workflows.doubtful_truth import doubted_cases
from dubio.workflows.findings import Findings

FORMAT = 1
_KIND = "dubio review"


def summary_text(
    found: Findings,
    verdict: Verdict,
    *,
    lost: int,
    fail_on: Mapping[str, bool],
    warnings: Sequence[str],
    inputs: Mapping[str, Any],
) -> str:
    """`lost` reference cases could not be scored. `fail_on` says whether each condition holds."""
    drift, valid = found.drift, len(found.valid)
    reference = found.monitor and {
        "cases": found.monitor.size,
        "compared_with": found.compared_with,
        "invalid": lost,
        "suspects": found.suspects,
        "ranges": _of_ranges(found.monitor.reference_range),
    }
    document = {
        "format": FORMAT,
        "kind": _KIND,
        "headline": verdict.headline,
        "sentences": verdict.sentences,
        "notices": list(verdict.notices),
        "counts": {
            "cases": len(found.table),
            "valid": valid,
            "invalid": len(found.table) - valid,
            "flagged": found.flagged,
            "expected_by_chance": round(found.alpha * valid, 6) if verdict.can_flag else None,
        },
        "alpha": found.alpha,
        "can_flag": verdict.can_flag,
        "reference": reference,
        "drift": drift and {"p_value": drift.p_value, "drifted": drift.drifted},
        "by": found.breakdown and _of_breakdown(found.breakdown),
        "sign_off": found.sign_off and _of_sign_off(found.sign_off),
        **({"accuracy": found.correct.mean()} if len(found.correct) else {}),
        "flagged_structures": found.flagged_structures,
        "doubtful_truth": doubted_cases(found.valid),
        "fail_on": fail_on,
        "warnings": list(dict.fromkeys([*warnings, *verdict.notices])),
        "versions": {
            "dubio": dubio.__version__,
            "python": platform.python_version(),
            "numpy": np.__version__,
            "pandas": pd.__version__,
        },
        "inputs": inputs,
    }
    return json.dumps(document, indent=2, allow_nan=False, default=lambda number: number.item()) + "\n"


def _of_ranges(ranges: pd.DataFrame) -> dict[str, dict[str, float]]:
    of_map = ranges.loc[[name for name in ranges.index if kind_of(name) == "map"]]
    return of_map[np.isfinite(of_map).all(axis="columns")].to_dict("index")


def _of_breakdown(breakdown: Breakdown) -> dict[str, Any]:
    return {
        "columns": breakdown.columns,
        "dated": breakdown.dated,
        "drifted": breakdown.drifted,
        "sentences": breakdown.sentences,
        "subsets": [asdict(subset) for subset in breakdown.subsets],
    }


def _of_sign_off(signed: SignOff) -> dict[str, Any]:
    basis, structures = signed.basis, signed.of_structures
    return {
        "good": signed.terms.good,
        "risk": signed.terms.risk,
        **_counts(signed.accepted),
        "void": bool(signed.void),
        "void_for": signed.left_out,
        "reference": {
            "enough": basis.is_enough,
            "needed": basis.needed,
            "known": basis.worth,
            "bad": basis.bad,
            "unknown": basis.unknown,
            "by_marks": basis.by_marks,
        },
        "structures": None if structures is None else _counts(structures),
    }


def _counts(accepted: np.ndarray) -> dict[str, int]:
    return {"accepted": int(accepted.sum()), "to_review": int((~accepted).sum())}


def inputs_of(given: Mapping[str, Sequence[Any]], options: ReadOptions) -> dict[str, Any]:
    """What it takes to find and read the cases again. Relative paths start from `folder`."""
    paths = {name: [_path(each) for each in values] for name, values in given.items()}
    reading = {
        name: _plain(value) for name, value in vars(options).items() if value != getattr(ReadOptions, name)
    }
    objects = {"objects": True} if isinstance(options, ObjectOptions) else {}  # it decides how masks are read
    return {"folder": os.fspath(Path.cwd()), **paths, "reading": reading, **objects}


def _path(given: Any) -> str | None:
    """None for what Python passed in memory."""
    return os.fspath(given) if isinstance(given, str | os.PathLike) else None


def _plain(value: Any) -> Any:
    """As `ReadOptions` takes it back."""
    if isinstance(value, float) and not np.isfinite(value):
        return str(value)
    return value if isinstance(value, str | int | float | tuple | None) else as_unicode(str(value))


def is_summary(file: Path) -> bool:
    """nnU-Net and other tools write files of the same name."""
    with suppress(OSError, ValueError, AttributeError, RecursionError):
        return bool(json.loads(file.read_bytes()).get("kind") == _KIND)
    return False
