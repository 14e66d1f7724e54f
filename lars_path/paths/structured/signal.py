"""A structured path whose X is the identity, so that its coefficients are the fitted signal."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from lars_path.losses.likelihood import Likelihood
from lars_path.paths.criteria import Scorer
from lars_path.paths.prediction import Kind, Unknown
from lars_path.paths.queries import Mode
from lars_path.paths.structured.base import (
    PiecewiseRecord,
    StructuredPath,
    StructuredRecord,
    evenly,
)
from lars_path.paths.structured.model import (
    Pieces,
    SignalModel,
    predict_signal,
    read_new_positions,
)
from lars_path.paths.structured.noise import estimate_noise
from lars_path.paths.structured.penalties import Line
from lars_path.problems.signal import Signal, read_signal
from lars_path.runtime.types import Floats
from lars_path.solvers.structured.chain import worst_split
from lars_path.solvers.structured.line import SplineFaces
from lars_path.solvers.structured.optimality import ROUNDING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CHAIN_WORK = 4_000_000  # Values to compute when checking a chain's knots one by one.


@dataclass(frozen=True, eq=False)
class AnySignalRecord(PiecewiseRecord):
    """A structured path, straight or curved, that fits a signal or an image."""

    signal: Signal

    @property
    def is_chain(self) -> bool:
        """Whether it is the plain fused lasso on a line, whose groups only ever merge."""
        line = self.structure
        return self.is_straight and isinstance(line, Line) and not (line.order or line.sparsity)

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
        if not line.order:
            return pieces._replace(derivatives=np.zeros((0, len(levels))))
        spline = SplineFaces(line.positions.astype(float), line.order)
        return pieces._replace(derivatives=spline.derivatives(signs, levels))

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
            and np.array_equal(read_new_positions(x, line), signal.per_observation(line.positions))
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
        if self.is_chain:
            # Its knots are too many to solve for one by one, but there is a short proof of them.
            splits = worst_split(self.knots, values, weights) - ROUNDING * sizes.sum()
            splits /= self.lambdas[0] or 1.0
            steps = evenly(count, max(_CHAIN_WORK // len(values), 8))
        violation = self._worst_violation(lambda b: weights * (values - b), steps, sizes)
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

    def scorer(self, criterion: str, sigma2: float | None) -> Scorer:
        """No residual estimates the noise, so every criterion takes it as known."""
        if criterion in ("gcv", "adj_r2"):
            raise ValueError(
                f"The end of this path fits the data exactly, and {criterion!r} would favour "
                "that. Use 'cp', 'aic' or 'bic', or cross_validate."
            )
        if sigma2 is None:
            sigma2 = self.noise_variance() if self.setup.total_squares else 1.0
        if sigma2 is None:
            raise ValueError(
                f"D y gives no estimate of the noise for {criterion!r}: most of it is exactly "
                "zero, or rests on points without weight. Pass sigma2=, or use cross_validate."
            )
        return super().scorer(criterion, sigma2)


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
        query = record.read(s, mode)
        eta = record.solve(query.s, query.mode).coefs
        if X is not None:
            new = read_new_positions(X, record.structure)
            fits = zip(eta, query.s, strict=True)
            values = [record.pieces(coef, place, query.mode).at(new) for coef, place in fits]
            eta = np.reshape(values, (-1, len(new)))
        eta = eta[0] if query.is_scalar else eta.T
        return predict_signal(eta, X, record.signal, record.family, kind, offset)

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
