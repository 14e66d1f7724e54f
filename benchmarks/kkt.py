"""Judge any side's path for a smooth loss, in glmnet's convention, by the test suite's checker."""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from checks.kkt import Objective


def deviations(X):
    """Each column's standard deviation, or inf if it is constant."""
    norms = Objective(X, np.empty(X.shape[0])).norms
    return np.where(norms > 0, norms / np.sqrt(X.shape[0]), np.inf)


def judge(X, y, family, ratio, group, lambdas, intercepts, coefs):
    """Say whether the path is at the agreed lambdas, and its worst KKT violation over the first.

    The penalty is sqrt(group) times the norm of each `group` adjacent standardised coefficients.
    """
    (n, p), count = X.shape, len(lambdas)
    objective = Objective(X, y, family, groups=np.arange(p) // group if group > 1 else None)
    shape = (count, -1) if family == "multinomial" else (count,)
    lambdas = lambdas * np.sqrt(n)
    models = lambdas, intercepts.reshape(shape), coefs.reshape(*shape, p)
    worst = max(map(objective.breach, *models, strict=True)) / np.sqrt(group)

    pulls = objective.pulls(objective.null_residuals).reshape(-1, group)
    top = np.linalg.norm(pulls, axis=1).max() / np.sqrt(group)
    agrees = count == 100 and np.allclose(lambdas, np.geomspace(top, ratio * top, 100), 1e-5, 0)
    other = f"**{count} other lambdas, to {lambdas[-1] / top:.2g}**, "
    return f"{'' if agrees else other}KKT {worst / top:.0e}"
