"""A curved path in a file: its solutions at some lambdas, since the rest need the data."""

from contextlib import suppress
from typing import Any

import numpy as np

from lars_path.losses.cox import Cox
from lars_path.paths.base import Path
from lars_path.paths.criteria import CRITERIA
from lars_path.paths.group_lasso import GroupLassoPath
from lars_path.paths.prediction import nonzero_columns
from lars_path.paths.record import Record, Wording
from lars_path.paths.sampled import LARGEST, NamedGroups, SampledRecord, Solved
from lars_path.paths.sampled_structured import SampledSignalRecord, SampledStructuredRecord
from lars_path.paths.structured.base import PiecewiseRecord, StructuredPath
from lars_path.paths.structured.signal import SignalPath
from lars_path.runtime.types import Floats
from lars_path.storage.description import read_baseline, write_baseline
from lars_path.storage.fields import Document, Fields, Layout, require, write
from lars_path.storage.structured import read_problem, write_problem

_RECORD: Layout = {
    "stop_reason": ("stop_reason?", Fields.text),
    "null_deviance": ("null_deviance", Fields.floats),
    "sample_size": ("criteria.n", Fields.positive),
}
_WORDING: Layout = {
    "norm": ("grid.norm_name", Fields.text),
    "size": ("grid.size_name", Fields.text),
}
_SOLVED: Layout = {
    "columns": ("solutions.columns", Fields.subset, "used", "needed"),
    "coefs": ("solutions.coefficients", Fields.finite, "solutions", "classes", "needed"),
    "intercepts": ("solutions.intercepts", Fields.finite, "solutions", "classes"),
    "df": ("solutions.df", Fields.floats, "solutions"),
    "deviance": ("solutions.deviance", Fields.floats, "solutions"),
    "misfits": ("solutions.minus_two_log_likelihood", Fields.floats, "solutions"),
}


def write_curved(path: Path, extra: Floats) -> Document:
    """Describe a path on its grid, at the choices that are known, and at some `extra` lambdas."""
    record: Any = path.record
    noise, choices = _noise_and_choices(record)
    stored: Any = record.solved.lambdas if isinstance(record, SampledRecord) else []
    wanted = [*stored, *choices.values(), *extra]
    for lam in path.chosen:
        with suppress(ValueError):  # A relaxed path may have no refit there.
            wanted.append(record.describe(lam, "lambda").lam)
    solved = _solve(record, np.setdiff1d(wanted, record.lambdas)[::-1])
    document = write(_RECORD, record) | write(_WORDING, record.wording)
    document |= {"grid.norms": record.norms(), "grid.sizes": record.sizes().astype(float)}
    document |= {"criteria.noise_variance": noise, "criteria.choices": choices}
    document |= {"solutions.lambdas": np.minimum(solved.lambdas, LARGEST)} | write(_SOLVED, solved)
    if groups := getattr(record, "groups", None):
        document["groups"] = {"names": groups.names, "membership": groups.membership}
    if isinstance(record, PiecewiseRecord):
        signs = [record.signs_at(lam, "lambda") for lam in solved.lambdas]
        document["signs"] = np.array(signs, np.int8)
        document |= write_problem(record.structure, getattr(record, "signal", None))
    return document | write_baseline(solved.baselines)


def _solve(record: Record, more: Floats) -> Solved:
    """The solutions on the grid, and then at more lambdas."""
    parts = [record.listed(), *(record.solve(np.array([lam]), "lambda") for lam in more)]
    coefs, intercepts = map(np.concatenate, zip(*parts, strict=True))
    columns = np.flatnonzero(nonzero_columns(coefs).any(axis=0))
    fits = np.reshape([record.describe(lam, "lambda") for lam in more], (-1, 3))
    lambdas, df, deviance = np.hstack([[record.lambdas, record.df, record.deviance], fits.T])
    misfits, baselines = deviance * np.nan, None
    # It does not exist for an exact fit, nor without an estimate of the dispersion.
    with np.errstate(divide="ignore", invalid="ignore"), suppress(ValueError):
        misfits = record.minus_two_log_likelihood(deviance)
    if isinstance(record.family.loss, Cox):
        each: list[Any] = [record.model_record(lam, "lambda").baseline for lam in lambdas]
        logs = np.array([baseline.log_cumulative_hazard for baseline in each])
        baselines = each[0]._replace(log_cumulative_hazard=logs)
    return Solved(
        lambdas, columns, coefs[..., columns], intercepts, df, deviance, misfits, baselines
    )


def _noise_and_choices(record: Record) -> tuple[float | None, dict[str, float]]:
    """The estimate of the noise, and the lambdas that `best` picks, which may be off the grid."""
    if isinstance(record, SampledRecord):
        return record.noise, record.choices
    noise, choices = None, {}
    if record.family.is_gaussian:
        # Wide data would cost a solution at lambda 0, only to show that it fits exactly.
        noise = record.noise_variance() if record.setup.n_observations > len(record.used) else None
        if noise is None:
            return None, {}
    for criterion in CRITERIA:
        with suppress(ValueError):  # It does not apply, and the loaded path will refuse it too.
            s, mode = record.choose(criterion, None)
            choices[criterion] = float(s if mode == "lambda" else record.lambdas[int(s)])
    return noise, choices


def read_curved(fields: Fields, common: Document) -> Path:
    """Undo `write_curved`."""
    norms = fields.finite("grid.norms", "grid")
    lambdas = fields.lambdas("solutions.lambdas", "solutions", n_falling=len(norms))
    require(0 < len(norms) <= len(lambdas), "solutions.lambdas", "should begin with the grid")
    chosen = [name for name in CRITERIA if name in fields.value("criteria.choices", dict)]
    baselines = read_baseline(fields, "solutions")
    state = common | fields.read(_RECORD)
    state |= {
        "solved": Solved(lambdas, baselines=baselines, **fields.read(_SOLVED)),
        "grid_norms": norms,
        "grid_sizes": fields.finite("grid.sizes", "grid"),
        "wording": Wording(**fields.read(_WORDING)),
        "noise": fields.optional(Fields.positive, "criteria.noise_variance"),
        "choices": {name: fields.finite(f"criteria.choices.{name}") for name in chosen},
    }
    if fields.document.get("groups") is not None:
        names = tuple(map(str, fields.value("groups.names", list)))
        membership = fields.integers("groups.membership", "columns", below=len(names))
        return GroupLassoPath(SampledRecord(**state, groups=NamedGroups(names, membership)))
    if fields.document.get("penalty") is None:
        return Path(SampledRecord(**state))
    structure, signal = read_problem(fields)
    state |= {"structure": structure, "signs": fields.signs("signs", "solutions", "rows")}
    if signal is None:
        return StructuredPath(SampledStructuredRecord(**state))
    return SignalPath(SampledSignalRecord(**state, signal=signal))
