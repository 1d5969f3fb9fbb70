"""Novelty, p-values and priority, learnt from a reference. Tables and arrays go in and come out."""
