"""Holds each object against the others of its image and of the reference."""
