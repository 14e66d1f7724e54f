"""Exact regularisation paths: the lasso by least-angle regression, and its relatives."""

from importlib import import_module
from types import ModuleType

from lars_path.data.moments import Moments
from lars_path.models.components import pcr
from lars_path.models.elastic_net import elastic_net
from lars_path.models.group_lasso import group_lasso
from lars_path.models.lasso import lars, lasso
from lars_path.models.least_squares import ols, plot_correlations, vif
from lars_path.models.ridge import ridge
from lars_path.models.sparse_code import sparse_code
from lars_path.models.structured import fused_lasso, generalized_lasso, trend_filter
from lars_path.models.subsets import best_subset, stepwise
from lars_path.paths.base import Path
from lars_path.paths.model import Model
from lars_path.selection.cross_validation import cross_validate
from lars_path.selection.result import CrossValidation

__version__ = "0.1.0"

__all__ = [
    "CrossValidation",
    "Model",
    "Moments",
    "Path",
    "best_subset",
    "cross_validate",
    "elastic_net",
    "fused_lasso",
    "generalized_lasso",
    "group_lasso",
    "lars",
    "lasso",
    "ols",
    "pcr",
    "plot_correlations",
    "ridge",
    "sparse_code",
    "stepwise",
    "trend_filter",
    "vif",
]


def __getattr__(name: str) -> ModuleType:
    """Import the estimators on demand, since scikit-learn is optional and slow to import."""
    if name == "sklearn":
        return import_module("lars_path.sklearn")
    raise AttributeError(f"module 'lars_path' has no attribute {name!r}")
