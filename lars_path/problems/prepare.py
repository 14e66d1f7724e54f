"""`prepare`: the one road from a user's arguments to a problem that a solver can take."""

from dataclasses import replace
from typing import Any

import numpy as np

from lars_path.designs.cross_products import scaled_gram
from lars_path.designs.moments import Moments
from lars_path.designs.standardise import ones
from lars_path.inputs.arrays import is_dask, show
from lars_path.inputs.options import read_flag, read_progress
from lars_path.inputs.penalty_factors import read_penalty_factor
from lars_path.inputs.schema import Schema
from lars_path.problems.assemble import standardise, standardise_moments
from lars_path.problems.conventions import Convention, find_convention
from lars_path.problems.data import Data, read_data
from lars_path.problems.records import Problem, Specification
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

    data = read_data(X, y, weights, offset, strata, family, categorical, None, progress)
    schema = data.X.schema
    spec = Specification(
        replace(schema, unseen=()) if baselines else schema,
        data.weights,
        *_penalty(read_penalty_factor(penalty_factor, schema), schema, habits),
        read_flag(intercept, "intercept") and data.family.has_intercept,
        habits.standardize if standardize is None else read_flag(standardize, "standardize"),
        read_flag(positive, "positive"),
        habits,
        read_flag(frequency_weights, "frequency_weights"),
        data.family, data.offset, data.strata, data.lazy,
    )  # fmt: skip
    return _assemble(data, spec, progress)


def prepare_again(X: Any, y: Any, spec: Specification) -> Problem:
    """Standardise data as an earlier fit did, with its family, weights, offset and strata."""
    if X is None:
        raise TypeError("check() needs the data that the path was fitted to. Call check(X, y).")
    schema, (weights, offset, strata) = spec.schema, _vectors_of_fit(X, spec)
    categorical = [schema.input_keys[j] for j, _ in schema.categories]
    data = read_data(X, y, weights, offset, strata, spec.family, categorical or None, schema, False)
    if data.family.classes != spec.family.classes:
        raise ValueError(
            f"y has the classes {show(data.family.classes)}, but the path was fitted to "
            f"{show(spec.family.classes)}. Pass the data that it was fitted to."
        )
    return _assemble(data, spec._replace(weights=data.weights, offset=data.offset), False)


def _vectors_of_fit(X: Any, spec: Specification) -> list[Any]:
    """The weights, offset and strata of a fit, in the form that pairs with this X."""
    vectors = {"weights": spec.weights, "offset": spec.offset, "strata": spec.strata}
    if isinstance(X, Moments):
        return [None] * 3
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
    return list(vectors.values())


def _assemble(data: Data, spec: Specification, progress: bool | None) -> Problem:
    X = data.X
    if isinstance(X, Moments):
        return standardise_moments(X, spec)
    problem = standardise(X.matrix, data.y, spec, progress)
    if X.moments and spec.family.is_gaussian:
        products = X.moments().cross_products(X.schema)
        problem.design.adopt_gram(scaled_gram(products, spec.intercept, problem.setup.multiplier))
    return problem


def _penalty(
    factors: Floats | None, schema: Schema, convention: Convention
) -> tuple[Floats, Mask | None]:
    """Split the user's factors into finite ones and the columns to exclude."""
    if factors is None:
        return ones(schema.n_columns), None
    excluded = np.isinf(factors)
    return np.where(excluded, 1.0, convention.penalty(factors)), excluded
