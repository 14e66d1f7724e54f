"""What a fit is given, and what it keeps in order to answer in the user's units."""

from typing import NamedTuple

from lars_path.designs.base import Design
from lars_path.designs.squared_error import SquaredError
from lars_path.inputs.schema import Schema
from lars_path.problems.conventions import Convention, Units
from lars_path.runtime.types import Floats, Mask


class Specification(NamedTuple):
    """What the user asked for, checked: all that defines a problem but the values of X and y."""

    schema: Schema
    weights: Floats | None
    penalty: Floats  # v: finite, and 1 for an excluded column
    excluded: Mask | None
    intercept: bool
    standardize: bool
    positive: bool
    convention: Convention
    frequency_weights: bool = False  # Whether a row counts as many observations as its weight.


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


class Problem(NamedTuple):
    """The design and the loss for the solver, and the setup for the path."""

    design: Design
    loss: SquaredError
    setup: Setup
