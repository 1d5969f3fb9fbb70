"""Lists all that is public, so that nothing is published or withdrawn by accident.

A line may be added, with `python -m tests.test_public_surface`. None may be lost, and tests/data keeps the
list of release 1.0 to show that.
"""

import inspect
import json
import re
import sqlite3
from contextlib import closing
from dataclasses import fields
from importlib.resources import files
from pathlib import Path

import typer

import dubio
import dubio.nn
from dubio.cli.app import app
from dubio.evaluation.collector import TABLES
from dubio.evaluation.suite import _DataSet
from dubio.formats import SUFFIXES
from dubio.maps.kinds import KINDS
from dubio.maps.measures import MEASURES
from dubio.monitor.density import METHODS
from dubio.monitor.drift import Drift
from dubio.monitor.objects.model import SCORES as OBJECT_SCORES
from dubio.monitor.scaling import SCALINGS
from dubio.nn.data.published import NAMED
from dubio.nn.data.shifts import SHIFTS
from dubio.nn.heads import HEADS
from dubio.nn.heads.kernels import KERNELS
from dubio.nn.heads.natpn import BUDGETS
from dubio.nn.recipes.sections import Recipe, SegmentationSettings
from dubio.nn.studies.plan import SCALES, RecipeVariant, Study
from dubio.scores.catalog import FAMILIES, PRESETS
from dubio.sources import manifests
from dubio.sources.classifiers import outputs
from dubio.table import classifier, columns, evidence, levels, structure_rows, structures
from dubio.workflows import export, fail_on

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


def nested_fields(value, path=""):
    """Of a summary. The keys of some parts are the user's names, and no fields."""
    if path.endswith((".ranges", ".values", ".reading")):
        return
    for item in value[:1] if isinstance(value, list) else [value]:
        for name, inner in item.items() if isinstance(item, dict) else ():
            yield f"{path}.{name}"
            yield from nested_fields(inner, f"{path}.{name}")


def choices_and_keys():
    summary = json.loads((STORED / "summary-v1.json").read_text("utf-8"))
    lists = {
        "value of --kind": KINDS,
        "value of --evidence": evidence.KINDS,
        "value of --level": levels.LEVELS,
        "value of --fail-on": fail_on.CONDITIONS,
        "value of --method": METHODS,
        "value of --scaling": SCALINGS,
        "value of study --scale": SCALES,
        "value of head.name": HEADS,
        "value of head.kernel": KERNELS,
        "value of head.budget": BUDGETS,
        "value of decision": columns.DECISIONS,
        "value of judged_on": evidence.KIND_OF,
        "data set": NAMED,
        "shift": SHIFTS,
        "manifest column": manifests.COLUMNS,
        "name of a classifier's logits": outputs.KIND_WORDS[outputs.LOGITS],
        "name of a classifier's probabilities": outputs.KIND_WORDS[outputs.PROBABILITIES],
        "name of a classifier's embeddings": outputs.EMBEDDING_WORDS,
        "name of a classifier's labels": outputs.LABEL_WORDS,
        "name of a classifier's cases": outputs.CASE_WORDS,
        "name of a classifier's classes": outputs.CLASS_WORDS,
        "export column": export.COLUMNS,
        "suite key": _DataSet.model_fields,
        "study key": Study.model_fields,
        "study key of a variant": RecipeVariant.model_fields,
        "table of an evaluation": TABLES,
        "field of a drift": [field.name for field in fields(Drift)],
        "field of a summary": [path[1:] for path in nested_fields(summary) if path.count(".") > 1],
        "features of": [f"{aspect}: {names}" for aspect, names in evidence._FEATURES.items()],
    }
    for title, names in lists.items():
        yield from (f"{title} {name}" for name in names)


def surface():
    return [*python_names(), *flags(), *names_in_files(), *choices_and_keys()]


def promises(lines):
    """A signature promises its positional parameters together, and each keyword with its default."""
    for line in lines:
        call = re.fullmatch(r"(dubio\.[\w.]+)\((.*)\)", line)
        if call is None:
            yield line
            continue
        positional, _, keywords = call[2].partition("*, ")
        yield f"{call[1]}({positional.removesuffix(', ')})"
        yield from (f"{call[1]} {keyword}" for keyword in re.split(r", (?=\w+=)", keywords) if keyword)


def test_the_public_surface_is_as_recorded():
    assert surface() == SNAPSHOT.read_text("utf-8").splitlines()


def test_all_that_release_1_0_offered_is_still_there():
    released = (STORED / "public-surface-1.0.txt").read_text("utf-8").splitlines()
    lost = set(promises(released)) - set(promises(surface()))
    # The changelog names this one change of a default.
    assert lost == {"dubio.review pictures=100", "dubio review --pictures = 100"}


def test_a_drift_has_only_its_public_fields():
    monitor = dubio.Monitor.load(STORED / "monitor-v1" / "default.json")
    checked = monitor.check(monitor.reference_range.T.reset_index(names="case"))
    assert type(monitor.drift(checked)) is Drift


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(surface()) + "\n", "utf-8")
