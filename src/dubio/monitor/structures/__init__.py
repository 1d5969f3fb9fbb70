"""Holds each structure of a case against the same class in the reference."""
