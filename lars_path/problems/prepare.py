"""`prepare`: the one road from a user's arguments to a problem that a solver can take."""

from dataclasses import replace
from math import sqrt
from typing import Any

import numpy as np

from lars_path.designs.cross_products import scaled_gram, squared_error_from, stand_in_sums
from lars_path.designs.distributed import Stripes, as_wide_array
from lars_path.designs.moments import Moments, reduce_to_moments
from lars_path.designs.squared_error import SquaredError
from lars_path.designs.standardise import ColumnSums, Rows, Scaling, ones, scale_columns, weigh_rows
from lars_path.designs.storage import Stored
from lars_path.inputs.arrays import LARGEST, SMALLEST, is_dask, out_of_range
from lars_path.inputs.chunks import in_memory
from lars_path.inputs.features import Coded, read_features
from lars_path.inputs.matching import match_inputs
from lars_path.inputs.options import read_flag, read_progress
from lars_path.inputs.penalty_factors import read_penalty_factor
from lars_path.inputs.schema import Schema, refuse_non_finite
from lars_path.inputs.tables import require_same_index
from lars_path.inputs.vectors import read_vector, read_weights
from lars_path.problems.conventions import Convention, find_convention
from lars_path.problems.records import Problem, Setup, Specification
from lars_path.runtime.types import Floats, Mask


def prepare(
    X: Any,
    y: Any,
    *,
    intercept: bool = True,
    standardize: bool | None = None,
    weights: Any = None,
    frequency_weights: bool = False,
    penalty_factor: Any = None,
    positive: bool = False,
    categorical: Any = None,
    convention: str = "lars",
    for_ridge: bool = False,
    baselines: bool = False,
    progress: bool | None = None,
) -> Problem:
    """Check the data and the common options, and standardise.

    A fit with `baselines` measures each level from a first one, so it cannot predict for a level
    that no row had. To a penalised fit, such a level contributes 0.
    """
    habits, progress = find_convention(convention, for_ridge=for_ridge), read_progress(progress)

    def specify(schema: Schema, row_weights: Floats | None) -> Specification:
        return Specification(
            replace(schema, unseen=()) if baselines else schema,
            None if row_weights is None else row_weights.copy(),
            *_penalty(read_penalty_factor(penalty_factor, schema), schema, habits),
            read_flag(intercept, "intercept"),
            habits.standardize if standardize is None else read_flag(standardize, "standardize"),
            read_flag(positive, "positive"),
            habits,
            read_flag(frequency_weights, "frequency_weights"),
        )

    if is_dask(X):
        if wide := as_wide_array(X, categorical):
            X = Coded(*wide)
        else:
            X = reduce_to_moments(X, y, weights, categorical, progress)
            y = weights = categorical = None
    if isinstance(X, Moments):
        _require_alone(X, y=y, weights=weights, categorical=categorical)
        return _standardise_moments(X, specify(X.schema, None))
    matrix, schema = (X.matrix, X.schema) if isinstance(X, Coded) else read_features(X, categorical)
    y, weights = in_memory(y), in_memory(weights)
    require_same_index(X, y=y, weights=weights)
    response = read_vector(y, "y", matrix.shape[0])
    spec = specify(schema, read_weights(weights, matrix.shape[0]))
    design, _, setup = problem = standardise(matrix, response, spec, progress)
    if isinstance(X, Coded) and X.moments:
        design.adopt_gram(
            scaled_gram(X.moments().cross_products(schema), spec.intercept, setup.multiplier)
        )
    return problem


def prepare_again(X: Any, y: Any, spec: Specification) -> Problem:
    """Standardise data as an earlier fit did, for checking that fit."""
    if X is None:
        raise TypeError("check() needs the data that the path was fitted to. Call check(X, y).")
    matrix = None
    if is_dask(X):
        schema = spec.schema
        categorical = [(schema.labels or range(schema.n_inputs))[j] for j, _ in schema.categories]
        if wide := as_wide_array(X, categorical or None):
            order = np.argsort(match_inputs(wide[1], schema))
            matrix = wide[0] if (np.diff(order) > 0).all() else wide[0][:, order]
        else:
            X, y = reduce_to_moments(X, y, spec.weights, categorical or None, None), None
    if isinstance(X, Moments):
        _require_alone(X, y=y)
        return _standardise_moments(X, spec)
    matrix, y = spec.schema.encode(X) if matrix is None else matrix, in_memory(y)
    require_same_index(X, y=y)
    if spec.weights is not None and len(spec.weights) != matrix.shape[0]:
        raise ValueError(
            f"X has {matrix.shape[0]} rows, but the path was fitted with {len(spec.weights)} "
            "weights. Pass the data that it was fitted to."
        )
    return standardise(matrix, read_vector(y, "y", matrix.shape[0]), spec)


def standardise(
    matrix: Any, y: Floats, spec: Specification, progress: bool | None = False
) -> Problem:
    """Make the problem for data that has been read already."""
    rows = weigh_rows(y, spec.weights, spec.intercept)
    is_remote = is_dask(matrix)
    stored = Stripes(matrix, spec.schema, progress) if is_remote else Stored(matrix, progress)
    scaling, correlations = _scale(
        stored.sum_columns(rows), rows, spec, None if is_remote else matrix
    )
    count = len(y) if spec.weights is None else int(np.count_nonzero(spec.weights))
    design = stored.design(rows.root_weights, scaling)
    loss = SquaredError(design, rows.response, correlations, rows.total_squares)
    return Problem(design, loss, _set_up(spec, rows, scaling, count, count))


def _standardise_moments(moments: Moments, spec: Specification) -> Problem:
    scatter = moments.cross_products(spec.schema)
    sums, rows = stand_in_sums(scatter, spec.intercept)
    if rows.total_squares and not SMALLEST <= sqrt(rows.total_squares) <= LARGEST:
        raise ValueError(out_of_range("y"))
    scaling, correlations = _scale(sums, rows, spec)
    loss = squared_error_from(
        scatter, spec.intercept, scaling.multiplier, correlations, rows.total_squares
    )
    if spec.convention.name == "glmnet":
        moments.require_yty("convention='glmnet'")
    known = rows if moments.knows_yty else rows._replace(total_squares=np.nan)
    return Problem(
        loss.design, loss, _set_up(spec, known, scaling, scatter.n_observations, moments.n)
    )


def _require_alone(moments: Moments, **others: Any) -> None:
    """Refuse arguments that moments have absorbed already, and moments of nothing."""
    for name, value in others.items():
        if value is not None:
            raise TypeError(
                f"{name} cannot be given beside Moments, which stand for all the data. "
                f"Pass {name} to lp.Moments or its update(), and any other options by keyword."
            )
    moments.require_weight()


def _scale(
    sums: ColumnSums, rows: Rows, spec: Specification, matrix: Any = None
) -> tuple[Scaling, Floats]:
    by_deviation = spec.convention.scales_by_deviation
    scaling, correlations, bad = scale_columns(
        sums, rows, spec.intercept, spec.standardize, by_deviation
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
    spec: Specification, rows: Rows, scaling: Scaling, n_observations: int, n: float
) -> Setup:
    totals = rows.total_weight, rows.total_squares
    units = spec.convention.units(spec.standardize, *totals)
    centre = scaling.origin + scaling.offset
    n = rows.total_weight if spec.frequency_weights else n
    return Setup(spec, centre, scaling.multiplier, rows.mean, *totals, units, n_observations, n)


def _penalty(
    factors: Floats | None, schema: Schema, convention: Convention
) -> tuple[Floats, Mask | None]:
    """Split the user's factors into finite ones and the columns to exclude."""
    if factors is None:
        return ones(schema.n_columns), None
    excluded = np.isinf(factors)
    return np.where(excluded, 1.0, convention.penalty(factors)), excluded
