"""Small cases with named structures or objects, their tables, and the page that they give."""

import numpy as np
import pandas as pd

from dubio.cases.view import CaseView
from dubio.report.review import Gallery, Verdict, review_page


def view(labels, uncertainty=None, **given):
    absent = dict.fromkeys(("truth", "image", "spacing", "ignore"))
    usual = {"background": 0, "class_names": {}, "step": 1}
    values = None if uncertainty is None else np.asarray(uncertainty, np.float32)
    return CaseView(uncertainty=values, labels=labels, **absent | usual | given)


def structure_rows(case, names, faults=(), **columns):
    """A case's rows, in the order of `names`. The first ones are flagged for `faults`."""
    reasons = [f"{name} {fault}" for name, fault in zip(names, faults, strict=False)]
    usual = {
        "case": case,
        "label": np.arange(1, len(names) + 1),
        "structure": names,
        "flagged": np.arange(len(names)) < len(faults),
        "reason": reasons + ["like the reference cases"] * (len(names) - len(faults)),
        "size": 100,
        "pieces": 1,
        "y": np.nan,
        "x": np.nan,
    }
    return pd.DataFrame(usual | columns)


def write_page(folder, columns, gallery=None, verdict=None, **parts):
    """The report of a review table with these columns."""
    table = pd.DataFrame({"status": "ok", "flagged": False, "priority": 1.0, "reason": "why"} | columns)
    verdict, gallery = verdict or Verdict("Done.", [], True), gallery or Gallery({}, "")
    html = review_page(table, verdict, reference_range=None, gallery=gallery, origins={}, **parts)
    (folder / "report.html").write_text(html, encoding="utf-8")
    return folder
