"""Novelty, p-values and priority, learnt from a reference."""
