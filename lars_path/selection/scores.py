"""The cross-validation error at a list of places on a path, and the two places chosen."""

from typing import NamedTuple

import numpy as np

from lars_path.runtime.types import Floats
from lars_path.selection.curve import Curve, first_least, standard_error

_DRAWN = 400  # Points at which an exact curve is drawn, besides some of its knots.


class Scores(NamedTuple):
    """The mean error and its standard error at each of `s`, simplest model first."""

    s: Floats
    mean: Floats
    se: Floats

    @classmethod
    def of(cls, s: Floats, errors: Floats, weights: Floats | None) -> "Scores":
        """Summarise `errors`, which has a row for each fold and a column for each of `s`."""
        mean = np.average(errors, axis=0, weights=weights)
        unit = np.where(mean > 0, mean, 1.0)  # Squares of squares could overflow.
        variance = np.average(((errors - mean) / unit) ** 2, axis=0, weights=weights)
        return cls(s, mean, unit * standard_error(variance, len(errors)))

    def choices(self) -> tuple[int, int]:
        """The positions of the least error, and of the first within one standard error of it."""
        best = first_least(self.mean)
        return best, int(np.argmax(self.mean <= self.mean[best] + self.se[best]))

    def take(self, index: np.ndarray | slice) -> "Scores":
        """Some of the places."""
        return Scores(self.s[index], self.mean[index], self.se[index])


class Assessment(NamedTuple):
    """The scores, the positions in them of both choices, and the scores to draw."""

    scores: Scores
    choices: tuple[int, int]
    drawn: Scores

    @classmethod
    def on_grid(cls, scores: Scores) -> "Assessment":
        """Choose among the places that were scored."""
        return cls(scores, scores.choices(), scores)

    @classmethod
    def on_curve(cls, curve: Curve, unit: float) -> "Assessment":
        """Choose among all lambdas, and list the knots and both choices. Errors are in `unit`s."""

        def scores_at(*lambdas: Floats | tuple[float, ...]) -> Scores:
            s = np.unique(np.concatenate(lambdas))[::-1]
            mean, se = curve.at(s)
            return Scores(s, mean * unit, se * unit)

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
