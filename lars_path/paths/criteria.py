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
from functools import partial
from typing import Any, Literal, get_args

import numpy as np

from lars_path.designs.given_gram import missing_yty
from lars_path.inputs.options import read_choice, read_variance
from lars_path.paths.record import Record
from lars_path.problems.records import Setup
from lars_path.runtime.types import Floats

Criterion = Literal["cp", "aic", "bic", "adj_r2", "gcv"]
CRITERIA = get_args(Criterion)
LABELS = {"cp": "Cp", "aic": "AIC", "bic": "BIC", "adj_r2": "Adjusted $R^2$", "gcv": "GCV"}

Scoring = Callable[[Any, Any], Floats]  # A function of the deviance and the degrees of freedom.


def choose(record: Record, criterion: str | None, sigma2: float | None) -> tuple[float, str]:
    """The place on a path, as (s, mode), that a criterion picks."""
    criterion = record.default_criterion if criterion is None else criterion
    if sigma2 is None and (lam := record.stored_choice(criterion)) is not None:
        return lam, "lambda"
    return record.minimise(to_minimise(record, criterion, sigma2))


def to_minimise(record: Record, criterion: str, sigma2: float | None) -> Scoring:
    """A criterion turned so that lower is better, and infinite where it is undefined."""
    scores, sign = scorer(record, criterion, sigma2), -1 if criterion == "adj_r2" else 1

    def loss(deviance: Any, df: Any) -> Floats:
        values = sign * scores(deviance, df)
        return np.where(np.isnan(values), np.inf, values)

    return loss


def scorer(record: Record, criterion: str, sigma2: float | None) -> Scoring:
    """Check that a criterion applies to this path, and settle its noise variance."""
    read_choice(criterion, "criterion", CRITERIA)
    if record.family.is_gaussian:
        return partial(score, criterion, record, _variance_for(record, criterion, sigma2))
    if criterion not in ("aic", "bic") or sigma2 is not None:
        what = repr(criterion) if sigma2 is None else "sigma2="
        raise ValueError(
            f"{what} rests on squared error, and this fit is {record.family.name}. "
            "Use 'aic' or 'bic', which take the likelihood, or cross_validate."
        )
    return partial(score, criterion, record, None)


def score(criterion: str, record: Record, sigma2: float | None, deviance: Any, df: Any) -> Floats:
    """Evaluate a criterion. `df` leaves out the intercept; "cp" needs `sigma2`."""
    n, family, deviance = record.sample_size, record.family, np.asarray(deviance)
    k = df + record.n_intercepts + (0 if family.is_gaussian else family.loss.n_dispersions)
    spare = np.where(k < n, n - k, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        if criterion == "gcv":
            return n * deviance / spare**2
        if criterion == "adj_r2":
            return 1 - deviance / spare * (n - record.n_intercepts) / record.null_deviance
        misfit = record.minus_two_log_likelihood(deviance) if sigma2 is None else deviance / sigma2
    return misfit + (np.log(n) if criterion == "bic" else 2) * k - (n if criterion == "cp" else 0)


def refuse_variance(criterion: str, sigma2: float | None) -> None:
    """Refuse a noise variance for a criterion that has no use for one."""
    if sigma2 is not None:
        raise ValueError(f"{criterion!r} does not use sigma2=. Use 'cp', 'aic' or 'bic'.")


def require_total_squares(setup: Setup, purpose: str) -> None:
    """Refuse moments that were given without y'y."""
    if np.isnan(setup.total_squares):
        raise missing_yty(purpose)


def _variance_for(record: Record, criterion: str, sigma2: float | None) -> float | None:
    """The variance to score with. Refuses where a criterion would favour interpolation."""
    require_total_squares(record.setup, repr(criterion))
    sigma2 = record.assumed_variance(criterion, sigma2)
    if criterion in ("adj_r2", "gcv"):
        refuse_variance(criterion, sigma2)
    if sigma2 is not None:
        return read_variance(sigma2)
    noise = record.noise_variance() if record.null_deviance else 1.0
    if noise is None:
        cause = "fits the data exactly" if record.complete else f"was cut by {record.stop_reason}"
        raise ValueError(
            f"The end of this path {cause}, so it gives no estimate of the noise for "
            f"{criterion!r}. Pass sigma2= with 'cp', 'aic' or 'bic', or use cross_validate."
        )
    return noise if criterion == "cp" else None
