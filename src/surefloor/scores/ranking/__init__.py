"""Ranking: one number for each row, learned from its score and other signals.

    learning.py   The stage: the outlier gate, the split, and the two candidates.
    choice.py     Certifies the learned ranking and the score alone, and keeps the better.
    signals.py    What a certificate keeps of all this, and how new rows meet it.
    model.py      The ranking itself: a weighted sum of signals, whichever they are.

The signals are the row's scores and, if it has features, those of one of these:

    reference.py  Distances to the model's training rows, where they were given.
    opinion.py    Otherwise a second opinion, learned from labelled rows.

Both keep means of rows (means.py), and never a row.
"""
