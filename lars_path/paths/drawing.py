"""From a record to the arrays and labels that `plots` draws. Matplotlib is imported on use."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from lars_path.inputs.options import read_choice
from lars_path.paths import criteria
from lars_path.paths.model import remark_on
from lars_path.paths.record import Profile, Record

if TYPE_CHECKING:
    from matplotlib.axes import Axes

XVar = Literal["fraction", "norm", "lambda", "log_lambda", "step", "df"]


def read_xvar(record: Record, xvar: str | None) -> str:
    """The horizontal axis that was asked for, or else the record's own."""
    return record.default_xvar if xvar is None else read_choice(xvar, "xvar", get_args(XVar))


def axis_style(record: Record, xvar: str) -> dict[str, Any]:
    """The label, scale and direction of a horizontal axis, and the label of the top one."""
    words = record.wording
    labels = {
        "fraction": f"{words.norm} ratio",
        "norm": f"{words.norm} norm",
        "df": "Degrees of freedom",
        "step": words.step,
    }
    scale = {"log_x": xvar == "log_lambda", "reverse_x": xvar.endswith("lambda")}
    return {"xlabel": labels.get(xvar, "Lambda"), "size_label": words.size, **scale}


def draw_coefs(record: Record, xvar: str | None, ax: "Axes | None") -> "Axes":
    """Draw a line for each coefficient: in a multinomial model, of each class."""
    xvar = read_xvar(record, xvar)
    profile, names = record.profile(xvar), record.used_names()
    if profile.coefs.ndim == 3:
        names = [f"{name}: {label}" for label in record.family.classes or () for name in names]
        profile = profile._replace(coefs=profile.coefs.reshape(len(profile.x), len(names)))
    ylabel = "Standardised coefficient" if record.setup.spec.standardize else "Coefficient"
    return draw_profile(record, profile, names, ylabel, xvar, ax)


def draw_profile(
    record: Record, profile: Profile, names: Sequence[str], ylabel: str, xvar: str,
    ax: "Axes | None",
) -> "Axes":  # fmt: skip
    """Draw named lines along the path."""
    from lars_path.plots.profiles import plot_profiles

    return plot_profiles(
        profile.x, profile.coefs, names, ylabel=ylabel, sizes=profile.sizes, knots=profile.knots,
        title=record.title + remark_on(record.family), ax=ax, **axis_style(record, xvar),
    )  # fmt: skip


def draw_criterion(
    record: Record, criterion: str | None, sigma2: float | None, xvar: str | None,
    ax: "Axes | None",
) -> "Axes":  # fmt: skip
    """Draw a criterion at the listed points, and mark the place that `best` picks."""
    from lars_path.plots.criterion import plot_criterion

    criterion = record.default_criterion if criterion is None else criterion
    scores = criteria.scorer(record, criterion, sigma2)(record.deviance, record.parameters())
    xvar, (s, mode) = read_xvar(record, xvar), criteria.choose(record, criterion, sigma2)
    x = record.axis(xvar)
    if mode == "step":
        best = x[int(s)]
    else:
        best = s if xvar.endswith("lambda") else np.interp(-s, -record.lambdas, x)
    return plot_criterion(
        x, scores, ylabel=criteria.LABELS[criterion], best=best, sizes=record.sizes(), ax=ax,
        **axis_style(record, xvar),
    )  # fmt: skip
