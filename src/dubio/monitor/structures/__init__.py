"""Holds each structure of a case against the same class in the reference.

Each measure is put in spreads of its class (`usual`), and `checks` joins those into the ways of being wrong.
A structure is odd when a check passes its gate, which lies a little above what nearly all held-out reference
cases reach in any class (`fitting`). Values are first divided by how doubted the structure is: doubted ones
are often misshapen, in the reference too, and already rank high. An odd structure raises its case's novelty
and priority, and comes first in its case. The others are ranked mainly by their soft Dice loss (`priority`).

Places are compared in the patient's axes. A case with no orientation or spacing is taken to have the
reference's. In a partial scan, a structure whose expected place lies beyond the edge is rightly absent.

With fewer than 20 cases and no reference, with `gmm`, or with a monitor of version 1, structures are ranked
by doubt alone, or for masks by how they fall into pieces.
"""
