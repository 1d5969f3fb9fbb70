"""What `dubio evaluate` prints."""

from collections.abc import Mapping

import pandas as pd

from dubio.evaluation.classifiers import findings as classifiers
from dubio.evaluation.findings import findings, kind_findings, left_out_findings


def answer(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    if not classifiers.are_of_classifiers(tables):
        return [*findings(tables), *kind_findings(tables), *left_out_findings(tables)]
    return [
        *classifiers.classifier_findings(tables),
        *classifiers.shift_findings(tables),
        *classifiers.error_findings(tables),
        *classifiers.accuracy_findings(tables),
        *classifiers.label_cautions(tables),
        *left_out_findings(tables, noun=""),
    ]
