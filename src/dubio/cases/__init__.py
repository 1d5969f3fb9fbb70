"""From a case's files to one resolved case, with its axes, kind, orientation and numbering settled.

Start at `resolve`, or `resolve_masks` for masks alone. Both give the `ResolvedCase` of `resolved`.
`source_checks` first checks what only several cases show. `members` opens the prediction and `mask_files` the
masks. `grids` lists the ways in which a mask can lie on the prediction, and `geometry` finds the spacing.
`bands` then gives the map in pieces, and `view` whole arrays for pictures. `overlay` places an export.
"""
