"""What several kinds of result record of their problem. Nothing here has a value for each row."""

from typing import get_args

import numpy as np

from lars_path.designs.base import GramDesign
from lars_path.designs.squared_error import SquaredError, squared_error_of
from lars_path.inputs.schema import Schema
from lars_path.losses.base import Family, Loss
from lars_path.losses.cox import Baseline, Cox
from lars_path.losses.glm import Tweedie
from lars_path.losses.reading import LOSSES, is_built_in
from lars_path.paths.relaxed import without_observations
from lars_path.problems.conventions import ConventionName, Units, find_convention
from lars_path.problems.records import LazyVectors, Setup, Specification
from lars_path.storage.fields import (
    Document,
    Fields,
    Layout,
    UnreadableError,
    require,
    require_size,
    write,
)
from lars_path.storage.labels import decode_labels, read_labels, write_labels


def write_inputs(schema: Schema) -> Document:
    """Describe the columns of X."""
    unseen = dict(schema.unseen)
    return {
        "inputs.count": schema.n_inputs,
        "inputs.labels": write_labels(schema.labels),
        "inputs.categorical": [
            {"input": j, "levels": write_labels(levels), "unseen": write_labels(unseen.get(j, ()))}
            for j, levels in schema.categories
        ],
    }


def read_inputs(fields: Fields) -> Schema:
    """Undo `write_inputs`, and name the axis "columns"."""
    count, each = fields.integers("inputs.count", at_least=1), "inputs.categorical[]."
    require_size(8 * count, fields.max_bytes)
    labels = read_labels(fields, "inputs.labels", distinct=False)  # 1 and 1.0 differ as names.
    is_sound = labels is None or len(labels) == len(set(map(str, labels))) == count
    require(is_sound, "inputs.labels", f"should hold {count} different labels")
    places = fields.integers(each + "input", None, below=count).tolist()
    require(all(np.diff(places) > 0), each + "input", "should rise")
    levels, unseen = (
        [(j, decode_labels(key, some)) for j, some in zip(places, fields.value(key), strict=True)]
        for key in (each + "levels", each + "unseen")
    )
    require(all(some for _, some in levels), each + "levels", "is empty")
    schema = Schema(count, labels, tuple(levels), tuple((j, some) for j, some in unseen if some))
    fields.sizes["columns"] = schema.n_columns
    return schema


def write_family(family: Family) -> Document:
    """Describe a family. Of a user's loss there is only its name."""
    loss = family.loss
    own: Document = {"name": loss.name}
    if not is_built_in(loss):
        own = {"name": "custom", "loss": loss.name}
    elif isinstance(loss, Cox):
        own["ties"] = loss.ties
    elif isinstance(loss, Tweedie) and loss.name == "tweedie":
        own["power"] = float(loss.power)
    own |= {"classes": write_labels(family.classes), "strata": write_labels(family.strata)}
    return {"family": own | {"has_offset": family.has_offset}}


def read_family(fields: Fields, own: Loss | None) -> Family:
    """Undo `write_family`, with the user's `own` loss if it had one, and name its axes."""
    name = fields.text("family.name", [*LOSSES, "tweedie", "custom"])
    classes, strata = read_labels(fields, "family.classes"), read_labels(fields, "family.strata")
    count = len(classes or ())
    expected = {"binomial": 2, "multinomial": max(count, 2), "custom": count}.get(name, 0)
    require(count == expected, "family.classes", f"has {count} labels, and should have {expected}")
    outputs, loss = count if name == "multinomial" else 1, _read_loss(fields, name, own)
    fields.sizes |= {"classes": outputs, "strata": len(strata or [None])}
    return Family(loss, classes, outputs, fields.flag("family.has_offset"), strata)


def _read_loss(fields: Fields, name: str, own: Loss | None) -> Loss:
    if name == "custom":
        wanted = fields.text("family.loss")
        if own is None or own.name != wanted:
            raise UnreadableError(
                f"was fitted with your own loss {wanted}{f', not {own.name}' if own else ''}, and "
                f"no file holds code. Pass it again, as in lp.load(file, family={wanted}())."
            )
        return own
    if own is not None:
        raise UnreadableError(f"holds its own family, {name}. Leave family= out.")
    if name == "tweedie":
        power = fields.floats("family.power")
        require(1 <= power <= 2, "family.power", "should be from 1 to 2")
        return Tweedie(power)
    return Cox(fields.text("family.ties", ["efron", "breslow"])) if name == "cox" else LOSSES[name]


def write_baseline(baseline: Baseline | None) -> Document:
    """Describe any baseline hazard, or several that share their times."""
    return {} if baseline is None else write(_baseline(), baseline)


def read_baseline(fields: Fields, *leading: str) -> Baseline | None:
    """Undo `write_baseline`, which a Cox model must have. A `leading` axis counts several."""
    if fields.value("family.name") != "cox":
        return None
    baseline = Baseline(**fields.read(_baseline(*leading)))
    moves, fault = np.diff(baseline.strata), "should rise within each stratum, and the strata too"
    is_later = np.where(moves, moves, np.diff(baseline.times)) > 0
    require(is_later.all(), "baseline_hazard.times", fault)
    return baseline


def _baseline(*leading: str) -> Layout:
    logs = "log_cumulative_hazard"
    return {
        "strata": ("baseline_hazard.strata", Fields.indices, "strata", "times"),
        "times": ("baseline_hazard.times", Fields.finite, "times"),
        logs: (f"baseline_hazard.{logs}", Fields.finite, *leading, "times"),
    }


_OPTIONS: Layout = {
    "intercept": ("options.intercept", Fields.flag),
    "standardize": ("options.standardize", Fields.flag),
    "positive": ("options.positive", Fields.flag),
    "frequency_weights": ("options.frequency_weights", Fields.flag),
    "penalty": ("columns.penalty_factors", Fields.finite, "columns"),
}
_SETUP: Layout = {
    "n_observations": ("data.rows", Fields.integers),
    "n": ("data.n", Fields.positive),
    "total_weight": ("data.total_weight", Fields.positive),
    "response_mean": ("data.response_mean", Fields.finite),
    "total_squares": ("data.response_sum_of_squares", Fields.floats),
    "centre": ("columns.centres", Fields.finite, "columns"),
    "multiplier": ("columns.multipliers", Fields.finite, "columns"),
    "variations": ("columns.sums_of_squares?", Fields.floats, "columns"),
}
_UNITS: Layout = {name: (f"lambda_units.{name}", Fields.positive) for name in ("l1", "l2", "ridge")}


def write_setup(setup: Setup) -> Document:
    """Describe the options of a fit, the size of its data and the scaling of its columns."""
    spec = setup.spec
    vectors = spec.weights, spec.offset, spec.strata, spec.lazy
    rest = {
        "options.convention": spec.convention.name,
        "data.had_row_values": any(vector is not None for vector in vectors),
        "columns.excluded": np.flatnonzero([] if spec.excluded is None else spec.excluded),
    }
    return write(_OPTIONS, spec) | write(_SETUP, setup) | write(_UNITS, setup.units) | rest


def read_setup(fields: Fields, schema: Schema, family: Family) -> Setup:
    """Undo `write_setup`."""
    excluded = np.isin(np.arange(schema.n_columns), fields.subset("columns.excluded", "columns"))
    convention = fields.text("options.convention", get_args(ConventionName))
    spec = Specification(
        schema=schema,
        family=family,
        weights=None,
        excluded=excluded if excluded.any() else None,
        convention=find_convention(convention, for_ridge=True),
        lazy=LazyVectors() if fields.flag("data.had_row_values") else None,
        **fields.read(_OPTIONS),
    )
    return Setup(spec=spec, units=Units(**fields.read(_UNITS)), **fields.read(_SETUP))


def write_products(loss: SquaredError) -> Document:
    """Describe the inner products of some columns and y: as they are, or else by a factor."""
    own: Document
    if loss.design.has_rows:
        rotated = without_observations(loss)
        own = {"form": "factor", "design": rotated.design.columns(), "response": rotated.response}
    else:
        own = {"form": "gram", "gram": loss.design.gram(), "correlations": loss.correlations}
        own |= {"response_sum_of_squares": loss.total_squares, "rows": loss.design.n_summed}
    return {"inner_products": own}


def read_products(fields: Fields) -> SquaredError:
    """Undo `write_products`, for the used columns."""
    key = "inner_products."
    if fields.text(key + "form", ["factor", "gram"]) == "factor":
        design = fields.finite(key + "design", "factor", "used")
        return squared_error_of(design, fields.finite(key + "response", "factor"))
    return SquaredError(
        GramDesign(fields.finite(key + "gram", "used", "used"), fields.integers(key + "rows")),
        None,
        fields.finite(key + "correlations", "used"),
        fields.finite(key + "response_sum_of_squares"),
    )
