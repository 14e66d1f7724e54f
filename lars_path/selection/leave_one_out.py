"""Leave-one-out without refitting: for ridge by its closed form, and for the lasso by downdating.

Let z and y be a row of the standardised data, with the share s of the weight. With an intercept
the other rows' means move, so put k = 1 / (1 - s); without one, k = 1. Then those rows have

    Z'Z - k z z',    Z'y - k z y,

and the row's own residual, times the root of its weight, is k (y - z'b). The subtraction keeps
all but one bit so long as the row holds at most half of any column's sum of squares. Any other
row is fitted afresh, as is one whose walk finds its Gram matrix ill-conditioned.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lars_path.designs.base import GramDesign
from lars_path.designs.squared_error import SquaredError
from lars_path.inputs.arrays import slices
from lars_path.models.elastic_net import elastic_net
from lars_path.models.lasso import lars, lasso
from lars_path.paths.lars import LarsRecord
from lars_path.paths.record import Record
from lars_path.paths.ridge import RidgeRecord
from lars_path.problems.prepare import standardise
from lars_path.problems.records import Setup
from lars_path.runtime.blas import product
from lars_path.runtime.compile import kernel
from lars_path.runtime.types import Floats
from lars_path.selection.assessment import Assessment, Scores
from lars_path.selection.curve import Curve, pool
from lars_path.selection.fitted import FittedFolds
from lars_path.selection.folds import Fitter, RowFolds
from lars_path.selection.search import search_lambdas
from lars_path.selection.splits import Reuse, is_partition
from lars_path.solvers.homotopy import Blocks, Rules
from lars_path.solvers.homotopy.kernel import OUT_OF_ROOM
from lars_path.solvers.homotopy.trace import make_cursor
from lars_path.solvers.homotopy.walker import Variables, Walker

_BATCH = 32  # Rows in a task.
_SMALL = 128  # Up to this many columns, a whole path is quickest without a flush.
_BLOCK = 2**22  # Residuals of ridge regression that are held at a time.


def assess_ridge(record: RidgeRecord, lambdas: Floats | None) -> Assessment:
    """Leave each row out, keeping the scales and the penalty of all the rows."""
    given, n = record.setup.spec.weights, record.setup.n_observations
    if n < 2:
        raise ValueError("Leave-one-out needs more than 1 sample of positive weight. Add rows.")
    weights = np.ones(n) if given is None else given[given > 0]
    left_out, unit = record.leave_one_out(), record.setup.units.ridge

    def score(s: Floats) -> Scores:
        blocks = (s[part] for part in slices(len(s), 1 + _BLOCK // n))
        found = [
            Scores.of(block, [(left_out.errors(block * unit) ** 2 / weights).T], [weights], Reuse())
            for block in blocks
        ]
        return Scores(*map(np.concatenate, zip(*found, strict=True)))

    return Assessment.on_grid(search_lambdas(score, record) if lambdas is None else score(lambdas))


def downdated_curve(record: Record, fitted: FittedFolds, unit: float) -> Curve | None:
    """The exact curve of a path, if its folds are single rows that one Gram matrix serves."""
    folds = fitted.folds
    if not (isinstance(record, LarsRecord) and isinstance(folds, RowFolds)):
        return None
    weights = folds.likelihood.weights
    is_each_row = len(folds) == np.count_nonzero(weights) and is_partition(folds.splits, weights)
    if not (is_each_row and _can_downdate(record, fitted.fitter, len(folds))):
        return None
    design, loss, setup = standardise(folds.X, folds.y, record.setup.spec)
    loss_of_gram = loss.on(GramDesign(design.gram(), design.n_rows))
    task = partial(_score_batch, _Whole(loss_of_gram, setup, record.rules, record.scale, unit))
    columns, parts = np.arange(design.n_columns), list(slices(design.n_rows, _BATCH))
    batches = ((design.tile(part, columns), loss.response[part], weights[part]) for part in parts)
    results = fitted.jobs.map(task, batches, len(parts), f" x {_BATCH} rows")
    pooled, are_done = zip(*results, strict=True)
    curves, is_done = list(filter(None, pooled)), np.concatenate(are_done)
    if rest := [split for split in folds.splits if not is_done[split.test[0]]]:
        curves.append(replace(fitted, folds=RowFolds(folds.X, folds.likelihood, rest)).curve(unit))
    return pool(curves)


def _can_downdate(record: LarsRecord, fitter: Fitter, n_rows: int) -> bool:
    # Only the library's own functions are known to do nothing to the data before they fit.
    is_plain = getattr(fitter, "func", fitter) in (lasso, lars, elastic_net)
    spec = record.setup.spec
    scales_about_fit = spec.intercept or not spec.convention.scales_by_deviation
    is_small = spec.schema.n_columns <= max(n_rows, _SMALL)
    return is_plain and scales_about_fit and is_small and not record.knots.ill_conditioned


class _Whole(NamedTuple):
    """The problem on all the rows."""

    loss: SquaredError
    setup: Setup
    rules: Rules
    scale: float
    unit: float


def _score_batch(whole: _Whole, batch: tuple[Floats, ...]) -> tuple[Curve | None, list[bool]]:
    """The pooled curve of those standardised rows that can be downdated, and which they are."""
    rows = zip(np.ascontiguousarray(batch[0]), *batch[1:], strict=True)
    curves = [_score_row(whole, z, y, weight) for z, y, weight in rows]
    return pool(filter(None, curves)) if any(curves) else None, list(map(bool, curves))


def _score_row(whole: _Whole, z: Floats, y: float, weight: float) -> Curve | None:
    loss, setup, rules, scale, unit = whole
    spec, total, p = setup.spec, setup.total_weight, len(z)
    if not 0 < 2 * weight <= total:
        return None
    growth = total / (total - weight)  # It scales the other rows' weights up to the full total.
    k = growth if spec.intercept else 1.0
    gram, correlations, scales = np.empty((p, p)), np.empty(p), np.empty(p)
    if 2 * k * y * y > loss.total_squares or not _downdate(
        loss.design.gram(), loss.correlations, z, y, k, growth, spec.standardize,
        gram, correlations, scales,
    ):  # fmt: skip
        return None
    squares = growth * (loss.total_squares - k * y * y)
    l2 = rules.l2
    if l2:  # In glmnet's convention, its unit depends on the spread of y.
        l2 *= spec.convention.units(spec.standardize, total, squares).l2 / setup.units.l2

    others = SquaredError(GramDesign(gram, loss.design.n_summed), None, correlations, squares)
    if (knots := _walk(others, spec.penalty, rules, l2)) is None:
        return None
    lambdas, coefs = knots
    r = (y - scale * product(coefs, z * scales)) * (k / np.sqrt(weight * unit))
    return Curve.of(lambdas / setup.units.l1, r * r, r[:-1] * r[1:], weight)


def _walk(
    loss: SquaredError, penalty: Floats, rules: Rules, l2: float
) -> tuple[Floats, Floats] | None:
    """The lambdas and coefficients of every knot, or None if the Gram matrix is not enough."""
    p, max_steps = loss.design.n_columns, rules.limits.max_steps
    variables = Variables(loss, np.arange(p), penalty, l2 * penalty)
    delay = 2 * p if p <= _SMALL else Blocks().delay
    walker = Walker(variables, make_cursor(loss, rules), delay)
    n_steps = 4 * p + 16 if max_steps is None else min(max_steps, 4 * p + 16)
    stretch = walker.walk(n_steps + 1)
    if walker.is_ill_conditioned or (stretch.status == OUT_OF_ROOM and n_steps != max_steps):
        return None
    return stretch.ledger[:, 0], stretch.coefs


@kernel
def _downdate(
    gram: Floats, correlations: Floats, z: Floats, y: float, k: float, growth: float,
    standardize: bool, new_gram: Floats, new_correlations: Floats, scales: Floats,
) -> bool:  # fmt: skip
    """Take a row out, and standardise again by `scales`. Return False if it weighs too much."""
    for j in range(len(z)):
        taken = k * (z[j] * z[j])
        if 2 * taken > gram[j, j]:
            return False
        rescales = standardize and gram[j, j] > 0
        scales[j] = 1 / np.sqrt(growth * (gram[j, j] - taken)) if rescales else 1.0
        new_correlations[j] = growth * (correlations[j] - k * z[j] * y) * scales[j]
    for i in range(len(z)):
        for j in range(len(z)):
            new_gram[i, j] = growth * (gram[i, j] - k * (z[i] * z[j])) * (scales[i] * scales[j])
    return True
