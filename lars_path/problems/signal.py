"""Read a signal or an image, whose X is the identity: its values, weights and positions."""

from typing import Any, NamedTuple

import numpy as np

from lars_path.designs.standardise import weigh_rows
from lars_path.inputs.arrays import (
    LARGEST,
    as_array,
    is_sparse,
    out_of_range,
    require_in_range,
)
from lars_path.inputs.schema import Schema
from lars_path.inputs.tables import require_same_index
from lars_path.inputs.vectors import read_vector, read_weights
from lars_path.problems.conventions import find_convention
from lars_path.problems.records import Setup, Specification
from lars_path.runtime.types import Floats, Indices


class Signal(NamedTuple):
    """Observations of the coefficients themselves, flattened, in arrays of its own.

    The penalty acts on *nodes*. They are the observations, unless `nodes` sends each observation
    to its place among sorted, distinct positions.
    """

    y: Floats
    weights: Floats
    shape: tuple[int, ...]
    nodes: Indices | None = None

    def pooled(self) -> tuple[Floats, Floats]:
        """Each node's weighted mean and total weight. A y without weight is taken as 0."""
        if self.nodes is None:
            return np.where(self.weights > 0, self.y, 0.0), self.weights
        weights = np.bincount(self.nodes, self.weights).astype(float)
        shares = self.weights / np.where(weights > 0, weights, 1.0)[self.nodes]
        return np.bincount(self.nodes, shares * self.y).astype(float), weights

    def per_observation(self, values: Floats) -> Floats:
        """Spread the nodes' values over the observations."""
        return values if self.nodes is None else values[self.nodes]

    def per_node(self, values: Floats) -> Floats:
        """Undo `per_observation`, along the last axis."""
        if self.nodes is None:
            return values
        return values[..., np.unique(self.nodes, return_index=True)[1]]

    def setup(self, centred: bool, frequency_weights: bool = False) -> Setup:
        """The setup of a path whose X is the identity. R^2 is about the mean if `centred`."""
        n, habits = len(self.y), find_convention("lars", for_ridge=False)
        rows, ones = weigh_rows(self.y, self.weights, centred), np.ones(n)
        totals = rows.total_weight, rows.total_squares
        spec = Specification(
            Schema(n), self.weights, ones, None, False, False, False, habits, frequency_weights
        )
        units, count = habits.units(False, *totals), int(np.count_nonzero(self.weights))
        counted = rows.total_weight if frequency_weights else count
        return Setup(spec, np.zeros(n), ones, 0.0, *totals, units, count, counted)


def read_signal(y: Any, weights: Any, *, images: bool) -> Signal:
    """Read a sequence or, with `images`, a 2-D array, and weights of the same shape."""
    require_same_index(y=y, weights=weights)
    shape = _image_shape(y, "y")
    if shape and not images:
        raise ValueError(f"y has shape {shape}, but must be 1-D. For an image use lp.fused_lasso.")
    values = read_vector(as_array(y, "y").ravel() if shape else y, "y", None).copy()
    if weights is None:
        return Signal(values, np.ones(len(values)), shape or values.shape)
    other = _image_shape(weights, "weights")
    flat = read_vector(as_array(weights, "weights").ravel() if other else weights, "weights", None)
    if len(flat) != len(values) or other not in (None, shape):
        raise ValueError(
            f"weights has shape {other or flat.shape}, but y has shape {shape or values.shape}. "
            "Give one weight for each value of y."
        )
    read_weights(flat, len(flat))
    require_in_range(flat[flat > 0], "weights")
    return Signal(values, flat.copy(), shape or values.shape)


def _image_shape(values: Any, name: str) -> tuple[int, ...] | None:
    """The shape of anything with more than one column."""
    is_nested = isinstance(values, list | tuple)
    shape = as_array(values, name).shape if is_nested else tuple(getattr(values, "shape", ()))
    if len(shape) > 2:
        raise ValueError(
            f"{name} has shape {shape}, but must be 1-D or 2-D. Fit each channel of a colour "
            "image alone, or flatten a volume and pass edges=."
        )
    return shape if len(shape) == 2 and shape[1] != 1 and not is_sparse(values) else None


def read_positions(x: Any, n: int, order: int) -> tuple[np.ndarray, Indices | None]:
    """Return the sorted, distinct positions, and each point's place if that is not its own."""
    if x is None:
        return np.arange(n), None
    values = read_vector(x, "x", None)
    if len(values) != n:
        raise ValueError(f"x has {len(values)} values, but y has {n}. Give one position for each.")
    positions, nodes = np.unique(values, return_inverse=True)
    if order and len(positions) > 1:
        extremes = np.array([np.diff(positions).min(), np.ptp(positions)])
        if (order * np.abs(np.log(extremes))).max() > np.log(LARGEST):
            raise ValueError(out_of_range(f"x to the power {order}"))
    return positions, None if np.array_equal(positions, values) else nodes
