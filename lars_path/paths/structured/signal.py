"""A structured path whose X is the identity, so that its coefficients are the fitted signal."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from lars_path.inputs.options import read_flag
from lars_path.inputs.vectors import read_vector
from lars_path.paths.prediction import Kind, Unknown, from_link
from lars_path.paths.queries import Mode
from lars_path.paths.structured.base import (
    Pieces,
    StructuredModel,
    StructuredPath,
    StructuredRecord,
    evenly,
)
from lars_path.paths.structured.penalties import Edges, Line, Segment, Structure
from lars_path.paths.table import Table
from lars_path.problems.signal import Signal, read_signal
from lars_path.runtime.types import EPS, Floats
from lars_path.solvers.structured.chain import ChainSolutions, worst_split
from lars_path.solvers.structured.knots import Knots, Solutions
from lars_path.solvers.structured.optimality import ROUNDING
from lars_path.solvers.structured.trend import interpolate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NORMAL_QUARTILE = 0.6744897501960817
_CHAIN_WORK = 4_000_000  # Values to compute when checking a chain's knots one by one.


class SignalModel(StructuredModel):
    """One fit of a signal or an image."""

    @property
    def fitted(self) -> Floats:
        """The coefficients in the shape of y."""
        return self.coef.reshape(self._signal.shape)

    def predict(
        self, X: Any = None, *, kind: Kind = "response", offset: Any = None,
        unknown: Unknown = "error",
    ) -> Any:  # fmt: skip
        """Predict the signal.

        Parameters
        ----------
        X : array of shape (m,), optional
            New positions, for a chain or a trend filter. By default, the observed ones.
        kind, offset, unknown
            As for `Model.predict`.

        Returns
        -------
        ndarray of shape (m,)
        """
        eta = _predict(X, self.coef.copy(), self._pieces.structure, self._signal)
        return from_link(eta, self._record.family, kind, offset)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the fit over the data, or the denoised image.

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
        if len(signal.shape) == 2 and signal.shape[0] > 1:
            seen = signal.y[signal.weights > 0]
            return plot_image(self.fitted, seen, title=title, ax=ax)
        fit = self._pieces.levels
        x: np.ndarray = line.positions if isinstance(line, Line) else np.arange(len(fit))
        order = line.order if isinstance(line, Line) else None
        points = signal.per_observation(x), signal.y, signal.weights > 0
        changes = self.change_points if isinstance(line, Line) else x[:0]
        return plot_signal(*points, x, fit, order=order, changes=changes, title=title, ax=ax)

    @property
    def _signal(self) -> Signal:
        return self._record.details.signal

    def _caption(self) -> str:
        return f"{self._record.title} at lambda = {self.lambda_:.6g}, df = {self.df:,.0f}"

    def _table(self) -> Table:
        penalty = self._pieces.structure
        columns: dict[str, Any] = {"point": range(len(self.coef)), "fitted": self.coef}
        if isinstance(penalty, Edges):
            nodes, levels = zip(*self.segments, strict=True)
            firsts, sizes = [group[0] for group in nodes], list(map(len, nodes))
            columns = {"first node": firsts, "size": sizes, "level": levels}
        elif isinstance(penalty, Line) and penalty.order == 0:
            columns = dict(zip(Segment._fields, zip(*self.segments, strict=True), strict=True))
        elif isinstance(penalty, Line):
            x = np.concatenate([penalty.positions[:1], self.change_points, penalty.positions[-1:]])
            columns = {"x": x, "fitted": self.predict(x)}
        return Table(columns, self._caption())


@dataclass(frozen=True, eq=False)
class SignalRecord(StructuredRecord):
    """A structured path that fits a signal or an image."""

    signal: Signal

    @classmethod
    def of(
        cls, title: str, signal: Signal, structure: Structure, knots: Knots, solutions: Solutions,
        frequency_weights: bool,
    ) -> "SignalRecord":  # fmt: skip
        """The path of a signal. Its R2 is about the mean if the penalty leaves that free."""
        keeps_mean = isinstance(structure, Line | Edges) and not structure.sparsity
        setup = signal.setup(keeps_mean, read_flag(frequency_weights, "frequency_weights"))
        used = np.arange(len(signal.y))
        return cls(title, setup, used, knots.stopped_by, structure, knots, solutions, signal)

    @cached_property
    def deviance(self) -> Floats:
        """The weighted residual sum of squares at each knot."""
        residuals = self.signal.y - self._coef_of(self._solution(len(self.lambdas) - 1))
        residuals[self.signal.weights == 0] = 0.0
        return self.knots.losses(float(self.signal.weights @ residuals**2))

    def model(self, s: float, mode: str) -> SignalModel:
        """The fit at one place, with its data."""
        record = self.model_record(s, mode)
        levels = self.signal.per_node(record.coef)
        pieces = Pieces(self.structure, self.signs_at(s, mode), levels, self.signal)
        return SignalModel(record._replace(details=pieces))

    def check(self, X: Any, y: Any) -> float:
        """Recompute the optimality conditions at every knot and on every segment."""
        positions, y = (None, X) if y is None else (X, y)
        values, weights = self._read_again(positions, y).pooled()
        count, splits = len(self.lambdas), 0.0
        steps, sizes = np.arange(count), weights * np.abs(values).max()
        if isinstance(self.solutions, ChainSolutions):
            # Its knots are too many to solve for one by one, but there is a short proof of them.
            splits = worst_split(self.knots, values, weights) - ROUNDING * sizes.sum()
            splits /= self.lambdas[0] or 1.0
            steps = evenly(count, max(_CHAIN_WORK // len(values), 8))
        violation = self._worst_violation(lambda b: weights * (values - b), steps, sizes)
        return max(violation, float(splits))

    def _read_again(self, x: Any, y: Any) -> Signal:
        signal, line = self.signal, self.structure
        values = read_signal(y, None, images=True).y
        if len(values) != len(signal.y):
            raise ValueError(
                f"y has {len(values)} values, but the path was fitted to {len(signal.y)}. "
                "Pass the data that it was fitted to."
            )
        if x is not None and not (
            isinstance(line, Line) and np.array_equal(x, signal.per_observation(line.positions))
        ):
            raise ValueError(
                "This path has no X, and what was given is not its positions. Call check(y)."
            )
        return signal._replace(y=values)

    def _coef_of(self, solution: Floats) -> Floats:
        return self.signal.per_observation(solution)

    def curvature(self, step: int) -> float:
        """|b' - b|^2 for the segment from this knot, which optimality gives from the norms."""
        lambdas, norms = self.knots.lambdas, self.knots.norms
        return float((lambdas[step] - lambdas[step + 1]) * (norms[step + 1] - norms[step]))

    def noise_variance(self) -> float | None:
        """The end of the path is y itself, so estimate from the median size of the entries of D y.

        Most of them are only noise if the model is right (Donoho and Johnstone 1994).
        """
        (y, weights), rows = self.signal.pooled(), self.structure.contrasts()
        with np.errstate(divide="ignore"):
            variances = rows.power(2) @ (1 / weights)
        usable = (variances > 0) & (variances < np.inf)
        if not usable.any():
            return None
        sizes = np.abs(rows @ y)
        sizes[sizes <= 16 * EPS * (abs(rows) @ np.abs(y))] = 0.0
        deviation = np.median(sizes[usable] / np.sqrt(variances[usable])) / _NORMAL_QUARTILE
        return float(deviation**2) or None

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
    """Every knot of a path that fits a signal or an image. Its models are `SignalModel`s.

    It stores only which rows of D change at each knot, and solves for a fit when asked.
    """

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
            As for `Model.predict`.

        Returns
        -------
        ndarray of shape (m,) for a scalar `s`, and (m, len(s)) for a sequence
        """
        record, query = cast(SignalRecord, self._record), self._record.read(s, mode)
        eta = _predict(X, record.solve(query.s, query.mode).coefs, record.structure, record.signal)
        return from_link(eta[0] if query.is_scalar else eta.T, record.family, kind, offset)

    def plot_fit(self, s: float, mode: Mode | None = None, *, ax: "Axes | None" = None) -> "Axes":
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


def _predict(X: Any, coefs: Floats, penalty: Structure, signal: Signal) -> Floats:
    """Extend fits, along their last axis, to the positions `X`."""
    if X is None:
        return coefs
    if not isinstance(penalty, Line):
        raise ValueError(
            "This path has no X and no positions, so there is nothing new to predict at. "
            "Pass X=None for the fitted values."
        )
    new = read_vector([X] if np.isscalar(X) else X, "X (the new positions)", None)
    return interpolate(penalty.positions, signal.per_node(coefs), penalty.order, new)
