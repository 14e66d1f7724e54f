"""A model's effects, as bars in order of size."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from lars_path.plots.axes import GREY, PALETTE, named_rows
from lars_path.runtime.types import Floats


def plot_effects(
    names: Sequence[str], effects: Floats, *, xlabel: str, title: str, ax: Axes | None = None
) -> Axes:
    """Draw a bar for each effect, from the top down, coloured by its sign."""
    ax = named_rows(ax, names, xlabel, title)
    colours = np.where(effects > 0, PALETTE[0], PALETTE[1]).tolist()
    ax.barh(np.arange(len(names)), effects, height=0.65, color=colours or None)
    ax.axvline(0.0, color=GREY, linewidth=0.8)
    return ax
