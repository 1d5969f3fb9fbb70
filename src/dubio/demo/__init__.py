"""Synthetic micrographs and a small ensemble to try dubio on."""
