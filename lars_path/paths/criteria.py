"""Criteria that trade the misfit against the number of parameters.

With n observations, k parameters (the intercept included) and noise variance s2:

    cp      RSS / s2 - n + 2 k
    aic     n log(RSS / n) + 2 k,         or RSS / s2 + 2 k if s2 is given
    bic     n log(RSS / n) + log(n) k,    or RSS / s2 + log(n) k if s2 is given
    gcv     (RSS / n) / (1 - k / n)^2
    adj_r2  1 - (RSS / (n - k)) / (TSS / (n - 1))

A row of weight w has the variance s2 / w. Other families have only "aic" and "bic", which begin
with -2 log L.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from lars_path.designs.given_gram import missing_yty
from lars_path.problems.records import Setup
from lars_path.runtime.types import Floats

Criterion = Literal["cp", "aic", "bic", "adj_r2", "gcv"]
CRITERIA = get_args(Criterion)


class Scorer(NamedTuple):
    """One criterion on one path, as a function of the deviance and the degrees of freedom."""

    criterion: str
    n: float
    n_fixed: int  # The parameters that df leaves out: the intercepts, and any dispersion.
    null_deviance: float
    misfit: Callable[[Floats], Floats]  # -2 log L at a deviance, up to a constant.

    @np.errstate(divide="ignore", invalid="ignore")
    def __call__(self, deviance: Any, df: Any) -> Floats:
        """Evaluate the criterion."""
        n, k, deviance = self.n, df + self.n_fixed, np.asarray(deviance)
        spare = np.where(k < n, n - k, np.nan)
        match self.criterion:
            case "gcv":
                return n * deviance / spare**2
            case "adj_r2":
                return 1 - deviance / spare * (n - self.n_fixed) / self.null_deviance
            case "bic":
                return self.misfit(deviance) + np.log(n) * k
        return self.misfit(deviance) + 2 * k - (n if self.criterion == "cp" else 0)

    def loss(self, deviance: Any, df: Any) -> Floats:
        """The criterion turned so that lower is better, and infinite where it is undefined."""
        values = self(deviance, df) * (-1 if self.criterion == "adj_r2" else 1)
        return np.where(np.isnan(values), np.inf, values)


def refuse_variance(criterion: str, sigma2: float | None) -> None:
    """Refuse a noise variance for a criterion that has no use for one."""
    if sigma2 is not None:
        raise ValueError(f"{criterion!r} does not use sigma2=. Use 'cp', 'aic' or 'bic'.")


def require_total_squares(setup: Setup, purpose: str) -> None:
    """Refuse moments that were given without y'y."""
    if np.isnan(setup.total_squares):
        raise missing_yty(purpose)
