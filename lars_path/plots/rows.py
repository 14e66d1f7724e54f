"""A row for each variable: its effect, its interval, or how often it is selected."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from lars_path.plots.axes import GREY, PALETTE, PLAIN, make_axes, pixels_per_point, shorten
from lars_path.runtime.types import Floats

_LONGEST_NAME = 40
_ROW_HEIGHT = 0.2  # Inches.


def named_rows(ax: Axes | None, names: Sequence[str], xlabel: str, title: str) -> Axes:
    """Make Axes with a row for each name, from the top down. A new figure grows to hold them."""
    ax = make_axes(ax, xlabel, "", title, height=max(3.0, 1.4 + _ROW_HEIGHT * len(names)))
    ax.set_yticks(range(len(names)), [shorten(name, _LONGEST_NAME) for name in names], **PLAIN)
    pitch = ax.bbox.height / pixels_per_point(ax) / (len(names) + 0.2)
    for text in ax.get_yticklabels():  # The user's own Axes may be too short for the usual size.
        text.set_fontsize(min(float(text.get_fontsize()), 0.9 * pitch))
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.grid(axis="x", alpha=0.25, linewidth=0.6)
    ax.set_axisbelow(True)
    if not names:
        ax.text(0.5, 0.5, "No variable was selected", ha="center", transform=ax.transAxes)
    return ax


def plot_effects(ax: Axes, effects: Floats) -> Axes:
    """Draw a bar for each effect, coloured by its sign."""
    colours = np.where(effects > 0, PALETTE[0], PALETTE[1]).tolist()
    ax.barh(range(len(effects)), effects, height=0.65, color=colours or None)
    ax.axvline(0.0, color=GREY, linewidth=0.8)
    return ax


def plot_intervals(ax: Axes, estimates: Floats, lower: Floats, upper: Floats) -> Axes:
    """Draw estimates and their intervals, in grey where those include 0."""
    rows = np.arange(len(estimates))
    colours = np.where((lower > 0) | (upper < 0), PALETTE[0], GREY).tolist()
    ax.axvline(0.0, color=GREY, linewidth=0.8, zorder=1)
    # The two are drawn apart, as a selective interval need not hold its estimate.
    ax.hlines(rows, lower, upper, colors=colours, linewidth=2)
    ax.scatter(estimates, rows, color=colours, s=28, zorder=3)
    return ax


def plot_frequencies(ax: Axes, frequencies: Floats, threshold: float, label: str) -> Axes:
    """Draw selection frequencies, in grey below the threshold, which is ruled if it is in reach."""
    colours = np.where(frequencies >= threshold, PALETTE[0], GREY).tolist()
    ax.barh(range(len(frequencies)), frequencies, height=0.65, color=colours)
    ax.set_xlim(0.0, 1.01)
    if threshold <= 1:
        ax.axvline(threshold, color=PALETTE[1], linestyle="--", linewidth=1.1, label=label)
        ax.legend(loc="lower right", fontsize="small", edgecolor="none", framealpha=0.9)
    return ax
