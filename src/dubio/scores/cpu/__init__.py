"""The statistics of a map in memory or on disk, from Numba kernels."""
