"""The trust score of Jiang, Kim, Guan and Gupta."""

import numpy as np

from surefloor.data.arrays import (
    Bools,
    Floats,
    Ints,
    Numbers,
    as_number,
    finite_rows,
    query_features,
)
from surefloor.data.labels import Column, as_labels
from surefloor.data.rows import reference_rows
from surefloor.errors import InputError
from surefloor.scores.ranking.distances import ClassPoints

_DENSITY_NEIGHBOURS = 10


def trust_score(
    X: Numbers,
    predictions: Column,
    *,
    reference: tuple[Numbers, Column],
    density_filter: float = 0.0,
) -> Floats:
    """The distance to the nearest other class, over the distance to the predicted class.

    Each is the Euclidean distance to the class's second-nearest training point. This is a signal
    with no guarantee, not a floor. A row with a missing value gets NaN.

    Parameters
    ----------
    X, predictions
        The rows, shape (n, d), and the label predicted for each.
    reference
        The training rows, `(X_train, y_train)`.
    density_filter
        The share of each class to drop first: its points farthest from their tenth neighbour.

    Returns
    -------
    ndarray of shape (n,)

    Raises
    ------
    InputError
        If the reference has missing values, or other columns than X.

    Examples
    --------
    >>> train = [0, 1, 2, 10, 11, 12], ["a", "a", "a", "b", "b", "b"]
    >>> trust_score([3, 3, 6], ["a", "b", "a"], reference=train)
    array([4.  , 0.25, 1.  ])
    """
    if not 0 <= as_number(density_filter, "density_filter") < 1:
        raise InputError(f"density_filter={density_filter!r} must be at least 0 and below 1")
    training = reference_rows(reference)
    points = training.features.values
    labels = training.labels
    rows = query_features(X, "X", training.features.names, points.shape[1]).values
    predicted = as_labels(predictions, "predictions", len(rows))
    origin = np.median(points, axis=0).round()  # matrix products lose digits far from the origin
    points = points - origin
    kept = _dense(points, labels.codes, density_filter) if density_filter else slice(None)
    known = ClassPoints.of(points[kept], labels.codes[kept], len(labels.values))
    trust = known.distances(rows - origin, predicted.among(labels.values), by_second=True).trust
    return np.where(finite_rows(rows) & (predicted.codes >= 0), trust, np.nan)


def _dense(points: Floats, codes: Ints, dropped: float) -> Bools:
    from sklearn.neighbors import NearestNeighbors

    kept = np.ones(len(points), dtype=bool)
    for code in np.flatnonzero(np.bincount(codes) > 1):
        rows = np.flatnonzero(codes == code)
        search = NearestNeighbors(n_neighbors=min(_DENSITY_NEIGHBOURS, len(rows) - 1))
        radius = search.fit(points[rows]).kneighbors()[0][:, -1]
        kept[rows] = radius <= np.sort(radius)[len(rows) - 1 - int(dropped * len(rows))]
    return kept
