"""Resuming, interruptions, full disks, and outputs that collide."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zarr

import dubio
from dubio.run.batch import Running
from dubio.sources.options import ReadOptions
from dubio.table.files import read_table
from dubio.workflows.outputs import claim_file, claim_folder
from dubio.workflows.score import score_sources

posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and resource limits")

#: Runs dubio, and does something to its own process when the sixth case begins.
MISHAP = """
import itertools, os, resource, signal, sys, time
from dubio.cli import main
from dubio.run import threads as executors

count, score_case = itertools.count(1), executors.score_case

def with_mishap(*arguments):
    if next(count) == 6:
        {}
    return score_case(*arguments)

executors.score_case = with_mishap
signal.signal(signal.SIGINT, signal.default_int_handler)
main(sys.argv[1:])
"""
FULL_DISK = "resource.setrlimit(resource.RLIMIT_FSIZE, [os.path.getsize('.t.csv.journal') + 50] * 2)"


def test_only_new_and_changed_cases_are_scored_again(predict, scored, cli):
    def again(*flags):
        scored.clear()
        assert cli("score", "p", "-o", "t.csv", *flags).code == 0
        return sorted(scored)

    predict("p", ["a", "b", "c"])
    assert again() == ["a", "b", "c"]
    assert again("--workers", 1) == []
    predict("p", ["b", "d"])
    Path("p/c.npy").unlink()
    assert again() == ["b", "d"]
    pd.testing.assert_frame_equal(read_table("t.csv"), dubio.score("p"), check_exact=True)
    assert again("--measure", "msp") == ["a", "b", "d"]
    assert again("--measure", "msp", "--scores", "avg") == ["a", "b", "d"]
    Path("truth").mkdir()
    for name in "abd":
        np.save(f"truth/{name}.npy", np.ones((12, 16), np.uint8))
    assert again("--truth", "truth") == ["a", "b", "d"]
    np.save("truth/a.npy", np.zeros((12, 16), np.uint8))
    assert again("--truth", "truth") == ["a"]
    assert len(Path(".t.csv.journal").read_bytes().splitlines()) == 5  # four cases, and the last change


def test_a_changed_chunk_of_a_store_is_noticed(predict, cli):
    store = zarr.create_array("a.zarr", data=np.full((8, 8), 0.5, np.float32), chunks=(4, 4))
    for expected in (0.5, 0.375):
        assert cli("score", "a.zarr", "--kind", "uncertainty", "-o", "t.csv").code == 0
        assert read_table("t.csv")["avg"][0] == expected
        store[:4] = 0.25


def test_a_users_function_is_never_taken_from_the_journal(predict):
    for answer in (1.0, 2.0):
        own = {"own": lambda values, labels, answer=answer: answer}
        table = score_sources(predict("p", 1), ReadOptions(), own, Running(journal=Path("journal"))).table
        assert table["own"][0] == answer
    assert not Path("journal").exists()


def test_a_damaged_journal_costs_only_the_damaged_lines(predict, scored, cli):
    cli("score", predict("p", 4), "-o", "t.csv", "--workers", 1)
    before, journal = Path("t.csv").read_bytes(), Path(".t.csv.journal")
    journal.write_bytes(b"\xff\x00junk\n" + journal.read_bytes().replace(b'"avg": 0.', b'"avg": 1.', 1)[:-9])
    scored.clear()
    assert "Resuming: 2 of 4" in cli("score", "p", "-o", "t.csv").err
    assert sorted(scored) == ["p00", "p03"]
    assert Path("t.csv").read_bytes() == before


@pytest.mark.parametrize(
    "command",
    [
        ["fit", "ref", "-o", "monitor.json"],
        ["review", "new", "--reference", "ref", "-o", "out", "--pictures", "0"],
        [
            "evaluate",
            "--reference",
            "ref",
            "--test",
            "new",
            "--ood",
            "odd",
            "--scores",
            "avg,mor",
            "-o",
            "out",
        ],
    ],
    ids=lambda command: command[0],
)
def test_every_command_resumes(predict, scored, cli, command):
    for folder in ("ref", "new", "odd"):
        predict(folder, 20)
    assert cli(*command).code == 0
    scored.clear()
    predict("ref", ["added"])
    assert cli(*command).code == 0
    assert scored == ["added"]


@posix
@pytest.mark.parametrize(
    ("mishap", "workers", "code", "said"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", 1, -9, ""),
        ("os.kill(os.getpid(), signal.SIGINT)", 2, 130, "Stopping"),
        (FULL_DISK, 1, 2, "run the same command again"),
    ],
    ids=["kill", "ctrl-c", "full disk"],
)
def test_after_a_mishap_the_old_table_is_whole_and_the_run_goes_on(
    predict, scored, cli, mishap, workers, code, said
):
    command = ["score", predict("p", 1), "-o", "t.csv", "--workers", str(workers)]
    cli(*command)
    before = Path("t.csv").read_bytes()
    predict("p", 30)
    run = subprocess.run(
        [sys.executable, "-c", MISHAP.format(mishap), *command], capture_output=True, text=True
    )
    assert run.returncode == code, run.stderr
    assert said in run.stderr and "Traceback" not in run.stderr
    assert Path("t.csv").read_bytes() == before
    scored.clear()
    assert cli(*command).code == 0
    assert len(scored) <= 25
    pd.testing.assert_frame_equal(read_table("t.csv"), dubio.score("p"), check_exact=True)


def test_a_disk_that_fills_during_the_last_write_costs_no_scoring(predict, scored, cli, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    Path("t.csv").write_text("earlier")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        outcome = cli("score", predict("p", 3), "-o", "t.csv")
    assert outcome.code == 2 and "No space left" in outcome.err
    assert Path("t.csv").read_text() == "earlier"
    Path(".0123abcd.t.csv").write_text("a killed run's draft")
    assert cli("score", "p", "-o", "t.csv").code == 0
    assert len(scored) == 3
    assert {path.name for path in Path().glob("*t.csv")} == {"t.csv"}


def test_an_output_never_replaces_an_input(predict, cli):
    Path("t.csv").write_text(f"case,prediction\na,{predict('p', 1)}/p00.npy\n")
    Path("p/dataset.json").write_text("{}")
    os.link("t.csv", "linked.csv")
    Path("review.csv").write_text("case,avg\na,0.5\n")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    for command in (
        ["score", "t.csv", "-o", "p/../t.csv"],
        ["score", "t*.csv", "-o", "t.csv"],
        ["score", "t.csv", "-o", "linked.csv"],
        ["fit", "p", "-o", "p/dataset.json"],
        ["fit", "p", "-o", "p/p00.npy"],
        ["fit", "t.csv", "-o", "p/p00.npy"],
        ["review", "review.csv", "-o", "."],
    ):
        outcome = cli(*command)
        assert outcome.code == 2 and "would be replaced" in outcome.err, command
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


@pytest.mark.parametrize(("command", "output"), [("score", "t.csv"), ("review", "out")])
def test_a_second_run_into_one_output_is_turned_away(predict, cli, command, output):
    with claim_file(output, []) if command == "score" else claim_folder(output, [], []):
        outcome = cli(command, predict("p", 1), "-o", output)
        assert outcome.code == 2 and "another run" in outcome.err
        assert cli("score", "p", "-o", "other.csv").code == 0
    assert cli(command, "p", "-o", output).code == 0
