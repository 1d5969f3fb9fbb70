"""Many cases at once: on threads or a Dask cluster, within the memory, and resumably."""
