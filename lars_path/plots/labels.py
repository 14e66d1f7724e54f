"""Names at the ends of lines, laid out afresh whenever the figure is drawn at a new size."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Bbox
from scipy.optimize import isotonic_regression

from lars_path.plots.axes import GREY, PLAIN, pixels_per_point, shorten, x_pixels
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


class EndLabels(Artist):
    """Names as many lines as there is room for, in a gutter inside the Axes, and mutes the rest.

    It draws nothing itself. It comes first in the drawing order, and arranges the Axes' own texts.
    The lines come most important first, and all have the same x.
    """

    def __init__(self, ax: Axes, lines: Sequence[Line2D], names: Sequence[str]) -> None:
        super().__init__()
        self.ax, self.lines, self.x = ax, lines, np.asarray(lines[0].get_xdata())
        first, last = self.x[[0, -1]]
        self.ends_high = bool(last > first if last != first else not ax.xaxis_inverted())
        self.names = [shorten(" ".join(name.split()), _LONGEST_NAME) for name in names]
        self.texts = list(map(self._add_text, self.names, lines, strict=True))
        self.leaders = LineCollection([], linewidths=0.6, alpha=0.7, transform=ax.transAxes)
        ax.add_collection(self.leaders, autolim=False)
        self.styles: dict[int, dict[str, Any]] = {}  # Of muted lines, as they were before.
        self.arranged_for: tuple[Any, ...] = ()
        self.set_zorder(-np.inf)
        self.set_in_layout(False)
        ax.add_artist(self)
        self.limits = self.automatic_limits = self._limits_with_gutter(None)
        ax.update_datalim(np.column_stack([self.limits, [0.0, 0.0]]), updatey=False)
        ax.set_xmargin(0.0)
        ax.autoscale_view()

    @property
    def side(self) -> int:
        """1 if the lines end on the right, and -1 if on the left."""
        return 1 if self.ends_high != self.ax.xaxis_inverted() else -1

    def _add_text(self, name: str, line: Line2D) -> Text:
        text = self.ax.text(0, 0, name, transform=self.ax.transAxes, in_layout=False, **PLAIN)
        text.set(color=line.get_color(), fontsize=_FONT_SIZES[0], verticalalignment="center")
        *colour, opacity = to_rgba(self.ax.get_facecolor())  # "none" is black of opacity 0.
        text.set_bbox({"color": tuple(colour), "alpha": 0.8 * opacity, "linewidth": 0, "pad": 0})
        return text

    def _limits_with_gutter(self, renderer: Any) -> Floats:
        """Return x limits that leave, past the lines' ends, the room that the names ask for."""
        present = [i for i, text in enumerate(self.texts) if text.axes]
        likely = present[: self._count(len(present), self._pitch(_FONT_SIZES[-1]))]
        widths = [self._measure(i, _FONT_SIZES[0], renderer).width for i in likely]
        wanted = max(widths, default=0.0) + (_LEADER + 4 * _PAD) * pixels_per_point(self.ax)
        share = min(wanted / self.ax.bbox.width, _WIDEST_SHARE)

        scale = self.ax.xaxis.get_transform()
        low, high = scale.transform(np.array([self.x.min(), self.x.max()]))
        margin = 0.02 * (high - low) or abs(high) or 1.0
        gutter = (high - low + margin) * share / (1 - share)
        below, above = (margin, gutter) if self.ends_high else (gutter, margin)
        return scale.inverted().transform(np.array([low - below, high + above]))

    def _resize_gutter(self, renderer: Any) -> None:
        """Keep the gutter as wide as the names, unless the user or other Axes set the limits."""
        is_shared = len(self.ax.get_shared_x_axes().get_siblings(self.ax)) > 1
        ours = [self.limits, self.automatic_limits]
        is_ours = np.isclose(self.ax.get_xbound(), ours, rtol=1e-12, atol=0).all(axis=1).any()
        if is_ours and not is_shared:
            self.limits = self._limits_with_gutter(renderer)
            self.ax.set_xbound(*self.limits)

    def draw(self, renderer: Any) -> None:
        """Arrange the names for the size at which the figure is about to be drawn."""
        if self._view(renderer) != self.arranged_for:
            self._resize_gutter(renderer)
            self.arrange(renderer)
            self.arranged_for = self._view(renderer)

    def _view(self, renderer: Any) -> tuple[Any, ...]:
        ax = self.ax
        return ax.bbox.bounds, ax.viewLim.bounds, ax.get_xscale(), ax.get_yscale(), type(renderer)

    def arrange(self, renderer: Any = None) -> None:
        """Choose, size and place the names."""
        box, point = self.ax.bbox, pixels_per_point(self.ax)
        edge = box.x1 if self.side > 0 else box.x0
        start, ends = self._line_ends(edge)
        leader = min(_LEADER * point, 0.2 * abs(edge - start))
        room = abs(edge - start) - leader - 2 * _PAD * point

        in_view = [i for i, (x, y) in enumerate(ends) if box.contains(x, y) and self.texts[i].axes]
        likely = in_view[: self._count(len(in_view), self._pitch(_FONT_SIZES[-1]))]
        pitch = self._fit_font(likely, room, renderer)
        chosen = likely[: self._count(len(likely), pitch)]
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
            self.texts[i].set_horizontalalignment("left" if self.side > 0 else "right")
            elbow = tip - 0.2 * self.side * leader
            leaders.append(to_axes([ends[i], (start, ends[i, 1]), (elbow, height), (tip, height)]))
        self.leaders.set_segments(leaders)
        self.leaders.set_color([self.lines[i].get_color() for i in chosen])

    def _line_ends(self, edge: float) -> tuple[float, Floats]:
        """Return, in pixels, where the gutter starts and where each line ends."""
        outward = self.side * x_pixels(self.ax, self.x)
        ends = np.array([line.get_xydata()[-1] for line in self.lines])  # type: ignore[index]
        if outward.max() < self.side * edge - 0.02 * self.ax.bbox.width:
            return self.side * outward.max(), self.ax.transData.transform(ends)
        # The user has zoomed the gutter away. Name the lines where they pass near the edge.
        start = edge - self.side * 0.25 * self.ax.bbox.width
        traces = (self.ax.transData.transform(line.get_xydata()) for line in self.lines)
        order = np.argsort(outward, kind="stable")
        heights = [np.interp(self.side * start, outward[order], xy[order, 1]) for xy in traces]
        return start, np.column_stack([np.full(len(heights), start), heights])

    def _pitch(self, size: float) -> float:
        return _LINE_SPACING * size * pixels_per_point(self.ax)

    def _count(self, wanted: int, pitch: float) -> int:
        """Name all the lines if they fit, or else few enough to stay near their ends."""
        places = int(self.ax.bbox.height / pitch)
        return wanted if wanted <= places else min(LARGEST_FEW, int(np.ceil(0.7 * places)))

    def _fit_font(self, likely: list[int], room: float, renderer: Any) -> float:
        """Set the largest font in which the names fit, or else the smallest; return its pitch."""
        height = self.ax.bbox.height
        for size in _FONT_SIZES:
            boxes = [self._measure(i, size, renderer) for i in likely]
            pitch = max([self._pitch(size), *(1.02 * box.height for box in boxes)])
            if len(likely) * pitch <= height and all(box.width <= room for box in boxes):
                break
        return pitch

    def _measure(self, i: int, size: float, renderer: Any) -> Bbox:
        self.texts[i].set(text=self.names[i], fontsize=size, visible=True)
        return self.texts[i].get_window_extent(renderer)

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
