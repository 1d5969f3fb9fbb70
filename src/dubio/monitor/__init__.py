"""Novelty, p-values and priority, learnt from a reference. Tables and arrays go in and come out.

Start at `fitting`. The default monitor is `joint`: `parts` splits a row into aspects, `aspects` holds each
against the reference, and `yardstick` joins them into a novelty and a p-value. `priority` and `sentences`
give the priority and the reason. `single` stands in for `joint` for the mixture and for a file of version 1,
`ranking` with no reference, and `classifier` for a classifier's table. `schema` is a monitor's file.
"""
