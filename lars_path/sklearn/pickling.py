"""What is left of a path in an estimator that keeps no training rows."""

from dataclasses import replace
from typing import Any, NoReturn

from lars_path.designs.base import GramDesign
from lars_path.paths.base import Path
from lars_path.paths.lars import LarsRecord
from lars_path.paths.ridge import RidgeRecord
from lars_path.problems.records import LazyVectors

LEFT_OUT = (
    "This estimator has no path_, which needs the training rows. By default they are left out of "
    "a pickle or a copy. Fit with keep_rows=True to keep them."
)


class LeftOut:
    """Stands where a path was, and says how to keep it."""

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(LEFT_OUT)


def without_rows(path: Path) -> Path:
    """A straight path, or one of tall data, with cross-products in place of any rows."""
    record: Any = path.record
    spec, changes = record.setup.spec, {}
    if spec.weights is not None:
        spec = spec._replace(weights=None, lazy=LazyVectors())
    if isinstance(record, LarsRecord):
        design = record.core.design
        changes["core"] = record.core.on(GramDesign(design.gram(), design.n_summed))
    elif isinstance(record, RidgeRecord):
        changes["rows"] = None  # type: ignore[assignment]
    return type(path)(replace(record, setup=record.setup._replace(spec=spec), **changes))
