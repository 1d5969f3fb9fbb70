import gc
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import psutil
import pytest

import dubio
from dubio.run import resources
from dubio.run import threads as executors


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step\n",
            {"job/memory.max": 2**32, "job/step/memory.max": "max"},
        ),
        (
            "4:memory:/job\n3:cpu,cpuacct:/\n",
            {"memory/job/memory.limit_in_bytes": 2**32},
        ),
    ],
    ids=["cgroups 2", "cgroups 1"],
)
def test_a_containers_limit_on_memory_counts(tmp_path, monkeypatch, membership, files):
    for name, content in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}")
    machine = psutil.virtual_memory()._replace(available=2**40)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: machine)
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "membership")
    assert 0 < resources.usable_memory() < 2**32
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "not Linux")
    assert resources.usable_memory() == 2**40


@pytest.mark.parametrize(("size", "together"), [(10, 4), (300, 2), (5000, 1)])
def test_threads_are_held_back_to_what_fits(predict, monkeypatch, size, together):
    running, counts, score_case = set(), [], executors.score_case
    meeting = threading.Barrier(together, timeout=60)  # breaks if fewer run together than would fit

    def watched(case, *arguments):
        running.add(case.name)
        meeting.wait()
        result = score_case(case, *arguments)
        counts.append(len(running))
        running.remove(case.name)
        return result

    monkeypatch.setattr(executors, "score_case", watched)
    monkeypatch.setattr(executors, "usable_memory", lambda: 1000)
    monkeypatch.setattr(executors, "memory_needed", lambda *_: size)
    assert len(dubio.score(predict("p", 8), workers=4)) == 8
    assert max(counts) == together


def test_no_array_outlives_its_case(tmp_path):
    values = np.random.default_rng(0).random((256, 256), np.float32)
    peaks = []
    for count in (2, 2, 42):  # the first run loads libraries
        for index in range(count):
            np.save(Path(tmp_path, f"{index}.npy"), values)
        gc.disable()  # a cycle would keep large arrays until the collector happened to run
        tracemalloc.start()
        try:
            dubio.score(tmp_path, workers=1)
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
            gc.enable()
    assert (peaks[2] - peaks[1]) / 40 < values.nbytes / 20


@pytest.mark.parametrize(("quick", "on_main"), [(1e9, 8), (0, 1)])
def test_tiny_cases_stay_on_one_thread_while_they_are_quick(predict, monkeypatch, quick, on_main):
    threads, score_case = [], executors.score_case

    def watched(*arguments):
        threads.append(threading.current_thread())
        return score_case(*arguments)

    monkeypatch.setattr(executors, "score_case", watched)
    monkeypatch.setattr(executors, "usable_cores", lambda: 2)
    monkeypatch.setattr(executors, "_QUICK_SECONDS", quick)
    assert len(dubio.score(predict("p", 8))) == len(threads) == 8
    assert threads.count(threading.current_thread()) == on_main
