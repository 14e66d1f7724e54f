"""The document of a path."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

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
from lars_path.runtime.types import Floats
from lars_path.solvers.homotopy import Knots, Rules
from lars_path.solvers.ridge import Spectrum
from lars_path.storage.curved import read_curved, write_curved
from lars_path.storage.description import write_family, write_inputs
from lars_path.storage.fields import Document, Fields
from lars_path.storage.standardisation import (
    Common,
    read_products,
    read_setup,
    write_products,
    write_setup,
)
from lars_path.storage.structured import read_knots, write_knots


def write_path(path: Path, lambdas: Floats) -> Document:
    """Describe a path of any kind. A curved one is stored at these `lambdas` too."""
    record = path.record
    if isinstance(record, RelaxedRecord):
        return write_path(Path(record.original), lambdas) | {"relaxed": True}
    kind = next((name for name, k in _KINDS.items() if isinstance(record, k.record)), "curved")
    own = write_curved(record, lambdas) if kind == "curved" else _KINDS[kind].write(record)
    return {
        "kind": kind,
        "method": record.title,
        "family": write_family(record.family),
        "inputs": write_inputs(record.setup.spec.schema),
        **write_setup(record.setup),
        "used_columns": record.used,
        "stopped_by": record.stopped_by,
        **own,
    }


def read_path(fields: Fields, schema: Schema, family: Family) -> Path:
    """Undo `write_path`."""
    kind, setup = fields.text("kind", [*_KINDS, "curved"]), read_setup(fields, schema, family)
    used = fields.columns("used_columns", schema.n_columns)
    if kind in ("ridge", "structured") and not np.array_equal(used, np.arange(schema.n_columns)):
        fields.refuse("used_columns", "should list every column")
    common = Common(fields.text("method"), setup, used, fields.optional_text("stopped_by"))
    if kind == "curved":
        return read_curved(fields, common)
    if not family.is_gaussian:
        fields.refuse("family", f"should be Gaussian in a path of the kind {kind!r}")
    return _KINDS[kind].read(fields, common)


def _write_straight(record: LarsRecord) -> Document:
    knots = record.knots
    return {
        "algorithm": record.rules.method,
        "l2": record.rules.l2,
        "rescaling": record.scale,
        "relaxed": False,
        "knots": {
            "lambdas": knots.lambdas,
            "coefficients": knots.coefs,
            "objective_decreases": knots.gains,
            "last_objective": record.last_objective,
        },
        "inner_products": write_products(record.core),
    }


def _read_straight(fields: Fields, common: Common) -> Path:
    (_, setup, used, stopped_by), part = common, fields.part("knots")
    method = fields.text("algorithm", ["lasso", "lar", "stagewise", "stepwise"])
    lambdas = part.lambdas("lambdas", falling=method != "stepwise")
    coefs = part.floats("coefficients", (len(lambdas), len(used)))
    gains = part.floats("objective_decreases", lambdas.shape)
    record = LarsRecord(
        *common,
        rules=Rules(method, setup.spec.positive, fields.number("l2")),
        knots=Knots(lambdas, used, coefs, gains, stopped_by, ill_conditioned=False),
        core=read_products(fields.part("inner_products"), len(used)),
        last_objective=part.number("last_objective", finite=False),
        scale=fields.positive("rescaling"),
    )
    return Path(RelaxedRecord.of(record, record.core) if fields.flag("relaxed") else record)


def _write_ridge(record: RidgeRecord) -> Document:
    """A wide fit holds its directions as combinations of the rows, so they are multiplied out."""
    spectrum = record.spectrum
    rank, p = len(spectrum.values), len(record.used)
    remedy = "Save one model, such as path.best()."
    require_memory(16.0 * rank * p, "Saving this ridge path", remedy)
    linear_part = replace(spectrum, null_coef=np.zeros_like(spectrum.null_coef))
    is_explicit = spectrum.left is None and spectrum.expand is None
    return {
        "decomposition": {
            "singular_values": spectrum.values,
            "projections": spectrum.projections,
            "directions": spectrum.directions if is_explicit else linear_part.combine(np.eye(rank)),
            "least_rss": spectrum.least_rss,
            "null_coefficients": spectrum.combine(np.zeros((1, rank)))[0],
            "unpenalised_columns": np.array(spectrum.unpenalised, np.intp),
        }
    }


def _read_ridge(fields: Fields, common: Common) -> Path:
    part, p = fields.part("decomposition"), len(common.used)
    values = part.floats("singular_values", (None,))
    if (values <= 0).any():
        part.refuse("singular_values", "should be positive")
    spectrum = Spectrum(
        values=values,
        projections=part.floats("projections", values.shape),
        least_rss=part.number("least_rss", finite=False),
        directions=part.floats("directions", (len(values), p)),
        null_coef=part.floats("null_coefficients", (p,)),
        unpenalised=tuple(part.columns("unpenalised_columns", p).tolist()),
    )
    return RidgePath(RidgeRecord(*common, spectrum, None))


def _write_steps(record: DiscreteRecord) -> Document:
    return {
        "steps": {
            "coefficients": record.coefs,
            "sizes": record.counts,
            "rss": record.rss,
            "members": record.members,
        },
        "singular_values": record.singular_values,
        "full_fit": {"rank": record.full[0], "rss": record.full[1]},
        "criterion": {"name": record.guide[0], "sigma2": record.guide[1]},
    }


def _read_steps(fields: Fields, common: Common) -> Path:
    steps, full, guide = map(fields.part, ("steps", "full_fit", "criterion"))
    counts, is_subsets = steps.integers("sizes", (None,)), steps.has("members")
    if not len(counts):
        steps.refuse("sizes", "is empty")
    shape, criterion = (len(counts), len(common.used)), guide.text("name", CRITERIA)
    sigma2: Any = guide.positive("sigma2") if guide.has("sigma2") else None
    record = DiscreteRecord(
        *common,
        coefs=steps.floats("coefficients", shape),
        counts=counts,
        rss=steps.floats("rss", counts.shape, finite=False),
        full=(full.count("rank"), full.number("rss", finite=False)),
        members=steps.mask("members", shape) if is_subsets else None,
        singular_values=None if is_subsets else fields.floats("singular_values", (shape[0] - 1,)),
        guide=(criterion, sigma2),  # type: ignore[arg-type]
    )
    return SubsetPath(record) if is_subsets else ComponentPath(record)


class _Kind(NamedTuple):
    """A kind of path that is stored whole."""

    record: type
    write: Callable[[Any], Document]
    read: Callable[[Fields, Common], Path]


_KINDS = {
    "piecewise_linear": _Kind(LarsRecord, _write_straight, _read_straight),
    "ridge": _Kind(RidgeRecord, _write_ridge, _read_ridge),
    "discrete": _Kind(DiscreteRecord, _write_steps, _read_steps),
    "structured": _Kind(StructuredRecord, write_knots, read_knots),
}
