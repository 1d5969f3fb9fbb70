import gc
import io
import os
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from dubio import jit
from dubio.cli import main

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")  # the tests themselves run side by side

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

jit.COMPILING.has_spoken = True  # or what a test is told would depend on whether it ran first

ROOT = Path(__file__).parent.parent


def pytest_collection_finish():
    """The libraries are loaded by now, and no search for garbage need go through their objects again."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def own_torch_home(tmp_path_factory):
    """A frozen backbone's features are stored there."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCH_HOME", str(tmp_path_factory.mktemp("torch")))
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of real data, which is no part of the project."""
    folder = Path(os.environ.get("DUBIO_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no real data: set DUBIO_DATA")
    return folder


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run `dubio ...` in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """What `dubio demo` writes. It is shared: copy anything that you mean to change."""
    folder = tmp_path_factory.mktemp("demo") / "dubio-demo"
    printed = io.StringIO()
    with redirect_stdout(printed), pytest.raises(SystemExit) as stop:
        main(["demo", "-o", str(folder)])
    assert not stop.value.code
    (folder.parent / "printed.txt").write_text(printed.getvalue(), encoding="utf-8")
    return folder
