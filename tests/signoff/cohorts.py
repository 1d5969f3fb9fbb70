"""Score tables whose bad cases are known."""

import numpy as np
import pandas as pd

from tests.monitor.tables import table


def cohort(size, seed=0, **shifts):
    """Dice falls as `bca` rises. About a sixth of ordinary cases are under 0.75."""
    return table(size, seed, dice=True, **shifts)


def flawless(size, seed=0):
    return cohort(size, seed).assign(dice=0.9)


def marks_on(cases, good=0.75):
    return pd.DataFrame(
        {"case": cases["case"], "mark": np.where(cases["dice"] < good, "rejected", "accepted")}
    )


def accepted(checked):
    return (checked["decision"] == "accept").to_numpy()


def share_bad(chosen, bad):
    return (chosen & bad).sum() / max(chosen.sum(), 1)
