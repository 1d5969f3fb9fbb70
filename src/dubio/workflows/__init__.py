"""Whole jobs, from sources to an output folder."""
