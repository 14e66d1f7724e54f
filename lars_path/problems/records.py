"""What a fit is given, and what it keeps in order to answer in the user's units."""

from typing import Any, NamedTuple

import numpy as np

from lars_path.designs.base import Design
from lars_path.inputs.schema import Schema
from lars_path.losses.base import Family, Gaussian
from lars_path.problems.conventions import Convention, Units
from lars_path.runtime.types import Floats, Indices, Mask

GAUSSIAN = Family(Gaussian())


class LazyVectors(dict[str, Any]):
    """The weights and their like that came with a Dask X, for `check` to pair with it again.

    A pickle leaves them out, since their graphs may hold all the data. An empty one says that a
    fit had some and has lost them, as it also has when it is loaded from a file.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyVectors, ()


class Specification(NamedTuple):
    """What the user asked for, checked: all that defines a problem but the values of X and y."""

    schema: Schema
    weights: Floats | None
    penalty: Floats  # v: finite, and 1 for an excluded column
    excluded: Mask | None = None
    intercept: bool = False
    standardize: bool = False
    positive: bool = False
    convention: Convention = Convention("lars")
    frequency_weights: bool = False  # Whether a row counts as many observations as its weight.
    family: Family = GAUSSIAN
    offset: Floats | None = None  # A row for each row, and a column for each class if any.
    strata: Indices | None = None  # Codes into `family.strata`.
    lazy: LazyVectors | None = None

    @property
    def is_centred(self) -> bool:
        """Whether the columns are. A loss that cannot tell an intercept cannot tell that either."""
        return self.intercept or not self.family.has_intercept


class Setup(NamedTuple):
    """All that a path keeps of its problem: enough to answer in the user's units.

    A standardised coefficient b is ``b * multiplier`` in the units of X.
    """

    spec: Specification
    centre: Floats
    multiplier: Floats
    response_mean: float
    total_weight: float
    total_squares: float
    units: Units
    n_observations: int  # The number of rows that have weight.
    n: float  # The n of the criteria: those rows, or their total weight if that counts them.
    variations: Floats | None = None  # Each column's sum(w (x - mean)^2). None for a signal.

    @property
    def family(self) -> Family:
        """The loss, and what the fit remembers of its response."""
        return self.spec.family

    @property
    def deviations(self) -> Floats | None:
        """The standard deviation of each column of X, whose denominator is n - 1."""
        if self.variations is None:
            return None
        correction = self.n / (self.n - 1) if self.n > 1 else 1.0
        return np.sqrt(np.maximum(self.variations, 0.0) * (correction / self.total_weight))


class Problem(NamedTuple):
    """The design and the loss for the solver, and the setup for the path."""

    design: Design
    loss: Any  # A `SquaredError`, or for any other family a `Likelihood`.
    setup: Setup
