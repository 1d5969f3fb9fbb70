"""Uncertainty for each pixel.

`layout` decides an array's axes and what its values are, and `advice` words a refusal. `reduce` turns blocks
of it into the map and the labels. `uncertainty` is the public function.
"""
