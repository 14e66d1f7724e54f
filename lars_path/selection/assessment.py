"""The cross-validation error at a list of places on a path, and the two places chosen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lars_path.inputs.arrays import slices
from lars_path.runtime.types import Floats
from lars_path.selection.curve import Curve, first_least
from lars_path.selection.splits import Reuse

_DRAWN = 400  # Points at which an exact curve is drawn, besides some of its knots.


class Scores(NamedTuple):
    """The mean error and its standard error at each of `s`, simplest model first.

    A score of which more is better has its sign changed.
    """

    s: Floats
    mean: Floats
    se: Floats

    @classmethod
    @np.errstate(all="ignore")
    def of(
        cls, s: Floats, errors: Sequence[Floats], weights: Sequence[Floats], reuse: Reuse
    ) -> Scores:
        """Summarise the folds' errors, which have a row for each part and a column for each of `s`.

        An error of NaN is left out. Where all are, the mean is infinite.
        """
        runs = slices(len(errors), len(errors) // reuse.n_repeats)
        repeats = [_moments(np.vstack(errors[run]), np.hstack(weights[run])) for run in runs]
        means, deviations, counts = map(np.array, zip(*repeats, strict=True))
        mean, unit = means.mean(axis=0), np.where(deviations[0] > 0, deviations[0], 1.0)
        variance = np.mean((deviations / unit) ** 2, axis=0)
        se = unit * reuse.standard_error(variance, counts.sum(axis=0))
        return cls(s, np.where(np.isnan(mean), np.inf, mean), se)

    @classmethod
    def on_curve(cls, curve: Curve, s: Floats, unit: float) -> Scores:
        """Read them off an exact curve, whose errors are in `unit`s."""
        mean, se = curve.at(s)
        return cls(s, unit * mean, unit * se)

    def choices(self) -> tuple[int, int]:
        """The positions of the least error, and of the first within one standard error of it."""
        best = first_least(self.mean)
        return best, int(np.argmax(self.mean <= self.mean[best] + np.nan_to_num(self.se[best])))

    def take(self, index: np.ndarray | slice) -> Scores:
        """Some of the places."""
        return Scores(self.s[index], self.mean[index], self.se[index])


def _moments(errors: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The weighted mean, the standard deviation and the count of each column, but for NaN."""
    is_known = ~np.isnan(errors)
    errors, shares = np.where(is_known, errors, 0.0), weights[:, None] * is_known
    shares /= shares.sum(axis=0)
    mean = np.einsum("ik,ik->k", shares, errors)
    unit = np.where(mean != 0, np.abs(mean), 1.0)  # Squares of squares could overflow.
    variance = np.einsum("ik,ik->k", shares, ((errors - mean) / unit) ** 2)
    return mean, unit * np.sqrt(variance), is_known.sum(axis=0)


class Assessment(NamedTuple):
    """The scores, the positions in them of both choices, and the scores to draw."""

    scores: Scores
    choices: tuple[int, int]
    drawn: Scores

    @classmethod
    def on_grid(cls, scores: Scores) -> Assessment:
        """Choose among the places that were scored."""
        return cls(scores, scores.choices(), scores)

    @classmethod
    def on_curve(cls, curve: Curve, unit: float) -> Assessment:
        """Choose among all lambdas, and list the knots and both choices. Errors are in `unit`s."""

        def scores_at(*lambdas: Floats | tuple[float, ...]) -> Scores:
            return Scores.on_curve(curve, np.unique(np.concatenate(lambdas))[::-1], unit)

        chosen, knots = curve.choices(), curve.knots
        scores = scores_at(knots, chosen)
        best, simplest = (int(np.argmax(scores.s == lam)) for lam in chosen)
        if not knots[0]:
            return cls(scores, (best, simplest), scores)
        # On a log axis the curve never ends, so draw what is within sight of the choices.
        lowest = min(knots[0] / 1e4, *(lam / 10 for lam in chosen if lam), knots[0])
        lowest = max(lowest, scores.s[scores.s > 0][-1] / 4, knots[-1])
        some_knots = knots[knots >= lowest][:: 1 + len(knots) // _DRAWN]
        drawn = scores_at(np.geomspace(knots[0], lowest, _DRAWN), some_knots, chosen)
        return cls(scores, (best, simplest), drawn)
