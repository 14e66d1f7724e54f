"""The document of a model."""

import numpy as np

from lars_path.inputs.schema import Schema
from lars_path.losses.base import Family
from lars_path.paths.least_squares import LeastSquares, Sampling
from lars_path.paths.model import Fit, Model, ModelRecord
from lars_path.paths.structured.model import SignalModel, StructuredModel
from lars_path.runtime.types import Floats
from lars_path.storage.description import (
    per_class,
    read_baseline,
    write_baseline,
    write_family,
    write_inputs,
)
from lars_path.storage.fields import Document, Fields, require_size
from lars_path.storage.structured import read_pieces, write_pieces

_KINDS = {"least_squares": LeastSquares, "structured": StructuredModel, "linear": Model}


def write_model(model: Model) -> Document:
    """Describe a model of any kind."""
    record = model.record
    kind = next(name for name, kind in _KINDS.items() if isinstance(model, kind))
    document = {
        "kind": kind,
        "method": record.title,
        "family": write_family(record.family),
        "inputs": write_inputs(record.schema),
        "lambda": record.fit.lam,
        "df": record.fit.df,
        "deviance": record.fit.deviance,
        "null_deviance": record.null_deviance,
        "has_intercept": record.has_intercept,
        "intercept": record.intercept,
        "coefficients": [] if isinstance(model, SignalModel) else _write_coefficients(record),
    }
    if record.baseline is not None:
        document["baseline_hazard"] = write_baseline(record.baseline)
    if kind == "least_squares":
        document["least_squares"] = _write_sampling(record.details)
    elif kind == "structured":
        document |= write_pieces(record.details)
    return document


def read_model(fields: Fields, schema: Schema, family: Family) -> Model:
    """Undo `write_model`."""
    kind = fields.text("kind", _KINDS)
    coef, deviations = _read_coefficients(fields, schema, family)
    record = ModelRecord(
        title=fields.text("method"),
        schema=schema,
        family=family,
        has_intercept=fields.flag("has_intercept"),
        coef=coef,
        intercept=fields.floats("intercept", per_class(family)),
        fit=Fit(*(fields.number(key, finite=False) for key in ("lambda", "df", "deviance"))),
        null_deviance=fields.number("null_deviance", finite=False),
        deviations=deviations,
        baseline=read_baseline(fields, family),
    )
    if kind == "least_squares":
        if record.fit.deviance < 0:
            fields.refuse("deviance", "is negative")
        sampling = _read_sampling(fields.part("least_squares"), schema.n_columns)
        return LeastSquares(record._replace(details=sampling))
    return read_pieces(fields, record) if kind == "structured" else Model(record)


def _write_coefficients(record: ModelRecord) -> list[Document]:
    """An entry for each column that is used. Its name is for people: a reader goes by position."""
    return [
        {
            "column": j,
            "name": record.schema.name(j),
            "value": record.coef[..., j],
            "standard_deviation": np.nan if record.deviations is None else record.deviations[j],
        }
        for j in record.columns.tolist()
    ]


def _read_coefficients(fields: Fields, schema: Schema, family: Family) -> tuple[Floats, Floats]:
    p, classes, first = schema.n_columns, per_class(family), 0
    require_size(8 * p * family.n_outputs, fields.max_bytes)
    coef, deviations = np.zeros((*classes, p)), np.zeros(p)
    for entry in fields.parts("coefficients"):
        j = entry.count("column", p, first)
        coef[..., j], first = entry.floats("value", classes), j + 1
        deviations[j] = entry.number("standard_deviation", finite=False)
    return coef, deviations


def _write_sampling(sampling: Sampling) -> Document:
    return {
        "n": float(sampling.n),
        "total_weight": sampling.total_weight,
        "has_precision_weights": bool(sampling.has_precisions),
        "columns": sampling.columns,
        "aliased_columns": sampling.aliased,
        "unscaled_variances": sampling.variances[np.append(0, 1 + sampling.columns)],
        "means": sampling.means,
        "cholesky_factor": sampling.triangle,
    }


def _read_sampling(fields: Fields, p: int) -> Sampling:
    columns, variances = fields.columns("columns", p), np.full(1 + p, np.nan)
    k = len(columns)
    in_fit = np.append(0, 1 + columns)
    variances[in_fit] = fields.floats("unscaled_variances", (k + 1,), finite=False)
    if (variances < 0).any():
        fields.refuse("unscaled_variances", "is negative")
    triangle = fields.floats("cholesky_factor", (k, k))
    if np.tril(triangle, -1).any() or not triangle.diagonal().all():
        fields.refuse("cholesky_factor", "should be upper triangular and regular")
    return Sampling(
        n=fields.positive("n"),
        variances=variances,
        aliased=fields.columns("aliased_columns", p),
        columns=columns,
        means=fields.floats("means", (k,)),
        triangle=triangle,
        total_weight=fields.positive("total_weight"),
        has_precisions=fields.flag("has_precision_weights"),
    )
