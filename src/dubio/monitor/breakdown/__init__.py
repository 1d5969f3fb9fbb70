"""Flags and drift for each site, day or other value of a column."""
