"""A case that does not fit in memory is invalid for that cause, and takes no other with it."""

import errno
import os
import subprocess
import sys
import threading
from pathlib import Path

import h5py
import numpy as np
import pytest

import dubio
from dubio import formats
from dubio.cases import mask_sources
from dubio.errors import DubioWarning, InputError
from dubio.formats import hdf5, npy
from dubio.out_of_memory import is_out_of_memory
from dubio.run import one_case, resources
from dubio.table.files import read_table
from dubio.workflows import gallery, score

CAUSE = "does not fit in the free memory. Give the run more memory"
FORMS = [
    MemoryError(),
    OSError(errno.ENOMEM, os.strerror(errno.ENOMEM)),
    OSError("Can't synchronously read data (memory allocation failed for chunk)"),
    RuntimeError("can't start new thread"),
    RuntimeError("ZSTD_decompress returned 'Allocation error : not enough memory'"),
    RuntimeError("inflateInit returned Z_MEM_ERROR"),
    RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 8 bytes"),
    ImportError("libhdf5.so: failed to map segment from shared object"),
]

#: Scores `warm` so that all is loaded, and then runs dubio with 300 MiB of address space to spare.
LIMITED = """
import resource, sys, psutil, dubio, dubio.cli
dubio.score("warm.h5", axes="CYX")
resource.setrlimit(resource.RLIMIT_AS, [psutil.Process().memory_info().vms + 300 * 2**20] * 2)
dubio.cli.main(sys.argv[1:])
"""


def fail(patch, owner, name, error, when=lambda *_: True):
    original = getattr(owner, name)

    def failing(*arguments):
        if when(*arguments):
            raise error
        return original(*arguments)

    patch.setattr(owner, name, failing)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
def test_under_a_limit_on_address_space(predict):
    predict("p", ["fits"])
    with h5py.File("warm.h5", "w") as file:
        file["p"] = np.load("p/fits.npy")
    for name, shape, chunks in (
        ("wide", (2, 3, 10**8), (2, 3, 10**5)),
        ("tiny_chunks", (2, 500, 500), (1, 2, 2)),
    ):
        with h5py.File(f"p/{name}.h5", "w") as file:
            file.create_dataset("p", shape, "f4", chunks=chunks, fillvalue=0.5)
    command = [sys.executable, "-c", LIMITED, "score", "p", "--axes", "CYX", "-o", "t.csv"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 3, run.stderr
    table = read_table("t.csv")
    assert table["status"].tolist() == ["ok", "ok", "invalid"]
    assert f"wide.h5: the case {CAUSE}" in table["note"][2]


@pytest.mark.parametrize("at_once", [1, 3, 7, 4096])
def test_many_chunks_are_read_a_few_at_a_time(tmp_path, monkeypatch, at_once):
    monkeypatch.setattr(hdf5, "_CHUNKS_AT_ONCE", at_once)
    values = np.arange(3 * 9 * 11, dtype=">f4").reshape(3, 9, 11)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("p", data=values, chunks=(1, 2, 4))
    with formats.open_array(tmp_path / "a.h5") as stored:
        for region in (np.s_[:, :, :], np.s_[1:, 3:8, 1:10], np.s_[:1, 4:4, :]):
            np.testing.assert_array_equal(stored.read(region), values[region])


def test_threads_under_a_limit_on_address_space(monkeypatch):
    for left, threads in ((-1, 1), (2**30, 2), (2**40, 8)):
        monkeypatch.setattr(resources, "_address_space_left", lambda left=left: left)
        assert resources.usable_threads(8) == threads
        assert resources.usable_memory() <= max(left, 0)


@pytest.mark.parametrize("error", FORMS, ids=str)
@pytest.mark.parametrize(("owner", "step"), [(npy, "open_stored"), (one_case, "rows_of")])
def test_each_form_is_known_and_none_is_remembered(predict, cli, monkeypatch, error, owner, step):
    with monkeypatch.context() as patch:
        fail(patch, owner, step, error, lambda files, *_: "p01" in str(files))
        outcome = cli("score", predict("p", 3), "-o", "t.csv")
    assert outcome.code == 3 and f"p01.npy: the case {CAUSE}" in outcome.err
    assert cli("score", "p", "-o", "t.csv").code == 0


def test_other_errors_are_not_taken_for_it():
    assert not is_out_of_memory(OSError("Unable to synchronously open file (truncated file)"))
    assert not is_out_of_memory(InputError("out of memory.npy: is empty."))
    assert not is_out_of_memory(FileNotFoundError(errno.ENOENT, "No such file", "out of memory.npy"))


@pytest.mark.parametrize(("has_room", "said"), [(True, "damaged"), (False, CAUSE)])
def test_a_decoder_that_does_not_say_why_it_failed(predict, monkeypatch, has_room, said):
    fail(monkeypatch, npy, "open_stored", OSError("filter returned failure during read"))
    monkeypatch.setattr(formats, "has_room_for", lambda size: has_room)
    with pytest.raises(InputError, match=said):
        dubio.score(predict("p", 1))


def test_an_image_that_did_not_fit_is_read_in_the_next_run(predict, cli, monkeypatch):
    Path("images").mkdir()
    for name in "ab":
        np.save(f"images/{name}.npy", np.random.default_rng(0).random((12, 16)))
    command = ["score", predict("p", ["a", "b"]), "--images", "images", "-o", "t.csv"]
    with monkeypatch.context() as patch:
        fail(patch, npy, "open_stored", MemoryError(), lambda path, *_: path == Path("images/a.npy"))
        assert f"{Path('images/a.npy')}: the case {CAUSE}" in cli(*command).err
    assert cli(*command).code == 0
    assert read_table("t.csv")["image.contrast"].notna().all()


def test_a_case_that_others_crowded_out_is_tried_again_alone(predict, monkeypatch):
    main = threading.current_thread()
    fail(monkeypatch, one_case, "rows_of", MemoryError(), lambda *_: threading.current_thread() is not main)
    assert set(dubio.score(predict("p", 4), workers=2)["status"]) == {"ok"}


@pytest.mark.parametrize("allowed", [0, 1])
def test_threads_that_cannot_start(predict, cli, monkeypatch, allowed):
    starts = iter(range(100))
    fail(monkeypatch, threading.Thread, "start", FORMS[3], lambda _: next(starts) >= allowed)
    outcome = cli("review", predict("p", 4), "-o", "out", "--workers", 3)
    assert outcome.code == 0 and "No pictures" not in outcome.err


def test_where_a_case_is_opened_again(predict, monkeypatch):
    fail(monkeypatch, mask_sources, "tally_of", MemoryError())
    fail(monkeypatch, gallery, "view_of", MemoryError())
    with pytest.warns(DubioWarning, match=f"No pictures for 3 .*{CAUSE}"):
        assert set(dubio.review(predict("p", 3), output="out")["status"]) == {"ok"}


def test_outside_any_case_it_is_a_refusal(predict, cli, monkeypatch):
    fail(monkeypatch, score, "from_rows", MemoryError())
    outcome = cli("score", predict("p", 1), "-o", "t.csv")
    assert outcome.code == 2 and "the run does not fit in the free memory" in outcome.err
