"""Carry out a cross-validation: fit all the data, and score the folds as suits that path."""

import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lars_path.inputs.options import read_number
from lars_path.losses.base import Family
from lars_path.paths.base import Path
from lars_path.paths.record import Record
from lars_path.runtime.jobs import Jobs
from lars_path.runtime.types import Floats
from lars_path.selection.assessment import Assessment, Scores
from lars_path.selection.curve import Curve
from lars_path.selection.fitted import BY_FOLD, FittedFolds, lowest_lambda
from lars_path.selection.folds import Fitter, Folds, Scheme, fit_as_told, with_progress
from lars_path.selection.leave_one_out import downdated_curve
from lars_path.selection.out_of_fold import out_of_fold
from lars_path.selection.result import CrossValidation, Search
from lars_path.selection.scores import read_score
from lars_path.selection.search import search_lambdas

_MOST_PARTS = 4096  # A single validation set of more rows than this is scored in runs of rows.


class Plan(NamedTuple):
    """Where to score, and how to run. None leaves a matter to the path."""

    mode: str | None
    s: Floats | None
    jobs: Jobs
    aligned: bool = True  # As in `Scheme`.
    score: Any = "deviance"
    maximize: bool | None = None


def run(fit: Fitter, folds: Folds, plan: Plan, options: dict[str, Any]) -> CrossValidation:
    """Cross-validate data that has been read, searching any parameter that is a list."""
    for name, limit in {"l1_ratio": 1.0, "l2": np.inf}.items():
        if np.ndim(options.get(name, 0)):
            values = dict.fromkeys(read_number(v, name, at_most=limit) for v in options[name])
            if not values:
                raise ValueError(f"{name} is empty. List at least one value to search.")
            results = {value: run(fit, folds, plan, options | {name: value}) for value in values}
            return Search.among(name, results)
    path = fit_as_told(with_progress(partial(fit, **options), plan.jobs.progress), *folds.whole())
    if folds.likelihood is not None:
        _confirm_family(path.record.family, folds.likelihood.family)
    # `keep_rows` is for the user's own path, and a fold may have none.
    options = {name: value for name, value in options.items() if name != "keep_rows"}
    return validate(path, partial(fit, **options), folds, plan)


def validate(path: Path, fit: Fitter, folds: Folds, plan: Plan) -> CrossValidation:
    """Choose on a path that `fit` has made of all the data."""
    record, mode = path.record, _mode_for(path.record, plan.mode)
    score = read_score(plan.score, plan.maximize, folds.likelihood)
    if plan.s is not None and (mode != "lambda" or record.stopped_by or not plan.s[-1]):
        path.intercept(plan.s[[0, -1]], mode)  # Refuses a place that the path does not reach.
    # As in cv.glmnet, tiny folds give an error for each row. So does a single validation set,
    # which would have no standard error otherwise.
    are_tiny = sum(len(split.test) for split in folds.splits) < 3 * len(folds.splits)
    n_parts = _MOST_PARTS if len(folds) == 1 or (are_tiny and mode not in BY_FOLD) else 1
    scheme = Scheme(mode, plan.aligned and not np.isnan(record.lambdas[0]), score, n_parts)
    fitted = FittedFolds(with_progress(fit, False), folds, scheme, plan.jobs)
    scores, choices, _ = assessment = _assess(record, fitted, plan.s)
    if record.stopped_by and plan.s is None and choices[0] == len(scores.s) - 1:
        warnings.warn(
            f"The error is least where {record.stopped_by} stopped the paths, so a better model "
            f"may lie beyond. Cross-validate again with a looser {record.stopped_by}=.",
            skip_file_prefixes=(__file__.removesuffix("plan.py"),),
        )
    fits = out_of_fold(fitted, scores.s[list(choices)])
    return CrossValidation.of(path, assessment, mode, len(folds), score, fits)


def _assess(record: Record, fitted: FittedFolds, s: Floats | None) -> Assessment:
    """Score the folds at `s`, or everywhere, and choose."""
    mode, score = fitted.scheme.mode, fitted.scheme.score
    unit = record.setup.total_squares / record.setup.total_weight or 1.0  # The variance of y.
    curve: Curve | None = None
    if mode == "lambda" and record.is_straight and score.is_squared_error:
        curve = downdated_curve(record, fitted, unit)
        if not curve and s is None and fitted.folds.can_score_every_knot:
            curve = fitted.curve(unit)
    if curve and s is None:
        return Assessment.on_curve(curve.spanning(record.lambdas[0], lowest_lambda(record)), unit)
    if curve and s is not None:
        scores = Scores.on_curve(curve, s, unit).take(s >= curve.knots[-1])
    elif mode == "lambda" and s is None:
        scores = search_lambdas(fitted.scores, record, score.is_deviance)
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
            f"No fold gives a finite {score.label}. Its held-out rows, and its training rows too, "
            "need different outcomes. Use other folds, or another score=."
        )
    return Assessment.on_grid(scores)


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


def _confirm_family(used: Family, given: Family) -> None:
    """A function that adds a family or an offset of its own would be scored without it."""
    if (used.name, used.has_offset) != (given.name, given.has_offset):
        raise TypeError(
            "fit used a family or an offset that cross_validate was not told of. "
            "Give family= and offset= to cross_validate, and let fit pass them on."
        )
