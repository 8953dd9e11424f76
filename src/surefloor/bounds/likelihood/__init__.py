"""The logistic models that the labels leave plausible. Proof: docs/proofs/logistic.md.

Everywhere in this package `rows` are *signed*: a labelled row in whitened coordinates, negated if
its label is the negative one. So `rows @ weights` is the log-odds of each row's own label.
"""
