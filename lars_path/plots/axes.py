"""What all plots share: the Axes, its plain-text labels, and the top axis of model sizes.

The modules of this package import matplotlib, so other modules import them on first use.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from lars_path.runtime.types import Floats, Mask

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # "$" and "_" are only characters.
PALETTE = (
    *("#1f6fb4", "#d9590f", "#1a8a5a", "#c2314b", "#7a52b3", "#a87900"),
    *("#0f8fa3", "#c2509a", "#5f7f1b", "#8a5a44", "#3d4a9e"),
)
GREY = "#8a9199"
_SIZE_POINTS = 8.5  # The font size of the top axis.


def make_axes(
    ax: Axes | None, xlabel: str, ylabel: str, title: str | None = None, height: float = 4.8
) -> Axes:
    """Label and style `ax`, or if it is None the Axes of a new figure of this height."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(7.5, height), layout="constrained")[1]
    elif not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes or None, not {type(ax).__name__}.")
    ax.set_xlabel(xlabel, **PLAIN)
    ax.set_ylabel(ylabel, **PLAIN)
    if title is not None:
        ax.set_title(title, **PLAIN)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(which="both", color=GREY)
    # The default formatter's "1e-9" in the corner would run into the top axis.
    ax.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:.10g}"))
    return ax


def shorten(name: str, length: int) -> str:
    """Cut a name in the middle, since names often differ only at one end or the other."""
    if len(name) <= length:
        return name
    tail = (length - 1) // 2
    return f"{name[: length - 1 - tail]}…{name[len(name) - tail :]}"


def drawable(ax: Axes, x: Any) -> Mask:
    """Mark the positions that exist on the axis: no infinity, and no zero on a log scale."""
    return np.isfinite(x) & ((x > 0) | (ax.get_xscale() != "log"))


def count_in_whole_numbers(ax: Axes, x: Floats) -> None:
    """Keep the ticks of steps and sizes at whole numbers."""
    locator = ax.xaxis.get_major_locator()
    if isinstance(locator, ticker.MaxNLocator) and len(x) > 2 and (x == np.round(x)).all():
        locator.set_params(integer=True)


def tick_within_decades(ax: Axes, x: Floats) -> None:
    """Label 2 and 5 as well on a short log axis, which may pass only one power of ten."""
    if ax.get_xscale() == "log" and 3 < x.max() / x.min() < 100:
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
        ax.xaxis.set_minor_formatter(ticker.NullFormatter())


def mark_choice(ax: Axes, x: Floats, at: float, label: str, colour: str, style: str) -> Line2D:
    """Rule a line at a chosen position, or at the nearest of `x` if the axis cannot show it."""
    if not drawable(ax, at):
        at, label = float(np.clip(at, x.min(), x.max())), f"{label} (off the axis)"
    return ax.axvline(at, color=colour, linestyle=style, linewidth=1.1, label=label, zorder=1.5)


def add_size_axis(ax: Axes, x: Floats, sizes: Floats, label: str) -> None:
    """Show along the top of `ax` the size of the model at `x`, as often as there is room."""
    on_axis = drawable(ax, x) & ~np.isnan(sizes)
    x, sizes = x[on_axis], sizes[on_axis].astype(float)
    if not len(x):
        return
    is_news = np.r_[True, sizes[1:] != sizes[:-1]]
    is_news[-1] = True
    texts = [f"{size:.0f}" if size.is_integer() else f"{size:.1f}" for size in sizes[is_news]]
    # The identity is spelled out because the default one cannot be pickled.
    top = ax.secondary_xaxis("top", functions=(np.positive, np.positive))
    locator = _RoomyLocator(ax, dict(zip(x[is_news], texts, strict=True)))
    top.xaxis.set(major_locator=locator, major_formatter=ticker.FuncFormatter(locator.text))
    top.xaxis.set_minor_locator(ticker.NullLocator())
    top.spines["top"].set_visible(False)
    top.tick_params(color=GREY, labelsize=_SIZE_POINTS, length=3, pad=2)
    top.set_xlabel(label, fontsize=_SIZE_POINTS + 0.5, **PLAIN)


class _RoomyLocator(ticker.Locator):
    """Ticks at those of the given positions whose labels have room at the present size."""

    def __init__(self, ax: Axes, texts: dict[float, str]) -> None:
        self.ax, self.texts, self.positions = ax, texts, np.array(list(texts))
        n_digits = max(map(len, texts.values()))
        self.spacing = _SIZE_POINTS * (0.8 * n_digits + 0.8)  # A digit is 0.64 em wide.

    def text(self, x: float, _: int | None) -> str:
        return self.texts.get(x, "")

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


def keep_ticks_within(ax: Axes, low: float, high: float) -> None:
    """Leave the x axis blank outside [low, high], where a tick would be an impossible value."""
    for ticks in (ax.xaxis.major, ax.xaxis.minor):
        if isinstance(ticks.locator, _BoundedLocator):  # The axis is shared with another plot.
            ticks.locator.low = min(low, ticks.locator.low)
            ticks.locator.high = max(high, ticks.locator.high)
        elif ticks.locator is not None:
            ticks.locator = _BoundedLocator(ticks.locator, low, high)


class _BoundedLocator(ticker.Locator):
    def __init__(self, inner: ticker.Locator, low: float, high: float) -> None:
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
