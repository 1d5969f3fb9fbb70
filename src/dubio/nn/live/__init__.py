"""Uncertainty and scores for a model that the user has trained already."""
