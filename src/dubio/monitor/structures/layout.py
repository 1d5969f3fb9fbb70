"""Where a structure should lie, and how large it should be, going by its neighbours in the same case.

That suits anatomy, which moves as a whole in a scan. It costs precision where a structure stays put and its
few neighbours wander, as the demo's bead does among scattered nuclei. The spreads of place widen to match.
"""

import numpy as np

from dubio.monitor.structures.norms import median

NEIGHBOURS = 7
#: Each round carries the alignment of partial scans a little further along the body.
_ROUNDS = 20


def usual_centres(centres: np.ndarray) -> np.ndarray:
    """Each class's centre once all cases are moved onto each other. `centres` is (cases, classes, 3)."""
    usual = median(centres)
    for _ in range(_ROUNDS):
        shifts = median(centres - usual, axis=1)
        before, usual = usual, median(centres - shifts[:, None])
        if np.array_equal(before, usual, equal_nan=True):
            break
    return np.nan_to_num(usual)


def nearest(usual: np.ndarray, can_witness: np.ndarray) -> np.ndarray:
    """For each case and class, the nearest other classes that can witness there. -1 past the last."""
    distances = np.linalg.norm(usual[:, None] - usual, axis=-1) + np.diag(np.full(len(usual), np.inf))
    found = np.full((*can_witness.shape, NEIGHBOURS), -1)
    for own, order in enumerate(np.argsort(distances, axis=1, kind="stable")[:, :-1]):
        rank = np.cumsum(can_witness[:, order], axis=1)
        cases, places = np.nonzero(can_witness[:, order] & (rank <= NEIGHBOURS))
        found[cases, own, rank[cases, places] - 1] = order[places]
    return found


def of_neighbours(values: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """The median over each structure's neighbours, so that one that is wrong sways nothing. NaN for none."""
    padded = np.concatenate([values, np.full_like(values[:, :1], np.nan)], axis=1)
    return median(padded[np.arange(len(values))[:, None, None], neighbours], axis=2)
