"""A structured path whose X is the identity, so that its coefficients are the fitted signal."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from lars_path.inputs.positions import are_rising, positions_of
from lars_path.losses.base import Family
from lars_path.losses.likelihood import Likelihood
from lars_path.paths.model import remark_on
from lars_path.paths.prediction import Kind, Unknown, from_link
from lars_path.paths.queries import Mode
from lars_path.paths.structured.base import (
    Pieces,
    PiecewiseRecord,
    StructuredModel,
    StructuredPath,
    StructuredRecord,
    evenly,
)
from lars_path.paths.structured.noise import estimate_noise
from lars_path.paths.structured.penalties import Edges, Line, Segment, Structure
from lars_path.paths.table import Table
from lars_path.problems.signal import Signal, read_signal
from lars_path.runtime.types import Floats
from lars_path.solvers.structured import choose
from lars_path.solvers.structured.chain import ChainSolutions, worst_split
from lars_path.solvers.structured.knots import Solutions
from lars_path.solvers.structured.optimality import ROUNDING
from lars_path.solvers.structured.trend import derivatives_of, extend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CHAIN_WORK = 4_000_000  # Values to compute when checking a chain's knots one by one.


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
            eta = _extend(self._pieces, _read_new(X, self._pieces.structure))
        return _from_link(eta, X, self._signal, self._record.family, kind, offset)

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
            columns["rate" if family.has_offset else "mean"] = family.mean(np.array(levels))
        return Table(columns, self._caption())


@dataclass(frozen=True, eq=False)
class AnySignalRecord(PiecewiseRecord):
    """A structured path, straight or curved, that fits a signal or an image."""

    signal: Signal

    def model(self, s: float, mode: str) -> SignalModel:
        """The fit at one place, with its data."""
        record = self.model_record(s, mode)
        return SignalModel(record._replace(details=self.pieces(record.coef, s, mode)))

    def pieces(self, coef: Floats, s: float, mode: str) -> Pieces:
        """The pieces of the fit at one place, whose coefficients are `coef`."""
        line, signs, levels = self.structure, self.signs_at(s, mode), self.signal.per_node(coef)
        pieces = Pieces(line, signs, levels, self.signal)
        if not isinstance(line, Line):
            return pieces
        derivatives = derivatives_of(line.positions, levels, line.order, signs)
        return pieces._replace(derivatives=derivatives)

    def read_again(self, X: Any, y: Any, strata: Any = None) -> tuple[Signal, Likelihood]:
        """Read the arguments of `check`: y alone, or after its positions."""
        (x, y), signal, line = (None, X) if y is None else (X, y), self.signal, self.structure
        size = len(signal.y)
        if np.size(y) != size and not np.isnan(signal.y).all():
            raise ValueError(
                f"y has {np.size(y)} values, but the path was fitted to {size}. "
                "Pass the data that it was fitted to."
            )
        if x is not None and not (
            isinstance(line, Line)
            and np.array_equal(_read_new(x, line), signal.per_observation(line.positions))
        ):
            raise ValueError(
                "This path has no X, and what was given is not its positions. Call check(y)."
            )
        vectors = signal.weights, self.family, signal.offset, strata
        again, likelihood = read_signal(y, *vectors, images=True, size=size)
        return signal._replace(y=again.y), likelihood


@dataclass(frozen=True, eq=False)
class SignalRecord(AnySignalRecord, StructuredRecord):
    """Every knot of the path of a signal or an image, under squared error."""

    @cached_property
    def deviance(self) -> Floats:
        """The weighted residual sum of squares at each knot."""
        residuals = self.signal.y - self._coef_of(self._solution(len(self.lambdas) - 1))
        residuals[self.signal.weights == 0] = 0.0
        return self.knots.losses(float(self.signal.weights @ residuals**2))

    def check(self, X: Any, y: Any) -> float:
        """Recompute the optimality conditions at every knot and on every segment."""
        values, weights = self.read_again(X, y)[0].pooled()
        count, splits = len(self.lambdas), 0.0
        steps, sizes = np.arange(count), weights * np.abs(values).max()
        if isinstance(self.solutions, ChainSolutions):
            # Its knots are too many to solve for one by one, but there is a short proof of them.
            splits = worst_split(self.knots, values, weights) - ROUNDING * sizes.sum()
            splits /= self.lambdas[0] or 1.0
            steps = evenly(count, max(_CHAIN_WORK // len(values), 8))
        is_line = isinstance(self.structure, Line) and not self.structure.sparsity
        violation = self._worst_violation(lambda b: weights * (values - b), steps, sizes, is_line)
        return max(violation, float(splits))

    def _coef_of(self, solution: Floats) -> Floats:
        return self.signal.per_observation(solution)

    def curvature(self, step: int) -> float:
        """|b' - b|^2 for the segment from this knot, which optimality gives from the norms."""
        lambdas, norms = self.knots.lambdas, self.knots.norms
        return float((lambdas[step] - lambdas[step + 1]) * (norms[step + 1] - norms[step]))

    def noise_variance(self) -> float | None:
        """The end of the path is y itself, so estimate from replicates or from D y."""
        return estimate_noise(self.signal, self.structure)

    def assumed_variance(self, criterion: str, sigma2: float | None) -> float | None:
        """No residual estimates the noise, so every criterion takes it as known."""
        if criterion in ("gcv", "adj_r2"):
            raise ValueError(
                f"The end of this path fits the data exactly, and {criterion!r} would favour "
                "that. Use 'cp', 'aic' or 'bic', or cross_validate."
            )
        if sigma2 is not None or not self.setup.total_squares:
            return 1.0 if sigma2 is None else sigma2
        if (noise := self.noise_variance()) is None:
            raise ValueError(
                f"D y gives no estimate of the noise for {criterion!r}: most of it is exactly "
                "zero, or rests on points without weight. Pass sigma2=, or use cross_validate."
            )
        return noise


class SignalPath(StructuredPath):
    """A path that fits a signal or an image. Its models are `SignalModel`s.

    It solves for a fit when asked, and so needs no knots-by-n array.
    """

    def to_pandas(self) -> Any:
        """Return a pandas DataFrame of `coefs`, whose columns are the index of y if it had one."""
        frame, index = super().to_pandas(), cast(AnySignalRecord, self._record).signal.pandas_index
        return frame if index is None else frame.set_axis(index, axis=1)

    def predict(
        self, X: Any, s: Any, mode: Mode | None = None, *, kind: Kind = "response",
        offset: Any = None, unknown: Unknown = "error",
    ) -> Any:  # fmt: skip
        """Predict the signal at `s`.

        Parameters
        ----------
        X : array of shape (m,), or None
            New positions, for a chain or a trend filter. None gives the fitted values.
        s : float or sequence of float
        mode : {"fraction", "lambda", "norm", "step", "df"}, optional
        kind, offset, unknown
            As for `SignalModel.predict`.

        Returns
        -------
        ndarray of shape (m,) for a scalar `s`, and (m, len(s)) for a sequence
        """
        record = cast(AnySignalRecord, self._record)
        places, mode_, is_scalar = record.read(s, mode)
        eta = record.solve(places, mode_).coefs
        if X is not None:
            new, fits = _read_new(X, record.structure), zip(eta, places, strict=True)
            eta = np.reshape([_extend(record.pieces(*f, mode_), new) for f in fits], (-1, len(new)))
        eta = eta[0] if is_scalar else eta.T
        return _from_link(eta, X, record.signal, record.family, kind, offset)

    def plot_fit(self, s: float, mode: Mode | None = None, *, ax: Axes | None = None) -> Axes:
        """Draw the fit at `s` over the data, or the denoised image.

        Parameters
        ----------
        s : float
        mode : {"fraction", "lambda", "norm", "step", "df"}, optional
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib Axes
        """
        return cast(SignalModel, self.at(s, mode)).plot(ax=ax)


def solutions_for(structure: Structure, signal: Signal) -> Solutions | None:
    """What solves a straight path at its knots, or None for a D whose solutions are stored."""
    if isinstance(structure, Line) and not structure.sparsity:
        x = structure.positions.astype(float)
        return choose.line_solutions(x, *signal.pooled(), structure.order)
    return choose.graph_solutions(structure.matrix(), *signal.pooled())


def _read_new(X: Any, line: Structure) -> Floats:
    if not isinstance(line, Line):
        raise ValueError(
            "This path has no X and no positions, so there is nothing new to predict at. "
            "Pass X=None for the fitted values."
        )
    return positions_of(X, line.positions, line.labels)


def _extend(pieces: Any, new: Floats) -> Floats:
    return extend(pieces.structure.positions, pieces.levels, pieces.derivatives, new)


def _from_link(eta: Floats, X: Any, signal: Signal, family: Family, kind: str, offset: Any) -> Any:
    if X is None and offset is None:
        offset = signal.offset
    elif X is None and np.shape(offset) == signal.shape:
        offset = np.ravel(offset)
    return from_link(eta, family, kind, offset)
