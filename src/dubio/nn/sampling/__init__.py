"""Uncertainty from a model that is already trained, by running it more than once."""
