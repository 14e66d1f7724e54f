"""What every path records of its problem. Nothing that has a value for each row is among it."""

from typing import Any, NamedTuple, get_args

import numpy as np

from lars_path.designs.base import GramDesign
from lars_path.designs.squared_error import SquaredError, squared_error_of
from lars_path.inputs.schema import Schema
from lars_path.losses.base import Family
from lars_path.paths.relaxed import without_observations
from lars_path.problems.conventions import ConventionName, Units, find_convention
from lars_path.problems.records import LazyVectors, Setup, Specification
from lars_path.runtime.types import Indices
from lars_path.storage.fields import Document, Fields


class Common(NamedTuple):
    """The fields that every `Record` begins with."""

    title: str
    setup: Setup
    used: Indices
    stopped_by: str | None


def write_setup(setup: Setup) -> Document:
    """Describe the options of a fit, the size of its data and the scaling of its columns."""
    spec: Any = setup.spec
    vectors = spec.weights, spec.offset, spec.strata, spec.lazy
    return {
        "options": {
            "intercept": spec.intercept,
            "standardize": spec.standardize,
            "positive": spec.positive,
            "frequency_weights": spec.frequency_weights,
            "convention": spec.convention.name,
        },
        "data": {
            "rows": setup.n_observations,
            "n": float(setup.n),
            "total_weight": setup.total_weight,
            "response_mean": setup.response_mean,
            "response_sum_of_squares": setup.total_squares,
            "had_row_values": any(vector is not None for vector in vectors),
        },
        "lambda_units": {"l1": setup.units.l1, "l2": setup.units.l2, "ridge": setup.units.ridge},
        "columns": {
            "centres": setup.centre,
            "multipliers": setup.multiplier,
            "sums_of_squares": setup.variations,
            "penalty_factors": spec.penalty,
            "excluded": np.flatnonzero([] if spec.excluded is None else spec.excluded),
        },
    }


def read_setup(fields: Fields, schema: Schema, family: Family) -> Setup:
    """Undo `write_setup`."""
    options, data, units, columns = map(fields.part, ("options", "data", "lambda_units", "columns"))
    p, convention = schema.n_columns, options.text("convention", get_args(ConventionName))
    excluded = np.isin(np.arange(p), columns.columns("excluded", p))
    spec = Specification(
        schema=schema,
        weights=None,
        penalty=columns.floats("penalty_factors", (p,)),
        excluded=excluded if excluded.any() else None,
        intercept=options.flag("intercept"),
        standardize=options.flag("standardize"),
        positive=options.flag("positive"),
        convention=find_convention(convention, for_ridge=True),
        frequency_weights=options.flag("frequency_weights"),
        family=family,
        lazy=LazyVectors() if data.flag("had_row_values") else None,
    )
    has_spread = columns.has("sums_of_squares")
    return Setup(
        spec=spec,
        centre=columns.floats("centres", (p,)),
        multiplier=columns.floats("multipliers", (p,)),
        response_mean=data.number("response_mean"),
        total_weight=data.positive("total_weight"),
        total_squares=data.number("response_sum_of_squares", finite=False),
        units=Units(*map(units.positive, ("l1", "l2", "ridge"))),
        n_observations=data.count("rows"),
        n=data.positive("n"),
        variations=columns.floats("sums_of_squares", (p,), finite=False) if has_spread else None,
    )


def write_products(loss: SquaredError) -> Document:
    """Describe the inner products of some columns and y: as they are, or else by a factor."""
    if loss.design.has_rows:
        rotated = without_observations(loss)
        return {"form": "factor", "design": rotated.design.columns(), "response": rotated.response}
    return {
        "form": "gram",
        "gram": loss.design.gram(),
        "correlations": loss.correlations,
        "response_sum_of_squares": loss.total_squares,
        "rows": loss.design.n_summed,
    }


def read_products(fields: Fields, width: int) -> SquaredError:
    """Undo `write_products`."""
    if fields.text("form", ["factor", "gram"]) == "factor":
        design = fields.floats("design", (None, width))
        return squared_error_of(design, fields.floats("response", (len(design),)))
    return SquaredError(
        GramDesign(fields.floats("gram", (width, width)), fields.count("rows")),
        None,
        fields.floats("correlations", (width,)),
        fields.number("response_sum_of_squares"),
    )
