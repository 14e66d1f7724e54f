"""The document of a curved path: its solutions at some lambdas, since the rest need the data."""

from contextlib import suppress
from typing import Any

import numpy as np

from lars_path.losses.cox import Cox
from lars_path.paths import criteria
from lars_path.paths.base import Path
from lars_path.paths.group_lasso import GroupLassoPath, Groups, groups_of
from lars_path.paths.prediction import nonzero_columns
from lars_path.paths.record import Estimates, Record, Wording
from lars_path.paths.sampled import SampledRecord, Solved
from lars_path.runtime.types import Floats
from lars_path.storage.description import per_class, read_baseline, write_baseline
from lars_path.storage.fields import Document, Fields
from lars_path.storage.standardisation import Common


def write_curved(record: Any, extra: Floats) -> Document:
    """Describe a path on its grid, where its criteria are least, and at some `extra` lambdas."""
    noise, choices = _noise_and_choices(record)
    kept = record.solved.lambdas if isinstance(record, SampledRecord) else record.lambdas
    more = np.setdiff1d(np.r_[kept, choices, extra], record.lambdas)[::-1]
    lambdas = np.r_[record.lambdas, more]
    fits = np.reshape([record.describe(lam, "lambda") for lam in more], (-1, 3))
    parts = [record.listed(), *(record.solve(np.array([lam]), "lambda") for lam in more)]
    coefs = np.concatenate([part.coefs for part in parts])
    columns = np.flatnonzero(nonzero_columns(coefs).any(axis=0))
    deviance = np.r_[record.deviance, fits[:, 2]]
    with np.errstate(divide="ignore", invalid="ignore"):
        misfits = record.minus_two_log_likelihood(deviance)
    document = {
        "stop_reason": record.stop_reason,
        "null_deviance": record.null_deviance,
        "solutions": {
            "lambdas": lambdas,
            "columns": columns,
            "coefficients": coefs[..., columns],
            "intercepts": np.concatenate([part.intercepts for part in parts]),
            "df": np.r_[record.df, fits[:, 1]],
            "deviance": deviance,
            "minus_two_log_likelihood": misfits,
        },
        "grid": {
            "norms": record.norms(),
            "norm_name": record.wording.norm,
            "sizes": record.sizes().astype(float),
            "size_name": record.wording.size,
        },
        "criteria": {
            "n": float(record.sample_size),
            "noise_variance": noise,
            "chosen_lambdas": choices,
        },
    }
    if isinstance(record.family.loss, Cox):
        each = [record.model_record(lam, "lambda").baseline for lam in lambdas]
        logs = np.array([baseline.log_cumulative_hazard for baseline in each])
        document["baseline_hazard"] = write_baseline(each[0]._replace(log_cumulative_hazard=logs))
    if groups := groups_of(record):
        document["groups"] = {"names": groups.names, "membership": groups.membership}
    return document


def _noise_and_choices(record: Record) -> tuple[float | None, Floats]:
    """The estimate of the noise, and the lambdas that `best` picks, which may be off the grid."""
    if isinstance(record, SampledRecord):
        return record.noise, record.choices
    noise, choices, setup = None, [], record.setup
    if record.family.is_gaussian:
        # Wide data would cost a solution at lambda 0, only to show that it fits exactly.
        noise = record.noise_variance() if setup.n_observations > len(record.used) else None
        if noise is None:
            return None, np.empty(0)
    for criterion in criteria.CRITERIA:
        with suppress(ValueError):  # It does not apply, and the loaded path will say the same.
            s, mode = criteria.choose(record, criterion, None)
            choices.append(s if mode == "lambda" else record.lambdas[int(s)])
    return noise, np.unique(choices)


def read_curved(fields: Fields, common: Common) -> Path:
    """Undo `write_curved`."""
    (_, setup, used, _), family = common, common[1].family
    points, grid, scoring = map(fields.part, ("solutions", "grid", "criteria"))
    lambdas, norms = points.lambdas("lambdas", falling=False), grid.floats("norms", (None,))
    if not 0 < len(norms) <= len(lambdas) or (np.diff(lambdas[: len(norms)]) > 0).any():
        points.refuse("lambdas", "should begin with the grid, which falls")
    shape = (len(lambdas), *per_class(family))
    columns = points.columns("columns", len(used))
    coefs = points.floats("coefficients", (*shape, len(columns)))
    solved = Solved(
        lambdas=lambdas,
        columns=columns,
        estimates=Estimates(coefs, points.floats("intercepts", shape)),
        df=points.floats("df", lambdas.shape, finite=False),
        deviance=points.floats("deviance", lambdas.shape, finite=False),
        minus_two_log_likelihood=points.floats("minus_two_log_likelihood", lambdas.shape, False),
        baselines=read_baseline(fields, family, lambdas.shape),
    )
    record = SampledRecord(
        *common,
        solved=solved,
        grid_norms=norms,
        grid_sizes=grid.floats("sizes", norms.shape),
        words=Wording(grid.text("norm_name"), grid.text("size_name")),
        ending=fields.optional_text("stop_reason"),
        deviance_of_null=fields.number("null_deviance", finite=False),
        n_of_criteria=scoring.positive("n"),
        noise=scoring.positive("noise_variance") if scoring.has("noise_variance") else None,
        choices=scoring.floats("chosen_lambdas", (None,)),
        groups=_read_groups(fields, len(setup.multiplier)),
    )
    return GroupLassoPath(record) if record.groups else Path(record)


def _read_groups(fields: Fields, p: int) -> Groups | None:
    if not fields.has("groups"):
        return None
    part = fields.part("groups")
    names = tuple(map(str, part.items("names")))
    return Groups(names, part.integers("membership", (p,), len(names)))
