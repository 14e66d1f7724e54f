"""A model-selection criterion along the path, with the chosen model marked."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from lars_path.plots.axes import (
    PALETTE,
    add_size_axis,
    count_in_whole_numbers,
    drawable,
    make_axes,
    mark_choice,
)
from lars_path.runtime.types import Floats

_FEW_POINTS = 80  # Up to this many get a marker each.


def plot_criterion(
    x: ArrayLike,
    values: ArrayLike,
    *,
    xlabel: str,
    ylabel: str,
    best: float,
    sizes: ArrayLike | None = None,
    size_label: str = "Active variables",
    log_x: bool = False,
    reverse_x: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw a criterion such as Cp or AIC.

    Parameters
    ----------
    x, values : arrays of shape (k,)
        In path order. A value that is NaN or infinite leaves a gap.
    xlabel, ylabel, size_label : str
        Shown as plain text.
    best : float
        The x of the chosen model, or NaN.
    sizes : array of shape (k,), optional
        The size of each model, for the top axis.
    log_x, reverse_x : bool
        Whether the x axis is logarithmic, and whether it falls from left to right.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
    """
    ax = make_axes(ax, xlabel=xlabel, ylabel=ylabel, log_x=log_x, reverse_x=reverse_x)
    x, values = np.asarray(x, dtype=float), np.asarray(values, dtype=float)
    if sizes is not None:
        add_size_axis(ax, x, sizes, size_label)
    on_axis = drawable(x, log_x)
    x, values = x[on_axis], np.where(np.isfinite(values), values, np.nan)[on_axis]
    marker = "o" if np.isfinite(values).sum() <= _FEW_POINTS else ""
    ax.plot(x, values, color=PALETTE[0], linewidth=1.6, marker=marker, markersize=4)
    ax.grid(axis="y", alpha=0.25, linewidth=0.6)
    count_in_whole_numbers(ax, x)
    if not np.isnan(best) and len(x):
        _mark_best(ax, x, values, float(best))
    return ax


def _mark_best(ax: Axes, x: Floats, values: Floats, best: float) -> None:
    if (x == best).any():
        ring = {"marker": "o", "markersize": 9, "markerfacecolor": "none", "markeredgewidth": 1.6}
        ax.plot(best, values[np.argmax(x == best)], color=PALETTE[1], zorder=3)[0].set(**ring)
    label = f"Chosen: {best:.0f}" if best.is_integer() else f"Chosen: {best:.4g}"
    mark_choice(ax, x, best, label, PALETTE[1], "--")
    ax.legend(loc="best", frameon=False, fontsize="small").set_in_layout(False)
