"""Floors for combinations of groups that share evidence. Proof: docs/proofs/additive.md."""
