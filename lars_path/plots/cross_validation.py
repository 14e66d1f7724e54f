"""The cross-validation error along a path, and over two parameters."""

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
    make_axes,
    mark_choice,
)
from lars_path.runtime.types import Floats

_FEW_POINTS = 45  # Up to this many get a marker each.
_HEADROOM = 3  # Errors this many times that of the simplest model are left off the top.
_CELLS = 300


def plot_errors(
    x: Floats,
    mean: Floats,
    se: Floats,
    *,
    choices: tuple[float, float],
    limit: float,
    score: str,
    is_error: bool,
    sizes: tuple[Floats, Floats] | None,
    title: str,
    xlabel: str,
    log_x: bool,
    reverse_x: bool,
    ax: Axes | None,
) -> Axes:
    """Draw the score and its band. `choices` are the x of the best score and of the 1se rule.

    `limit` is the score that this rule allows. `sizes` are some positions and the degrees of
    freedom at each, for the top axis.
    """
    log_x = log_x and bool(drawable(x, log_x).any())
    ylabel = f"Held-out {score}"
    ax = make_axes(ax, xlabel=xlabel, ylabel=ylabel, title=title, log_x=log_x, reverse_x=reverse_x)
    shown = drawable(x, log_x)
    x, mean, se = x[shown], mean[shown], se[shown]
    if not len(x):
        return ax
    ax.fill_between(x, mean - se, mean + se, color=PALETTE[0], alpha=0.18, linewidth=0)
    marker = "o" if len(x) <= _FEW_POINTS else ""
    ax.plot(x, mean, color=PALETTE[0], linewidth=1.6, marker=marker, markersize=4)
    ax.axhline(limit, color=PALETTE[2], linestyle=":", linewidth=0.9)
    _mark(ax, x, mean, choices[0], "Minimum" if is_error else "Maximum", PALETTE[1], "--")
    _mark(ax, x, mean, choices[1], "One standard error", PALETTE[2], "-.")
    if is_error and 0 < (top := _HEADROOM * (mean[0] + se[0])) < (mean + se).max():
        ax.set_ylim(0, top)
    if sizes is not None:
        add_size_axis(ax, *sizes, "Degrees of freedom")
    ax.grid(axis="y", alpha=0.25, linewidth=0.6)
    count_in_whole_numbers(ax, x)
    ax.legend(loc="best", fontsize="small", edgecolor="none").set_in_layout(False)
    return ax


def _mark(ax: Axes, x: Floats, mean: Floats, at: float, rule: str, colour: str, style: str) -> None:
    if (x == at).any():
        ax.plot(at, mean[np.argmax(x == at)], "o", color=colour, markersize=5, zorder=3)
    place = at if at >= x.min() else 0.0  # Beyond the end of a log axis, as zero is.
    mark_choice(ax, x, place, f"{rule}: {at:.4g}", colour, style)


def _tick(sign: float, error: float, _: int) -> str:
    return f"{sign * error + 0.0:.6g}"


def plot_surface(
    values: Sequence[float],
    curves: Sequence[tuple[Floats, ...]],
    *,
    minima: Sequence[float],
    best: int,
    score: str,
    sign: float,
    title: str,
    xlabel: str,
    ylabel: str,
    log_x: bool,
    reverse_x: bool,
    ax: Axes | None,
) -> Axes:
    """Draw each value's curve (x, error) as a strip of colour, and mark where it is least.

    The score is the error times `sign`.
    """
    every_x = np.concatenate([x for x, _ in curves])
    log_x = log_x and bool(drawable(every_x, log_x).any())
    title = f"{title}, {xlabel.lower()} = {minima[best]:.4g}"
    ax = make_axes(ax, xlabel=xlabel, ylabel=ylabel, title=title, log_x=log_x, reverse_x=reverse_x)
    every_x = every_x[drawable(every_x, log_x)]
    low, high = every_x.min(), every_x.max()
    edges = (np.geomspace if log_x else np.linspace)(low, high if high > low else low + 1, _CELLS)
    middles = (edges[:-1] + edges[1:]) / 2
    surface = np.empty((len(curves), len(middles)))
    for strip, (x, errors) in zip(surface, curves, strict=True):
        order = np.argsort(x)
        beyond = errors[0] if reverse_x else np.nan  # Any larger lambda gives the null model too.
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
