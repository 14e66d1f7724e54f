"""Coefficient profiles: one line for each variable, along the path."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from lars_path.plots import axes
from lars_path.plots.axes import GREY, PALETTE, PLAIN, drawable
from lars_path.plots.labels import LARGEST_FEW, MOST_NAMES, MUTED, EndLabels
from lars_path.runtime.types import Floats, Indices

_FEW_KNOTS = 40  # Up to this many get a rule each; more become a rug along the bottom.
_MANY_POINTS = 200_000  # Beyond this, muted lines are drawn to the resolution of the figure.
_STRIPS = 250
_MARK_STYLES = ("--", ":", "-.")


def plot_profiles(
    ax: Axes, x: Floats, coefs: Floats, names: Sequence[str], knots: Floats | None,
    marks: Mapping[str, float],
) -> Axes:  # fmt: skip
    """Draw a column of `coefs` for each name, in path order, with the names at the lines' ends.

    `marks` are the positions of chosen models, by their labels. When there is no room for every
    name, the lines that are largest there or at the end are named, and the rest are muted.
    """
    if not (on_axis := drawable(ax, x)).all():
        x, coefs = x[on_axis], coefs[on_axis]
    if not len(x):
        return ax
    ax.hlines(0.0, x.min(), x.max(), color=GREY, linewidth=0.8, zorder=1.5)
    axes.count_in_whole_numbers(ax, x)
    axes.tick_within_decades(ax, x)
    if knots is not None:
        _mark_knots(ax, knots[drawable(ax, knots)])
    if marks:
        _mark_models(ax, x, marks)
    lows, highs = coefs.min(axis=0), coefs.max(axis=0)
    ax.update_datalim([(x.min(), lows.min(initial=0.0)), (x.max(), highs.max(initial=0.0))])
    if not len(names):
        ax.autoscale_view()
        note = "Every coefficient\nis zero"
        ax.text(0.5, 0.6, note, ha="center", in_layout=False, transform=ax.transAxes)
        return ax

    at_marks = coefs[[np.abs(x - at).argmin() for at in marks.values()]]
    priorities = np.maximum(highs, -lows), np.abs(coefs[-1]), np.abs(at_marks).sum(axis=0)
    ranking = np.lexsort(np.negative(priorities))
    named, muted = np.split(ranking, [len(names) if len(names) <= MOST_NAMES else LARGEST_FEW])
    _draw_muted(ax, x, coefs, muted)
    legends = [str(names[j]) for j in named]
    lines = _draw_named(ax, x, coefs[:, named], legends)
    EndLabels(ax, lines, legends).arrange()
    if x.min() < x.max():
        axes.keep_ticks_within(ax, x.min(), x.max())
    return ax


def _mark_knots(ax: Axes, knots: Floats) -> None:
    height, alpha = (1.0, 0.3) if len(knots) <= _FEW_KNOTS else (0.02, 0.6)
    rules = LineCollection([[(knot, 0.0), (knot, height)] for knot in knots], gid="knots")
    rules.set(color=GREY, linewidth=0.6, alpha=alpha, zorder=1, transform=ax.get_xaxis_transform())
    ax.add_collection(rules, autolim=False)


def _mark_models(ax: Axes, x: Floats, marks: Mapping[str, float]) -> None:
    """Rule a dark line at each, since colours belong to the variables."""
    rules = [
        axes.mark_choice(ax, x, at, label, "#30343a", style)
        for (label, at), style in zip(marks.items(), cycle(_MARK_STYLES), strict=False)
    ]
    # It goes below the axis's label, since lines or names may fill every corner.
    below: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 5}
    legend = ax.legend(rules, ["."] * len(rules), ncols=3, fontsize="small", frameon=False, **below)
    for text, rule in zip(legend.get_texts(), rules, strict=True):
        text.set(text=rule.get_label(), **PLAIN)  # A legend would hide "_a", and parse "$a$".


def _draw_named(ax: Axes, x: Floats, coefs: Floats, names: list[str]) -> list[Line2D]:
    """Draw lines, the first on top, in colours that differ between neighbours at the end."""
    places = np.argsort(np.argsort(-coefs[-1], kind="stable"))
    lines = []
    for j, name in enumerate(names):
        (line,) = ax.plot(
            x,
            coefs[:, j],
            color=PALETTE[places[j] % len(PALETTE)],
            linewidth=1.6 if len(names) <= len(PALETTE) else 1.2,
            marker="o" if x.min() == x.max() else "",
            label=name.replace("$", r"\$"),  # For a legend, which would parse mathematics.
            zorder=2.4 - 0.3 * j / len(names),
        )
        lines.append(line)
    return lines


def _draw_muted(ax: Axes, x: Floats, coefs: Floats, columns: Indices) -> None:
    if not len(columns):
        return
    is_crowded = len(x) * len(columns) > _MANY_POINTS
    rows = _strip_ends(ax.xaxis.get_transform().transform(x)) if is_crowded else np.arange(len(x))
    x, traces = x[rows], []
    for values in coefs.T[np.ix_(columns, rows)]:
        start = max(np.argmax(values != 0) - 1, 0)  # Before it enters, a line lies on the axis.
        traces.append(np.column_stack([x[start:], values[start:]]))
    crowd = LineCollection(traces, gid="muted", zorder=2, rasterized=is_crowded, **MUTED)
    crowd.set_alpha(float(np.clip(6 / np.sqrt(len(columns)), 0.12, MUTED["alpha"])))
    ax.add_collection(crowd, autolim=False)


def _strip_ends(x: Floats) -> Indices:
    """Pick the first and last point in each narrow strip of the axis: long segments stay exact."""
    strips = np.digitize(x, np.linspace(x.min(), x.max(), _STRIPS))
    lasts = np.flatnonzero(np.diff(strips))
    return np.unique(np.r_[0, lasts, lasts + 1, len(x) - 1])
