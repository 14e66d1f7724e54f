"""Exact regularisation paths."""

from importlib import import_module
from typing import Any

_HOMES = {
    "lasso": "models.lasso",
    "lars": "models.lasso",
    "elastic_net": "models.elastic_net",
    "ridge": "models.ridge",
    "ols": "models.least_squares",
    "vif": "models.least_squares",
    "plot_correlations": "models.least_squares",
    "pcr": "models.components",
    "best_subset": "models.subsets",
    "stepwise": "models.subsets",
    "group_lasso": "models.group_lasso",
    "generalized_lasso": "models.structured",
    "fused_lasso": "models.structured",
    "trend_filter": "models.structured",
    "sparse_code": "models.sparse_code",
    "cross_validate": "selection.cross_validation",
    "Moments": "data.moments",
    "Path": "paths.base",
    "Model": "paths.model",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "sklearn":
        return import_module("lars_path.sklearn")
    if name not in _HOMES:
        raise AttributeError(name)
    globals()[name] = getattr(import_module(f"lars_path.{_HOMES[name]}"), name)
    return globals()[name]
