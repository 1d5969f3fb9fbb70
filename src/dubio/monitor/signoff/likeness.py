"""Whether the cases that are not flagged are still like the reference, as the promise needs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dubio.messages import counted
from dubio.monitor.classifier.model import ClassifierMonitor
from dubio.monitor.drift import LEVEL, batch_drift, figure
from dubio.monitor.groups import design_effect
from dubio.monitor.joint import JointMonitor
from dubio.monitor.signoff.cases import Comparison

#: Once the flags have shown drift, the other cases get less benefit of the doubt.
_LEVEL_AFTER_DRIFT = 0.05
#: Fewer than these could then pass the test for lack of evidence alone.
_FEWEST_AFTER_DRIFT = 10


@dataclass(frozen=True)
class Likeness:
    monitor: JointMonitor | ClassifierMonitor
    #: What the monitor's `check` gave.
    checked: pd.DataFrame
    compared: Comparison
    alpha: float

    def why_void(self, rows: np.ndarray, *, has_drifted: bool) -> str:
        """Why no promise holds for these rows, or "". `has_drifted` is with their flagged cases."""
        rest = rows & self.compared.rows
        if has_drifted and rest.sum() < _FEWEST_AFTER_DRIFT:
            left = f"only {counted(int(rest.sum()))} unflagged" if rest.any() else "no case unflagged"
            return f"drift has left {left}, which is too few to show that any are like the reference"
        novel = self.monitor.drift(self.checked[rest], unflagged_at=self.alpha).p_value
        surer = self._surer(rest)
        p_value = 2 * min(novel, surer)
        if p_value > (_LEVEL_AFTER_DRIFT if has_drifted else LEVEL):
            return ""
        if novel <= surer:
            too = " too" if has_drifted else ""
            return f"the cases that are not flagged have drifted{too} ({figure(p_value)})"
        return f"these cases look easier than the reference, so it is no fair sample ({figure(p_value)})"

    def _surer(self, rows: np.ndarray) -> float:
        """A reference of hard cases is far from no case, yet says nothing of errors among the easy ones."""
        examples = self.compared.examples
        scores, groups = examples.scores[examples.usual], examples.groups[examples.usual]
        if not (rows.any() and len(scores)):
            return 1.0
        effect = design_effect(scores, pd.factorize(groups)[0])
        return batch_drift([(-self.compared.scores[rows], np.sort(-scores))], effect).p_value
