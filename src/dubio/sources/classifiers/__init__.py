"""A classifier's outputs as a SOURCE: finding them in arrays and tables, and settling what they mean.

Start at `finding`, for which `arrays` tells outputs from a map, and `tables` from scores or a manifest.
`reading` makes their table: `scoring` has `values` settle logits or probabilities, and `labels` and `truth`
the classes. `joining` joins several files.
"""
