"""Gathers the commands, and turns refusals, warnings and remarks into plain lines."""

import atexit
import gc
import importlib
import io
import logging
import sys
import warnings
from typing import Annotated

import typer

import dubio
from dubio.errors import DubioWarning, InputError, wording
from dubio.out_of_memory import is_out_of_memory
from dubio.progress import log

COMMANDS = ("demo", "review", "serve", "export", "score", "fit", "evaluate", "train", "predict", "study")
REFUSED, INTERRUPTED = 2, 130

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for _name in COMMANDS:
    app.command(_name)(getattr(importlib.import_module(f"dubio.cli.{_name}"), _name))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"dubio {dubio.__version__}")
        raise typer.Exit


@app.callback()
def _dubio(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find which of your vision model's predictions not to trust. Start with: dubio demo"""


class _Remarks(logging.Handler):
    """Prints each remark once. It looks up stderr each time, because a progress bar redirects it."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (line := wording(record.msg).command_line) not in self._said:
            self._said.add(line)
            print(line, file=sys.stderr)


def _print_warning(warning: object, *_: object, **__: object) -> None:
    print(f"Warning: {wording(warning).command_line}", file=sys.stderr)


def _as_refusal(error: Exception) -> InputError | None:
    """What the system refused, wherever that was. None for a fault of dubio's own."""
    if isinstance(error, InputError):
        return error
    if is_out_of_memory(error):
        return InputError("the run does not fit in the free memory. Give it more, and run it again.")
    if isinstance(error, OSError) and error.filename:
        return InputError(f"cannot be used ({error.strerror}). Check the path.", file=error.filename)
    return None


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit: 0 done, 2 refused, 3 some cases invalid, 4 a condition to fail on holds."""
    if arguments is None:  # the process is ours, and need not search every library for garbage as it exits
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console or a pipe may lack some letters of a name
        sys.stdout.reconfigure(errors="backslashreplace")
    remarks, level = _Remarks(), log.level
    log.addHandler(remarks)
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", DubioWarning)
            warnings.showwarning = _print_warning  # type: ignore[assignment]
            app(arguments, prog_name="dubio")
    except Exception as error:
        if isinstance(error.__context__, KeyboardInterrupt) and not isinstance(error, InputError):
            sys.exit(INTERRUPTED)  # a library tripped over Ctrl-C
        if (refusal := _as_refusal(error)) is None:
            raise
        print(f"Error: {wording(refusal).command_line}", file=sys.stderr)
        sys.exit(REFUSED)
    finally:
        log.removeHandler(remarks)
        log.setLevel(level)
