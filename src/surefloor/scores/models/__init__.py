"""Several models on the same labelled rows: choose one, or chain them into a cascade.

public.py    `compare` and `cascade` read their arguments.
models.py    One model's rows, and its fit at a share of delta.
chain.py     A cascade's stages, each an ordinary fit on the rows that reach it.
routing.py   The score below which a stage passes a row on.
fitted.py    The cascade as one certificate, which routes new rows itself.
result.py    What the caller gets, with the shares and the costs of costs.py.
"""
