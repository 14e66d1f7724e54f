"""A criterion or a held-out score along a path, or over two parameters, with its choices."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import FuncFormatter

from lars_path.plots.axes import (
    PALETTE,
    PLAIN,
    add_size_axis,
    count_in_whole_numbers,
    drawable,
    mark_choice,
)
from lars_path.runtime.types import Floats, Mask

_FEW_POINTS = 45  # Up to this many get a marker each.
_HEADROOM = 3  # Errors this many times that of the simplest model are left off the top.
_CELLS = 300
_STYLES = ((PALETTE[1], "--"), (PALETTE[2], "-."))  # Of the first choice, and of any second.


def plot_scores(ax: Axes, x: Floats, scores: Floats, choices: dict[str, float]) -> Axes:
    """Draw scores in path order, with a gap for any that is not finite, and mark choices of x."""
    shown = drawable(ax, x)
    x, scores = x[shown], np.where(np.isfinite(scores), scores, np.nan)[shown]
    if not len(x):
        return ax
    marker = "o" if np.isfinite(scores).sum() <= _FEW_POINTS else ""
    ax.plot(x, scores, color=PALETTE[0], linewidth=1.6, marker=marker, markersize=4)
    order = np.argsort(x)
    for (label, at), (colour, style) in zip(choices.items(), _STYLES, strict=False):
        if x.min() <= at <= x.max():
            height = np.r_[scores[x == at], np.interp(at, x[order], scores[order])][0]
            ax.plot(at, height, "o", color=colour, markersize=5, zorder=3)
        mark_choice(ax, x, at, label, colour, style)
    ax.grid(axis="y", alpha=0.25, linewidth=0.6)
    count_in_whole_numbers(ax, x)
    ax.legend(loc="best", fontsize="small", edgecolor="none").set_in_layout(False)
    return ax


def plot_errors(
    ax: Axes, x: Floats, mean: Floats, se: Floats, choices: tuple[float, float], limit: float,
    is_error: bool, sizes: tuple[Floats, Floats] | None,
) -> Axes:  # fmt: skip
    """Draw a held-out score and its band. `choices` are the x of the best and of the 1se rule.

    `limit` is the score that this rule allows. `sizes` are some positions and the degrees of
    freedom at each, for the top axis.
    """
    if not (shown := _make_drawable(ax, x)).any():
        return ax
    x, mean, se = x[shown], mean[shown], se[shown]
    ax.fill_between(x, mean - se, mean + se, color=PALETTE[0], alpha=0.18, linewidth=0)
    rules = zip(["Minimum" if is_error else "Maximum", "One standard error"], choices, strict=True)
    # A choice beyond the end of a log axis is off it, as zero is.
    plot_scores(ax, x, mean, {f"{rule}: {at:.4g}": at * (at >= x.min()) for rule, at in rules})
    ax.axhline(limit, color=PALETTE[2], linestyle=":", linewidth=0.9)
    if is_error and 0 < (top := _HEADROOM * (mean[0] + se[0])) < (mean + se).max():
        ax.set_ylim(0, top)
    if sizes is not None:
        add_size_axis(ax, *sizes, "Degrees of freedom")
    return ax


def _make_drawable(ax: Axes, x: Floats) -> Mask:
    """The positions that the axis can show. It stops being logarithmic if they are all 0."""
    if not drawable(ax, x).any():
        ax.set_xscale("linear")
    return drawable(ax, x)


def _tick(sign: float, error: float, _: int) -> str:
    return f"{sign * error + 0.0:.6g}"


def plot_surface(
    ax: Axes, values: Sequence[float], curves: Sequence[tuple[Floats, ...]],
    minima: Sequence[float], best: int, score: str, sign: float,
) -> Axes:  # fmt: skip
    """Draw each value's curve (x, error) as a strip of colour, and mark where it is least.

    The score is the error times `sign`.
    """
    every_x = np.concatenate([x for x, _ in curves])
    every_x = every_x[_make_drawable(ax, every_x)]
    low, high = every_x.min(), every_x.max()
    spaced = np.geomspace if ax.get_xscale() == "log" else np.linspace
    edges = spaced(low, high if high > low else low + 1, _CELLS)
    middles = (edges[:-1] + edges[1:]) / 2
    surface = np.empty((len(curves), len(middles)))
    for strip, (x, errors) in zip(surface, curves, strict=True):
        order = np.argsort(x)
        beyond = errors[0] if ax.xaxis_inverted() else np.nan  # A larger lambda is null too.
        strip[:] = np.interp(middles, x[order], errors[order], left=np.nan, right=beyond)

    # A root scale spends the colours near the minimum, where the choice is made.
    least = min(errors.min() for _, errors in curves)
    null = max(errors[0] for _, errors in curves)
    norm = PowerNorm(0.5, least, null)
    rows = np.arange(len(values))
    mesh = ax.pcolormesh(edges, np.arange(len(values) + 1) - 0.5, surface, norm=norm, cmap="YlGnBu")
    mesh.set_rasterized(True)
    extend = "max" if (surface > null).any() else "neither"
    bar = ax.figure.colorbar(mesh, ax=ax, extend=extend, format=FuncFormatter(partial(_tick, sign)))
    bar.set_label(f"Held-out {score}", **PLAIN)
    ax.set_yticks(rows, [f"{value:g}" for value in values])
    marks = np.clip(minima, low, high)
    ax.plot(marks, rows, "o", color="0.25", markersize=4, clip_on=False)
    ax.plot(marks[best], best, "*", color=PALETTE[1], markersize=14, clip_on=False)
    return ax
