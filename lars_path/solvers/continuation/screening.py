"""Prove that the groups outside a working set may stay at zero.

With theta = r / lambda, where r is minus the gradient of the loss in the fit, a group may stay at
zero while its *score*, ``|Z_g'theta| / weight``, is below 1. Along a run of lambdas theta turns
slowly, so only the last is multiplied by all of Z. If the others are within d of the chord from
the last run's end to this one's, by Cauchy-Schwarz

    score <= max(scores at the ends) + d |Z_g| / weight.

The few groups that this does not clear are tested at every lambda.
"""

from collections.abc import Callable

import numpy as np

from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.types import Floats, Mask
from lars_path.solvers.chords import distance_to_chords

_CLEAR = 0.999  # A bound below this leaves ample room for rounding.


class ChordScreen:
    """Remembers the last theta that was multiplied by all of Z, and its scores."""

    def __init__(self, correlate: Callable[..., Floats], norms: Floats, penalty: GroupPenalty):
        """`correlate(vectors, index=None)` multiplies by the columns, which have these norms."""
        self._correlate, self._penalty = correlate, penalty
        self._sensitivity = penalty.norms(norms) * penalty.per_weight
        self._theta, self._scores = np.zeros(1), np.zeros(len(penalty.sizes))

    def scores(self, thetas: Floats, is_held: Mask) -> Floats:
        """Each group's score at each theta. One that is held or cleared repeats its last."""
        penalty = self._penalty
        (last,) = penalty.scores(self._correlate(thetas[-1:]))
        margins = distance_to_chords(thetas, self._theta, thetas[-1]) * self._sensitivity
        suspects = np.flatnonzero((np.maximum(self._scores, last) + margins > _CLEAR) & ~is_held)
        self._theta, self._scores = thetas[-1], last
        if len(thetas) > 1 and 4 * len(suspects) > len(last):  # Too many to pick out.
            return penalty.scores(self._correlate(thetas))
        scores = np.tile(last, (len(thetas), 1))
        if len(thetas) > 1 and len(suspects):
            exact = self._correlate(thetas, penalty.columns(suspects))
            scores[:, suspects] = penalty.subset(suspects).scores(exact)
        return scores
