"""The linear algebra of ``lambda * norm1(D b)`` at one lambda.

A *face* is the b whose *jumps* D b are zero wherever some signs are. On it the penalty is the
linear ``lambda * signs' D b``. The best b of a face is the best of all if its residual, which is
minus the gradient of the loss, equals D'u for a u within +-lambda that agrees with the signs.
"""

from abc import ABC, abstractmethod
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lars_path.runtime.types import Floats

type States = NDArray[np.int8]

TOLERANCE = 1e-12  # By how much of lambda u may pass its bounds.


class Iterate(NamedTuple):
    """b with its jumps, which are exactly zero where they are meant to be."""

    coef: Floats
    jumps: Floats

    @property
    def signs(self) -> States:
        """The signs of the jumps."""
        return np.sign(self.jumps).astype(np.int8)


class Escape(NamedTuple):
    """How the rows that are zero stand at the best b of a face."""

    slacks: Floats  # lambda - |u|. Where negative, the least by which any u passes its bounds.
    jumps: Floats  # Those of a direction of descent in these rows, or zeros if there is none.


class Faces(ABC):
    """The faces of one D."""

    is_local = True  # Whether `fit` keeps its digits however much the weights differ.
    _shares: Any = 0.0  # The last u / lambda, to start the next from.

    @property
    @abstractmethod
    def matrix(self) -> sparse.csr_array:
        """D itself."""

    @abstractmethod
    def require_determined(self, weights: Floats) -> None:
        """Refuse a signal whose values without weight do not follow from the rest."""

    @abstractmethod
    def dimension(self, signs: States) -> int:
        """The nullity of the rows that are zero."""

    @abstractmethod
    def basis(self, signs: States) -> Any:
        """Columns that span a face, dense or sparse."""

    @abstractmethod
    def fit(self, signs: States, y: Floats, weights: Floats, lam: float, noise: float) -> Iterate:
        """Minimise ``0.5 * sum(weights * (y - b)^2)`` plus the penalty, on a face.

        A jump that an error of `noise` in b could explain is returned as zero.
        """

    @abstractmethod
    def escape(self, signs: States, residual: Floats, lam: float) -> Escape:
        """Look for u, given the residual at the best b of a face."""

    def dual(self, signs: States, residual: Floats, lam: float) -> Floats:
        """The u that comes nearest to ``D'u = residual``, as a witness for a check."""
        self.escape(signs, residual, lam)
        return lam * self._shares

    def fresh(self) -> Self:
        """The same faces, without a memory of the last u."""
        other = copy(self)
        other._shares = 0.0  # noqa: SLF001
        return other
