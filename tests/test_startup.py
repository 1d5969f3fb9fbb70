"""What loads, and what compiles, when dubio starts."""

import gc
import os
import subprocess
import sys

import numba
import numpy as np
import pytest

import dubio
from dubio import jit
from dubio.startup import importing


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_help_loads_no_heavy_library():
    printed = python(
        "import sys, dubio.cli\n"
        "from dubio.cli.app import COMMANDS\n"
        "for words in [[], *([name] for name in COMMANDS)]:\n"
        "    try: dubio.cli.main([*words, '--help'])\n"
        "    except SystemExit as stop: assert not stop.code\n"
        "print(sorted({'numba', 'numpy', 'pandas', 'torch'} & set(sys.modules)))"
    )
    assert printed.splitlines()[-1] == "[]"


def test_a_second_run_compiles_nothing_and_loads_neither_the_compiler_nor_torch(demo):
    """Kernels from the cache must also run without the compiler's parts, or this process aborts."""
    new = demo / "new"
    code = (
        "import sys, dubio, numba.core.event\n"
        "with numba.core.event.install_recorder('numba:compile') as compiled:\n"
        f"    dubio.review({str(new / 'predictions')!r}, images={str(new / 'images')!r})\n"
        "print(len(compiled.buffer), 'numba.np.linalg' in sys.modules, 'torch' in sys.modules)"
    )
    assert python(code).split() == ["0", "False", "False"]


def test_scoring_one_file_loads_only_what_it_needs(tmp_path):
    np.save(tmp_path / "case.npy", np.linspace(0, 1, 64, dtype=np.float32).reshape(8, 8))
    dubio.score(tmp_path / "case.npy")  # which compiles
    printed = python(
        "import sys, dubio.cli\n"
        f"try: dubio.cli.main(['score', {str(tmp_path / 'case.npy')!r}, '-o', {str(tmp_path / 'o.csv')!r}])\n"
        "except SystemExit as stop: assert not stop.code\n"
        "print(*sys.modules)"
    )
    libraries = "PIL h5py jinja2 joblib matplotlib nibabel psutil scipy.linalg sklearn tifffile"
    ours = (
        "cases.resolve_masks evaluation evidence.image monitor report run.cluster sources.classifiers.reading"
    )
    assert not set(printed.split()) & {*libraries.split(), *(f"dubio.{name}" for name in ours.split())}


def test_a_helper_process_loads_no_pandas():
    assert python("import sys, dubio.run.small_cases; print('pandas' in sys.modules)").strip() == "False"


@pytest.mark.parametrize("is_enabled", [True, False])
def test_the_garbage_collector_is_left_as_it_was(is_enabled):
    (gc.enable if is_enabled else gc.disable)()
    try:
        with pytest.raises(ImportError), importing():
            raise ImportError
        assert gc.isenabled() == is_enabled
        assert gc.get_freeze_count()  # by conftest
    finally:
        gc.enable()


def test_compiling_is_announced_once_and_only_for_our_kernels(monkeypatch, caplog):
    monkeypatch.setattr(jit.COMPILING, "has_spoken", False)
    assert numba.njit(lambda x: x + 1)(1) == 2
    assert numba.njit(eval("lambda x: x + 1", {}))(1) == 2  # which has no module
    assert caplog.messages == []

    def double(x):
        return 2 * x

    double.__module__ = "dubio.jit"
    compiled = numba.njit(double)
    assert (compiled(1), compiled(1.5)) == (2, 3)
    assert caplog.messages == [
        "Compiling, which takes some seconds. To keep the result, set NUMBA_CACHE_DIR."
    ]


def test_kernels_work_where_no_cache_can_be_written(monkeypatch):
    def refuse(folder):
        raise PermissionError("read-only file system")

    monkeypatch.setattr(numba.core.caching._CacheLocator, "ensure_cache_path", refuse)

    @jit.kernel
    def double(x):
        return 2 * x

    assert double(21) == 42
    assert double.stats.cache_path is None
