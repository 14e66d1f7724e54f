"""Minimise a quadratic plus ``lambda * norm1(D b)``, by moving from face to face.

From the best b of a face, rows open along a direction of descent. On the way to the best b of the
new face, rows close as their jumps reach zero. The objective falls from each best b to the next,
so no face recurs (Lawson and Hanson 1974). Many rows open and close at once, so that the number
of steps hardly depends on the number of knots that a path would pass.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lars_path.inputs.arrays import TILE, slices
from lars_path.losses.likelihood import Curvature
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.structured.faces import Faces, Iterate, States
from lars_path.solvers.structured.matrix import solve_definite
from lars_path.solvers.structured.smooth_loss import dense

_INFINITESIMAL = 1e-100  # A step so short that it only orders the rows that close at once.
_SHARES_CLOSED = 1.0, 0.5, 0.2, 0.0  # Of the wrong rows at a time. The last means one row.


@dataclass(frozen=True)
class PenalisedQuadratic:
    """``g'(b - centre) + 0.5 (b - centre)'(H + diag(damping))(b - centre)``, plus the penalty."""

    faces: Faces
    centre: Floats
    gradient: Floats
    hessian: Curvature
    damping: Floats
    noise: float  # The rounding in b.

    def gradient_at(self, coef: Floats) -> Floats:
        """The gradient of the quadratic."""
        return self.gradient + self.times((coef - self.centre)[None])[0]

    def times(self, vectors: Floats) -> Floats:
        """Multiply rows by the damped Hessian."""
        return self.hessian.apply(vectors) + self.damping * vectors

    def best_on(self, signs: States, lam: float) -> Iterate:
        """The minimum on a face, whether or not its jumps have these signs."""
        if self.hessian.is_diagonal:
            weights = self.hessian.diagonal + self.damping
            y = self.centre - self.gradient / weights
            return self.faces.fit(signs, y, weights, lam, self.noise)
        basis, ones = self.faces.basis(signs), np.ones(len(self.centre))
        size, coef = basis.shape[1], 0 * ones
        if size:
            require_memory(16.0 * size**2, f"A fit with {size:,} pieces", "Use a larger lambda.")
            parts = slices(size, max(1, TILE // len(ones)))
            hessian = np.vstack([self.times(dense(basis[:, part]).T) @ basis for part in parts])
            # A fit to nothing is the penalty's gradient on the face, with no digits lost to D.
            side = self.faces.fit(signs, coef, ones, lam, 0.0).coef - self.gradient_at(coef)
            coef = basis @ solve_definite(hessian, side @ basis)
        return self.faces.fit(signs, coef, ones, 0.0, self.noise)

    def minimise(self, start: Iterate, lam: float, held: Any = slice(0)) -> tuple[Iterate, float]:
        """Return the minimum, and by how much u passes its bounds there.

        The `held` rows keep the signs of `start` in the penalty, whatever their jumps become.
        """
        point, signs, seen = start, start.signs, set()
        jumps, violation = start.jumps, np.inf
        for _ in range(100 + len(signs)):
            point, signs = self._descend(point, jumps, signs, lam, held)
            escape = self.faces.escape(signs, -self.gradient_at(point.coef), lam)
            violation = -escape.slacks.min(initial=0.0)
            if not escape.jumps.any() or (key := hash(signs.tobytes())) in seen:
                break  # A face recurs only if what opened was rounding.
            seen.add(key)
            jumps = point.jumps + _INFINITESIMAL * escape.jumps / np.abs(escape.jumps).max()
            signs = signs + np.sign(escape.jumps).astype(np.int8)
        return point, violation

    def _descend(
        self, start: Iterate, jumps: Floats, signs: States, lam: float, held: Any
    ) -> tuple[Iterate, States]:
        """Close rows until the best b of the face has its signs.

        Taking the wrong ones in the order in which they reach zero always pays, but costs a fit
        for each. So first try closing a share of them at a time.
        """

        def wrong_rows(signs: States, target: Iterate) -> Indices:
            is_wrong = (signs != 0) & ~(signs * target.jumps > 0)
            is_wrong[held] = False
            return np.flatnonzero(is_wrong)

        first = self.best_on(signs, lam)
        for share in _SHARES_CLOSED:
            target, fewer, now = first, signs.copy(), jumps
            while len(wrong := wrong_rows(fewer, target)):
                before, after = np.abs(now[wrong]), np.abs(target.jumps[wrong])
                times = np.divide(before, before + after, out=0 * before, where=before > 0)
                time = np.sort(times)[int(share * (len(wrong) - 1))]
                now = now + time * (target.jumps - now)
                fewer[wrong[~(times > time * (1 + 1e-10))]] = 0
                target = self.best_on(fewer, lam)
            if target is first or not share or self._is_lower(target, start, signs, lam):
                break
        return target, fewer

    def _is_lower(self, new: Iterate, old: Iterate, signs: States, lam: float) -> bool:
        """Whether the objective has fallen by more than its rounding."""
        slope = self.gradient_at((new.coef + old.coef) / 2)
        change = np.sum(slope * (new.coef - old.coef))
        change += lam * np.sum(signs * (new.jumps - old.jumps))
        size = np.abs(slope * old.coef).sum() + lam * np.abs(old.jumps).sum()
        return bool(change < -16 * EPS * size)
