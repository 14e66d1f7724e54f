"""A correlation matrix as a heat map."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from lars_path.plots.axes import GREY, PLAIN, make_axes, shorten
from lars_path.runtime.types import Floats

_MOST_NAMED = 30  # With more variables, the ticks are column numbers.
_MOST_PRINTED = 12  # With more, the cells are too small for their values.


def plot_heat_map(correlations: Floats, names: Sequence[str], ax: Axes | None = None) -> Axes:
    """Draw a square matrix of correlations. NaN, as for a constant column, is grey."""
    count = len(names)
    ax = make_axes(ax, xlabel="", ylabel="", title="Correlations")
    ax.spines[:].set_visible(False)
    colours = colormaps["RdBu_r"].with_extremes(bad=GREY)
    image = ax.imshow(correlations, cmap=colours, vmin=-1, vmax=1)
    ax.figure.colorbar(image, cax=ax.inset_axes((1.04, 0, 0.04, 1)), ticks=np.linspace(-1, 1, 5))
    if count <= _MOST_NAMED:
        labels = [shorten(name, 20) for name in names]
        style = {"fontsize": 10 if count <= _MOST_PRINTED else 7, **PLAIN}
        ax.set_xticks(
            range(count), labels, rotation=45, ha="right", rotation_mode="anchor", **style
        )
        ax.set_yticks(range(count), labels, **style)
    else:
        ax.set(xlabel="Column", ylabel="Column")
    if count <= _MOST_PRINTED:
        for i, j in np.argwhere(np.isfinite(correlations)):
            value = correlations[i, j]
            colour = "white" if abs(value) > 0.6 else "black"
            size = 10 if count <= 7 else 7
            ax.text(j, i, f"{value:z.2f}", ha="center", va="center", color=colour, fontsize=size)
    return ax
