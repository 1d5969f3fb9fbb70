"""Many small cases, in batches and with helper processes."""

import io
import os
import pickle
import runpy
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import dubio
from dubio.progress import log
from dubio.run import helpers, processes, small_cases
from dubio.sources.options import ReadOptions
from dubio.sources.search import find_cases
from dubio.table.files import read_table


@pytest.fixture
def many(monkeypatch):
    """Makes eight cases count as many."""
    monkeypatch.setattr(helpers, "CASES_FOR_A_HELPER", 8)
    monkeypatch.setattr(processes, "CASES_FOR_A_HELPER", 8)
    monkeypatch.setattr(processes, "_BATCH", 3)


@pytest.fixture
def mixed(predict):
    """Twelve cases with truth, of which one is damaged, one holds NaN, and one is large."""
    predict("p", 12)
    rng = np.random.default_rng(1)
    Path("p/p02.npy").write_bytes(b"no array")
    np.save("p/p05.npy", np.full((2, 12, 16), np.nan, np.float32))
    np.save("p/p07.npy", rng.random((512, 512), np.float32))
    Path("truth").mkdir()
    for index in range(12):
        truth = rng.integers(2, size=(512, 512) if index == 7 else (12, 16), dtype=np.uint8)
        np.save(f"truth/p{index:02}.npy", truth)
    return dubio.score("p", truth="truth")


def test_a_helper_changes_no_cell_and_its_cases_are_remembered(mixed, many, scored, cli, monkeypatch):
    loaded, answered, here = pickle.load, threading.Event(), []

    def load(pipe):
        try:
            results = loaded(pipe)
        finally:
            answered.set()
        here.append([result and result.row["status"] for result in results])
        return results

    def slowly(cases, *arguments):
        assert cases[0].name == "p00" or answered.wait(120)
        return small_cases.score_small(cases, *arguments)

    monkeypatch.setattr(pickle, "load", load)
    monkeypatch.setattr(processes, "score_small", slowly)
    Path("pickle.py").write_text("raise SystemExit")  # a user's files are no modules
    monkeypatch.setattr(sys, "path", ["", *sys.path])
    command = ["score", "p", "--truth", "truth", "--workers", 2, "-o", "t.csv"]
    assert cli(*command).code == 3
    assert "ok" in here[0]
    assert not any("invalid" in statuses for statuses in here)
    assert {"p02", "p07"} <= set(scored)  # which are for the threads
    pd.testing.assert_frame_equal(read_table("t.csv"), mixed, check_exact=True)
    assert "10 of 12 cases are already scored" in cli(*command).err


@pytest.mark.parametrize("helper", ["exit(1)", "print('noise')", "import time; time.sleep(600)", None])
def test_a_helper_that_fails_hangs_or_cannot_start_only_helps_less(mixed, many, monkeypatch, helper):
    started, popen = [], subprocess.Popen

    def start(_, **options):
        started.append(popen([sys.executable, "-S", "-c", helper] if helper else ["./missing"], **options))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", start)
    pd.testing.assert_frame_equal(dubio.score("p", truth="truth", workers=2), mixed, check_exact=True)
    assert [each.returncode is not None for each in started] == [True] * bool(helper)


def test_a_helper_of_another_install_answers_nothing(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["small_cases.py", "0.9 /elsewhere/dubio/__init__.py"])
    monkeypatch.setattr(sys, "stdin", None)  # which it must not touch
    runpy.run_path(small_cases.__file__, run_name="__main__")


@pytest.mark.parametrize(("workers", "left"), [(1, []), (2, ["p10", "p11"])])
def test_slow_cases_are_left_to_threads_if_those_are_many_more(
    predict, many, scored, monkeypatch, workers, left
):
    monkeypatch.setattr(processes, "_SLOW_SECONDS", -1)
    monkeypatch.setattr(processes, "count_helpers", lambda *_: 0)
    assert list(dubio.score(predict("p", 12), workers=workers)["status"]) == ["ok"] * 12
    assert sorted(scored) == left


def test_ctrl_c_ends_the_helper(predict, many, cli, monkeypatch):
    started, popen = [], subprocess.Popen

    def start(*command, **options):
        started.append(popen(*command, **options))
        return started[-1]

    def interrupted(*arguments):
        if started:
            raise KeyboardInterrupt
        return small_cases.score_small(*arguments)

    monkeypatch.setattr(subprocess, "Popen", start)
    monkeypatch.setattr(processes, "score_small", interrupted)
    assert cli("score", predict("p", 12), "--workers", 2, "-o", "t.csv").code == 130
    assert started[0].returncode is not None


@pytest.mark.parametrize(("files", "workers", "count"), [(12, 2, 1), (12, 1, 0), (7, 2, 0)])
def test_a_command_starts_one_helper_early_and_ends_it_even_if_unused(
    predict, many, cli, monkeypatch, files, workers, count
):
    started, popen = [], subprocess.Popen

    def start(_, **options):
        started.append(popen([sys.executable, "-S", "-c", "input()"], **options))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", start)
    command = ["score", predict("p", files), "--workers", workers, "-o"]
    codes = [cli(*command, table).code for table in ("t.csv", "t.csv", "t.xlsx")]  # scored, resumed, refused
    assert codes == [0, 0, 2]
    assert [each.returncode is not None for each in started] == [True] * 3 * count


def test_no_helper_is_started_early_on_one_core_of_many(predict, many, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {5}, raising=False)
    with helpers.head_start([predict("p", 12)], None) as started:
        assert not started


def test_a_batch_holds_one_image_at_a_time(predict):
    Path("images").mkdir()
    for name in "abcdef":
        Image.fromarray(np.arange(960 * 1280, dtype=np.uint16).reshape(960, 1280)).save(f"images/{name}.png")
    options = ReadOptions(images="images")
    cases, peaks = find_cases(predict("p", list("abcdef")), options), []
    small_cases.score_small(cases[:1], options, None)  # which loads libraries
    for batch in (cases[:1], cases):
        tracemalloc.start()
        try:
            assert all("image.contrast" in each.row for each in small_cases.score_small(batch, options, None))
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    assert peaks[1] - peaks[0] < 2 * 960 * 1280


def test_where_no_helper_is_started(predict, many, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("a helper was started"))
    dubio.score(predict("few", 7), workers=2)
    dubio.score(predict("p", 8), workers=1)
    own = dubio.score("p", scores={"process": lambda *_: os.getpid()}, workers=2)
    assert set(own["process"]) == {os.getpid()}
    with monkeypatch.context() as patch:
        patch.setattr(helpers, "usable_memory", lambda: 2**28)
        dubio.score("p", workers=2)
    monkeypatch.setattr(sys, "executable", "/opt/Slicer/SlicerApp")
    dubio.score("p", workers=2)


@pytest.mark.parametrize("say", [None, log.info, lambda text: print(text, file=sys.stderr)])
def test_a_helper_leaves_a_batch_that_says_something_and_ends_with_its_input(predict, monkeypatch, say):
    score_small, answers = small_cases.score_small, io.BytesIO()

    def saying(*arguments):
        if say:
            say("something")
        return score_small(*arguments)

    predict("p", 3)
    np.save("p/p02.npy", np.full((2, 12, 16), np.nan, np.float32))
    request = pickle.dumps((find_cases("p", ReadOptions()), ReadOptions(), None))
    with monkeypatch.context() as patch:
        patch.setattr(small_cases, "score_small", saying)
        patch.setattr(log, "handlers", [])
        patch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(request)))
        patch.setattr(sys, "stdout", SimpleNamespace(buffer=answers))
        patch.setattr(sys, "stderr", sys.stderr)
        level = log.level
        small_cases._serve()
        log.setLevel(level)
    assert [result is None for result in pickle.loads(answers.getvalue())] == [bool(say), bool(say), True]
