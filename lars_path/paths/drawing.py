"""From a record to the arrays and labels that `plots` draws. Matplotlib is imported on use."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from lars_path.inputs.options import read_choice, read_flag
from lars_path.paths.model import Fit, Model, remark_on
from lars_path.paths.record import Profile, Record
from lars_path.runtime.types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

XVar = Literal["fraction", "norm", "lambda", "log_lambda", "step", "df"]

_CRITERIA = {"cp": "Cp", "adj_r2": "Adjusted $R^2$", "loo": "Leave-one-out mean squared error"}
_EARLY = 0.2  # Marks below this share of the final norm would be lost in a plot of the whole path,
_CONTEXT = 3.0  # so it ends at this multiple of their norm.


def _read_xvar(record: Record, xvar: str | None) -> str:
    """The horizontal axis that was asked for, or else the record's own."""
    return record.default_xvar if xvar is None else read_choice(xvar, "xvar", get_args(XVar))


def path_axes(record: Record, xvar: str, ylabel: str, title: str | None, ax: Axes | None) -> Axes:
    """Axes with the label, the scale and the direction of `xvar`."""
    from lars_path.plots.axes import make_axes

    words = record.wording
    labels = {"fraction": f"{words.norm} ratio", "norm": f"{words.norm} norm", "step": words.step}
    ax = make_axes(ax, (labels | {"df": "Degrees of freedom"}).get(xvar, "Lambda"), ylabel, title)
    if xvar == "log_lambda":
        ax.set_xscale("log")
    if xvar.endswith("lambda"):
        ax.xaxis.set_inverted(True)
    return ax


def draw_coefs(
    record: Record, xvar: str | None, mark: Any, zoom: bool, ax: Axes | None,
    lines: Callable[[Floats], tuple[Floats, Sequence[str], str]] | None = None,
) -> Axes:  # fmt: skip
    """Draw a line for each coefficient, or the `lines` made of them, and rule the marks."""
    from lars_path.plots.axes import add_size_axis
    from lars_path.plots.profiles import plot_profiles

    xvar, title = _read_xvar(record, xvar), record.title + remark_on(record.family)
    profile, fits = record.profile(xvar), _read_marks(record, mark)
    marks = {label: _position(record, fit, xvar) for label, fit in fits.items()}
    if marks and xvar.endswith("lambda") and not record.is_straight:
        profile = _continued(record, profile, min(marks.values()))
    coefs, names, ylabel = (lines or partial(_coefficient_lines, record))(profile.coefs)
    profile = profile._replace(coefs=coefs)
    if read_flag(zoom, "zoom") and marks and (start := _start(profile, list(marks.values()))):
        profile, title = start, f"{title}: the start of the path"
    (x, coefs, sizes, knots), ax = profile, path_axes(record, xvar, ylabel, title, ax)
    # Count variables at knots: a point just past one looks like it, but has one variable more.
    counted = np.isin(x, knots if knots is not None and np.isin(knots, x).all() else x)
    counted[-1:] = True
    add_size_axis(ax, x[counted], sizes[counted], record.wording.size)
    if len(shown := np.flatnonzero(coefs.any(axis=0))) < len(names):  # The rest never enter.
        coefs, names = coefs[:, shown], [names[j] for j in shown.tolist()]
    return plot_profiles(ax, x, coefs, names, knots, marks)


def _coefficient_lines(record: Record, coefs: Floats) -> tuple[Floats, Sequence[str], str]:
    """The lines, their names and the axis's label. A multinomial has lines for each class."""
    names = record.used_names()
    if coefs.ndim == 3:
        names = [f"{name}: {label}" for label in record.family.classes or () for name in names]
    ylabel = "Standardised coefficient" if record.setup.spec.standardize else "Coefficient"
    return coefs.reshape(len(coefs), len(names)), names, ylabel


def _read_marks(record: Record, mark: Any) -> dict[str, Fit]:
    """Where each model to mark stands, by its label."""

    def fit_of(choice: Any) -> Fit:
        if isinstance(choice, Model):
            return Fit(choice.lambda_, choice.df, choice.deviance)
        if not np.isscalar(choice):
            raise TypeError(
                f"mark holds a {type(choice).__name__}. Pass a model, such as path.best(), one "
                "value of s, or a mapping from labels to those."
            )
        query = record.read(choice, None)
        return record.describe(query.s[0], query.mode)

    marks = mark if isinstance(mark, Mapping) else {} if mark is None else {"Chosen": mark}
    return {str(label): fit_of(choice) for label, choice in marks.items()}


def _position(record: Record, fit: Fit, xvar: str) -> float:
    """Where a model lies on an axis: found by its lambda if those fall, and else by its fit."""
    axis, lambdas = record.axis(xvar), record.lambdas
    if np.isnan(lambdas).all() or (np.diff(lambdas) > 0).any():
        nearest_first = np.lexsort((abs(record.deviance - fit.deviance), record.df != fit.df))
        return float(axis[nearest_first[0]])
    if np.isnan(fit.lam):
        raise ValueError("The model to mark has no lambda. Pass one that came from this path.")
    if xvar in ("lambda", "log_lambda", "df"):
        return float(fit.df if xvar == "df" else fit.lam)
    return float(np.interp(-fit.lam, -lambdas, axis))


def _continued(record: Record, profile: Profile, lam: float) -> Profile:
    """Draw a curved path on below its grid, where a search may have gone. No sizes are shown."""
    if not len(profile.x) or not 0 < lam < profile.x[-1]:
        return profile
    more = np.geomspace(profile.x[-1], lam, 21)[1:]
    coefs = np.concatenate([profile.coefs, record.solve(more, "lambda").coefs])
    sizes = np.r_[profile.sizes, more * np.nan]
    return Profile(np.r_[profile.x, more], coefs, sizes, profile.knots)


def _start(profile: Profile, marks: list[float]) -> Profile | None:
    """The start of a profile, if all the marks lie so early that only there can they be read."""
    x, coefs, sizes, knots = profile
    if len(x) < 2:
        return None
    direction = np.sign(x[-1] - x[0])
    norms, reached = np.maximum.accumulate([np.abs(coefs).sum(axis=1), direction * x], axis=1)
    marked = np.interp(direction * np.array(marks), reached, norms).max()
    if not 0 < marked < _EARLY * norms[-1]:
        return None
    after = int(np.searchsorted(norms, _CONTEXT * marked))
    share = (_CONTEXT * marked - norms[after - 1]) / (norms[after] - norms[after - 1])
    if len(x) > 2 and (x == x.round()).all():  # Nothing need lie between two steps.
        share = 1.0

    def cut(values: Floats) -> Floats:
        end = values[after - 1] + share * (values[after] - values[after - 1])
        return np.concatenate([values[:after], [end]])

    if knots is not None:
        knots = knots[direction * knots <= direction * cut(x)[-1]]
    return Profile(cut(x), cut(coefs), np.append(sizes[:after], np.nan), knots)


def draw_criterion(
    record: Record, criterion: str, sigma2: float | None, xvar: str | None, ax: Axes | None
) -> Axes:
    """Draw a criterion at the listed points, and mark the place that `best` picks."""
    from lars_path.plots.axes import add_size_axis
    from lars_path.plots.scores import plot_scores

    scores, xvar = record.scores(criterion, sigma2), _read_xvar(record, xvar)
    x, (s, mode) = record.axis(xvar), record.choose(criterion, sigma2)
    best = x[int(s)] if mode == "step" else _position(record, record.describe(s, mode), xvar)
    ax = path_axes(record, xvar, _CRITERIA.get(criterion, criterion.upper()), None, ax)
    add_size_axis(ax, x, record.sizes(), record.wording.size)
    label = f"Chosen: {best:.0f}" if float(best).is_integer() else f"Chosen: {best:.4g}"
    return plot_scores(ax, x, scores, {label: best})
