"""`prepare`: the one road from a user's arguments to a problem that a solver can take."""

from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from lars_path.designs.cross_products import moment_design, scaled_gram, stand_in_sums
from lars_path.designs.moments import Moments
from lars_path.designs.squared_error import SquaredError
from lars_path.designs.standardise import (
    ColumnSums,
    Rows,
    Scaling,
    ones,
    refuse_column,
    scale_columns,
    weigh_rows,
)
from lars_path.designs.storage import choose_design
from lars_path.inputs.arrays import is_dask, require_in_range, show
from lars_path.inputs.features import Coded
from lars_path.inputs.options import read_flag, read_progress
from lars_path.inputs.penalty_factors import read_penalty_factor
from lars_path.problems.conventions import find_convention
from lars_path.problems.data import read_data
from lars_path.problems.records import Problem, Setup, Specification
from lars_path.runtime.types import Floats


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
    family: Any = "gaussian",
    offset: Any = None,
    strata: Any = None,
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
    vectors = {"y": y, "weights": weights, "offset": offset, "strata": strata}
    data = read_data(X, vectors, family, categorical, progress)
    schema = replace(data.X.schema, unseen=()) if baselines else data.X.schema
    if penalty_factor is None:
        penalty, excluded = ones(schema.n_columns), None
    else:
        penalty, excluded = habits.penalty(read_penalty_factor(penalty_factor, schema))
    spec = Specification(
        schema, data.weights, penalty, excluded,
        read_flag(intercept, "intercept") and data.family.has_intercept,
        habits.standardize if standardize is None else read_flag(standardize, "standardize"),
        read_flag(positive, "positive"),
        habits,
        read_flag(frequency_weights, "frequency_weights"),
        data.family, data.offset, data.strata, data.lazy,
    )  # fmt: skip
    return standardise(data.X, data.y, spec, progress)


def standardise(
    X: Coded | Moments, y: Any, spec: Specification, progress: bool | None = False
) -> Problem:
    """Make the problem of data that has been read. y is less any offset, or is a likelihood."""
    if isinstance(X, Moments):
        return _standardise_moments(X, spec)
    is_gaussian, (kind, matrix) = spec.family.is_gaussian, choose_design(X.matrix)
    rows = weigh_rows(y if is_gaussian else np.zeros(len(y)), spec.weights, spec.is_centred)
    sums = kind.sum_columns(matrix, rows, progress)
    count = len(y) if spec.weights is None else int(np.count_nonzero(spec.weights))
    scaling, correlations, setup = _set_up(sums, rows, spec, count, matrix)
    design = kind(matrix, rows.root_weights, scaling, progress)
    if not is_gaussian:
        # The weights of binomial proportions are numbers of trials, and so count observations.
        n = rows.total_weight if y.weights_are_trials else setup.n
        return Problem(design, y, setup._replace(total_squares=np.nan, n=n))
    if X.moments:
        products = X.moments().cross_products(X.schema)
        design.adopt_gram(scaled_gram(products, spec.intercept, scaling.multiplier))
    loss = SquaredError(design, rows.response, correlations, rows.total_squares)
    return Problem(design, loss, setup)


def _standardise_moments(moments: Moments, spec: Specification) -> Problem:
    summary = moments.cross_products(spec.schema)
    sums, rows = stand_in_sums(summary, spec.intercept)
    if rows.total_squares:
        require_in_range(np.sqrt(rows.total_squares), "y")
    if spec.convention.name == "glmnet":
        moments.require_yty("convention='glmnet'")
    scaling, correlations, setup = _set_up(sums, rows, spec, summary.n)
    design = moment_design(summary, spec.intercept, scaling.multiplier)
    loss = SquaredError(design, None, correlations, rows.total_squares)
    setup = setup if summary.knows_yty else setup._replace(total_squares=np.nan)
    return Problem(design, loss, setup)


def _set_up(
    sums: ColumnSums, rows: Rows, spec: Specification, n: float, matrix: Any = None
) -> tuple[Scaling, Floats, Setup]:
    """Return the scaling of n rows, Z'y, and what takes answers back to the user's units."""
    by_deviation, weight = spec.convention.scales_by_deviation, rows.total_weight
    scaling, correlations, variations, bad = scale_columns(
        sums, rows, spec.is_centred, spec.standardize, by_deviation, spec.schema.is_single
    )
    if bad >= 0:
        refuse_column(matrix, bad, spec.schema.name(bad))
    if spec.excluded is not None:
        for values in (scaling.multiplier, scaling.squared_norms, correlations):
            values[spec.excluded] = 0.0
    # Only a Gaussian y is ever scaled, so any other counts as having unit variance.
    squares = rows.total_squares if spec.family.is_gaussian else weight
    setup = Setup(
        spec, scaling.origin + scaling.offset, scaling.multiplier,
        rows.mean, weight, rows.total_squares,
        spec.convention.units(spec.standardize, weight, squares),
        ceil(n), weight if spec.frequency_weights else n, variations,
    )  # fmt: skip
    return scaling, correlations, setup


def prepare_again(X: Any, y: Any, spec: Specification) -> Problem:
    """Standardise data as an earlier fit did, with its family, weights, offset and strata."""
    if X is None:
        raise TypeError("check() needs the data that the path was fitted to. Call check(X, y).")
    schema, vectors = spec.schema, {"y": y} | _vectors_of_fit(X, spec)
    categorical = [schema.input_keys[j] for j, _ in schema.categories]
    data = read_data(X, vectors, spec.family, categorical or None, False, schema)
    if data.family.classes != spec.family.classes:
        raise ValueError(
            f"y has the classes {show(data.family.classes)}, but the path was fitted to "
            f"{show(spec.family.classes)}. Pass the data that it was fitted to."
        )
    return standardise(data.X, data.y, spec._replace(weights=data.weights, offset=data.offset))


def _vectors_of_fit(X: Any, spec: Specification) -> dict[str, Any]:
    """The weights, offset and strata of a fit, in the form that pairs with this X."""
    vectors = {"weights": spec.weights, "offset": spec.offset, "strata": spec.strata}
    if isinstance(X, Moments):
        return dict.fromkeys(vectors)
    has_any = any(values is not None for values in vectors.values())
    if spec.lazy is not None and (is_dask(X) or not has_any):
        if not (spec.lazy or has_any):
            raise ValueError(
                "check() needs the weights or offset of the fit, which a saved path and a pickle "
                "of a fit to Dask data leave out. Check the original path or, for squared error, "
                "pass lp.Moments(X, y - offset, weights=weights)."
            )
        vectors |= spec.lazy
    n_rows = np.nan if is_dask(X) else getattr(X, "shape", [np.nan])[0]
    for name, values in vectors.items():
        if isinstance(values, np.ndarray) and abs(len(values) - n_rows) > 0:
            raise ValueError(
                f"X has {n_rows} rows, but the path was fitted with {len(values)} "
                f"{name.replace('offset', 'offsets')}. Pass the data that it was fitted to."
            )
    return vectors
