"""The linear algebra for any X and D, by orthogonal factors updated in O(p^2) a pivot.

The loss is ``0.5 * |y - R b|^2`` for an R with about as many rows as columns. With F the free
rows of D, ``F' = [Y Z] T`` and ``R Z = U V``, where T and V are triangular. So b moves in the
span of Z, and neither R nor F is ever squared or inverted: this is the null-space method.

Rounding is estimated for each row by sending a few fixed random errors through the same
solves (Kenney and Laub 1994). They set tolerances only, and never touch the solution.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import blas

from lars_path.runtime.blas import product
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.structured.dual_path import NO_SLOPES, Aims, Algebra, out_of_precision
from lars_path.solvers.structured.events import FREE, PARKED, States
from lars_path.solvers.structured.graph import Graph
from lars_path.solvers.structured.knots import Knots

_PROBES = 4
_MARGIN = 32 * EPS  # Rounding in one entry of a factor, generously.
_MOST_SNAPPED = 1e-8  # How far, as a share of y, making zeros exact may move the fit.
_WIDEST = 1e6  # The ratio of the longest balanced column to the shortest.
_REFRESH = 64  # Pivots between factorisations from scratch, or p / 4 if that is more.


@dataclass(frozen=True)
class StoredSolutions:
    """The coefficients and a dual at every knot."""

    lambdas: Floats
    coefs: Floats
    duals: Floats
    graph: Graph  # The rows of D that are edges,
    edge_rows: Indices  # and which they are.
    precisions: Floats  # How well each coefficient is known, beside the others.

    def coef(self, signs: States, lam: float) -> Floats:
        """The coefficients, with the zeros and equalities that `signs` implies made exact."""
        coef = self.between(self.coefs, lam)
        return self.graph.fuse(signs[self.edge_rows], coef, self.precisions, np.zeros(len(coef)))

    def dual(self, gradient: Floats, lam: float) -> Floats:
        """A dual on the straight line between those that the path had at its knots."""
        return self.between(self.duals, lam)

    def between(self, values: Floats, lam: float) -> Floats:
        """Interpolate `values`, which have a row for each knot."""
        below = int(np.searchsorted(-self.lambdas, -lam))
        if self.lambdas[below] == lam:
            return values[below]
        share = (lam - self.lambdas[below]) / (self.lambdas[below - 1] - self.lambdas[below])
        return values[below] + share * (values[below - 1] - values[below])


class _Factors:
    """The two QR factorisations. Q is ``[Y Z]``."""

    def __init__(self, root: Floats, free: Floats):
        self.root, self.rank = root, len(free)
        self.q, self.t = _full_qr(free.T)
        self.u, self.v = _full_qr(product(root, self.q[:, self.rank :]))

    def add(self, row: Floats) -> None:
        """Reflect Z so that only its first column meets `row`, and give that column to Y."""
        k, column = self.rank, product(row, self.q)
        mirror = column[k:].copy()
        column[k], column[k + 1 :] = -np.copysign(blas.dnrm2(mirror), mirror[0]), 0.0
        mirror[0] -= column[k]
        mirror /= blas.dnrm2(mirror)
        image = -2 * product(self.q[:, k:], mirror)
        self.q[:, k:] += np.outer(image, mirror)
        self.t = np.column_stack([self.t, column])
        self.u, self.v = linalg.qr_update(self.u, self.v, product(self.root, image), mirror)
        self.u, self.v = linalg.qr_delete(self.u, self.v, 0, which="col", check_finite=False)
        self.rank += 1

    def remove(self, place: int) -> None:
        """Drop a free row, which leaves the last column of Y to Z."""
        self.q, self.t = linalg.qr_delete(self.q, self.t, place, which="col", check_finite=False)
        self.rank -= 1
        column = product(self.root, self.q[:, self.rank])
        self.u, self.v = linalg.qr_insert(self.u, self.v, column, 0, "col", check_finite=False)

    def meet(self, levels: Floats) -> Floats:
        """The shortest b with ``F b = levels``."""
        return product(self.q[:, : self.rank], _solve(self.t, levels, transposed=True))

    def solve(self, y: Floats, pull: Floats) -> tuple[Floats, Floats, Floats]:
        """Minimise ``0.5 * |y - R b|^2 + pull' b`` with ``F b = 0``, for several columns.

        Returns b, the free rows' duals, and the residual.
        """
        y_part, z_part = self.q[:, : self.rank], self.q[:, self.rank :]
        rotated = product(self.u.T, y)
        held = _solve(self.v, product(z_part.T, pull), transposed=True)
        coef = product(z_part, _solve(self.v, rotated[: len(held)] - held))
        rotated[: len(held)] = held
        residual = product(self.u, rotated)
        gradient = product(self.root.T, residual) - pull
        return coef, _solve(self.t, product(y_part.T, gradient)), residual


class DenseAlgebra(Algebra):
    """The `Algebra` of any D, for a `root`, R, of full column rank."""

    def __init__(self, root: Floats, y: Floats, penalty: sparse.csr_array):
        n_rows, self.size = penalty.shape
        rows = penalty.toarray()
        self._scales = _balanced_scales(root, rows)
        self._root, self._y = root / self._scales, y[:, None]
        self._rows = rows / self._scales
        self._lengths = _lengths(self._rows)
        self._rows /= self._lengths[:, None]
        self._free = _independent(self._rows).tolist()
        self.states = np.full(n_rows, PARKED, dtype=np.int8)
        self.states[self._free] = FREE
        self._probes = np.random.default_rng(0).standard_normal((3, len(y), _PROBES))
        self._factors, self._age = _Factors(self._root, self._rows[self._free]), 0
        self._lambda = np.inf
        self._point = self._target = np.zeros(self.size + n_rows)  # b, then u.
        self._kept: dict[float, Floats] = {}
        self._edges = Graph.within(penalty)

    def aims(self) -> Aims:
        """The targets of all rows."""
        coef, dual, residual = self._solve_refined()
        duals = np.zeros(len(self.states))
        duals[self._free] = dual[:, 0]
        self._target = np.append(coef[:, 0] / self._scales, duals / self._lengths)
        targets = np.where(self.states == FREE, duals, product(self._rows, coef[:, 0]))
        units = np.where(self.states == FREE, 1 / self._lengths, self._lengths)
        noises = self._noises(*(np.abs(part).max(initial=0) for part in (coef, dual, residual)))
        return np.arange(len(targets)), targets * units, noises * units, NO_SLOPES

    def pivot(self, row: int, state: int, lam: float) -> Aims:
        """Update the factors for one row more or fewer."""
        self._advance(lam)
        self.states[row] = state
        if state == FREE:
            self._factors.add(self._rows[row])
            self._free.append(row)
        else:
            self._factors.remove(self._free.index(row))
            self._free.remove(row)
        self._age += 1
        if self._age >= max(_REFRESH, self.size // 4):
            self._factors, self._age = _Factors(self._root, self._rows[self._free]), 0
        return self.aims()

    def keep(self, lam: float) -> None:
        """Store the solution."""
        self._advance(lam)
        self._kept[lam] = self._point
        if len(self._kept) % 256 == 0:
            n_bytes = len(self._kept) * self._point.nbytes
            require_memory(n_bytes, "Storing the path", "End it earlier with max_steps=.")

    def nullity(self, zero: Indices) -> int:
        """The nullity of some rows of D."""
        return self.size - len(_independent(self._rows[zero]))

    def solutions(self) -> StoredSolutions:
        """What answers queries on the path so far."""
        coefs, duals = np.hsplit(np.array(list(self._kept.values())), [self.size])
        precisions = np.square(self._scales / self._scales.max()) + EPS**4
        return StoredSolutions(np.array(list(self._kept)), coefs, duals, *self._edges, precisions)

    def require_true_zeros(self, knots: Knots) -> None:
        """Refuse a path on which the walk took a difference that matters for rounding.

        That takes knots so close that double precision can hardly tell them apart.
        """
        solutions, allowed = self.solutions(), _MOST_SNAPPED * blas.dnrm2(self._y[:, 0])
        for step, lam in enumerate(knots.lambdas):
            exact = solutions.coef(knots.signs_at(step), lam)
            change = self._scales * (exact - solutions.between(solutions.coefs, lam))
            if blas.dnrm2(product(self._root, change)) > allowed:
                raise out_of_precision(lam)

    def _solve_refined(self) -> tuple[Floats, Floats, Floats]:
        """Solve at lambda = 0, and again for what is left, which restores the short columns."""
        factors, free = self._factors, self._rows[self._free]
        coef, dual, _ = factors.solve(self._y, np.zeros((self.size, 1)))
        coef -= factors.meet(product(free, coef))
        left = self._y - product(self._root, coef)
        more_coef, more_dual, residual = factors.solve(left, product(free.T, dual))
        return coef + more_coef, dual + more_dual, residual

    def _advance(self, lam: float) -> None:
        if lam < self._lambda:
            self._point = self._target + (self._point - self._target) * (lam / self._lambda)
            self._lambda = lam

    def _noises(self, coef: float, dual: float, residual: float) -> Floats:
        """The rounding in each row's target, given the largest entries of the solution."""
        factors, second = self._factors, self._probes[0]
        first, third = self._probes[1:, : self.size]
        leak = factors.meet(first[: factors.rank])  # What errors in the free rows do to b.
        misfit = (np.abs(self._y).max() + coef) * second - coef * product(self._root, leak)
        coef_errors, dual_errors, _ = factors.solve(misfit, (residual + dual) * third)
        roaming = product(factors.q[:, factors.rank :], first[factors.rank :])
        seen = product(self._rows, np.hstack([coef_errors + coef * leak, leak, roaming]))
        errors, leaks, reach = np.abs(seen).reshape(-1, 3, _PROBES).max(axis=2).T
        noises = _MARGIN * (errors + coef)
        noises[reach <= _MARGIN * (1 + leaks)] = np.inf
        noises[self._free] = _MARGIN * np.abs(dual_errors).max(axis=1)
        return noises


def rank_of(matrix: Floats) -> int:
    """The number of columns that are independent beyond rounding, whatever their units."""
    return len(_independent(matrix.T / _lengths(matrix.T)[:, None]))


def _balanced_scales(root: Floats, rows: Floats) -> Floats:
    """Units for the coefficients that leave R and D equally far from columns of one length.

    Units that suited R alone would make the rows of D nearly parallel, and the other way round.
    """
    in_root, in_rows = _lengths(root.T), _lengths((rows / _lengths(rows)[:, None]).T)
    balanced = np.sqrt(in_root / in_rows)
    if (spread := balanced.max() / balanced.min()) > _WIDEST:
        raise ValueError(
            f"The columns of X (or the roots of the weights) differ in size by {spread**2:.0e} "
            f"beside those of D, and the path is accurate only up to {_WIDEST**2:.0e}. Pass "
            "standardize=True, or bring them to similar units."
        )
    return in_root / balanced * balanced.max()


def _lengths(rows: Floats) -> Floats:
    """The rows' lengths, with the largest for a row of zeros."""
    lengths = np.hypot.reduce(rows, axis=1)
    return np.where(lengths > 0, lengths, lengths.max(initial=0) or 1.0)


def _independent(rows: Floats) -> Indices:
    """A well-conditioned basis among rows of unit length."""
    if not len(rows):
        return np.zeros(0, dtype=np.intp)
    triangle, order = linalg.qr(rows.T, mode="r", pivoting=True, check_finite=False)
    rank = np.count_nonzero(np.abs(np.diag(triangle)) > _MARGIN * np.sqrt(rows.shape[1]))
    return np.sort(order[:rank]).astype(np.intp)


def _full_qr(matrix: Floats) -> tuple[Floats, Floats]:
    return linalg.qr(matrix, check_finite=False)


def _solve(triangle: Floats, sides: Floats, transposed: bool = False) -> Floats:
    """Solve with the square top of an upper triangle."""
    if not len(sides):
        return sides
    return blas.dtrsm(1.0, triangle[: len(sides)], sides, trans_a=transposed)
