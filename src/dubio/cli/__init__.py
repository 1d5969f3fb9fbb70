"""The `dubio` command. Each file beside this one is a command: it parses, calls and prints."""

from dubio.cli.app import main

__all__ = ["main"]
