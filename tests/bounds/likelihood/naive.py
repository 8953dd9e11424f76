"""The least log-odds over the plausible weights, by a general-purpose optimiser."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit


def least(rows, limit, point):
    """The log-odds of some weights in the set, and so no lower than the true minimum."""

    def spare(weights):
        return limit - np.logaddexp(0, -rows @ weights).sum()

    found = minimize(
        lambda weights: point @ weights,
        np.zeros(len(point)),
        jac=lambda weights: point,
        method="SLSQP",
        bounds=[(-1e3, 1e3)] * len(point),
        constraints={
            "type": "ineq",
            "fun": lambda weights: spare(weights) - 1e-7,
            "jac": lambda weights: expit(-rows @ weights) @ rows,
        },
        options={"maxiter": 1000, "ftol": 1e-10},
    )
    assert spare(found.x) > -1e-6
    return found.fun
