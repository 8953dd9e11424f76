"""Weak segments: rows on which the model is confident and wrong, found from other columns.

A column is read once (`context`, `texts`), and the fit stores how (`reading`). `candidates` lists
the conditions worth trying, leaving out `ids`. `descent` runs the target test from the top score
down, and calls `search` on the rows that it has passed. `evidence` turns the result into steps, and
`gate` gives floor 0 to the new rows that meet a segment's `conditions`.
"""
