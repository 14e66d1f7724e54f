"""Drive the kernel over one set of variables, on the linear algebra that their conditioning needs.

The tableau serves until the kernel reports that it has drifted from the data or that a pivot is
unsafe. The walk then resumes from its last knot: after drift on a tableau made afresh, and
otherwise on a QR factorisation of the columns, until a tableau can be trusted again. An elastic
net whose active variables far outnumber the rows goes on in the space of the rows instead.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lars_path.designs.squared_error import SquaredError
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.homotopy import kernel, tableau
from lars_path.solvers.homotopy.factored import ColumnQR, Factored, RowCholesky
from lars_path.solvers.homotopy.pivots import MAX_INFLATION
from lars_path.solvers.homotopy.rounding import noise_at
from lars_path.solvers.homotopy.state import (
    BEFORE_START,
    COEF,
    CORRELATION,
    DIAGONAL,
    N_ROWS,
    NORM,
    PENALTY,
    PIVOTED,
    PROBE,
    PROBE_IMAGE,
    SIGN,
    START,
    TARGET,
    begin,
)

_NO_MATRIX = np.empty((0, 0))
_HARMLESS_INFLATION = 1e3  # Its errors are too small to split a tie.
_QUICK_TABLEAU = 1000  # Up to this order, a pivot in the kernel beats any that returns to Python.


class Checkpoint(NamedTuple):
    """A knot, with the signs of the segment that led to it: enough to resume from."""

    lam: float
    coef: Floats
    sign: NDArray[np.int8]


class Stretch(NamedTuple):
    """Consecutive knots, on the variables at `positions`."""

    positions: Indices
    ledger: Floats  # Each knot's lambda and its fall in the sum of squares.
    coefs: Floats
    signs: NDArray[np.int8]
    status: int

    def point(self, k: int) -> Checkpoint:
        """Knot k."""
        return Checkpoint(self.ledger[k, 0], self.coefs[k], self.signs[k])

    def head(self, count: int) -> Stretch:
        """The first knots, after which the path goes on."""
        parts = self.ledger[:count], self.coefs[:count], self.signs[:count]
        return Stretch(self.positions, *parts, kernel.OUT_OF_ROOM)


class Variables(NamedTuple):
    """The variables that a walk may use."""

    loss: SquaredError
    positions: Indices
    penalty: Floats
    ridge: Floats

    def outgrow_tableau(self, n_active: int) -> bool:
        """Whether a pivot is quicker in the space of the rows."""
        is_large = n_active > max(_QUICK_TABLEAU, 4 * self.loss.design.n_rows)
        return is_large and bool(self.ridge.any())


class Walker:
    """The kernel's state on `variables`, from the start of the path or from `point`.

    `matrix` is the tableau at that point, if the caller has it. `delay` is the number of pivots
    between flushes.
    """

    def __init__(
        self,
        variables: Variables,
        cursors: Any,
        delay: int,
        point: Checkpoint | None = None,
        matrix: Floats | None = None,
    ):
        self.variables, self.cursors = variables, cursors
        self.is_ill_conditioned = False  # Whether some active set was too much so for a tableau.
        self._last = point
        self._factors: Factored | None = None
        self._patience = 8  # Knots to take on factors before trying a tableau again.
        self._until_retry = 0
        self._visited: set[bytes] = set()  # The active sets tried on factors since the last knot.
        self._is_fresh = matrix is None
        self._pending = np.empty((delay, variables.loss.design.n_columns))
        self._matrix = _NO_MATRIX if point else variables.loss.design.gram()
        self._owns_matrix = False
        worst = 1.0 if matrix is None else cursors[0]["worst_inflation"]
        self.state = start_state(variables, cursors, self._matrix)
        if point and not self._resume_on_tableau(matrix, worst):
            self._resume_on_factors()

    def walk(self, room: int) -> Stretch:
        """Find up to `room` more knots."""
        size, cursor = self.state.shape[1], self.cursors[0]
        ledger, coefs = np.empty((room, 2)), np.empty((room, size))
        signs = np.empty((room, size), np.int8)
        cursor["n_knots"] = count = 0
        while True:
            algebra = (_NO_MATRIX, _NO_MATRIX) if self._factors else (self._matrix, self._pending)
            status = kernel.walk(*algebra, self.state, self.cursors, ledger, coefs, signs)
            found = int(cursor["n_knots"]) - count
            count += found
            if found and status != kernel.FINISHED:
                self._last = Checkpoint(ledger[count - 1, 0], coefs[count - 1], signs[count - 1])
                self._is_fresh, self._until_retry = False, self._until_retry - found
            if status <= kernel.TOO_MANY_FEATURES:
                parts = ledger[:count], coefs[:count], signs[:count]
                return Stretch(self.variables.positions, *parts, status)
            self._help(status)

    def tableau_at(self, point: Checkpoint) -> Floats | None:
        """Give up the tableau, pivoted back to an earlier knot, or None if it is unfit for that."""
        if self._factors:
            return None
        active, wanted = self.state[SIGN] != 0, point.sign != 0
        cursor = self.cursors[0]
        for j in [*np.flatnonzero(active & ~wanted), *np.flatnonzero(wanted & ~active)]:
            if cursor["n_entered"] + cursor["n_left"] == len(self._pending):
                self._flush()
            if not kernel.pivot_once(self._matrix, self._pending, self.state, self.cursors, j):
                return None
        if cursor["worst_inflation"] > max(8 * cursor["inflation"], _HARMLESS_INFLATION):
            return None  # It bears the errors of a much worse conditioned detour.
        self._flush()
        np.fill_diagonal(self._matrix, self.state[DIAGONAL])
        return self._matrix

    def _help(self, status: int) -> None:
        if status == kernel.NEEDS_FLUSH:
            self._flush()
        elif status == kernel.NEEDS_PIVOT:
            if self._until_retry <= 0:
                self._patience *= 2
                self._until_retry = self._patience
                if self._resume_on_tableau():
                    return
            self._pivot_on_factors(int(self.cursors[0]["event"]))
        elif status == kernel.UNSAFE or self._is_fresh or not self._resume_on_tableau():
            self._resume_on_factors()

    def _flush(self) -> None:
        if not self._owns_matrix:
            self._matrix, self._owns_matrix = self._matrix.copy(), True
        tableau.flush(self._matrix, self._pending, self.state, self.cursors[0])

    def _return_to_last_knot(self, *, has_tableau: bool) -> Floats:
        """Reset the state from the data, and return the correlations."""
        state, cursor = self.state, self.cursors[0]
        lam, state[COEF], state[SIGN] = self._last or (BEFORE_START, 0.0, 0.0)
        explained = self.variables.loss.design.gram_product(state[COEF : COEF + 1])[0]
        correlations = state[START] - explained - self.variables.ridge * state[COEF]
        state[CORRELATION] = correlations if self._last else 0.0
        state[PIVOTED] = 0.0
        error = _restore_ties(state, lam) if self._last else 0.0
        cursor["lam"], cursor["worst_inflation"] = lam, 1.0
        self._count_size(np.inf if has_tableau else error / cursor["roundoff"])
        cursor["has_tableau"], cursor["is_symmetric"] = has_tableau, False
        cursor["n_entered"] = cursor["n_left"] = cursor["n_tied"] = cursor["has_heading"] = 0
        return correlations

    def _count_size(self, limit: float) -> None:
        """Let the tolerances grow with the size of the coefficients, up to this size."""
        cursor, size = self.cursors[0], (np.abs(self.state[COEF]) * self.state[NORM]).sum()
        cursor["size"], cursor["size_counted"] = min(size, limit), limit

    def _resume_on_tableau(self, matrix: Floats | None = None, worst: float = 1.0) -> bool:
        """Go on with a new tableau, or with `matrix`, which has borne the inflation `worst`."""
        loss, _, _, ridge = self.variables
        active = self._last.sign != 0 if self._last else np.zeros(len(ridge), bool)
        cursor = self.cursors[0]
        if self.variables.outgrow_tableau(active.sum()):
            return False
        if matrix is None:
            matrix, self._is_fresh = tableau.sweep(loss.design.gram(), ridge, active), True
            if matrix is None:
                return False
        self._matrix, self._owns_matrix, self._factors = matrix, True, None
        correlations = self._return_to_last_knot(has_tableau=True)
        self.state[DIAGONAL] = matrix.diagonal()
        cursor["inflation"] = (-self.state[DIAGONAL] * self.state[NORM] ** 2).max(initial=1.0)
        cursor["worst_inflation"] = max(worst, cursor["inflation"])
        self.state[TARGET] = tableau.regress(matrix, active, correlations)
        self.state[TARGET, active] += self.state[COEF, active]
        return True

    def _resume_on_factors(self, may_use_rows: bool = True) -> None:
        loss, _, _, ridge = self.variables
        self._return_to_last_knot(has_tableau=False)
        compact, active = loss.compact(), self.state[SIGN] != 0
        uses_rows = may_use_rows and ridge.any() and active.sum() > 2 * compact.design.n_rows
        kind = RowCholesky if uses_rows else ColumnQR
        self._factors = kind(compact.design.columns(), compact.response, ridge, active)
        self._matrix, self._until_retry = _NO_MATRIX, self._patience
        if uses_rows:  # Its errors grow with the size, as a tableau's do.
            self._count_size(np.inf)
        is_damped = ridge * MAX_INFLATION > self.state[NORM] ** 2
        self.is_ill_conditioned |= not (uses_rows and is_damped[ridge > 0].all())
        self._aim(self._factors)

    def _pivot_on_factors(self, j: int) -> None:
        assert self._factors
        state, cursor = self.state, self.cursors[0]
        if not cursor["n_tied"]:
            self._visited.clear()
        cursor["n_tied"] += 1
        if state[SIGN, j]:
            self._factors.remove(j)
            state[SIGN, j] = 0.0
        else:
            state[SIGN, j] = np.sign(state[TARGET, j]) * self._factors.add(j)
        if (signs := state[SIGN].tobytes()) in self._visited:
            # Only rounding brings an active set back, so the tolerances were too fine.
            self._count_size(8 * (cursor["size"] + cursor["response_norm"]))
            self._visited.clear()
        self._visited.add(signs)
        if cursor["n_tied"] > cursor["most_tied"]:
            raise ArithmeticError(
                f"A tie at lambda = {cursor['lam']:.3g} is finer than float64 can resolve. "
                "Stop the path above it with stop_ratio=, or remove nearly dependent columns."
            )
        self._aim(self._factors)

    def _aim(self, factors: Factored) -> None:
        """Compute the target from the factorisation."""
        state, cursor = self.state, self.cursors[0]
        if (target := factors.target(state[COEF])) is None:
            self._resume_on_factors(may_use_rows=False)
            return
        state[TARGET], state[DIAGONAL] = target, 0.0

        # The kernel reads the diagonal only to judge an overshoot that might be rounding.
        noise = noise_at(cursor, cursor["size"])
        near = np.flatnonzero(np.abs(target) <= (cursor["tolerance"] + 4 * noise) * state[NORM])
        near = near[(state[SIGN, near] == 0) & (np.abs(target[near]) > noise * state[NORM, near])]
        if near.size:
            state[DIAGONAL, near] = factors.diagonal(near)


def start_state(variables: Variables, cursors: Any, gram: Floats) -> Floats:
    """The kernel's state before the first knot. `gram` is Z'Z, or empty if that is not at hand."""
    loss, positions, penalty, ridge = variables
    state = np.empty((N_ROWS, loss.design.n_columns))
    sums = loss.design.squared_norms, loss.correlations
    begin(state, cursors, gram, *sums, penalty, ridge, positions)
    if not len(gram):
        state[PROBE_IMAGE : PROBE_IMAGE + 2] += loss.design.gram_product(state[PROBE : PROBE + 2])
    return state


def _restore_ties(state: Floats, lam: float) -> float:
    """Put on its bound each correlation that is about as near to it as the active ones are.

    Return that distance, which measures the rounding in the correlations.
    """
    correlations, norms = state[CORRELATION], state[NORM]
    bounds = np.copysign(lam * state[PENALTY], correlations)
    distances = np.abs(correlations - bounds) / np.where(norms > 0, norms, 1.0)
    active = state[SIGN] != 0  # Their correlations are on the bound, or 0 on a stepwise path.
    error = np.minimum(distances[active], np.abs(correlations[active]) / norms[active]).max(
        initial=0
    )
    np.copyto(correlations, bounds, where=distances <= 4 * error)
    return error
