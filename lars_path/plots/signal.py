"""A fitted signal over its data, and a denoised image."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lars_path.plots.axes import GREY, PALETTE, count_in_whole_numbers, make_axes
from lars_path.runtime.types import Floats, Mask

_MANY_POINTS = 5000  # More than this are drawn as pixels, even in a vector format.
_FEW_CHANGES = 100  # More than this would hide the line that they mark.


def plot_signal(
    x: Floats,
    y: Floats,
    seen: Mask,
    positions: Floats,
    fit: Floats,
    *,
    order: int | None,
    changes: Floats,
    title: str,
    ax: Axes | None = None,
) -> Axes:
    """Draw a fit over the data.

    Parameters
    ----------
    x, y, seen : arrays of shape (n,)
        The data, and which points have weight. The others are left out.
    positions, fit : arrays of shape (m,)
        The fit, at rising positions.
    order : int or None
        0 draws steps, a higher order a line, and None separate marks.
    changes : array
        The positions at which the pieces of a line meet.
    title : str
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
    """
    ax = make_axes(ax, xlabel="Node" if order is None else "Position", ylabel="y", title=title)
    crowding = max(len(x) / 300, 1.0)
    ax.plot(
        x[seen], y[seen], "o", color=GREY, label="Data", markeredgewidth=0,
        markersize=max(4 / crowding**0.25, 1), alpha=max(0.6 / crowding**0.25, 0.1),
        rasterized=len(x) > _MANY_POINTS,
    )  # fmt: skip
    if order is None:
        ax.plot(positions, fit, "_", color=PALETTE[0], markeredgewidth=2, label="Fit")
    else:
        style = "default" if order else "steps-post"
        ax.plot(positions, fit, drawstyle=style, color=PALETTE[0], linewidth=2, label="Fit")
    if order and 0 < len(changes) <= _FEW_CHANGES:
        heights = fit[np.searchsorted(positions, changes)]
        ax.plot(changes, heights, "o", color=PALETTE[1], markersize=5, label="Change points")
    count_in_whole_numbers(ax, positions)
    # Searching for the best place takes long among many points.
    ax.legend(frameon=False, loc="best" if len(x) <= _MANY_POINTS else "upper right")
    return ax


def plot_image(fit: Floats, data: Floats, *, title: str, ax: Axes | None = None) -> Axes:
    """Draw an image, with a colour bar.

    Parameters
    ----------
    fit : array of shape (rows, columns)
    data : array
        The observed values. They set the colours, so that fits along a path can be compared.
    title : str
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
    """
    ax = make_axes(ax, xlabel="Column", ylabel="Row", title=title)
    low, high = min(data.min(), fit.min()), max(data.max(), fit.max())
    image = ax.imshow(fit, vmin=low, vmax=high, interpolation="nearest")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.figure.colorbar(image, ax=ax, shrink=0.85)
    return ax
