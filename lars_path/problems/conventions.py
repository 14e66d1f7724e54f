"""How other packages standardise, and the units of their penalties.

The package's own objective, with Z of unit column norms if it is standardised, is

    0.5 * sum(w * (y - b0 - Z b)^2) + l1 * sum(v * |b|) + 0.5 * l2 * sum(v * b^2).
"""

from math import sqrt
from typing import Literal, NamedTuple

import numpy as np

from lars_path.runtime.types import Floats, Mask

ConventionName = Literal["lars", "glmnet", "sklearn", "mass"]


class Units(NamedTuple):
    """What a convention's lambda of 1 is in the package's own objective."""

    l1: float  # as an L1 penalty
    l2: float  # as the L2 penalty of an elastic net
    ridge: float  # as the penalty of ridge regression


class Convention(NamedTuple):
    """The habits of one package."""

    name: str
    standardize: bool = True
    scales_by_deviation: bool = False  # Even without an intercept.

    def units(self, standardized: bool, total_weight: float, total_squares: float) -> Units:
        """The units of lambda, for data with this sum of weights and of squares of y."""
        if self.name == "lars":
            return Units(1.0, 1.0, 1.0)
        # The others give columns unit variance, a squared norm of W, when they standardise.
        column = total_weight if standardized else 1.0
        # glmnet and scikit-learn's lasso also divide the loss by W; the ridges do not.
        l1, l2 = total_weight / sqrt(column), total_weight / column
        if self.name == "glmnet":
            # glmnet solves for y over its deviation, and corrects only the L1 term for that.
            l2 /= sqrt(total_squares / total_weight) or 1.0
            return Units(l1, l2, l2)
        return Units(l1, l2, 1 / column)

    def penalty(self, factors: Floats) -> tuple[Floats, Mask]:
        """Split the user's factors into finite ones, v, and the columns to exclude."""
        excluded = np.isinf(factors)
        if self.name == "glmnet":  # It makes them sum to p, counting an excluded column as 1.
            factors = factors * (len(factors) / (np.where(excluded, 1.0, factors).sum() or 1.0))
        return np.where(excluded, 1.0, factors), excluded


_CONVENTIONS = {
    "lars": Convention("lars"),
    "glmnet": Convention("glmnet", scales_by_deviation=True),
    "sklearn": Convention("sklearn", standardize=False),
    "mass": Convention("mass"),
}


def find_convention(name: str, *, for_ridge: bool) -> Convention:
    """Look a convention up by name."""
    if not isinstance(name, str) or name not in _CONVENTIONS:
        choices = [choice for choice in _CONVENTIONS if for_ridge or choice != "mass"]
        raise ValueError(f"convention={name!r} is unknown. Use one of {choices}.")
    if name == "mass" and not for_ridge:
        raise ValueError(
            "convention='mass' is that of MASS::lm.ridge and applies only to lp.ridge. "
            "Use 'lars', 'glmnet' or 'sklearn'."
        )
    return _CONVENTIONS[name]
