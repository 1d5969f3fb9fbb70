"""Uncertainty for each pixel."""
