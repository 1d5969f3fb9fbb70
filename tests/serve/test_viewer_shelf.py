"""The server holds few cases, and reads none that nobody waits for."""

import gc
import threading
import weakref

import numpy as np
import pytest

from dubio.serve.reviews import Reviews
from dubio.serve.viewer import loading, shelf
from dubio.serve.viewer.finding import find_case
from tests.serve.scans import reviewed, row_of, scan, told_of, window
from tests.serve.servers import serving


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return reviewed(tmp_path_factory.mktemp("scans"), {f"case{shift}": scan(shift) for shift in range(5)})


@pytest.fixture
def held(monkeypatch):
    """A weak reference to the labels of each case that is read."""
    references, hold = [], loading.hold

    def watched(*arguments):
        case = hold(*arguments)
        references.append(weakref.ref(case.layers["labels"]))
        return case

    monkeypatch.setattr(loading, "hold", watched)
    return references


@pytest.mark.parametrize(("limit", "value", "kept"), [("MOST_CASES", 3, 3), ("MEMORY_BYTES", 1, 2)])
def test_old_cases_make_room_and_are_read_again(folder, held, monkeypatch, limit, value, kept):
    monkeypatch.setattr(shelf, limit, value)
    with serving(folder) as client:
        told = [told_of(client, row_of(client, f"case{shift}")) for shift in range(5)]
        gc.collect()
        assert [each() is not None for each in held] == [False] * (5 - kept) + [True] * kept
        np.testing.assert_array_equal(window(client, told[0])["0"], scan()["images"])
        assert len(held) == 6


def test_a_case_that_nobody_waits_for_is_not_read(folder, held):
    load = loading.Load(find_case(Reviews(folder).current(), 0))
    load.run(threading.Lock())
    assert (load.is_abandoned, load.shown, held) == (True, None, [])
