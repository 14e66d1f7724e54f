"""The document of a curved path: its solutions at some lambdas, since the rest need the data."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from lars_path.losses.cox import Cox
from lars_path.paths import criteria
from lars_path.paths.base import Path
from lars_path.paths.group_lasso import GroupLassoPath
from lars_path.paths.prediction import nonzero_columns
from lars_path.paths.record import Estimates, Record, Wording
from lars_path.paths.sampled import NamedGroups, SampledRecord, Solved
from lars_path.paths.sampled_structured import SampledSignalRecord, SampledStructuredRecord
from lars_path.paths.structured.base import PiecewiseRecord, StructuredPath
from lars_path.paths.structured.signal import SignalPath
from lars_path.runtime.types import Floats
from lars_path.storage.description import per_class, read_baseline, write_baseline
from lars_path.storage.fields import Document, Fields
from lars_path.storage.standardisation import Common
from lars_path.storage.structured import read_problem, read_signs, write_problem


def write_curved(record: Any, extra: Floats) -> Document:
    """Describe a path on its grid, where its criteria are least, and at some `extra` lambdas."""
    noise, choices = _noise_and_choices(record)
    stored: Any = record.solved.lambdas if isinstance(record, SampledRecord) else []
    more = np.setdiff1d([*stored, *choices.values(), *extra], record.lambdas)[::-1]
    lambdas = np.r_[record.lambdas, more]
    document = {
        "stop_reason": record.stop_reason,
        "null_deviance": record.null_deviance,
        "solutions": {"lambdas": lambdas, **_write_solutions(record, more)},
        "grid": {
            "norms": record.norms(),
            "norm_name": record.wording.norm,
            "sizes": record.sizes().astype(float),
            "size_name": record.wording.size,
        },
        "criteria": {"n": float(record.sample_size), "noise_variance": noise, "choices": choices},
    }
    if isinstance(record.family.loss, Cox):
        each = [record.model_record(lam, "lambda").baseline for lam in lambdas]
        logs = np.array([baseline.log_cumulative_hazard for baseline in each])
        document["baseline_hazard"] = write_baseline(each[0]._replace(log_cumulative_hazard=logs))
    if groups := getattr(record, "groups", None):
        document["groups"] = {"names": groups.names, "membership": groups.membership}
    if isinstance(record, PiecewiseRecord):
        document["signs"] = np.array([record.signs_at(lam, "lambda") for lam in lambdas], np.int8)
        document |= write_problem(record.structure, getattr(record, "signal", None))
    return document


def _write_solutions(record: Record, more: Floats) -> Document:
    """The solutions on the grid, and then at more lambdas."""
    parts = [record.listed(), *(record.solve(np.array([lam]), "lambda") for lam in more)]
    coefs, intercepts = map(np.concatenate, zip(*parts, strict=True))
    columns = np.flatnonzero(nonzero_columns(coefs).any(axis=0))
    fits = [record.describe(lam, "lambda") for lam in more]
    deviance = np.r_[record.deviance, [fit.deviance for fit in fits]]
    misfits = np.full(len(deviance), np.nan)
    # It does not exist for an exact fit, nor without an estimate of the dispersion.
    with np.errstate(divide="ignore", invalid="ignore"), suppress(ValueError):
        misfits = record.minus_two_log_likelihood(deviance)
    return {
        "columns": columns,
        "coefficients": coefs[..., columns],
        "intercepts": intercepts,
        "df": np.r_[record.df, [fit.df for fit in fits]],
        "deviance": deviance,
        "minus_two_log_likelihood": misfits,
    }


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
    for criterion in criteria.CRITERIA:
        with suppress(ValueError):  # It does not apply, and the loaded path will refuse it too.
            s, mode = record.choose(criterion, None)
            choices[criterion] = float(s if mode == "lambda" else record.lambdas[int(s)])
    return noise, choices


def read_curved(fields: Fields, common: Common) -> Path:
    """Undo `write_curved`."""
    grid, scoring, p = fields.part("grid"), fields.part("criteria"), len(common.setup.multiplier)
    norms, choices = grid.floats("norms", (None,)), scoring.part("choices")
    solved = _read_solutions(fields, common, len(norms))
    state: dict[str, Any] = {
        "solved": solved,
        "grid_norms": norms,
        "grid_sizes": grid.floats("sizes", norms.shape),
        "words": Wording(grid.text("norm_name"), grid.text("size_name")),
        "ending": fields.optional_text("stop_reason"),
        "deviance_of_null": fields.number("null_deviance", finite=False),
        "n_of_criteria": scoring.positive("n"),
        "noise": scoring.positive("noise_variance") if scoring.has("noise_variance") else None,
        "choices": {name: choices.number(name) for name in criteria.CRITERIA if choices.has(name)},
        "groups": _read_groups(fields, p),
    }
    if not fields.has("penalty"):
        return (GroupLassoPath if state["groups"] else Path)(SampledRecord(*common, **state))
    structure, signal = read_problem(fields, p)
    signs = read_signs(fields, "signs", (len(solved.lambdas), structure.matrix().shape[0]))
    state |= {"structure": structure, "signs": signs}
    if signal is None:
        return StructuredPath(SampledStructuredRecord(*common, **state))
    state["signal"] = signal
    return SignalPath(SampledSignalRecord(*common, **state))


def _read_solutions(fields: Fields, common: Common, on_grid: int) -> Solved:
    points, family = fields.part("solutions"), common.setup.family
    lambdas = points.lambdas("lambdas", falling=False)
    columns = points.columns("columns", len(common.used))
    if not 0 < on_grid <= len(lambdas) or (np.diff(lambdas[:on_grid]) > 0).any():
        points.refuse("lambdas", "should begin with the grid, which falls")
    shape = (len(lambdas), *per_class(family))
    coefs = points.floats("coefficients", (*shape, len(columns)))
    per_lambda = partial(points.floats, shape=lambdas.shape, finite=False)
    return Solved(
        lambdas=lambdas,
        columns=columns,
        estimates=Estimates(coefs, points.floats("intercepts", shape)),
        df=per_lambda("df"),
        deviance=per_lambda("deviance"),
        minus_two_log_likelihood=per_lambda("minus_two_log_likelihood"),
        baselines=read_baseline(fields, family, lambdas.shape),
    )


def _read_groups(fields: Fields, p: int) -> NamedGroups | None:
    if not fields.has("groups"):
        return None
    part = fields.part("groups")
    names = tuple(map(str, part.items("names")))
    return NamedGroups(names, part.integers("membership", (p,), len(names)))
