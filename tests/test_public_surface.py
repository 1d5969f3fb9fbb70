"""Lists all that is public, so that nothing is published or withdrawn by accident.

A line may be added, with `python -m tests.test_public_surface`. None may be lost.
"""

import inspect
import json
import sqlite3
from contextlib import closing
from importlib.resources import files
from pathlib import Path

import typer

import dubio
import dubio.nn
from dubio.cli.app import app
from dubio.formats import SUFFIXES
from dubio.maps.measures import MEASURES
from dubio.monitor.objects.model import SCORES as OBJECT_SCORES
from dubio.nn.recipes.sections import Recipe, SegmentationSettings
from dubio.scores.catalog import FAMILIES, PRESETS
from dubio.table import classifier, columns, levels, structure_rows, structures

SNAPSHOT = Path(__file__).with_name("public_surface.txt")
STORED = Path(__file__).with_name("data")


def signature(function):
    given = inspect.signature(function).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in given if p.name != "self"]))


def python_names():
    for module in dubio, dubio.nn:
        for name in sorted(module.__all__):
            thing, title = getattr(module, name), f"{module.__name__}.{name}"
            if thing in (dubio.DubioWarning, dubio.InputError, dubio.Monitor):  # users do not construct these
                yield title
            else:
                yield title + signature(thing)
            ours = [kind for kind in getattr(thing, "__mro__", ()) if kind.__module__.startswith("dubio")]
            for member in sorted({member for kind in ours for member in vars(kind) if member[0] != "_"}):
                value = getattr(thing, member)
                yield f"{title}.{member}" + (signature(value) if callable(value) else "")


def flags():
    for name, command in typer.main.get_command(app).commands.items():
        for flag in command.params:
            default = "" if flag.required else f" = {flag.default}"
            yield f"dubio {name} {' '.join(flag.opts + flag.secondary_opts)}{default}"


def recipe_keys(settings, prefix):
    for name, field in settings.model_fields.items():
        if hasattr(field.annotation, "model_fields"):
            yield from recipe_keys(field.annotation, f"{prefix}{name}.")
        else:
            yield f"recipe key {prefix}{name}"


def names_in_files():
    yield from (f"column {name}" for name in sorted({*columns.RESERVED, columns.DECISION}))
    of_a_classifier = (classifier.PREDICTION, *classifier.SCORES, classifier.LABEL, classifier.CORRECT)
    yield from (
        f"column of a classifier {name}" for name in (*of_a_classifier, f"{classifier.PROBABILITY}CLASS")
    )
    yield from (f"column of {level}s {name}" for level, names in levels.FIRST.items() for name in names)
    yield from (f"column of structures {name}" for name in structure_rows.SCORES)
    yield from (f"column of objects {name}" for names in OBJECT_SCORES.values() for name in names)
    yield from (f"column structure.{name}.CLASS" for name in structures.MEASURES)
    yield from (f"measure {name}" for name in MEASURES)
    yield from (f"score {name}" for name in FAMILIES)
    yield from (f"preset {name} = {','.join(scores)}" for name, scores in PRESETS.items())
    yield from (f"suffix {suffix}" for suffix in sorted(SUFFIXES))
    yield from recipe_keys(Recipe, "")
    yield from recipe_keys(SegmentationSettings, "segmentation.")
    built_in = Path(str(files("dubio.nn")))
    yield from (f"built-in {p.relative_to(built_in).as_posix()}" for p in sorted(built_in.rglob("*.toml")))
    for path in sorted(STORED.rglob("*.json")):
        fields = " ".join(json.loads(path.read_text("utf-8")))
        yield f"fields of {path.relative_to(STORED).as_posix()}: {fields}"
    for path in sorted(STORED.glob("downloaded-marks-*.csv")):
        yield f"columns of {path.name}: {path.read_text('utf-8-sig').splitlines()[0]}"
    for path in sorted(STORED.glob("*.sqlite")):
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as store:
            names = [column[0] for column in store.execute("SELECT * FROM marks").description]
        yield f"columns of {path.name}: {','.join(names)}"


def surface():
    return [*python_names(), *flags(), *names_in_files()]


def test_the_public_surface_is_as_recorded():
    assert surface() == SNAPSHOT.read_text("utf-8").splitlines()


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(surface()) + "\n", "utf-8")
