"""A real scheduler and two worker processes, on loopback only."""

import importlib
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import dask
import distributed
import numpy as np
import pandas as pd
import pytest

import dubio
from dubio.run import cluster as running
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


def test_a_case_that_ran_out_of_memory_is_tried_again_alone(cluster, predict, tmp_path):
    def greedy_once(values, labels):
        with suppress(FileExistsError):
            (tmp_path / "failed").mkdir()
            raise MemoryError
        return 0.0

    assert set(dubio.score(predict("p", 3), scores=greedy_once, scheduler=cluster())["status"]) == {"ok"}


def test_only_the_cases_that_kill_their_worker_are_invalid(predict, tmp_path):
    def fatal(values, labels):
        """The cases of 9 rows end the process. The first time, all four cases are under way."""
        with (tmp_path / "begun").open("a") as begun:
            begun.write(str(len(values) % 10))
        while (tmp_path / "begun").stat().st_size < 4:
            time.sleep(0.01)
        if len(values) == 9:
            os._exit(1)
        while (tmp_path / "begun").stat().st_size == 4:
            time.sleep(0.01)
        return 0.0

    predict("p", ["b", "d"])
    for name in "ac":
        np.save(f"p/{name}.npy", np.load("p/b.npy")[:, :9])
    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    # A LocalCluster gives up a worker that is away 15 s after a death, as it can be on a busy machine.
    patient = dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"})
    with patient, distributed.LocalCluster(n_workers=1, threads_per_worker=4, **place) as local:
        table = dubio.score("p", scores=fatal, scheduler=local)
    assert table["status"].tolist() == ["invalid", "ok", "invalid", "ok"]
    assert "no other case beside it" in table["note"][0]
    assert sorted((tmp_path / "begun").read_text()) == list("22229999")  # once together, and once alone


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")
def test_ctrl_c_while_connecting_ends_quietly(predict):
    program = "import signal, dubio.cli; signal.signal(2, signal.default_int_handler); dubio.cli.main()"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(120)
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        command = [
            sys.executable,
            "-c",
            program,
            "score",
            predict("p", 1),
            "-o",
            "t.csv",
            "--scheduler",
            address,
        ]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run, silent.accept()[0]:
            run.send_signal(signal.SIGINT)
            assert (run.communicate()[1], run.returncode) == ("", 130)


def test_an_address_where_nothing_answers(predict, cli):
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        ours.bind(("127.0.0.1", 0))  # held, and not listening
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        outcome = cli("score", predict("p", 1), "-o", "t.csv", "--scheduler", address)
    assert outcome.code == 2
    assert "no Dask scheduler answers" in outcome.err
