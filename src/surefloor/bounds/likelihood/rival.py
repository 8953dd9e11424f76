"""A flexible rival. If it predicts the labels far better than any weights, none are true."""

import math

import numpy as np
from scipy.special import expit, logsumexp

from surefloor.data.arrays import Bools, Floats

_FEWEST = 10  # rows of each label that the trees need
_MOST = 30_000  # rows that they learn from
# Blending the trees with the logistic fit keeps them from losing more by noise than they find.
_BLENDS = (0.1, 0.25, 0.5, 0.999)


def rival_loss(
    features: Floats, log_odds: Floats, positive: Bools, learning: slice, judged: slice
) -> float:
    """The loss on the `judged` rows of trees that saw only the labels of the `learning` rows.

    `log_odds` must come from the learning rows alone too.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier

    linear = expit(np.where(positive, log_odds, -log_odds)[judged])
    taught = np.random.default_rng(0).permutation(np.arange(len(positive))[learning])[:_MOST]
    if np.bincount(positive[taught], minlength=2).min() < _FEWEST:
        return math.inf

    trees = HistGradientBoostingClassifier(
        learning_rate=0.2,
        max_iter=40,
        max_leaf_nodes=8,
        l2_regularization=5,
        max_bins=63,
        early_stopping=False,
        random_state=0,
    )
    trees.fit(np.column_stack([features[taught], log_odds[taught]]), positive[taught])

    # The chance that the trees give to each judged row's own label.
    votes = trees.decision_function(np.column_stack([features[judged], log_odds[judged]]))
    flexible = expit(np.where(positive[judged], votes, -votes))

    # Averaging the blends' likelihoods pays for trying several.
    fits = [np.log(blend * flexible + (1 - blend) * linear).sum() for blend in _BLENDS]
    return math.log(len(_BLENDS)) - float(logsumexp(fits))
