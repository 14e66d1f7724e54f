"""`cross_validate`: choose a model on any path by its error on held-out rows."""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import partial
from inspect import Parameter, signature
from typing import Any, Literal

import numpy as np

from lars_path.inputs.arrays import show
from lars_path.inputs.options import read_choice, read_flag, read_jobs, takes_any_keyword
from lars_path.inputs.pairing import require_fixed_order
from lars_path.paths.base import Path
from lars_path.paths.queries import read_query
from lars_path.runtime.types import Floats
from lars_path.selection.folds import Fitter, fit_as_told, with_progress
from lars_path.selection.plan import Plan, run, validate
from lars_path.selection.result import CrossValidation
from lars_path.selection.sample import read_folds
from lars_path.selection.scores import NAMES
from lars_path.selection.splits import Request, is_count

_MODES = ("lambda", "fraction", "step", "df")
_OTHERS_NAMES = {"cv": "folds", "scoring": "score", "random_state": "seed", "alphas": "lambdas"}


def cross_validate(
    fit: Callable[..., Path],
    X: Any,
    y: Any = None,
    folds: Any = 10,
    seed: Any = 0,
    lambdas: Any = None,
    *,
    score: str | Callable[..., Any] = "deviance",
    maximize: bool | None = None,
    mode: Literal["lambda", "fraction", "step", "df"] | None = None,
    s: Any = None,
    groups: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> CrossValidation:
    """Choose a model on a path by how well it predicts held-out rows.

    The squared error of a piecewise-linear path is found at every lambda, so its minimum is exact.
    Any other score is taken on a grid that is refined to 0.2% around both choices. Subsets and
    components are scored at each size. Each fold learns its own centring and scaling, and has the
    same penalty per observation as the fit on all the rows, in whose units the results are.

    Parameters
    ----------
    fit : function
        A fitting function, such as `lasso`, `ridge` or `best_subset`. A function of your own
        must hand its data and `weights` on to one of those, unchanged.
    X : array, frame, sparse matrix, or list of Moments
        The predictors, or the moments of each fold. For `fused_lasso` and `trend_filter` it is
        the signal, whose points are held out interleaved.
    y : array or series of shape (n,)
        The response, as the family takes it.
    folds : int, "loo", array of shape (n,), splitter or list of pairs, default 10
        A number of random folds, leave-one-out, a label for each row, a scikit-learn splitter,
        or the (train, test) row numbers of each fold. Random folds are stratified by class or
        event.
    seed : int, numpy Generator or None, default 0
        Seeds the random folds.
    lambdas : sequence of float, optional
        Score exactly these values, in decreasing order, and choose among them.
    score : {"deviance", "mae", "error", "auc", "concordance"} or function, default "deviance"
        The mean deviance, which for the Gaussian is the squared error; the mean absolute error;
        the share misclassified; the area under the ROC curve; or Harrell's concordance. A function
        takes y and the predicted means, and returns one number, or one for each row.
    maximize : bool, optional
        Whether more of a function's score is better. By default, that is found by trying it on
        good and on bad predictions.
    mode : {"lambda", "fraction", "step", "df"}, optional
        What the folds have in common. "fraction" and "step" give R's cv.lars. By default
        "lambda"; for subsets and components "df", their size; for stepwise `lars`, "step".
    s : sequence of float, optional
        As `lambdas`, for any mode. By default 100 fractions, or every step or size.
    groups : array of shape (n,), optional
        A label for each row. Rows that share one stay in the same fold, or it is passed to the
        splitter. If `fit` has an argument of this name, as `group_lasso` has, it is that instead,
        unless `functools.partial` has bound it already.
    n_jobs : int, optional
        How many folds to fit at once: in threads, unless `joblib.parallel_config` says otherwise.
    progress : bool, optional
        Whether to show a progress bar. By default, only on long runs in a terminal or notebook.
    **options
        Passed to `fit`. `weights`, `offset` and `strata` are split with the rows, and count in the
        score too. A list for `l1_ratio` or `l2` is searched, on the same folds.

    Returns
    -------
    CrossValidation
        Or a `Search`, which also has the best `l1_ratio` or `l2`.

    Examples
    --------
    >>> from lars_path import lasso
    >>> X = np.random.default_rng(0).standard_normal((100, 5))
    >>> y = 3 * X[:, 0] + np.sin(np.arange(100))
    >>> cross_validate(lasso, X, y).best("1se").active
    ('x0',)
    """
    fit, bound = _read_fit(fit)
    places, jobs = _read_mode_and_places(mode, s, lambdas), read_jobs(n_jobs, progress)
    plan = Plan(*places, jobs, score=score, maximize=_read_direction(score, maximize))
    parameters, options = signature(fit).parameters, bound | options
    _refuse_unknown(options, fit, parameters)
    if groups is not None and "groups" in parameters and "groups" not in bound:
        options["groups"], groups = groups, None
    request = Request(folds, seed, groups)
    if next(iter(parameters), "") != "y":
        if X is None and "D" in parameters:
            return _of_signal(partial(fit, None), X, y, request, plan, options)
    elif "X" in parameters and X is not None and y is not None:
        fit = partial(_with_x_first, fit)
    else:
        return _of_signal(fit, X, y, request, plan, options)
    return run(fit, read_folds(X, y, request, options), plan, options)


def _of_signal(
    fit: Fitter, x: Any, y: Any, request: Request, plan: Plan, options: dict[str, Any]
) -> CrossValidation:
    """The signal is given alone or after its positions, and its own fit says how to split it."""
    from lars_path.selection.signals import SignalFolds

    x, y = (None, x) if y is None else (x, y)
    if not (is_count(request.folds) and request.groups is None):
        require_fixed_order(y=y, folds=request.folds, groups=request.groups)
    if x is not None and "x" in options:
        raise TypeError("The positions are given twice, as X and as x=. Leave one out.")
    fit = partial(fit, **options if x is None else options | {"x": x})
    path = fit_as_told(with_progress(fit, plan.jobs.progress), (y,), {})
    folds = SignalFolds.of(path.record, request, "x" in signature(fit).parameters)
    return validate(path, fit, folds, plan)


def _read_fit(fit: Any) -> tuple[Fitter, dict[str, Any]]:
    """The function, and the options that `functools.partial` has bound to it."""
    if not callable(fit):
        raise TypeError(
            f"fit is a {type(fit).__name__}, not a function. Pass the fitting function first, "
            "uncalled: lp.cross_validate(lp.lasso, X, y)."
        )
    if isinstance(fit, partial) and not fit.args:
        return fit.func, dict(fit.keywords)
    parameters = signature(fit).parameters
    if "weights" not in parameters and not takes_any_keyword(parameters):
        raise TypeError(
            "fit takes no weights=, which are how rows are held out. Pass a function such as "
            "lp.lasso and then its options: lp.cross_validate(lp.lasso, X, y, positive=True)."
        )
    return fit, {}


def _refuse_unknown(options: dict[str, Any], fit: Fitter, known: Mapping[str, Parameter]) -> None:
    if takes_any_keyword(known):
        return
    for name in options.keys() - known.keys():
        own = signature(cross_validate).parameters
        near = get_close_matches(_OTHERS_NAMES.get(name, name), [*known, *own], 1)
        raise TypeError(
            f"{name}= is not an option of cross_validate or of {getattr(fit, '__name__', 'fit')}. "
            + (f"Did you mean {near[0]}=?" if near else f"The latter takes {list(known)}.")
        )


def _read_direction(score: Any, maximize: Any) -> bool | None:
    if callable(score):
        return None if maximize is None else read_flag(maximize, "maximize")
    if maximize is not None:
        raise ValueError("maximize= is for a function as score=. A named score has its direction.")
    read_choice(score, "score", NAMES)
    return None


def _with_x_first(
    fit: Fitter, X: Any, y: Any, *, progress: bool | None = None, **options: Any
) -> Path:
    """Call fused regression as the other fitting functions are called."""
    return fit(y, X=X, progress=progress, **options)


def _read_mode_and_places(mode: Any, s: Any, lambdas: Any) -> tuple[str | None, Floats | None]:
    if lambdas is not None:
        if s is not None or mode not in (None, "lambda"):
            raise ValueError("lambdas= cannot go with s= or another mode. Use mode= and s= alone.")
        return "lambda", read_places(lambdas, "lambda", "lambdas")
    if mode is None and s is not None:
        raise ValueError(f"s={show(s)} needs a mode that says what it is: one of {list(_MODES)}.")
    return None if mode is None else read_choice(mode, "mode", _MODES), read_places(s, mode, "s")


def read_places(values: Any, mode: str, name: str) -> Floats | None:
    """Check the places to score, and put the simplest model's first."""
    if values is None:
        return None
    if np.isscalar(values):  # Elsewhere, one number is how many values to try.
        raise TypeError(
            f"{name}={values!r} is not a list. List the values to choose from, or leave it out: "
            "the search needs no grid."
        )
    try:
        places = np.sort(read_query(values, mode)[0])
    except (TypeError, ValueError) as error:
        limits = "from 0 to 1" if mode == "fraction" else "that are 0 or more"
        raise type(error)(
            f"{name}={show(values)} must be a flat list of numbers {limits}."
        ) from None
    if not places.size:
        raise ValueError(f"{name} is empty. List at least one value.")
    return places[::-1].copy() if mode == "lambda" else places
