"""The scales on which a probability may be Lipschitz. A height is a probability on its scale."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surefloor.data.arrays import Floats


@dataclass(frozen=True)
class Scale:
    name: str
    height: Callable[[Floats], Floats]
    probability: Callable[[Floats], Floats]  # the inverse of `height`: rising and concave
    ground: float  # the height of probability 0
    least_stretch: float  # heights differ by at least this many times their probabilities


def _same(values: Floats) -> Floats:
    return values


def _straightened_logit(probability: Floats) -> Floats:
    upper = np.maximum(probability, 0.5)
    return np.where(probability > 0.5, np.log(upper / (1 - upper)), 4 * probability - 2)


def _straightened_expit(height: Floats) -> Floats:
    """G: expit above 0 and its tangent below, since Jensen's inequality needs a concave curve."""
    return 1 / (1 + np.exp(-np.maximum(height, 0))) + np.minimum(height, 0) / 4


SCALES = {
    scale.name: scale
    for scale in (
        Scale("probability", _same, _same, 0.0, 1.0),
        Scale("log-odds", _straightened_logit, _straightened_expit, -2.0, 4.0),
    )
}
