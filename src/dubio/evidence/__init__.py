"""From a resolved case to its row of the score table, with one module for each kind of evidence.

Start at `rows`, which joins them. `map` gives the map's scores, and `features` calls the others: `shape`
and, through `from_image`, `image` with `fit`, and `embedding`. `structures` and `objects` measure the parts
of a case.

A new kind needs a module that `features` calls, entries in `ASPECTS`, `NEEDS` and `_FEATURES` of
`table.evidence`, and words in `monitor.phrases` and `monitor.sentences`.
"""
