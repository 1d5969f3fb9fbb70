"""Metrics, and comparisons of scores against truth and known shifts."""
