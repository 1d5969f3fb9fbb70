"""Many cases at once: on threads, processes or a Dask cluster, within the memory, and resumably.

Start at `batch`, which recalls rows from `journal` and hands the other cases to `threads` or `cluster`.
Many small ones go first to `processes` and its `helpers`. All call `one_case`. A case that runs out of memory
or loses its worker is tried again alone.
"""
