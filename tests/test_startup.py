"""What loads, and what compiles, when dubio starts."""

import os
import subprocess
import sys

import numba

from dubio import jit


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


def test_a_second_run_compiles_nothing_and_the_core_loads_no_torch(demo, tmp_path):
    code = (
        "import sys, dubio, numba.core.event\n"
        "with numba.core.event.install_recorder('numba:compile') as compiled:\n"
        f"    dubio.review({str(demo / 'new' / 'predictions')!r})\n"
        "print(len(compiled.buffer), 'torch' in sys.modules)"
    )
    assert python(code).split() == ["0", "False"]


def test_kernels_work_where_no_cache_can_be_written(monkeypatch):
    def refuse(folder):
        raise PermissionError("read-only file system")

    monkeypatch.setattr(numba.core.caching._CacheLocator, "ensure_cache_path", refuse)

    @jit.kernel
    def double(x):
        return 2 * x

    assert double(21) == 42
    assert double.stats.cache_path is None
