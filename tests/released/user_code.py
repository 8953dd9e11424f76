"""Code of a user's own that the saved pickles refer to. Never move or rename any of it."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


class NearestMean(ClassifierMixin, BaseEstimator):
    """Stands in for a real model, whose pickle would depend on the version of its library."""

    def fit(self, X, y):
        X, y = np.asarray(X), np.asarray(y)
        self.classes_ = np.unique(y)
        self.means_ = np.array([X[y == label].mean(axis=0) for label in self.classes_])
        return self

    def predict_proba(self, X):
        weights = np.exp(-20 * ((np.asarray(X)[:, None] - self.means_) ** 2).sum(axis=2))
        return weights / weights.sum(axis=1, keepdims=True)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class Cuts:
    def fits(self, X, y):
        return bool(X[~y, 0].max(initial=-np.inf) < X[y, 0].min(initial=np.inf))


def above_half(X):
    return np.where(X[:, 0] > 0.5, "up", "down")


def above_a_third(X):
    return np.where(X[:, 0] > 1 / 3, "up", "down")
