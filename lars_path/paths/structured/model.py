"""One fit from a structured path: its pieces, and for a signal its predictions and its plot."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lars_path.inputs.positions import are_rising, positions_of
from lars_path.losses.base import Family
from lars_path.paths.model import Model, remark_on
from lars_path.paths.prediction import Kind, Unknown, from_link
from lars_path.paths.structured.penalties import Edges, Line, Region, Segment, Structure
from lars_path.paths.table import Table
from lars_path.problems.signal import Signal
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.structured.faces import States
from lars_path.solvers.structured.line import extend

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Pieces(NamedTuple):
    """What a structured model keeps beside its coefficients."""

    structure: Structure
    signs: States  # Of D b.
    levels: Floats  # The b that D acts on.
    signal: Signal | None = None  # The data, if X is the identity.
    derivatives: Floats | None = None  # Of a signal on a line, for predictions between its points.

    def at(self, new: Floats) -> Floats:
        """The linear predictor of a signal on a line, at new positions."""
        assert isinstance(self.structure, Line) and self.derivatives is not None
        return extend(self.structure.positions, self.levels, self.derivatives, new)


class StructuredModel(Model):
    """A model from a structured path. Beside what any `Model` has, it knows its pieces."""

    @property
    def active_rows(self) -> Indices:
        """The rows of D in which D b is not zero."""
        return np.flatnonzero(self._pieces.signs)

    @property
    def change_points(self) -> np.ndarray:
        """For a chain or a trend filter, the position at which each new piece begins."""
        return self._pieces.structure.change_points(self._pieces.signs)

    @property
    def segments(self) -> tuple[Segment, ...] | tuple[Region, ...]:
        """The fused groups: (start, stop, level) on a chain, and (nodes, level) on a graph.

        With ``standardize=True`` it is the standardised coefficients that share a level.
        """
        return self._pieces.structure.segments(self._pieces.levels, self._pieces.signs)

    @property
    def _pieces(self) -> Pieces:
        return self._record.details


class SignalModel(StructuredModel):
    """One fit of a signal or an image."""

    @property
    def fitted(self) -> Any:
        """The fitted means, in the shape of y and with its pandas index. `coef` is their link."""
        means = self.predict().reshape(self._signal.shape)
        return means if self._signal.pandas_index is None else self._series(means, "fitted")

    def predict(
        self, X: Any = None, *, kind: Kind = "response", offset: Any = None,
        unknown: Unknown = "error",
    ) -> Any:  # fmt: skip
        """Predict the signal.

        Parameters
        ----------
        X : array of shape (m,), optional
            New positions, for a chain or a trend filter. They are numbers, or dates or labels
            if the signal had those. By default, the observed ones.
        kind, offset, unknown
            As for `Model.predict`. The observed positions have the offset of the fit by default.

        Returns
        -------
        ndarray of shape (m,)
        """
        eta = self.coef.copy()
        if X is not None:
            eta = self._pieces.at(read_new_positions(X, self._pieces.structure))
        return predict_signal(eta, X, self._signal, self._record.family, kind, offset)

    def summary(self) -> Table:
        """Tabulate the pieces of the fit: its segments, or its values at its change points.

        Returns
        -------
        Table
        """
        return self._table()

    def to_pandas(self) -> Any:
        """Return a pandas Series of the coefficients, with the index of y if it had one."""
        if self._signal.pandas_index is None:
            return super().to_pandas()
        return self._series(self.coef, "coef")

    def plot(self, *, ax: Axes | None = None) -> Axes:  # type: ignore[override]
        """Draw the fitted means over the data, or the denoised image.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib Axes
        """
        from lars_path.plots.signal import plot_image, plot_signal

        signal, line, title = self._signal, self._pieces.structure, self._caption()
        y, means, seen = signal.y, self.predict(), signal.weights > 0
        if self._record.family.is_gaussian and signal.offset is not None:
            y = y + signal.offset
        if len(signal.shape) == 2 and signal.shape[0] > 1:
            return plot_image(means.reshape(signal.shape), y[seen], title=title, ax=ax)
        order, changes = None, self.active_rows[:0]
        if isinstance(line, Line):
            order, changes = line.order, self.active_rows + line.order
        else:
            line = Line(np.arange(len(y)), 0, labels=signal.pandas_index)
        is_scale = are_rising(line.places) and line.places.dtype.kind != "m"
        name = getattr(signal.pandas_index, "name", None) if line.positions.dtype == int else None
        return plot_signal(
            line.places, signal.per_observation(np.arange(len(line.positions))),
            np.where(seen, y, np.nan), means, spacing=None if is_scale else line.positions,
            order=order, changes=changes, xlabel=getattr(line.labels, "name", name), title=title,
            ylabel=self._ylabel(), ax=ax,
        )  # fmt: skip

    def _ylabel(self) -> str:
        if self.classes:
            return f"Probability of {self.classes[1]}"
        return {"poisson": "Count", "cox": "Relative risk"}.get(self.family, "y")

    def _series(self, values: Floats, name: str) -> Any:
        import pandas as pd

        return pd.Series(values, self._signal.pandas_index, name=name, copy=True)

    @property
    def _signal(self) -> Signal:
        return self._record.details.signal

    def _caption(self) -> str:
        title = self._record.title + remark_on(self._record.family)
        return f"{title} at lambda = {self.lambda_:.6g}, df = {self.df:,.0f}"

    def _table(self) -> Table:
        penalty, family = self._pieces.structure, self._record.family
        points = self._signal.pandas_index
        points = range(len(self.coef)) if points is None else points
        columns: dict[str, Any] = {"point": points, "fitted": self.coef}
        if isinstance(penalty, Edges):
            nodes, levels = zip(*self.segments, strict=True)
            firsts, sizes = [group[0] for group in nodes], list(map(len, nodes))
            columns = {"first node": firsts, "size": sizes, "level": levels}
        elif isinstance(penalty, Line) and penalty.order == 0:
            columns = dict(zip(Segment._fields, zip(*self.segments, strict=True), strict=True))
        elif isinstance(penalty, Line):
            corners = np.r_[0, self.active_rows + penalty.order, -1]
            columns = {"x": penalty.places[corners], "fitted": self._pieces.levels[corners]}
        if not family.is_gaussian:
            name, levels = columns.popitem()
            columns["level" if name == "level" else "link"] = levels
            mean = "rate" if family.has_offset else "mean"
            columns["relative risk" if family.name == "cox" else mean] = family.mean(
                np.array(levels)
            )
        return Table(columns, self._caption())


def read_new_positions(X: Any, line: Structure) -> Floats:
    """Read the positions to predict at, which only a line has."""
    if not isinstance(line, Line):
        raise ValueError(
            "This path has no X and no positions, so there is nothing new to predict at. "
            "Pass X=None for the fitted values."
        )
    return positions_of(X, line.positions, line.labels)


def predict_signal(
    eta: Floats, X: Any, signal: Signal, family: Family, kind: str, offset: Any
) -> Any:
    """Predict from linear predictors. The observed points have the fit's offset by default."""
    if X is None and offset is None:
        offset = signal.offset
    elif X is None and np.shape(offset) == signal.shape:
        offset = np.ravel(offset)
    return from_link(eta, family, kind, offset)
