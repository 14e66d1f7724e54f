"""What all plots share: the Axes, its plain-text labels, and the top axis of model sizes.

The modules of this package import matplotlib, so other modules import them on first use.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import (
    Formatter,
    Locator,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    NullLocator,
    StrMethodFormatter,
)
from numpy.typing import ArrayLike

from lars_path.runtime.types import Floats, Mask

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # "$" and "_" are only characters.
PALETTE = (
    *("#1f6fb4", "#d9590f", "#1a8a5a", "#c2314b", "#7a52b3", "#a87900"),
    *("#0f8fa3", "#c2509a", "#5f7f1b", "#8a5a44", "#3d4a9e"),
)
GREY = "#8a9199"
_SIZE_POINTS = 8.5  # The font size of the top axis.
_LONGEST_ROW_NAME = 40
_ROW_HEIGHT = 0.2  # Inches.


def make_axes(
    ax: Axes | None,
    *,
    xlabel: str,
    ylabel: str,
    title: str | None = None,
    log_x: bool = False,
    reverse_x: bool = False,
) -> Axes:
    """Label and style `ax`, or the Axes of a new figure if it is None."""
    if ax is None:
        ax = _new_axes(height=4.8)
    elif not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes or None, not {type(ax).__name__}.")
    ax.set_xlabel(xlabel, **PLAIN)
    ax.set_ylabel(ylabel, **PLAIN)
    if title is not None:
        ax.set_title(title, **PLAIN)
    if log_x:
        ax.set_xscale("log")
    if reverse_x:
        ax.xaxis.set_inverted(True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(which="both", color=GREY)
    # The default formatter's "1e-9" in the corner would run into the top axis.
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:.10g}"))
    return ax


def named_rows(ax: Axes | None, names: Sequence[str], xlabel: str, title: str) -> Axes:
    """Make Axes with a row for each name, from the top down. A new figure grows to hold them."""
    if ax is None:
        ax = _new_axes(height=max(3.0, 1.4 + _ROW_HEIGHT * len(names)))
    ax = make_axes(ax, xlabel=xlabel, ylabel="", title=title)
    labels = [shorten(name, _LONGEST_ROW_NAME) for name in names]
    ax.set_yticks(np.arange(len(names)), labels, **PLAIN)
    pitch = ax.bbox.height / pixels_per_point(ax) / (len(names) + 0.2)
    for text in ax.get_yticklabels():  # The user's own Axes may be too short for the usual size.
        text.set_fontsize(min(float(text.get_fontsize()), 0.9 * pitch))
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.grid(axis="x", alpha=0.25, linewidth=0.6)
    ax.set_axisbelow(True)
    if not names:
        ax.text(0.5, 0.5, "No variable was selected", ha="center", transform=ax.transAxes)
    return ax


def _new_axes(height: float) -> Axes:
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(7.5, height), layout="constrained")[1]


def shorten(name: str, length: int) -> str:
    """Cut a name in the middle, since names often differ only at one end or the other."""
    if len(name) <= length:
        return name
    tail = (length - 1) // 2
    return f"{name[: length - 1 - tail]}…{name[len(name) - tail :]}"


def drawable(x: Floats, log_x: bool) -> Mask:
    """Mark the positions that exist on the axis: no infinity, and no zero on a log scale."""
    return np.isfinite(x) & (x > 0) if log_x else np.isfinite(x)


def count_in_whole_numbers(ax: Axes, x: Floats) -> None:
    """Keep the ticks of steps and sizes at whole numbers."""
    locator = ax.xaxis.get_major_locator()
    if isinstance(locator, MaxNLocator) and len(x) > 2 and (x == np.round(x)).all():
        locator.set_params(integer=True)


def tick_within_decades(ax: Axes, x: Floats) -> None:
    """Label 2 and 5 as well on a short log axis, which may pass only one power of ten."""
    if ax.get_xscale() == "log" and 3 < x.max() / x.min() < 100:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        ax.xaxis.set_minor_formatter(NullFormatter())


def mark_choice(ax: Axes, x: Floats, at: float, label: str, colour: str, style: str) -> Line2D:
    """Rule a line at a chosen position, or at the nearest of `x` if the axis cannot show it."""
    if not drawable(np.array(at), ax.get_xscale() == "log"):
        at, label = float(np.clip(at, x.min(), x.max())), f"{label} (off the axis)"
    return ax.axvline(at, color=colour, linestyle=style, linewidth=1.1, label=label, zorder=1.5)


def add_size_axis(ax: Axes, x: ArrayLike, sizes: ArrayLike, label: str) -> None:
    """Show along the top of `ax` the size of the model at `x`, as often as there is room."""
    x, sizes = np.asarray(x, dtype=float), np.asarray(sizes, dtype=float)
    on_axis = drawable(x, ax.get_xscale() == "log") & ~np.isnan(sizes)
    x, sizes = x[on_axis], sizes[on_axis]
    if not len(x):
        return
    is_news = np.r_[True, sizes[1:] != sizes[:-1]]
    is_news[-1] = True
    texts = [f"{size:.0f}" if size.is_integer() else f"{size:.1f}" for size in sizes[is_news]]
    # The identity is spelled out because the default one cannot be pickled.
    top = ax.secondary_xaxis("top", functions=(np.positive, np.positive))
    top.xaxis.set_major_locator(_RoomyLocator(ax, x[is_news], max(map(len, texts))))
    top.xaxis.set_major_formatter(_LookUpFormatter(dict(zip(x[is_news], texts, strict=True))))
    top.xaxis.set_minor_locator(NullLocator())
    top.spines["top"].set_visible(False)
    top.tick_params(color=GREY, labelsize=_SIZE_POINTS, length=3, pad=2)
    top.set_xlabel(label, fontsize=_SIZE_POINTS + 0.5, **PLAIN)


class _RoomyLocator(Locator):
    """Ticks at those of the given positions whose labels have room at the present size."""

    def __init__(self, ax: Axes, positions: Floats, n_digits: int) -> None:
        self.ax, self.positions = ax, positions
        self.spacing = _SIZE_POINTS * (0.8 * n_digits + 0.8)  # A digit is 0.64 em wide.

    def __call__(self) -> Sequence[float]:
        low, high = sorted(self.ax.get_xlim())
        positions = self.positions[(low <= self.positions) & (self.positions <= high)]
        pixels = x_pixels(self.ax, positions)
        gap = self.spacing * pixels_per_point(self.ax)
        free = np.ones(len(positions), dtype=bool)
        ticks: list[float] = []
        while free.any():
            i = len(positions) - 1 if not ticks else free.argmax()  # The end matters most.
            ticks.append(positions[i])
            free &= np.abs(pixels - pixels[i]) >= gap
        return sorted(ticks)


class _LookUpFormatter(Formatter):
    def __init__(self, texts: dict[float, str]) -> None:
        self.texts = texts

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.texts.get(x, "")


def keep_ticks_within(ax: Axes, low: float, high: float) -> None:
    """Leave the x axis blank outside [low, high], where a tick would be an impossible value."""
    for ticker in (ax.xaxis.major, ax.xaxis.minor):
        if isinstance(ticker.locator, _BoundedLocator):  # The axis is shared with another plot.
            ticker.locator.low = min(low, ticker.locator.low)
            ticker.locator.high = max(high, ticker.locator.high)
        elif ticker.locator is not None:
            ticker.locator = _BoundedLocator(ticker.locator, low, high)


class _BoundedLocator(Locator):
    def __init__(self, inner: Locator, low: float, high: float) -> None:
        self.inner, self.axis, self.low, self.high = inner, inner.axis, low, high

    def __call__(self) -> Sequence[float]:
        ticks = np.asarray(self.inner())
        slack = 1e-9 * np.abs(ticks)
        return list(ticks[(self.low <= ticks + slack) & (ticks - slack <= self.high)])

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return self.inner.nonsingular(v0, v1)


def x_pixels(ax: Axes, x: Floats) -> Floats:
    """Convert x positions to display pixels."""
    return ax.get_xaxis_transform().transform(np.column_stack([x, np.zeros(len(x))]))[:, 0]


def pixels_per_point(ax: Axes) -> float:
    """Return the figure's present resolution, which saving it may change."""
    return ax.figure.dpi / 72
