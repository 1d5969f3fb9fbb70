from itertools import pairwise

import numpy as np
import pytest

import dubio
from dubio.scores.compute import score_bands
from dubio.table.selection import select
from tests.accelerator import accelerator


def in_bands(values, scores="paper", *, labels=None, background=0, ignore=None, spacing=None):
    """Feeds the map in uneven pieces, as a case too large for memory is fed."""
    values, labels = np.asarray(values), None if labels is None else np.asarray(labels)
    cuts = sorted({0, len(values), *(cut for cut in (1, 4, 5, 23, 60) if cut < len(values))})
    rows = [slice(*pair) for pair in pairwise(cuts)]
    bands = [(values[part], None if labels is None else labels[part]) for part in rows]
    chosen = select(scores, labels=labels is not None)
    return score_bands(
        lambda: bands, values.shape, chosen, background=background, ignore=ignore, spacing=spacing
    ).values


def as_tensors(values, scores="paper", *, labels=None, **options):
    """Takes the path of a GPU's tensors."""
    torch = pytest.importorskip("torch")
    with accelerator() as device:
        values, labels = (
            a if a is None else torch.from_numpy(np.array(a)).to(device) for a in (values, labels)
        )
        return dubio.aggregate(values, scores, labels=labels, **options)


BACK_ENDS = {"whole": dubio.aggregate, "bands": in_bands, "tensors": as_tensors}


@pytest.fixture(params=BACK_ENDS, scope="session")
def aggregate(request):
    """Each way of computing scores, behind the signature of dubio.aggregate."""
    return BACK_ENDS[request.param]
