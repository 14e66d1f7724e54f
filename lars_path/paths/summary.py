"""A path as a table, with a row for each listed point."""

from typing import Any

import numpy as np

from lars_path.inputs.options import read_variance
from lars_path.paths.lambdas import as_lambdas
from lars_path.paths.record import Record
from lars_path.paths.result import explained_share
from lars_path.paths.table import Table

_MOST_NAMED = 10_000  # Naming the events of more steps would keep a notebook waiting.


def summarise(record: Record, sigma2: float | None) -> Table:
    """R's table of Df, RSS and Cp, or for another family of Df, deviance and AIC."""
    deviance, df = record.deviance.copy(), record.parameters()
    columns: dict[str, Any] = {"step": np.arange(len(df))}
    if not np.isnan(record.lambdas).all():
        columns["lambda"] = as_lambdas(record.lambdas.copy())
    columns["Df"] = df + float(record.n_intercepts)
    if record.family.is_gaussian:
        noise = record.noise_variance() if sigma2 is None else read_variance(sigma2)
        has_cp = noise and not np.isnan(record.null_deviance)
        columns |= {"RSS": deviance, "Cp": record.scores("cp", noise) if has_cp else df * np.nan}
    else:
        columns |= {"Deviance": deviance, "AIC": record.scores("aic", sigma2)}
    if changes := record.changes():
        columns["then"] = [changes.get(k, "") for k in range(len(df))]
    return Table(columns, record.heading)


def overview(record: Record, title: str) -> Table:
    """A few points of a path for a notebook. It does not wait for the events of a curved one."""
    count, explained = len(record.lambdas), explained_share(record.deviance, record.null_deviance)
    has_knots = record.is_straight or np.isnan(record.lambdas).all()
    first, spread = np.arange(min(count, 6 * has_knots)), np.linspace(0, count - 1, 10)
    steps = np.union1d(first, spread.astype(np.intp))
    columns: dict[str, Any] = {"step": steps}
    if not np.isnan(record.lambdas).all():
        columns["lambda"] = record.lambdas[steps]
    columns[record.wording.size] = record.sizes()[steps]
    columns["R2" if record.family.is_gaussian else "Deviance explained"] = explained[steps].round(4)
    if has_knots and count <= _MOST_NAMED:
        changes = record.changes()
        columns["then"] = [changes.get(k, "") for k in steps.tolist()]
    notes = [f"{len(steps)} of {count:,} steps. See summary() and to_pandas() for them all."]
    return Table(columns, title, notes if len(steps) < count else ())
