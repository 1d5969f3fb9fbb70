"""Which cases and structures may be accepted unseen, at a stated risk.

`scoring` says how safe a case looks, `selection` picks the cases, and `likeness` voids the promise if the
batch is unlike the reference. Flagged cases take no part, on either side, and nor does a case that lacks the
evidence that most others have.

The proof of conformal selection covers a fixed score, independent cases and random tie-breaking. Here the
score is cross-fitted, cases may come in groups, and the safer case goes first. So the risk is measured, by
benchmarks/signoff.py and in the tests' simulations.
"""
