"""A row for each variable: its interval, or how often it is selected."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from lars_path.plots.axes import GREY, PALETTE, named_rows
from lars_path.runtime.types import Floats


def plot_intervals(
    names: Sequence[str], estimates: Floats, lower: Floats, upper: Floats, *, xlabel: str,
    title: str, ax: Axes | None = None,
) -> Axes:  # fmt: skip
    """Draw estimates and their intervals, in grey where those include 0."""
    ax, rows = named_rows(ax, names, xlabel, title), np.arange(len(names))
    colours = np.where((lower > 0) | (upper < 0), PALETTE[0], GREY).tolist()
    ax.axvline(0.0, color=GREY, linewidth=0.8, zorder=1)
    # The two are drawn apart, as a selective interval need not hold its estimate.
    ax.hlines(rows, lower, upper, colors=colours, linewidth=2)
    ax.scatter(estimates, rows, color=colours, s=28, zorder=3)
    return ax


def plot_frequencies(
    names: Sequence[str], frequencies: Floats, threshold: float, *, label: str, title: str,
    ax: Axes | None = None,
) -> Axes:  # fmt: skip
    """Draw selection frequencies, in grey below the threshold, which is ruled if it is in reach."""
    ax = named_rows(ax, names, "Share of half-samples that select it", title)
    colours = np.where(frequencies >= threshold, PALETTE[0], GREY).tolist()
    ax.barh(np.arange(len(names)), frequencies, height=0.65, color=colours)
    ax.set_xlim(0.0, 1.01)
    if threshold <= 1:
        ax.axvline(threshold, color=PALETTE[1], linestyle="--", linewidth=1.1, label=label)
        ax.legend(loc="lower right", fontsize="small", edgecolor="none", framealpha=0.9)
    return ax
