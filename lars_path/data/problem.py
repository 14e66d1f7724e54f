"""`prepare`: the one road from a user's arguments to a problem that a solver can take."""

from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from lars_path.data.chunks import in_memory
from lars_path.data.conventions import Convention, Units, find_convention
from lars_path.data.design import Design
from lars_path.data.distributed import Stripes, as_wide_array
from lars_path.data.frames import require_same_index
from lars_path.data.inputs import (
    read_features,
    read_penalty_factor,
    read_vector,
    read_weights,
)
from lars_path.data.matching import match_inputs
from lars_path.data.moments import Moments, reduce_to_moments
from lars_path.data.options import read_flag, read_progress
from lars_path.data.scatter import gram_design, scaled_gram, stand_in_sums
from lars_path.data.schema import Schema, refuse_non_finite
from lars_path.data.standardise import (
    LARGEST,
    SMALLEST,
    ColumnSums,
    Rows,
    Scaling,
    ones,
    out_of_range,
    scale_columns,
    weigh_rows,
)
from lars_path.data.storage import Coded, Stored, is_dask
from lars_path.runtime.types import Floats, Mask


class Specification(NamedTuple):
    """What the user asked for, checked: all that defines a problem but the values of X and y."""

    schema: Schema
    weights: Floats | None
    penalty: Floats  # v: finite, and 1 for an excluded column
    excluded: Mask | None
    intercept: bool
    standardize: bool
    positive: bool
    convention: Convention


class Setup(NamedTuple):
    """All that a path keeps of its problem: enough to answer in the user's units.

    A standardised coefficient b is ``b * multiplier`` in the units of X.
    """

    spec: Specification
    centre: Floats
    multiplier: Floats
    response_mean: float
    total_weight: float  # The number of observations, n, when rows are counted by weight.
    total_squares: float
    units: Units
    n_observations: int  # The number of rows that have weight.


class Problem(NamedTuple):
    """The design for the solver, and the setup for the path."""

    design: Design
    setup: Setup


def prepare(
    X: Any,
    y: Any,
    *,
    intercept: bool = True,
    standardize: bool | None = None,
    weights: Any = None,
    penalty_factor: Any = None,
    positive: bool = False,
    categorical: Any = None,
    convention: str = "lars",
    for_ridge: bool = False,
    progress: bool | None = None,
) -> Problem:
    """Check the data and the common options, and standardise."""
    habits, progress = find_convention(convention, for_ridge=for_ridge), read_progress(progress)

    def specify(schema: Schema, row_weights: Floats | None) -> Specification:
        return Specification(
            schema,
            None if row_weights is None else row_weights.copy(),
            *_penalty(read_penalty_factor(penalty_factor, schema), schema, habits),
            read_flag(intercept, "intercept"),
            habits.standardize if standardize is None else read_flag(standardize, "standardize"),
            read_flag(positive, "positive"),
            habits,
        )

    if is_dask(X):
        if wide := as_wide_array(X, categorical):
            X = Coded(*wide)
        else:
            X = reduce_to_moments(X, y, weights, categorical, progress)
            y = weights = categorical = None
    if isinstance(X, Moments):
        _require_alone(X, y=y, weights=weights, categorical=categorical)
        return _standardise_moments(X, specify(X._schema, None))
    matrix, schema = (X.matrix, X.schema) if isinstance(X, Coded) else read_features(X, categorical)
    y, weights = in_memory(y), in_memory(weights)
    require_same_index(X, y=y, weights=weights)
    response = read_vector(y, "y", matrix.shape[0])
    spec = specify(schema, read_weights(weights, matrix.shape[0]))
    design, setup = problem = standardise(matrix, response, spec, progress)
    if isinstance(X, Coded) and X.moments:
        design._gram = scaled_gram(X.moments()._scatter, spec.intercept, setup.multiplier)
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
    scaling = _scale(stored.sum_columns(rows), rows, spec, None if is_remote else matrix)
    count = len(y) if spec.weights is None else int(np.count_nonzero(spec.weights))
    return Problem(stored.design(rows, scaling), _set_up(spec, rows, scaling, count))


def _standardise_moments(moments: Moments, spec: Specification) -> Problem:
    scatter = moments._arranged(spec.schema)
    sums, rows = stand_in_sums(scatter, spec.intercept)
    if rows.total_squares and not SMALLEST <= sqrt(rows.total_squares) <= LARGEST:
        raise ValueError(out_of_range("y"))
    scaling = _scale(sums, rows, spec)
    design = gram_design(scatter, spec.intercept, rows, scaling)
    if spec.convention.name == "glmnet":
        moments._require_yty("convention='glmnet'")
    known = rows if moments._knows_yty else rows._replace(total_squares=np.nan)
    return Problem(design, _set_up(spec, known, scaling, scatter.n_observations))


def _require_alone(moments: Moments, **others: Any) -> None:
    """Refuse arguments that moments have absorbed already, and moments of nothing."""
    for name, value in others.items():
        if value is not None:
            raise TypeError(
                f"{name} cannot be given beside Moments, which stand for all the data. "
                f"Pass {name} to lp.Moments or its update(), and any other options by keyword."
            )
    moments._weighty()


def _scale(sums: ColumnSums, rows: Rows, spec: Specification, matrix: Any = None) -> Scaling:
    by_deviation = spec.convention.scales_by_deviation
    scaling, bad = scale_columns(sums, rows, spec.intercept, spec.standardize, by_deviation)
    if bad >= 0:
        if matrix is not None:
            refuse_non_finite(matrix, spec.schema)
        raise ValueError(out_of_range(f"Column {spec.schema.name(bad)!r} of X"))
    if spec.excluded is not None:
        for values in (scaling.multiplier, scaling.squared_norms, scaling.correlations):
            values[spec.excluded] = 0.0
    return scaling


def _set_up(spec: Specification, rows: Rows, scaling: Scaling, n_observations: int) -> Setup:
    totals = rows.total_weight, rows.total_squares
    units = spec.convention.units(spec.standardize, *totals)
    centre = scaling.origin + scaling.offset
    return Setup(spec, centre, scaling.multiplier, rows.mean, *totals, units, n_observations)


def _penalty(
    factors: Floats | None, schema: Schema, convention: Convention
) -> tuple[Floats, Mask | None]:
    """Split the user's factors into finite ones and the columns to exclude."""
    if factors is None:
        return ones(schema.n_columns), None
    excluded = np.isinf(factors)
    return np.where(excluded, 1.0, convention.penalty(factors)), excluded
