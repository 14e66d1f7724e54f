"""Criteria that trade the residual sum of squares against the number of parameters.

With n observations, k parameters (the intercept included) and noise variance s2:

    cp      RSS / s2 - n + 2 k
    aic     n log(RSS / n) + 2 k,         or RSS / s2 + 2 k if s2 is given
    bic     n log(RSS / n) + log(n) k,    or RSS / s2 + log(n) k if s2 is given
    gcv     (RSS / n) / (1 - k / n)^2
    adj_r2  1 - (RSS / (n - k)) / (TSS / (n - 1))
"""

from typing import Literal, get_args

import numpy as np

from lars_path.problems.records import Setup
from lars_path.runtime.types import Floats

Criterion = Literal["cp", "aic", "bic", "adj_r2", "gcv"]
CRITERIA = get_args(Criterion)
LABELS = {"cp": "Cp", "aic": "AIC", "bic": "BIC", "adj_r2": "Adjusted $R^2$", "gcv": "GCV"}


def score(criterion: str, rss: Floats, df: Floats, setup: Setup, sigma2: float | None) -> Floats:
    """Evaluate a criterion. `df` leaves out the intercept; "cp" needs `sigma2`."""
    n, intercept = setup.total_weight, int(setup.spec.intercept)
    k = df + intercept
    spare = np.where(k < n, n - k, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        if criterion == "gcv":
            return n * rss / spare**2
        if criterion == "adj_r2":
            return 1 - rss / spare * (n - intercept) / setup.total_squares
        misfit = n * np.log(rss / n) if sigma2 is None else rss / sigma2
    return misfit + (np.log(n) if criterion == "bic" else 2) * k - (n if criterion == "cp" else 0)


def best_of(criterion: str, scores: Floats) -> int:
    """The position of the best score, the first if several tie."""
    losses = -scores if criterion == "adj_r2" else scores
    return int(np.where(np.isnan(losses), np.inf, losses).argmin())
