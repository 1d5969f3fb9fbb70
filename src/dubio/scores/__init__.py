"""From an uncertainty map to a few numbers.

Start at `catalog`, which gives each score a formula of `formulas` and a `Plan` of the `statistics` that it
needs. `compute` joins the plans, and a back end measures only what they ask for. A new statistic therefore
goes in `statistics` and in both back ends, `cpu` and `tensors`.
"""
