"""The KKT conditions, recomputed from the data: a record says only what its penalty demands."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lars_path.designs.base import Design
from lars_path.inputs.arrays import slices
from lars_path.paths.record import Estimates, Record
from lars_path.problems.prepare import prepare_again
from lars_path.problems.records import Problem, Setup
from lars_path.runtime.types import EPS, Floats
from lars_path.solvers.continuation.local_likelihood import Fitting

# Given some listed points, their coefficients and minus the loss's gradient, all on every column:
# what the KKT conditions need to be zero.
Violations = Callable[[slice, Floats, Floats], Floats]

_BLOCK = 2**22  # Residuals or gradients held at a time.


def check_listed(
    record: Record, X: Any, y: Any, violations: Violations, scale: float | None = None
) -> float:
    """The worst violation at the listed points, over `scale` or else the largest correlation."""
    problem = prepare_again(X, y, record.setup.spec)
    design, listed = problem.design, record.listed()
    gaussian = record.family.is_gaussian
    restated, worst = restate(record, listed.coefs, problem) if gaussian else (listed.coefs, 0.0)
    size = record.family.n_outputs * max(design.n_rows, design.n_columns)
    # Points overlap, so that a condition on neighbours sees every pair.
    for part in slices(len(restated), 1 + _BLOCK // size):
        points = slice(part.start, part.stop + 1)
        if gaussian:
            coefs = _on_all_columns(restated[points], record)
            active = np.flatnonzero(coefs.any(axis=0))
            correlations = design.correlate(problem.loss.residuals(coefs[:, active], active))
        else:
            estimates = Estimates(listed.coefs[points], listed.intercepts[points])
            coefs, correlations, fault = _likelihood_gradients(record, estimates, problem)
            worst = max(worst, fault)
        worst = np.abs(violations(points, coefs, correlations)).max(initial=worst)
    return float(worst / (scale or _largest_gradient(record, problem, scale is None) or 1))


def refit_violations(coefs: Floats, correlations: Floats, positive: bool) -> Floats:
    """An unpenalised fit leaves no correlation, unless a bound at 0 holds a coefficient back."""
    return np.where(positive & (coefs == 0) & (correlations < 0), 0.0, correlations)


def _divisors(setup: Setup) -> Floats:
    """What standardises coefficients in the units of X. A column without a scale gets 0."""
    return np.where(setup.multiplier > 0, setup.multiplier, np.inf)


def _on_all_columns(coefs: Floats, record: Record) -> Floats:
    full = np.zeros((*coefs.shape[:-1], len(record.setup.multiplier)))
    full[..., record.used] = coefs
    return full


def _likelihood_gradients(
    record: Record, estimates: Estimates, problem: Problem
) -> tuple[Floats, Floats, float]:
    """The coefficients on this problem's scale, minus the gradient, and that in the intercepts."""
    (design, likelihood, now), predictor = problem, record.predictor(estimates)
    dense, count = predictor.dense_coefs(), len(estimates.coefs)
    coefs = (dense / _divisors(now)).reshape(-1, dense.shape[-1])
    fitting, active = Fitting(likelihood, design.root_weights), np.flatnonzero(coefs.any(axis=0))
    fitted = design.fitted(coefs[:, active], active)
    if now.spec.intercept:
        fitted += np.outer(predictor.intercepts + dense @ now.centre, design.root_weights)
    residuals = fitting.residuals(fitting.eta(fitted.reshape(count, -1))).reshape(fitted.shape)
    means = np.abs(residuals @ design.root_weights).max() / np.sqrt(now.total_weight)
    correlations = design.correlate(residuals).reshape(count, -1)
    # A column that is not standardised has its own units, and so has its constant.
    unit = np.sqrt(design.squared_norms.max()) if now.spec.intercept else 0.0
    return coefs.reshape(count, -1), correlations, float(means * unit)


def _largest_gradient(record: Record, problem: Problem, is_real: bool) -> float:
    """The largest correlation at the null model or, where nothing enters, the most it could be."""
    design, loss, _ = problem
    if record.family.is_gaussian:
        return _real_or_most(is_real * loss.correlations, design, np.sqrt(loss.total_squares))
    fitting = Fitting(loss, design.root_weights)
    start = loss.start() * problem.setup.spec.intercept
    eta = start.repeat(design.n_rows)
    correlations = design.correlate(fitting.residuals(eta[None]).reshape(len(start), -1))
    return _real_or_most(is_real * correlations, design, fitting.size_of_terms(eta))


def _real_or_most(correlations: Floats, design: Design, size: float) -> float:
    largest, most = np.abs(correlations).max(), np.sqrt(design.squared_norms.max()) * size
    return float(largest if largest > 16 * EPS * most else most)


def restate(record: Record, standardised: Floats, problem: Problem) -> tuple[Floats, float]:
    """Least-squares coefficients on another problem's scale, and their intercept's violation.

    That is the largest correlation of a residual with the constant of unit norm.
    """
    then, now, used = record.setup, problem.setup, record.used
    coefs = standardised * then.multiplier[used]
    means = now.response_mean - then.response_mean - coefs @ (now.centre - then.centre)[used]
    restated = coefs / _divisors(now)[used]
    return restated, float(np.abs(means).max() * np.sqrt(now.total_weight))
