"""A path as a table, with a row for each listed point."""

from typing import Any

import numpy as np

from lars_path.paths.criteria import read_variance, score, scorer
from lars_path.paths.lambdas import as_lambdas
from lars_path.paths.record import Record
from lars_path.paths.table import Table


def summarise(record: Record, sigma2: float | None) -> Table:
    """R's table of Df, RSS and Cp, or for another family of Df, deviance and AIC."""
    deviance, df = record.deviance.copy(), record.parameters()
    columns: dict[str, Any] = {"step": np.arange(len(df))}
    if not np.isnan(record.lambdas).all():
        columns["lambda"] = as_lambdas(record.lambdas.copy())
    columns["Df"] = df + float(record.n_intercepts)
    if record.family.is_gaussian:
        noise = record.noise_variance() if sigma2 is None else read_variance(sigma2)
        columns |= {"RSS": deviance, "Cp": score("cp", record, noise or np.nan, deviance, df)}
    else:
        columns |= {"Deviance": deviance, "AIC": scorer(record, "aic", sigma2)(deviance, df)}
    if changes := record.changes():
        columns["then"] = [changes.get(k, "") for k in range(len(df))]
    return Table(columns, record.heading)
