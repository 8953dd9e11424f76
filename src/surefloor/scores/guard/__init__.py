"""Guard: lowers the floors that the labelled rows speak against. Proof: docs/proofs/guard.md.

Under the assumption, the top scores are accepted on the evidence of lower ones, a rare predicted
class on that of the others, and a large unit on that of one row. So every fit ends by testing those
rows against their own floors. Floors only fall, so the promise stays as it was.
"""
