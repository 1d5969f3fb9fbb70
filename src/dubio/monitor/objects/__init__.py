"""Holds each object against the others of its image and of the reference.

The fewer objects of its class an image has, the more the reference counts, and without one the batch stands
in (`norms`). Signs with fixed weights add up to the odds of a fault (`signs`). Truth in the reference
corrects those odds, and the correction is kept only if it ranks held-out groups better (`lessons`).
"""
