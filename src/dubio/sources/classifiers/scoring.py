"""From one file's outputs to its score table, with the options applied."""

import unicodedata
from collections import Counter

import numpy as np
import pandas as pd

from dubio.errors import InputError
from dubio.messages import counted
from dubio.progress import log
from dubio.sources.classifiers.labels import Classes, both_classes, label_texts, named_classes, true_classes
from dubio.sources.classifiers.outputs import Outputs
from dubio.sources.classifiers.truth import given_classes
from dubio.sources.classifiers.values import settled
from dubio.sources.options import ReadOptions
from dubio.table.classifier import (
    CORRECT,
    HEAD_SCORES,
    LABEL,
    MAX_SOFTMAX_LOSS,
    PROBABILITY,
    SCORES,
    classes_of,
    predictions_of,
)
from dubio.table.classifier_rows import classifier_table, with_classes_renamed, with_labels
from dubio.table.geometry import texts_in
from dubio.table.kept import with_kept
from dubio.table.spelling import as_seen
from dubio.table.taken_names import free_name, plain_name, renaming
from dubio.table.texts import as_texts
from dubio.table.values import is_ok

#: The share of cases with no doubt left at which that is worth a line.
_MANY_TIES = 0.1


def row_names(stem: str, count: int) -> list[str]:
    """What cases are called if their file does not name them, as in a stack of maps."""
    return [f"{stem}_{row}" for row in range(count)]


def table_of(outputs: Outputs, options: ReadOptions, source: str, stem: str) -> tuple[pd.DataFrame, str]:
    """The score table, and how the outputs were read."""
    values = settled(outputs, options)
    own, count = outputs.classes, outputs.values.shape[-1]
    if count == 1:
        own, count = own if own and len(own) > 1 else both_classes(own[0] if own else None), 2
    classes = named_classes(own, count, options)
    others = outputs.others
    of_head = [name for name in HEAD_SCORES if name in others and others[name].dtype.kind in "iuf"]
    table = classifier_table(
        cases=row_names(stem, len(outputs.values)) if outputs.cases is None else _checked(outputs.cases),
        logits=values.logits,
        probabilities=values.probabilities,
        classes=classes.names,
        embeddings=outputs.embeddings,
        scores={name: others[name].to_numpy(float) for name in of_head},
        source=source,
    )
    table.loc[list(values.faults), "note"] = list(values.faults.values())
    if not is_ok(table).any():
        raise InputError(f"none of its cases can be scored. {table['case'][0]}: {table['note'][0]}.")
    if outputs.labels is not None:
        texts = label_texts(outputs.labels, count)
        if any(labels := true_classes(texts, classes, predictions_of(table), options, source)):
            table = with_labels(table, labels)
    table = _with_others(_with_truth(table, classes, options, source), others.drop(columns=of_head))
    if values.logits is None and (ties := np.mean(table[MAX_SOFTMAX_LOSS] == 0)) > _MANY_TIES:
        log.info(
            f"{source}: {ties:.0%} of the cases have one probability of 1 and the others 0, so they tie. "
            "Logits, or more digits, would rank them."
        )
    return table, _reading(outputs, values.said, count, table)


def with_options(table: pd.DataFrame, options: ReadOptions, source: str) -> pd.DataFrame:
    """A classifier's score table with the options `names` and `truth` applied."""
    own = classes_of(table)
    if len(own) < 2 or not (options.names or options.truth):
        return table
    classes = named_classes(own, len(own), options)
    return _with_truth(with_classes_renamed(table, classes.names), classes, options, source)


def _with_truth(table: pd.DataFrame, classes: Classes, options: ReadOptions, source: str) -> pd.DataFrame:
    """The option's labels go before the file's own."""
    if not options.truth:
        return table
    given = given_classes(table["case"].tolist(), classes, predictions_of(table), options, source)
    if given is None:
        return table
    return with_labels(table, [new or old for new, old in zip(given, texts_in(table, LABEL), strict=True)])


def _checked(cases: list[str]) -> list[str]:
    names = [unicodedata.normalize("NFC", name) for name in cases]
    if blank := [row for row, name in enumerate(names, 1) if not name.strip()]:
        raise InputError(f"row {blank[0]} names no case. Name it, or leave out all the names.")
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise InputError(
            f"has {uses} rows for the case {name}. Give each case its own name, as with its folder in front."
        )
    return names


def _with_others(table: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """`group` means what it does in a manifest, and the rest is kept as text."""
    texts = {str(name): as_texts(column) for name, column in others.items()}
    if of_groups := next((name for name in texts if plain_name(name) in ("group", "groups")), None):
        table = table.assign(group=texts.pop(of_groups).map(as_seen).astype(str))
    taken = [name for name in texts if plain_name(name) in (*SCORES, LABEL, CORRECT)]
    taken += [name for name in texts if name.startswith(PROBABILITY)]
    free = {name: free_name(name, texts) for name in taken}
    if free:
        log.info(renaming(taken, list(free.values())))
    return with_kept(table, pd.DataFrame(texts).rename(columns=free))


def _reading(outputs: Outputs, kind: str, classes: int, table: pd.DataFrame) -> str:
    extras = [] if outputs.embeddings is None else [f"embeddings of {outputs.embeddings.shape[1]:,} numbers"]
    extras += ["labels"] if outputs.labels is not None and LABEL in table else []
    said = kind if outputs.place == f"`{kind}`" else f"{outputs.place} as {kind},"
    said += f" for {counted(len(table))} and {classes:,} classes"
    said += f", with {' and '.join(extras)}" if extras else ""
    named = [f"cases named by row, from {table['case'][0]}"] if outputs.cases is None else []
    return "; ".join([said, *outputs.remarks, *named])
