"""Exact inference on the variables that the lasso selects."""

from typing import Any, Literal

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from lars_path.inference.engine import lasso_coefs
from lars_path.inference.intervals import Intervals, Method, make_intervals
from lars_path.inference.noise import find_noise
from lars_path.inference.truncated_normal import confidence_shifts, p_value
from lars_path.inference.truncation import SelectionEvent
from lars_path.inputs.options import read_choice, read_level, read_number
from lars_path.problems.conventions import ConventionName
from lars_path.problems.prepare import prepare
from lars_path.problems.records import Problem
from lars_path.runtime.progress import Progress
from lars_path.runtime.types import Floats

_EXPECTED_BY_CHANCE = 0.5  # Columns whose correlation with pure noise exceeds the default lambda.
_CONDITIONS = {"model": "this selection", "signs": "this selection and its signs"}


def selective_inference(
    X: Any,
    y: Any = None,
    s: float | None = None,
    *,
    level: float = 0.95,
    sigma2: float | None = None,
    condition: Literal["model", "signs"] = "model",
    offset: Any = None,
    intercept: bool = True,
    standardize: bool | None = None,
    weights: Any = None,
    frequency_weights: bool = False,
    penalty_factor: Any = None,
    positive: bool = False,
    categorical: Any = None,
    convention: ConventionName = "lars",
    progress: bool | None = None,
) -> Intervals:
    """Give intervals and p-values that allow for the lasso's having chosen the variables.

    The estimates are those of least squares on the selected variables. Given that selection, each
    is a truncated normal variable, so with Gaussian noise of known variance the results are exact
    (Lee, Sun, Sun and Taylor 2016).

    Parameters
    ----------
    X, y, offset
        As for `lasso`.
    s : float, optional
        The lambda at which to select. It must not be chosen from y, as by cross-validation. By
        default, the one that noise alone would exceed in half a column of X on average.
    level : float, default 0.95
        The confidence level of each interval.
    sigma2 : float, optional
        The variance of the noise in a row of weight 1. By default it is estimated by least squares
        where the rows suffice, and otherwise by the scaled lasso.
    condition : {"model", "signs"}, default "model"
        Whether to condition on the selected set alone, or also on its signs, as R's fixedLassoInf
        does. The first gives shorter intervals as a rule.
    intercept, standardize, weights, penalty_factor, positive, categorical, convention, progress
        As for `lasso`.
    frequency_weights : bool, default False
        As for `ols`. It changes only the estimate of the noise.

    Returns
    -------
    Intervals
        With a row for each selected variable.

    Examples
    --------
    >>> fit = selective_inference(np.eye(3), [9, 2.5, 1], 2, sigma2=1, intercept=False)
    >>> fit.names, fit.p_values.round(3)
    (('x0', 'x1'), array([0.   , 0.273]))
    """
    level, given = read_level(level), read_choice(condition, "condition", list(_CONDITIONS))
    s = None if s is None else read_number(s, "s")
    _, loss, setup = problem = prepare(
        X, y, offset=offset, intercept=intercept, standardize=standardize, weights=weights,
        frequency_weights=frequency_weights, penalty_factor=penalty_factor, positive=positive,
        categorical=categorical, convention=convention, progress=progress,
    )  # fmt: skip
    noise = find_noise(problem, sigma2)
    sigma = np.sqrt(noise.variance)
    lam = sigma * _default_lambda(problem) if s is None else s * setup.units.l1
    coef = lasso_coefs(loss, setup.spec.penalty, lam, setup.spec.positive)

    rows = np.empty((0, 4))
    if coef.any():
        rows = _infer(SelectionEvent(problem, coef, lam, sigma), given, level, progress)
    meaning = (
        f"its coefficient in the regression on the selected variables, given {_CONDITIONS[given]}, "
        "assuming independent Gaussian noise of variance sigma2 and a lambda not chosen from y"
    )
    method = Method("Selective inference", meaning, level, lam / setup.units.l1, noise)
    return make_intervals(method, problem, np.flatnonzero(coef), rows.T)


def _infer(event: SelectionEvent, given: str, level: float, progress: bool | None) -> Floats:
    """The estimate, the ends of its interval and its p-value, for each selected variable."""
    rows = np.empty((len(event.columns), 4))
    with Progress(progress, "Selective inference", len(rows), " variables") as bar:
        for j, estimate in enumerate(event.estimates):
            error = event.standard_errors[j]
            pieces = event.given_signs(j) if given == "signs" else event.given_model(j, level)
            ends = estimate - error * np.array(confidence_shifts(pieces, level))
            rows[j] = estimate, *ends, p_value(pieces, estimate / error)
            bar.update(j + 1)
    return rows


def _default_lambda(problem: Problem) -> float:
    """For noise e of unit variance, the lambda with sum(P(|z'e| > lambda v)) = 1/2."""
    norms, penalty = np.sqrt(problem.design.squared_norms), problem.setup.spec.penalty
    competes = (norms > 0) & (penalty > 0)
    if not competes.any():
        return 1.0  # Every lambda selects the same.
    deviations = norms[competes] / penalty[competes]
    largest, high = deviations.max(), -ndtri(_EXPECTED_BY_CHANCE / (2 * len(deviations)))

    def excess(z: float) -> float:
        return 2 * ndtr(-z * largest / deviations).sum() - _EXPECTED_BY_CHANCE

    return float(largest * brentq(excess, 0.0, 1 + high, xtol=1e-15))
