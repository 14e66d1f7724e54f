"""A fitted signal over its data, and a denoised image."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from lars_path.plots.axes import GREY, PALETTE, PLAIN, count_in_whole_numbers, make_axes, shorten
from lars_path.runtime.types import Floats, Indices

_MANY_POINTS = 5000  # More than this are drawn as pixels, even in a vector format.
_FEW_CHANGES = 100  # More than this would hide the line that they mark.
_NAMED_TICKS = 6


def plot_signal(
    places: Any, nodes: Indices, y: Floats, fit: Floats, *, spacing: Floats | None,
    order: int | None, changes: Indices, xlabel: Any, ylabel: str, title: str, ax: Axes | None,
) -> Axes:  # fmt: skip
    """Draw a fit over the data, leaving out any y that is NaN.

    `places` are the numbers, dates or labels along the axis, and `nodes` give each observation's.
    `spacing` says where to put places that are only labels. An `order` of 0 draws steps, None
    separate marks, and a higher one a line whose pieces meet at `changes`.
    """
    is_dated = spacing is None and places.dtype.kind not in "iuf"
    xlabel = str(xlabel or ("Time" if is_dated else "Node" if order is None else "Position"))
    ax = make_axes(ax, xlabel=xlabel, ylabel=ylabel, title=title)
    x, seen, crowding = _set_axis(ax, places, spacing), ~np.isnan(y), max(len(y) / 300, 1.0)
    if seen.any():
        ax.plot(
            x[nodes[seen]], y[seen], "o", color=GREY, label="Data", markeredgewidth=0,
            markersize=max(4 / crowding**0.25, 1), alpha=max(0.6 / crowding**0.25, 0.1),
            rasterized=len(y) > _MANY_POINTS,
        )  # fmt: skip
    rising = np.argsort(nodes, kind="stable")
    nodes, fit = nodes[rising], fit[rising]
    if order is None:
        ax.plot(x[nodes], fit, "_", color=PALETTE[0], markeredgewidth=2, label="Fit")
    else:
        style = "default" if order else "steps-post"
        ax.plot(x[nodes], fit, drawstyle=style, color=PALETTE[0], linewidth=2, label="Fit")
    if order and 0 < len(changes) <= _FEW_CHANGES:
        heights = fit[np.searchsorted(nodes, changes)]
        ax.plot(x[changes], heights, "o", color=PALETTE[1], markersize=5, label="Change points")
    # Searching for the best place takes long among many points.
    ax.legend(frameon=False, loc="best" if len(y) <= _MANY_POINTS else "upper right")
    return ax


def _set_axis(ax: Axes, places: Any, spacing: Floats | None) -> np.ndarray:
    """Tick the axis in numbers, dates or labels, and return where each place is drawn."""
    if spacing is not None:
        wanted = np.linspace(spacing[0], spacing[-1], _NAMED_TICKS)
        ticks = np.unique(np.searchsorted(spacing, wanted))
        ax.set_xticks(spacing[ticks], [shorten(str(places[k]), 14) for k in ticks], **PLAIN)
        return spacing
    if places.dtype.kind in "iuf":
        count_in_whole_numbers(ax, np.asarray(places))
        return np.asarray(places)
    times = places.to_timestamp() if hasattr(places, "to_timestamp") else places
    zone = getattr(times, "tz", None)
    locator = AutoDateLocator(zone)
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator, zone))
    return np.asarray(times.tz_convert(None) if zone else times)


def plot_image(fit: Floats, data: Floats, *, title: str, ax: Axes | None = None) -> Axes:
    """Draw an image in the colours of the `data`, so that fits along a path can be compared."""
    ax = make_axes(ax, xlabel="Column", ylabel="Row", title=title)
    low, high = min(data.min(), fit.min()), max(data.max(), fit.max())
    image = ax.imshow(fit, vmin=low, vmax=high, interpolation="nearest")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.figure.colorbar(image, ax=ax, shrink=0.85)
    return ax
