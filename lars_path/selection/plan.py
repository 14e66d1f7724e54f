"""Carry out a cross-validation: fit all the data, and score the folds as suits that path."""

import warnings
from functools import partial
from inspect import signature
from typing import Any, NamedTuple

import numpy as np

from lars_path.inputs.options import read_number
from lars_path.paths.base import Path
from lars_path.paths.record import Record
from lars_path.runtime.jobs import Jobs
from lars_path.runtime.types import Floats
from lars_path.selection.assessment import Assessment, Scores
from lars_path.selection.curve import Curve
from lars_path.selection.fitted import FittedFolds, lowest_lambda
from lars_path.selection.folds import Fitter, Scheme, fit_as_told
from lars_path.selection.leave_one_out import leave_one_out_curve
from lars_path.selection.out_of_fold import out_of_fold
from lars_path.selection.result import CrossValidation, Search
from lars_path.selection.sample import Sample
from lars_path.selection.scores import read_score
from lars_path.selection.search import search_lambdas


class Plan(NamedTuple):
    """Where to score, and how to run. None leaves a matter to the path."""

    mode: str | None
    s: Floats | None
    jobs: Jobs
    aligned: bool = True  # As in `Scheme`.
    score: Any = "deviance"
    maximize: bool | None = None


def run(fit: Fitter, sample: Sample, plan: Plan, options: dict[str, Any]) -> CrossValidation:
    """Cross-validate data that has been read, searching any parameter that is a list."""
    searched = [name for name in ("l1_ratio", "l2") if np.ndim(options.get(name, 0))]
    if not searched:
        return _validate(partial(fit, **options), sample, plan)
    name = searched[0]
    limit = 1.0 if name == "l1_ratio" else np.inf
    values = dict.fromkeys(read_number(value, name, at_most=limit) for value in options[name])
    if not values:
        raise ValueError(f"{name} is empty. List at least one value to search.")
    fits = {value: partial(fit, **options | {name: value}) for value in values}
    return Search(name, {value: _validate(fit, sample, plan) for value, fit in fits.items()})


def _validate(fit: partial[Path], sample: Sample, plan: Plan) -> CrossValidation:
    fitter = fit
    if "progress" in signature(fit).parameters:
        fit, fitter = partial(fit, progress=plan.jobs.progress), partial(fit, progress=False)
    if "keep_rows" in fit.keywords:  # That is for the user's own path, and a fold may have none.
        fitter = partial(fitter, keep_rows=None)
    path = fit_as_told(fit, sample.data, sample.options)
    record, mode = path.record, _mode_for(path.record, plan.mode)
    score = read_score(plan.score, plan.maximize, sample.outcomes(path))
    aligned = plan.aligned and not np.isnan(record.lambdas[0])
    folds = sample.folds(path, Scheme(aligned, mode in ("fraction", "step"), score))
    if plan.s is not None and (mode != "lambda" or record.stopped_by or not plan.s[-1]):
        path.intercept(plan.s[[0, -1]], mode)  # Refuses a place that the path does not reach.
    fitted = FittedFolds(fitter, folds, mode, plan.jobs)
    assessment = _assess(record, fitted, plan.s)
    scores, choices, _ = assessment
    if record.stopped_by and plan.s is None and choices[0] == len(scores.s) - 1:
        warnings.warn(
            f"The error is least where {record.stopped_by} stopped the paths, so a better model "
            f"may lie beyond. Cross-validate again with a looser {record.stopped_by}=.",
            stacklevel=4,
        )
    predictions = out_of_fold(fitted, scores.s[list(choices)])
    return CrossValidation(path, assessment, mode, len(folds), score, predictions)


def _assess(record: Record, fitted: FittedFolds, s: Floats | None) -> Assessment:
    """Score the folds at `s`, or everywhere, and choose."""
    mode = fitted.mode
    unit = record.setup.total_squares / record.setup.total_weight or 1.0  # The variance of y.
    if mode == "lambda" and (curve := _curve(record, fitted, s, unit)):
        if s is None:
            curve = curve.spanning(record.lambdas[0], lowest_lambda(record))
            return Assessment.on_curve(curve, unit)
        mean, se = curve.at(s)
        scores = Scores(s, unit * mean, unit * se).take(s >= curve.knots[-1])
    elif mode == "lambda" and s is None:
        scores = search_lambdas(fitted.scores, record, fitted.folds.scheme.score.is_deviance)
    else:
        scores = fitted.scores(_every_place(record, mode) if s is None else s)
    if len(scores.s) < (1 if s is None else len(s)):
        missed = "any lambda of the full fit" if s is None else f"{mode} {s[len(scores.s)]:g}"
        raise ValueError(
            f"A fold's path stops before {missed}. Loosen stop_ratio=, max_steps= or "
            "max_features=, or score only where every fold reaches."
        )
    if np.isinf(scores.mean).all():
        raise ValueError(
            f"No fold gives a finite {fitted.folds.scheme.score.label}. Its held-out rows, and its "
            "training rows too, need different outcomes. Use other folds, or another score=."
        )
    return Assessment.on_grid(scores)


def _curve(record: Record, fitted: FittedFolds, s: Floats | None, unit: float) -> Curve | None:
    """The error at every lambda, if it is piecewise quadratic and `s` alone is not quicker."""
    folds = fitted.folds
    if not (record.is_straight and folds.scheme.score.is_squared_error):
        return None
    if curve := leave_one_out_curve(record, fitted, unit):
        return curve
    return fitted.curve(unit) if s is None and folds.can_score_every_knot else None


def _every_place(record: Record, mode: str) -> Floats:
    if mode == "fraction":
        record.require_complete("mode='fraction'")
        return np.linspace(0, 1, 100)
    return np.unique(record.df if mode == "df" else range(len(record.lambdas))).astype(float)


def _mode_for(record: Record, mode: str | None) -> Any:
    """Check the user's mode against the path, or choose the one that suits it."""
    suitable = record.fold_modes
    if mode is not None and mode not in suitable:
        given = "lambdas= or mode='lambda'" if mode == "lambda" else f"mode={mode!r}"
        raise ValueError(
            f"{given} cannot align the folds of a {record.title.lower()} path. "
            f"Use a mode from {list(suitable)}, with s= to name the places."
        )
    return mode or suitable[0]
