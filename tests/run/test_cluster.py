"""A real scheduler and two worker processes, on loopback only."""

import importlib
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import dask
import distributed
import pandas as pd
import pytest

import dubio
from dubio.run import cluster as running
from dubio.sources.case_files import CaseFiles
from dubio.table.files import read_table
from tests.cases.test_organs import case as organs

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A client, and a function that brings the workers back up to two. They work in a folder of their own."""
    home = tmp_path_factory.mktemp("cluster")
    meeting_place = ["--scheduler-file", str(home / "scheduler.json")]
    workers = []
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK, *meeting_place]
            process = stack.enter_context(subprocess.Popen(command, cwd=home))
            stack.callback(process.kill)
            return process

        def two_workers():
            while sum(worker.poll() is None for worker in workers) < 2:
                workers.append(start("worker", "--nthreads", "1", "--no-nanny"))
            client.wait_for_workers(2, timeout=120)
            return client

        start("scheduler", "--port", "0")
        client = distributed.Client(scheduler_file=meeting_place[1], timeout=120, set_as_default=False)
        stack.enter_context(client)
        yield two_workers


def test_masks_alone_give_the_local_table(cluster, tmp_path):
    for fold, end in enumerate((4, 3)):
        organs(tmp_path / f"fold_{fold}/s1", liver=(0, end), spleen=(6, 8))
    for source, options in (("fold_0", {}), ("fold_*", {"ensemble": True})):
        arguments = {"source": tmp_path / source, "truth": tmp_path / "fold_1", **options}
        pd.testing.assert_frame_equal(dubio.score(scheduler=cluster(), **arguments), dubio.score(**arguments))


def test_the_table_equals_the_local_one(cluster, predict, cli, scored, monkeypatch):
    monkeypatch.setattr(running, "_IN_FLIGHT", 5)
    client = cluster()
    Path(predict("p", 12), "broken.npy").write_bytes(b"")
    command = ["score", "p", "-o", "t.csv", "--scheduler", client.scheduler.address]
    assert cli(*command).code == 3
    assert scored == []
    local = dubio.score("p")
    pd.testing.assert_frame_equal(read_table("t.csv"), local, check_exact=True)
    pd.testing.assert_frame_equal(dubio.score("p", scheduler=client), local, check_exact=True)
    assert "Resuming: 12 of 13" in cli(*command).err


def test_refusals_come_back_from_workers(cluster, predict, monkeypatch):
    with pytest.raises(dubio.InputError, match="pairwise_dice_loss needs several samples"):
        dubio.score(predict("p", 2), scores="pairwise_dice_loss", scheduler=cluster())
    monkeypatch.setattr(dubio, "__version__", "0.1")
    with pytest.raises(dubio.InputError, match="same version"):
        dubio.score("p", scheduler=cluster())


def test_a_function_that_the_cluster_cannot_import(cluster, predict, monkeypatch):
    Path("only_here.py").write_text("def own(values, labels): return 1.0")
    monkeypatch.syspath_prepend(Path.cwd())
    own = importlib.import_module("only_here").own
    with pytest.raises(dubio.InputError, match="cannot import"):
        dubio.score(predict("p", 1), scores=own, scheduler=cluster())


def test_storage_that_is_not_shared(cluster, predict, monkeypatch, tmp_path):
    predict("p", 1)
    monkeypatch.setattr(running.Path, "cwd", lambda *_: tmp_path / "mounted elsewhere")
    with pytest.raises(dubio.InputError, match="a worker cannot see it"):
        dubio.score("p", scheduler=cluster())


def test_killing_a_worker_loses_no_case(cluster, predict, tmp_path):
    client = cluster()

    def once(values, labels):
        """The first worker to reach its third case is killed in the middle of it."""
        with (tmp_path / f"calls of {os.getpid()}").open("a") as calls, suppress(FileExistsError):
            calls.write(".")
            if calls.tell() == 3:
                (tmp_path / "killed").mkdir()
                os.kill(os.getpid(), 9)
        return 0.0

    table = dubio.score(predict("p", 30), scores=["paper", once], scheduler=client)
    assert len(client.nthreads()) == 1
    pd.testing.assert_frame_equal(
        table.drop(columns=["once", "own_scores"]), dubio.score("p", scores="paper"), check_exact=True
    )


def test_a_case_that_kills_each_worker_is_invalid():
    class Lost:
        def result(self):
            raise distributed.KilledWorker("task", None, 3)

    case = CaseFiles(name="a", source="p", predictions=(Path("p/a.npy"),), group="g")
    row = running._outcome(distributed, Lost(), case).row
    assert (row["case"], row["status"], row["group"]) == ("a", "invalid", "g")
    assert "lack of memory" in row["note"]


def test_an_address_where_nothing_answers(predict, cli):
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        ours.bind(("127.0.0.1", 0))  # held, and not listening
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        outcome = cli("score", predict("p", 1), "-o", "t.csv", "--scheduler", address)
    assert outcome.code == 2
    assert "no Dask scheduler answers" in outcome.err
