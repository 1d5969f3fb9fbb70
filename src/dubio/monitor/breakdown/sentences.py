"""What a verdict says of a breakdown."""

from dubio.messages import counted, listed
from dubio.monitor.breakdown.subsets import Key, Subset
from dubio.monitor.drift import figure
from dubio.table.categories import shown

#: So many get a sentence of their own, and a list names so many.
_FEW = 3


def sentences_on(subsets: dict[Key, Subset], named: list[Key], dated: list[str]) -> list[str]:
    """`named` are the drifted subsets to speak of, the worst first."""
    sentences = [_on_drifted(name_of(key, dated), subsets[key]) for key in named[:_FEW]]
    if rest := named[_FEW:]:
        sentences.append(f"Also drifted: {_names(rest, dated)}.")
    clear = [key for key, subset in subsets.items() if subset.testable]
    if clear and not named:
        sentences.append(_on_clear(clear, dated, is_all=len(clear) == len(subsets)))

    if unscored := _unscored(subsets, named[:_FEW]):
        names = [f"{name_of(key, dated)} ({counted(subsets[key].invalid)})" for key in unscored]
        sentences.append(f"No case could be scored for {listed(names, 2 * _FEW)}.")
    small = [key for key, each in subsets.items() if each.cases and not each.testable and not each.drifted]
    if small:
        small.sort(key=lambda key: -subsets[key].flagged / subsets[key].cases)
        names = [_with_flags(name_of(key, dated), subsets[key]) for key in small]
        sentences.append(f"There are too few cases, here or in the reference, to test {listed(names, _FEW)}.")
    return sentences


def _on_drifted(name: str, subset: Subset) -> str:
    start, p_value = f"{name[:1].upper()}{name[1:]} has drifted", figure(subset.p_value)
    if subset.often_invalid:
        lost = f"{subset.invalid:,} of {counted(subset.cases + subset.invalid)} could not be scored"
        flagged = f", and {subset.flagged:,} more {_are(subset.flagged)} flagged" if subset.flagged else ""
        return f"{start}: {lost}{flagged} ({p_value})."
    if not subset.flagged and subset.cases > 1:
        return f"{start}: its {subset.cases:,} cases stand out together, though none is flagged ({p_value})."
    flagged = f"{subset.flagged:,} of {counted(subset.cases)} {_are(subset.flagged)} flagged"
    lost = f", and {subset.invalid:,} more could not be scored" if subset.invalid else ""
    return f"{start}: {flagged}{lost} ({p_value})."


def _on_clear(clear: list[Key], dated: list[str], *, is_all: bool) -> str:
    if len(clear) == 1:
        return f"There is no clear sign of drift for {name_of(clear[0], dated)}."
    columns = list(dict.fromkeys(shown(column) for key in clear for column, _ in key))
    of = columns[0] if len(columns) == 1 else f"{', '.join(columns[:-1])} and {columns[-1]}"
    what = "values and pairs of values" if any(len(key) == 2 for key in clear) else "values"
    which = "" if is_all else " that could be tested"
    return f"None of the {len(clear):,} {what} of {of}{which} shows clear drift."


def _unscored(subsets: dict[Key, Subset], told: list[Key]) -> list[Key]:
    """Those with no valid case, but for what a parent, or a sentence on drift, says of them already."""
    unscored = [key for key, subset in subsets.items() if not subset.cases]
    # A parent that has no other cases than its child's was told with it.
    same = {(part,) for key in told for part in key if subsets[(part,)].invalid == subsets[key].invalid}
    return [
        key
        for key in unscored
        if key not in told and key not in same and (len(key) == 1 or all(subsets[(p,)].cases for p in key))
    ]


def _with_flags(name: str, subset: Subset) -> str:
    return f"{name} ({subset.flagged:,} of {subset.cases:,} flagged)" if subset.flagged else name


def _names(keys: list[Key], dated: list[str]) -> str:
    return listed((name_of(key, dated) for key in keys), _FEW)


def name_of(key: Key, dated: list[str]) -> str:
    """Such as "site C", "site C on 2026-12-30" or "site C with scanner 2"."""
    first, *second = sorted(key, key=lambda part: part[0] in dated)
    if not second:
        return _value(*first)
    column, value = second[0]
    if value and dated == [column]:
        return f"{_value(*first)} {'in' if len(value) == len('2026-12') else 'on'} {value}"
    return f"{_value(*first)} with {_value(column, value)}"


def _value(column: str, value: str) -> str:
    if value.casefold().startswith(f"{column.casefold()} "):
        return shown(value)
    return f"{shown(column)} {shown(value) or '(empty)'}"


def _are(count: int) -> str:
    return "is" if count == 1 else "are"
