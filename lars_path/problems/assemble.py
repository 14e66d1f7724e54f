"""Standardise data that has been read, and assemble the problem."""

from math import sqrt
from typing import Any

import numpy as np

from lars_path.designs.cross_products import squared_error_from, stand_in_sums
from lars_path.designs.distributed import store_on_workers
from lars_path.designs.moments import Moments
from lars_path.designs.squared_error import SquaredError
from lars_path.designs.standardise import ColumnSums, Rows, Scaling, scale_columns, weigh_rows
from lars_path.designs.storage import Stored
from lars_path.inputs.arrays import LARGEST, SMALLEST, is_dask, out_of_range
from lars_path.inputs.schema import refuse_non_finite
from lars_path.problems.records import Problem, Setup, Specification
from lars_path.runtime.types import Floats


def standardise(matrix: Any, y: Any, spec: Specification, progress: bool | None = False) -> Problem:
    """Make the problem of coded rows. y is the response less any offset, or a likelihood."""
    is_gaussian, n_rows = spec.family.is_gaussian, matrix.shape[0]
    rows = weigh_rows(y if is_gaussian else np.zeros(n_rows), spec.weights, spec.is_centred)
    stored: Any
    if is_remote := is_dask(matrix):
        stored = store_on_workers(matrix, spec.schema, progress)
    else:
        stored = Stored(matrix, progress)
    sums = stored.sum_columns(rows)
    scaling, correlations = _scale(sums, rows, spec, None if is_remote else matrix)
    design = stored.design(rows.root_weights, scaling)
    if is_gaussian:
        loss = SquaredError(design, rows.response, correlations, rows.total_squares)
    else:
        loss, rows = y, rows._replace(total_squares=np.nan)
    count = n_rows if spec.weights is None else int(np.count_nonzero(spec.weights))
    n = rows.total_weight if not is_gaussian and _has_trials(spec, y) else count
    return Problem(design, loss, _set_up(spec, rows, sums, scaling, count, n))


def _has_trials(spec: Specification, y: Any) -> bool:
    """The weights of binomial proportions are numbers of trials, and so count observations."""
    return spec.family.name == "binomial" and bool((y.y % 1).any())


def standardise_moments(moments: Moments, spec: Specification) -> Problem:
    """Make the problem of rows that are known by their moments."""
    summary = moments.cross_products(spec.schema)
    sums, rows = stand_in_sums(summary, spec.intercept)
    if rows.total_squares and not SMALLEST <= sqrt(rows.total_squares) <= LARGEST:
        raise ValueError(out_of_range("y"))
    scaling, correlations = _scale(sums, rows, spec)
    loss = squared_error_from(
        summary, spec.intercept, scaling.multiplier, correlations, rows.total_squares
    )
    if spec.convention.name == "glmnet":
        moments.require_yty("convention='glmnet'")
    known = rows if moments.knows_yty else rows._replace(total_squares=np.nan)
    setup = _set_up(spec, known, sums, scaling, summary.n_observations, moments.n)
    return Problem(loss.design, loss, setup)


def _scale(
    sums: ColumnSums, rows: Rows, spec: Specification, matrix: Any = None
) -> tuple[Scaling, Floats]:
    by_deviation = spec.convention.scales_by_deviation
    scaling, correlations, bad = scale_columns(
        sums, rows, spec.is_centred, spec.standardize, by_deviation, spec.schema.is_single
    )
    if bad >= 0:
        if matrix is not None:
            refuse_non_finite(matrix, spec.schema)
        raise ValueError(out_of_range(f"Column {spec.schema.name(bad)!r} of X"))
    if spec.excluded is not None:
        for values in (scaling.multiplier, scaling.squared_norms, correlations):
            values[spec.excluded] = 0.0
    return scaling, correlations


def _set_up(
    spec: Specification,
    rows: Rows,
    sums: ColumnSums,
    scaling: Scaling,
    n_observations: int,
    n: float,
) -> Setup:
    totals = rows.total_weight, rows.total_squares
    # Only a Gaussian y is ever scaled, so any other counts as having unit variance.
    squares = rows.total_squares if spec.family.is_gaussian else rows.total_weight
    units = spec.convention.units(spec.standardize, rows.total_weight, squares)
    centre = scaling.origin + scaling.offset
    n = rows.total_weight if spec.frequency_weights else n
    variations = sums.squares - sums.total * (sums.total / rows.total_weight)
    return Setup(
        spec, centre, scaling.multiplier, rows.mean, *totals, units, n_observations, n, variations
    )
