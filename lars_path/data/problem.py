"""`prepare`: the one road from a user's arguments to a problem that a solver can take."""

from typing import Any, NamedTuple

import numpy as np

from lars_path.data.conventions import Convention, Units, find_convention
from lars_path.data.dense import DenseDesign, sum_columns
from lars_path.data.design import Design
from lars_path.data.inputs import (
    read_features,
    read_penalty_factor,
    read_vector,
    read_weights,
    refuse_non_finite,
    require_same_index,
)
from lars_path.data.options import read_flag
from lars_path.data.schema import Schema
from lars_path.data.standardise import out_of_range, scale_columns, weigh_rows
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


class Problem(NamedTuple):
    """The design for the solver, and the setup for the path."""

    design: Design
    setup: Setup


class Coded(NamedTuple):
    """Rows of an X that has been read already. It passes for X, as a fold's training rows do."""

    matrix: Any
    schema: Schema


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
) -> Problem:
    """Check the data and the common options, and standardise."""
    habits = find_convention(convention, for_ridge=for_ridge)
    matrix, schema = X if isinstance(X, Coded) else read_features(X, categorical)
    require_same_index(X, y=y, weights=weights)
    response = read_vector(y, "y", matrix.shape[0])
    row_weights = read_weights(weights, matrix.shape[0])
    spec = Specification(
        schema,
        None if row_weights is None else row_weights.copy(),
        *_penalty(read_penalty_factor(penalty_factor, schema), schema, habits),
        read_flag(intercept, "intercept"),
        habits.standardize if standardize is None else read_flag(standardize, "standardize"),
        read_flag(positive, "positive"),
        habits,
    )
    return standardise(matrix, response, spec)


def prepare_again(X: Any, y: Any, spec: Specification) -> Problem:
    """Standardise data as an earlier fit did, for checking that fit."""
    matrix = spec.schema.encode(X)
    require_same_index(X, y=y)
    if spec.weights is not None and len(spec.weights) != matrix.shape[0]:
        raise ValueError(
            f"X has {matrix.shape[0]} rows, but the path was fitted with {len(spec.weights)} "
            "weights. Pass the data that it was fitted to."
        )
    return standardise(matrix, read_vector(y, "y", matrix.shape[0]), spec)


def standardise(matrix: Any, y: Floats, spec: Specification) -> Problem:
    """Make the problem for data that has been read already."""
    rows = weigh_rows(y, spec.weights, spec.intercept)
    by_deviation = spec.convention.scales_by_deviation
    sums = sum_columns(matrix, rows)
    scaling, bad = scale_columns(sums, rows, spec.intercept, spec.standardize, by_deviation)
    if bad >= 0:
        refuse_non_finite(matrix, spec.schema)
        raise ValueError(out_of_range(f"Column {spec.schema.names[bad]!r} of X"))
    if spec.excluded is not None:
        for values in (scaling.multiplier, scaling.squared_norms, scaling.correlations):
            values[spec.excluded] = 0.0

    totals = rows.total_weight, rows.total_squares
    units = spec.convention.units(spec.standardize, *totals)
    centre = scaling.origin + scaling.offset
    setup = Setup(spec, centre, scaling.multiplier, rows.mean, *totals, units)
    return Problem(DenseDesign(matrix, rows, scaling), setup)


def _penalty(
    factors: Floats | None, schema: Schema, convention: Convention
) -> tuple[Floats, Mask | None]:
    """Split the user's factors into finite ones and the columns to exclude."""
    if factors is None:
        return np.ones(schema.n_columns), None
    excluded = np.isinf(factors)
    return np.where(excluded, 1.0, convention.penalty(factors)), excluded
