"""Cross-validation of a piecewise-linear path, at every lambda."""

from functools import partial

import numpy as np

from lars_path.paths.base import Path
from lars_path.runtime.jobs import Jobs
from lars_path.selection.curve import Curve, pool
from lars_path.selection.folds import Fitter, Fold, Folds


def exact_curve(fitter: Fitter, folds: Folds, unit: float, jobs: Jobs) -> Curve:
    """Pool the curves of the folds. Errors are divided by `unit`, so that squares are safe."""
    return pool(jobs.map(partial(fold_curve, fitter, unit), folds, len(folds)))


def fold_curve(fitter: Fitter, unit: float, fold: Fold) -> Curve:
    """Fit a fold, and score it at its own knots, which determine its error everywhere."""
    path = fold.fit(fitter)
    lambdas = np.array(path.record.lambdas)
    errors = fold.held_out.errors_at_knots(path)
    return pool(
        Curve.of(lambdas, squares / unit, crosses / unit, weight)
        for weight, squares, crosses in zip(*errors, strict=True)
    )


def error_unit(path: Path) -> float:
    """The scale of the errors: the variance of y."""
    return path.record.setup.total_squares / path.record.setup.total_weight or 1.0
