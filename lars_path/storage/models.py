"""The document of a model."""

import numpy as np

from lars_path.inputs.schema import Schema
from lars_path.losses.base import Family
from lars_path.paths.least_squares import LeastSquares, Sampling
from lars_path.paths.model import Model, ModelRecord
from lars_path.paths.structured.model import SignalModel, StructuredModel
from lars_path.storage.description import read_baseline, write_baseline, write_family, write_inputs
from lars_path.storage.fields import Document, Fields, Layout, require, require_size, write
from lars_path.storage.structured import read_pieces, write_pieces

_KINDS = {"least_squares": LeastSquares, "structured": StructuredModel, "linear": Model}
_MODEL: Layout = {
    "lam": ("lambda", Fields.floats),
    "df": ("df", Fields.floats),
    "deviance": ("deviance", Fields.floats),
    "null_deviance": ("null_deviance", Fields.floats),
    "has_intercept": ("has_intercept", Fields.flag),
    "intercept": ("intercept", Fields.finite, "classes"),
}
_SAMPLING: Layout = {
    "n": ("least_squares.n", Fields.positive),
    "total_weight": ("least_squares.total_weight", Fields.positive),
    "has_precisions": ("least_squares.has_precision_weights", Fields.flag),
    "columns": ("least_squares.columns", Fields.subset, "columns", "fitted"),
    "aliased": ("least_squares.aliased_columns", Fields.subset, "columns"),
    "means": ("least_squares.means", Fields.finite, "fitted"),
    "triangle": ("least_squares.cholesky_factor", Fields.finite, "fitted", "fitted"),
}
_VARIANCES = "least_squares.unscaled_variances"


def write_model(model: Model) -> Document:
    """Describe a model of any kind."""
    record, kind = model.record, next(k for k in _KINDS if isinstance(model, _KINDS[k]))
    document = {"kind": kind, "method": record.title} | write_family(record.family)
    document |= write_inputs(record.schema) | write(_MODEL, record)
    document["coefficients"] = [
        {
            "column": j,
            "name": record.schema.name(j),  # For people: a reader goes by position.
            "value": record.coef[..., j],
            "standard_deviation": np.nan if record.deviations is None else record.deviations[j],
        }
        for j in ([] if isinstance(model, SignalModel) else record.columns.tolist())
    ]
    if kind == "least_squares":
        variances = record.details.variances[np.append(0, 1 + record.details.columns)]
        document |= write(_SAMPLING, record.details) | {_VARIANCES: variances}
    document |= write_baseline(record.baseline)
    return document | write_pieces(record.details) if kind == "structured" else document


def read_model(fields: Fields, schema: Schema, family: Family) -> Model:
    """Undo `write_model`."""
    kind, p = fields.text("kind", _KINDS), schema.n_columns
    require_size(8 * p * family.n_outputs, fields.max_bytes)
    used = fields.subset("coefficients[].column", "columns", "used")
    values = fields.finite("coefficients[].value", "used", "classes").T
    coef, deviations = np.zeros((*values.shape[:-1], p)), np.zeros(p)
    coef[..., used] = values
    deviations[used] = fields.floats("coefficients[].standard_deviation", "used")
    record = ModelRecord(
        fields.text("method"), schema, family, coef=coef, deviations=deviations,
        baseline=read_baseline(fields), **fields.read(_MODEL),
    )  # fmt: skip
    if kind == "least_squares":
        require(not record.deviance < 0, "deviance", "is negative")
        return LeastSquares(record._replace(details=_read_sampling(fields, p)))
    return read_pieces(fields, record) if kind == "structured" else Model(record)


def _read_sampling(fields: Fields, p: int) -> Sampling:
    sampling = Sampling(variances=np.full(1 + p, np.nan), **fields.read(_SAMPLING))
    in_fit, triangle = np.append(0, 1 + sampling.columns), sampling.triangle
    sampling.variances[in_fit] = fields.floats(_VARIANCES, len(in_fit))
    require(not (sampling.variances < 0).any(), _VARIANCES, "is negative")
    is_sound = triangle.diagonal().all() and not np.tril(triangle, -1).any()
    require(is_sound, "least_squares.cholesky_factor", "should be upper triangular and regular")
    return sampling
