"""Keeps an export out of the folders that its review reads."""

from pathlib import Path

from dubio.errors import InputError
from dubio.messages import option
from dubio.sources.listing import entries, is_folder
from dubio.workflows.reopen import Reopened


def refuse_among_inputs(output: Path, review: Reopened) -> None:
    """The next review would take an export there for predictions or masks, of its cases or its reference."""
    target = output.resolve()
    given = [Path(each) for each in (*review.sources, *review.references) if is_folder(Path(each))]
    # A source with no files of its own is read from its subfolders.
    searched = [folder for folder in given if not entries(folder)[0]]
    holds_inputs = target.is_dir() and target in {each.resolve() for each in (*given, *_folders_read(review))}
    if holds_inputs or any(target.is_relative_to(folder.resolve()) for folder in searched):
        raise InputError(
            f"{output}: the review's inputs are read from there. Give ", option("output"), " another folder."
        )


def _folders_read(review: Reopened) -> set[Path]:
    paths = [path for case in (*review.cases.values(), *review.reference_cases()) for path in case.paths]
    return {path.parent for path in paths} | {path.resolve().parent for path in paths if path.is_symlink()}
