"""The KKT conditions, recomputed from the data: a record says only what its penalty demands."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lars_path.inputs.arrays import slices
from lars_path.paths.record import Record
from lars_path.problems.prepare import prepare_again
from lars_path.problems.records import Problem
from lars_path.runtime.types import Floats

# Given some listed points, their coefficients and minus the loss's gradient, all on every column:
# what the KKT conditions need to be zero.
Violations = Callable[[slice, Floats, Floats], Floats]

_BLOCK = 2**22  # Residuals or gradients held at a time.


def check_listed(
    record: Record, X: Any, y: Any, violations: Violations, scale: float | None = None
) -> float:
    """The worst violation at the listed points, over `scale` or else the largest correlation."""
    problem = prepare_again(X, y, record.setup.spec)
    design, loss, _ = problem
    restated, worst = restate(record, record.listed().coefs, problem)
    # Points overlap, so that a condition on neighbours sees every pair.
    for part in slices(len(restated), 1 + _BLOCK // max(design.n_rows, design.n_columns)):
        points = slice(part.start, part.stop + 1)
        coefs = np.zeros((len(restated[points]), design.n_columns))
        coefs[:, record.used] = restated[points]
        active = np.flatnonzero(coefs.any(axis=0))
        correlations = design.correlate(loss.residuals(coefs[:, active], active))
        worst = np.abs(violations(points, coefs, correlations)).max(initial=worst)
    if scale is None:
        scale = np.abs(loss.correlations).max()
    # Where nothing ever enters, the scale is the most that a correlation could be.
    return float(worst / (scale or np.sqrt(design.squared_norms.max() * loss.total_squares) or 1))


def restate(record: Record, standardised: Floats, problem: Problem) -> tuple[Floats, float]:
    """Least-squares coefficients on another problem's scale, and their intercept's violation.

    That is the largest correlation of a residual with the constant of unit norm.
    """
    then, now, used = record.setup, problem.setup, record.used
    coefs = standardised * then.multiplier[used]
    means = now.response_mean - then.response_mean - coefs @ (now.centre - then.centre)[used]
    restated = coefs / np.where(now.multiplier > 0, now.multiplier, np.inf)[used]
    return restated, float(np.abs(means).max() * np.sqrt(now.total_weight))
