"""Floors on a score: the main idea of surefloor.

Assume that a prediction is at least as likely to be right as any that scored lower. Then labelled
rows that scored no higher than a new row are evidence for it, and an exact bound on their accuracy
is its floor. One budget of error covers every such window of rows, so all floors hold at once.

A labelled row passes through these stages, in this order. `fitting.py` is the loop over them.

    intake/     Arguments or columns become checked rows, each a hit or a miss. Python, the
                commands, the wrapper and Dask all come in here.
    sample.py   Which rows count: all, or one of each unit. whole.py makes each unit one row.
    ranking/    A row becomes one number: its score, or a ranking learned from more signals.
    groups/     Which curve the row belongs to (its `by` value and predicted class), and what that
                curve claims: a right prediction, or either label of a risk score.
    evidence/   Counts of rows become steps of floors. segments/ is the variant that sets weak
                segments aside, and campaign/ the one whose labels arrive over time.
    guard/      Lowers the floors that the labelled rows speak against. Every fit has it.
    misses.py   With `max_miss=`, raises the cut-offs until few enough rows of a class are missed.

Each stage takes a `Draft` (draft.py) and returns it with what it learned. Whatever new rows must
meet as well, such as a ranking or a gate that gives some rows floor 0, is a `Part` (parts.py).
The result is a `ScoreFit` (fitted.py), which applies its parts and curves to new rows, and
describes itself to reports and exports as a `StepView` (view.py).

models/ fits several models on the same rows, to choose one or to chain them.
"""
