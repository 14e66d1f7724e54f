"""The document of a path."""

from dataclasses import replace
from typing import Any

import numpy as np

from lars_path.inputs.schema import Schema
from lars_path.losses.base import Family
from lars_path.paths.base import Path
from lars_path.paths.criteria import CRITERIA
from lars_path.paths.discrete import ComponentPath, DiscreteRecord, SubsetPath
from lars_path.paths.lars import LarsRecord
from lars_path.paths.relaxed import RelaxedRecord
from lars_path.paths.ridge import RidgePath, RidgeRecord
from lars_path.paths.structured.base import StructuredRecord
from lars_path.runtime.memory import require_memory
from lars_path.solvers.homotopy import Knots, Rules
from lars_path.solvers.ridge import Spectrum
from lars_path.storage import description
from lars_path.storage.curved import read_curved, write_curved
from lars_path.storage.fields import Document, Fields, Layout, require, write
from lars_path.storage.structured import read_knots, write_knots

_COMMON: Layout = {
    "title": ("method", Fields.text),
    "used": ("used_columns", Fields.subset, "columns", "used"),
    "stopped_by": ("stopped_by?", Fields.text),
}
_RULES: Layout = {
    "method": ("algorithm", Fields.text, ["lasso", "lar", "stagewise", "stepwise"]),
    "l2": ("l2", Fields.finite),
}
_KNOTS: Layout = {
    "coefs": ("knots.coefficients", Fields.finite, "knots", "used"),
    "gains": ("knots.objective_decreases", Fields.finite, "knots"),
}
_LARS: Layout = {
    "scale": ("rescaling", Fields.positive),
    "last_objective": ("knots.last_objective", Fields.floats),
}
_SPECTRUM: Layout = {
    "values": ("decomposition.singular_values", Fields.positive, "rank"),
    "projections": ("decomposition.projections", Fields.finite, "rank"),
    "directions": ("decomposition.directions", Fields.finite, "rank", "used"),
    "least_rss": ("decomposition.least_rss", Fields.floats),
    "null_coef": ("decomposition.null_coefficients", Fields.finite, "used"),
}
_UNPENALISED = "decomposition.unpenalised_columns"
_STEPS: Layout = {
    "counts": ("steps.sizes", Fields.integers, "steps"),
    "coefs": ("steps.coefficients", Fields.finite, "steps", "used"),
    "rss": ("steps.rss", Fields.floats, "steps"),
    "members": ("steps.members?", Fields.mask, "steps", "used"),
}


def write_path(path: Path, lambdas: Any) -> Document:
    """Describe a path of any kind. A curved one is stored at these `lambdas` too."""
    record, is_relaxed = path.record, isinstance(path.record, RelaxedRecord)
    match record := record.original if is_relaxed else record:
        case LarsRecord():
            kind, own = "piecewise_linear", _write_lars(record) | {"relaxed": is_relaxed}
        case RidgeRecord():
            kind, own = "ridge", _write_ridge(record.spectrum, len(record.used))
        case DiscreteRecord():
            kind, own = "discrete", _write_steps(record)
        case StructuredRecord():
            kind, own = "structured", write_knots(record)
        case _:
            kind, own = "curved", write_curved(path, lambdas)
    document = {"kind": kind} | write(_COMMON, record) | description.write_family(record.family)
    return (
        document
        | description.write_inputs(record.schema)
        | description.write_setup(record.setup)
        | own
    )


def read_path(fields: Fields, schema: Schema, family: Family) -> Path:
    """Undo `write_path`."""
    kind = fields.text("kind", _READERS)
    common: Document = dict(
        fields.read(_COMMON), setup=description.read_setup(fields, schema, family)
    )
    if kind in ("ridge", "structured"):
        is_all = np.array_equal(common["used"], np.arange(schema.n_columns))
        require(is_all, "used_columns", "should list every column")
    require(kind == "curved" or family.is_gaussian, "family", f"should be Gaussian for {kind!r}")
    return _READERS[kind](fields, common)


def _write_lars(record: LarsRecord) -> Document:
    document = write(_RULES, record.rules) | write(_LARS, record) | write(_KNOTS, record.knots)
    return (
        document | {"knots.lambdas": record.knots.lambdas} | description.write_products(record.core)
    )


def _read_lars(fields: Fields, common: Document) -> Path:
    rules = Rules(positive=common["setup"].spec.positive, **fields.read(_RULES))
    lambdas = fields.lambdas("knots.lambdas", "knots", 1 if rules.method == "stepwise" else None)
    knots = Knots(
        lambdas, common["used"], stopped_by=common["stopped_by"], ill_conditioned=False,
        **fields.read(_KNOTS),
    )  # fmt: skip
    core = description.read_products(fields)
    record = LarsRecord(**common, rules=rules, knots=knots, core=core, **fields.read(_LARS))
    return Path(RelaxedRecord.of(record, core) if fields.flag("relaxed") else record)


def _write_ridge(spectrum: Spectrum, p: int) -> Document:
    """A wide fit holds its directions as combinations of the rows, so they are multiplied out."""
    rank, remedy = len(spectrum.values), "Save one model, such as path.best()."
    require_memory(16.0 * rank * p, "Saving this ridge path", remedy)
    directions, (null_coef,) = spectrum.directions, spectrum.combine(np.zeros((1, rank)))
    if spectrum.left is not None or spectrum.expand is not None:
        directions = replace(spectrum, null_coef=0 * spectrum.null_coef).combine(np.eye(rank))
    document = write(_SPECTRUM, replace(spectrum, directions=directions, null_coef=null_coef))
    return document | {_UNPENALISED: np.array(spectrum.unpenalised, np.intp)}


def _read_ridge(fields: Fields, common: Document) -> Path:
    unpenalised = tuple(fields.subset(_UNPENALISED, "columns").tolist())
    spectrum = Spectrum(unpenalised=unpenalised, **fields.read(_SPECTRUM))
    return RidgePath(RidgeRecord(**common, spectrum=spectrum, rows=None))


def _write_steps(record: DiscreteRecord) -> Document:
    return write(_STEPS, record) | {
        "singular_values": record.singular_values,
        "full_fit": {"rank": record.full[0], "rss": record.full[1]},
        "criterion": {"name": record.guide[0], "sigma2": record.guide[1]},
    }


def _read_steps(fields: Fields, common: Document) -> Path:
    own, sigma2 = fields.read(_STEPS), fields.optional(Fields.positive, "criterion.sigma2")
    require(len(own["counts"]), "steps.sizes", "is empty")
    own["full"] = fields.integers("full_fit.rank"), fields.floats("full_fit.rss")
    own["guide"] = fields.text("criterion.name", CRITERIA), sigma2
    if own["members"] is not None:
        return SubsetPath(DiscreteRecord(**common, **own))
    values = fields.finite("singular_values", len(own["counts"]) - 1)
    return ComponentPath(DiscreteRecord(**common, **own, singular_values=values))


_READERS = {
    "piecewise_linear": _read_lars,
    "ridge": _read_ridge,
    "discrete": _read_steps,
    "structured": read_knots,
    "curved": read_curved,
}
