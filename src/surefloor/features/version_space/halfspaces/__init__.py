"""Halfspaces, decided exactly. Proof: docs/proofs/version-space.md.

A labelled point is the vector ±(x, 1), signed by its label. A label is certain at a point exactly
when that vector lies in the cone of the sample's. A floating-point solver proposes each answer,
`proofs` confirms it with room for rounding, and `exact` settles in whole numbers what is left.
"""
