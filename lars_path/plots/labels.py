"""Names at the ends of lines, laid out afresh whenever the figure is drawn at a new size."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.text import Text
from scipy.optimize import isotonic_regression

from lars_path.plots.axes import GREY, PLAIN, pixels_per_point, x_pixels
from lars_path.runtime.types import Floats

MUTED: dict[str, Any] = {"color": GREY, "linewidth": 0.7, "alpha": 0.45}
MOST_NAMES = 100  # More lines than this are never all named, however tall the figure.
LARGEST_FEW = 16  # How many are named when not all can be.

# Lengths in points.
_FONT_SIZES = (9.0, 8.0, 7.0)
_LEADER = 14.0
_PAD = 2.0
_LINE_SPACING = 1.2
_WIDEST_SHARE = 0.42  # Of the Axes, for names.
_LONGEST_NAME = 200  # Characters; no figure shows more, and measuring them takes time.


def spread(wanted: Floats, pitch: float, low: float, high: float) -> Floats:
    """Move positions as little as possible to lie `pitch` apart, in order, within [low, high].

    With z[i] = y[i] - i * pitch, the constraints y[i+1] - y[i] >= pitch say that z rises: the
    least-squares answer is an isotonic regression, clipped to the bounds.
    """
    order = np.argsort(wanted, kind="stable")
    offsets = pitch * np.arange(len(wanted))
    rising = isotonic_regression(wanted[order] - offsets).x
    placed = np.empty(len(wanted))
    placed[order] = np.clip(rising, low, high - offsets[-1]) + offsets
    return placed


def shorten(name: str, length: int) -> str:
    """Cut a name in the middle, since names often differ only at one end or the other."""
    if len(name) <= length:
        return name
    tail = (length - 1) // 2
    return f"{name[: length - 1 - tail]}…{name[len(name) - tail :]}"


class EndLabels(Artist):
    """Names as many lines as there is room for, in a gutter inside the Axes, and mutes the rest.

    It draws nothing itself. It comes first in the drawing order, and arranges the Axes' own texts.

    Parameters
    ----------
    ax : Axes
    lines : sequence of Line2D
        The lines to name, most important first, all over the same x.
    names : sequence of str
    side : {1, -1}
        Whether the lines end on the right or on the left.
    """

    def __init__(self, ax: Axes, lines: Sequence[Line2D], names: Sequence[str], side: int) -> None:
        super().__init__()
        self.ax, self.lines, self.side = ax, lines, side
        self.names = [shorten(" ".join(name.split()), _LONGEST_NAME) for name in names]
        self.texts = [
            self._add_text(name, line) for name, line in zip(self.names, lines, strict=True)
        ]
        self.leaders = LineCollection([], linewidths=0.6, alpha=0.7, transform=ax.transAxes)
        ax.add_collection(self.leaders, autolim=False)
        self.styles: dict[int, dict[str, Any]] = {}  # Of muted lines, as they were before.
        self.arranged_for: tuple[Any, ...] = ()
        self.set_zorder(-np.inf)
        self.set_in_layout(False)
        ax.add_artist(self)

    def _add_text(self, name: str, line: Line2D) -> Text:
        text = self.ax.text(0, 0, name, transform=self.ax.transAxes, in_layout=False, **PLAIN)
        text.set(color=line.get_color(), fontsize=_FONT_SIZES[0], verticalalignment="center")
        text.set_horizontalalignment("left" if self.side > 0 else "right")
        return text

    def gutter(self) -> float:
        """Return the share of the Axes' width that the names ask for."""
        likely = self.texts[: self._count(self.ax.bbox.height, self._pitch(_FONT_SIZES[-1]))]
        widest = max((text.get_window_extent().width for text in likely), default=0.0)
        wanted = 1.05 * widest + (_LEADER + 3 * _PAD) * pixels_per_point(self.ax)
        return min(wanted / self.ax.bbox.width, _WIDEST_SHARE)

    def draw(self, renderer: Any) -> None:
        """Arrange the names for the size at which the figure is about to be drawn."""
        ax = self.ax
        view = (ax.bbox.bounds, ax.viewLim.bounds, ax.get_xscale(), ax.get_yscale(), type(renderer))
        if view != self.arranged_for:
            self.arrange(renderer)
            self.arranged_for = view

    def arrange(self, renderer: Any = None) -> None:
        """Choose, size and place the names."""
        box, point = self.ax.bbox, pixels_per_point(self.ax)
        edge = box.x1 if self.side > 0 else box.x0
        start, ends = self._line_ends(edge)
        leader = min(_LEADER * point, 0.2 * abs(edge - start))
        room = abs(edge - start) - leader - 2 * _PAD * point

        in_view = [i for i, (x, y) in enumerate(ends) if box.contains(x, y) and self.texts[i].axes]
        pitch = self._fit_font(in_view, room, renderer)
        chosen = in_view[: self._count(box.height, pitch, len(in_view))]
        chosen = [i for i in chosen if self._fit_name(i, room, renderer)]
        self._mute_all_but(chosen)
        if not chosen:
            self.leaders.set_segments([])
            return

        heights = spread(ends[chosen, 1], pitch, box.y0 + pitch / 2, box.y1 - pitch / 2)
        to_axes = self.ax.transAxes.inverted().transform
        tip = start + self.side * leader
        leaders = []
        for i, height in zip(chosen, heights, strict=True):
            self.texts[i].set_position(tuple(to_axes((tip + self.side * _PAD * point, height))))
            elbow = tip - 0.2 * self.side * leader
            leaders.append(to_axes([ends[i], (start, ends[i, 1]), (elbow, height), (tip, height)]))
        self.leaders.set_segments(leaders)
        self.leaders.set_color([self.lines[i].get_color() for i in chosen])

    def _line_ends(self, edge: float) -> tuple[float, Floats]:
        """Return, in pixels, where the gutter starts and where each line ends."""
        x = np.asarray(self.lines[0].get_xdata())
        reach = self.side * x_pixels(self.ax, x)
        ends = np.array([line.get_xydata()[-1] for line in self.lines])  # type: ignore[index]
        if reach.max() < self.side * edge - 0.02 * self.ax.bbox.width:
            return self.side * reach.max(), self.ax.transData.transform(ends)
        # The user has zoomed the gutter away. Name the lines where they pass near the edge.
        start = edge - self.side * 0.25 * self.ax.bbox.width
        traces = (self.ax.transData.transform(line.get_xydata()) for line in self.lines)
        order = np.argsort(reach, kind="stable")
        heights = [np.interp(self.side * start, reach[order], xy[order, 1]) for xy in traces]
        return start, np.column_stack([np.full(len(heights), start), heights])

    def _pitch(self, size: float) -> float:
        return _LINE_SPACING * size * pixels_per_point(self.ax)

    def _count(self, height: float, pitch: float, wanted: int | None = None) -> int:
        """Name all the lines if they fit, or else few enough to stay near their ends."""
        wanted, places = len(self.lines) if wanted is None else wanted, int(height / pitch)
        return wanted if wanted <= places else min(LARGEST_FEW, int(np.ceil(0.7 * places)))

    def _fit_font(self, candidates: list[int], room: float, renderer: Any) -> float:
        """Set the largest font that shows no less than the smallest; return its line pitch."""
        height = self.ax.bbox.height
        count = self._count(height, self._pitch(_FONT_SIZES[-1]), len(candidates))
        for size in _FONT_SIZES:
            boxes = []
            for i in candidates[:count]:
                self.texts[i].set(text=self.names[i], fontsize=size, visible=True)
                boxes.append(self.texts[i].get_window_extent(renderer))
            pitch = max([self._pitch(size), *(1.02 * box.height for box in boxes)])
            if count * pitch <= height and all(box.width <= room for box in boxes):
                break
        return pitch

    def _fit_name(self, i: int, room: float, renderer: Any) -> bool:
        """Shorten a name until it fits; say whether enough of it is left to be worth showing."""
        text, length = self.texts[i], len(self.names[i])
        while (width := text.get_window_extent(renderer).width) > room:
            length = min(length - 1, int(length * room / width) + 1) if room > 0 else 0
            if length < 3:
                return False
            text.set_text(shorten(self.names[i], length))
        return True

    def _mute_all_but(self, chosen: list[int]) -> None:
        for i, (line, text) in enumerate(zip(self.lines, self.texts, strict=True)):
            text.set_visible(i in chosen)
            if i in chosen:
                line.set(**self.styles.pop(i, {}))
            elif i not in self.styles:
                self.styles[i] = {key: getattr(line, f"get_{key}")() for key in MUTED}
                line.set(**MUTED)
