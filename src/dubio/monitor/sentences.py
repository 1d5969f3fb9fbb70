"""A case's `reason`: which kind of evidence stands out, how, and which kinds do not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dubio.monitor import phrases, reasons
from dubio.monitor.aspects import Aspect, ByAspect
from dubio.monitor.parts import Parts
from dubio.monitor.wide import WideGaussian
from dubio.table.class_names import Cell
from dubio.table.evidence import KIND_OF

#: An aspect stands out from this z on, and looks ordinary below the second.
_STANDS_OUT, _ORDINARY = 2.0, 1.3
_MOST_CLAUSES = 2
_OF_THE_IMAGE_ALONE = ("tone", "texture", "embedding")
#: An odd structure moves these, and its own words say it better.
_OF_STRUCTURES = ("shape", "fit")
_NOUNS = {"shape": "mask", "image": "image", "embedding": "image", "map": "confidence"}


@dataclass(frozen=True, kw_only=True)
class Standing:
    """How some cases stand against the reference."""

    parts: Parts
    z: ByAspect
    #: Whether each is unusual as a whole.
    novel: np.ndarray
    #: Whether its priority is above that of a typical case.
    raised: np.ndarray
    #: Whether its map is far enough to add to that.
    far: np.ndarray
    #: The share of the reference on which the model was surer. NaN without a map.
    surer: np.ndarray
    empty: np.ndarray
    empty_is_usual: bool
    #: The names of its classes, words for its odd structures, and the one that the model doubts most, or "".
    names: Sequence[Cell]
    on_structures: np.ndarray
    most_doubted: np.ndarray
    #: For each class's key, whether the scan ends before it.
    beyond_the_edge: Mapping[str, np.ndarray]


def sentences(aspects: Mapping[str, Aspect], ranges: np.ndarray, cases: Standing, against: str) -> np.ndarray:
    """A sentence for each case. `ranges` starts with the rows of the map's scores, if there are any."""
    names = list(aspects)
    z = np.column_stack([cases.z[name] for name in names])
    named, order = _named_aspects(names, z, cases), z.copy()
    if "texture" in names:
        _put_noise_first(aspects, cases, named, order)
    clauses = np.full(z.shape, "", object)
    for place, name in enumerate(names):
        rows = named[:, place]
        clauses[rows, place] = _clauses(name, aspects[name], cases, rows, ranges, against)

    typical = reasons.TYPICAL if against == "the reference" else f"like {against}"
    why = np.full(len(z), typical, object)
    for row in np.flatnonzero(cases.novel | cases.raised).tolist():
        said = [clauses[row, place] for place in np.argsort(-order[row]) if named[row, place]]
        if cases.empty[row]:
            said = ["nothing was predicted"]
            if cases.empty_is_usual and _is_unsure(cases, row):
                said.append(_doubt_clause(cases.surer[row], f"{against} where nothing was"))
            said += clauses[row, named[row] & np.isin(names, _OF_THE_IMAGE_ALONE)].tolist()
        elif _is_unsure(cases, row) and not ("map" in names and named[row, names.index("map")]):
            clause = _doubt_clause(cases.surer[row], against, cases.most_doubted[row])
            said.insert(len(said) if cases.novel[row] else 0, clause)
        elif _is_unsure(cases, row) and cases.most_doubted[row] and not cases.on_structures[row]:
            said.append(f"the model is least sure of {cases.most_doubted[row]}")
        said = _compared_once(list(dict.fromkeys(said)), against)
        if cases.on_structures[row] and not cases.empty[row]:
            said.insert(0, cases.on_structures[row])
        if cases.novel[row]:
            is_odd = named[row] | (np.isin(names, _OF_STRUCTURES) & bool(cases.on_structures[row]))
            why[row] = "; ".join([*said, *_ordinary(names, z[row], is_odd, cases.surer[row])])
        else:
            why[row] = "not unusual as a whole, but " + "; ".join(map(phrases.milder, said))
    return why


def _compared_once(clauses: list[str], against: str) -> list[str]:
    """Once a clause has said what the case is held against, the next need not."""
    shorter = [clause.removesuffix(f" than in {against}").removesuffix(",") for clause in clauses]
    first = next((place for place, clause in enumerate(clauses) if against in clause), len(clauses))
    return clauses[: first + 1] + shorter[first + 1 :]


def _is_unsure(cases: Standing, row: int) -> bool:
    return bool(cases.surer[row] >= (0.9 if cases.novel[row] else 0.5))


def _named_aspects(names: list[str], z: np.ndarray, cases: Standing) -> np.ndarray:
    """Which aspects each sentence words: those that stand out most, and one if there is no other cause."""
    z = np.where(np.isnan(z), -np.inf, z)
    # Only the map and the shape raise the priority of a case that has either.
    raising = np.isin(names, ("map", "shape"))
    is_beside = ~cases.novel & np.isfinite(z[:, raising]).any(axis=1)
    z[np.ix_(is_beside, ~raising)] = -np.inf
    rank = np.argsort(np.argsort(-z, axis=1, kind="stable"), axis=1)
    needs_one = cases.novel | ~(cases.surer >= 0.5)
    stands_out = (z >= _STANDS_OUT) | (np.isin(names, ["map"]) & cases.far[:, None])
    is_worded = cases.on_structures != ""
    named = (stands_out & (rank < _MOST_CLAUSES)) | ((rank == 0) & (needs_one & ~is_worded)[:, None])
    named &= ~(np.isin(names, _OF_STRUCTURES) & is_worded[:, None])
    return named & np.isfinite(z) & (cases.novel | cases.raised)[:, None]


def _put_noise_first(
    aspects: Mapping[str, Aspect], cases: Standing, named: np.ndarray, order: np.ndarray
) -> None:
    """Noise and blur also change an image's tones and its edges. The cause is what a person can act on."""
    names, texture = list(aspects), aspects["texture"]
    assert isinstance(texture.model, WideGaussian)
    features = texture.model.standardised(cases.parts["texture"].values)
    rows = cases.novel & (cases.z["texture"] >= _STANDS_OUT)
    rows &= phrases.is_noise_or_blur(texture.scores, features)
    of_image = [place for place, name in enumerate(names) if KIND_OF[name] == "image"]
    named[rows, names.index("texture")] = True
    order[rows, names.index("texture")] = np.nanmax(order[rows][:, of_image], axis=1) + 1e-6
    if "fit" in names:
        named[rows, names.index("fit")] = False


def _clauses(
    name: str, aspect: Aspect, cases: Standing, rows: np.ndarray, ranges: np.ndarray, against: str
) -> list[str]:
    part = cases.parts[name].of(rows)
    if isinstance(aspect.model, WideGaussian):
        said = []
        for row, z in zip(np.flatnonzero(rows).tolist(), aspect.model.standardised(part.values), strict=True):
            beyond = [key for key, is_beyond in cases.beyond_the_edge.items() if is_beyond[row]]
            said.append(phrases.clause(name, part.scores, z, against, cases.names[row], beyond))
        return said
    away = reasons.deviations(part.values, ranges[: len(part.scores)])
    return reasons.sentences(part.scores, aspect.model.leading(part.values), away, against)


def _doubt_clause(surer: float, against: str, most_doubted: str = "") -> str:
    share = "any case" if surer == 1 else f"{surer:.0%}"
    where = f", above all of {most_doubted}" if most_doubted else ""
    return f"the model is less sure than on {share} of {against}{where}"


def _ordinary(names: list[str], z: np.ndarray, named: np.ndarray, surer: float) -> list[str]:
    """A clause on the kinds that the case has and that do not stand out, if there are any."""
    looks: dict[str, bool] = {}
    for name, value, is_named in zip(names, z, named, strict=True):
        if not np.isnan(value):
            noun = _NOUNS[KIND_OF[name]]
            is_calm = value < _ORDINARY and not is_named and not (name == "map" and surer >= 0.9)
            looks[noun] = looks.get(noun, True) and is_calm
    nouns = [noun for noun in dict.fromkeys(_NOUNS.values()) if looks.get(noun)]
    return [f"the {' and '.join(nouns)} look{'s' if len(nouns) == 1 else ''} ordinary"] if nouns else []
