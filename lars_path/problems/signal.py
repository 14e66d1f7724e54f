"""Read a signal or an image, whose X is the identity: its values and its weights."""

from typing import Any, NamedTuple

import numpy as np

from lars_path.designs.standardise import weigh_rows
from lars_path.inputs.arrays import as_array, is_sparse, require_in_range
from lars_path.inputs.options import read_flag
from lars_path.inputs.pairing import require_fixed_order
from lars_path.inputs.schema import Schema
from lars_path.inputs.tables import is_pandas, require_same_index
from lars_path.inputs.vectors import read_vector, read_weights
from lars_path.losses.base import Family, Gaussian
from lars_path.losses.cox import Cox
from lars_path.losses.likelihood import Likelihood
from lars_path.losses.reading import is_built_in, read_family, read_loss
from lars_path.problems.conventions import Units
from lars_path.problems.records import GAUSSIAN, Setup, Specification
from lars_path.runtime.types import Floats, Indices


class Signal(NamedTuple):
    """Observations of the coefficients themselves, flattened, in arrays of its own.

    The penalty acts on *nodes*. They are the observations, unless `nodes` sends each observation
    to its place among sorted, distinct positions.
    """

    y: Floats  # A Gaussian y less its offset. NaN if y is not one number for each observation.
    weights: Floats
    shape: tuple[int, ...]
    nodes: Indices | None = None
    offset: Floats | None = None
    pandas_index: Any = None

    def pooled(self) -> tuple[Floats, Floats]:
        """Each node's weighted mean and total weight. A y without weight is taken as 0."""
        if self.nodes is None:
            return np.where(self.weights > 0, self.y, 0.0), self.weights
        weights = np.bincount(self.nodes, self.weights).astype(float)
        shares = self.weights / np.where(weights > 0, weights, 1.0)[self.nodes]
        return np.bincount(self.nodes, shares * self.y).astype(float), weights

    def per_observation(self, values: np.ndarray) -> np.ndarray:
        """Spread the nodes' values over the observations, along the last axis."""
        return values if self.nodes is None else values[..., self.nodes]

    def per_node(self, values: Floats) -> Floats:
        """Undo `per_observation`, along the last axis."""
        if self.nodes is None:
            return values
        return values[..., np.unique(self.nodes, return_index=True)[1]]

    def setup(self, centred: bool, frequency_weights: bool, family: Family = GAUSSIAN) -> Setup:
        """The setup of a path whose X is the identity. R^2 is about the mean if `centred`."""
        n, ones = len(self.y), np.ones(len(self.y))
        rows = weigh_rows(self.y if family.is_gaussian else np.zeros(n), self.weights, centred)
        counts_rows = read_flag(frequency_weights, "frequency_weights")
        options: Any = {"frequency_weights": counts_rows, "family": family, "offset": self.offset}
        count = int(np.count_nonzero(self.weights))
        return Setup(
            spec=Specification(Schema(n), self.weights, ones, **options),
            centre=np.zeros(n),
            multiplier=ones,
            response_mean=0.0,
            total_weight=rows.total_weight,
            total_squares=rows.total_squares if family.is_gaussian else np.nan,
            units=Units(1.0, 1.0, 1.0),
            n_observations=count,
            n=rows.total_weight if counts_rows else count,
        )


def read_signal(
    y: Any, weights: Any, family: Any, offset: Any, strata: Any, *, images: bool,
    size: int | None = None,
) -> tuple[Signal, Likelihood]:  # fmt: skip
    """Read a sequence or, with `images`, a 2-D array, and what comes with each of its values.

    `size` is the number of coefficients if D tells it, since a user's loss may take any y.
    """
    require_paired(y, weights=weights, offset=offset, strata=strata)
    loss = y.loss if isinstance(y, Likelihood) else read_loss(family)
    is_users = not is_built_in(loss)
    if is_users and size:
        may_be_image = np.ndim(y) == 2 and np.size(y) == size
    else:
        may_be_image = not isinstance(loss, Cox) and (images or not is_users)
    shape = _image_shape(y, "y") if may_be_image else None
    if shape and not images:
        raise ValueError(f"y has shape {shape}, but must be 1-D. For an image use lp.fused_lasso.")
    index = y.index if is_pandas(y) and not shape else None
    y = as_array(y, "y").ravel() if shape else y
    if type(loss) is Gaussian and not isinstance(y, Likelihood):
        y = read_vector(y, "y", None)
    n = size if is_users else None
    if weights is not None:
        weights = _read_beside(weights, "weights", shape or (n or len(y),))
        read_weights(weights, len(weights))
        require_in_range(weights[weights > 0], "weights")
    if offset is not None:
        offset = _read_beside(offset, "offset", shape or (n or len(y),))
    likelihood = read_family(loss, y, weights, offset, strata, n)[1]
    values, offset, n = likelihood.y, likelihood.offset, len(likelihood)
    if not (isinstance(values, np.ndarray) and values.shape == (n,) and values.dtype == float):
        values = np.full(n, np.nan)
    elif likelihood.family.is_gaussian and offset is not None:
        values = values - offset
    return Signal(values, likelihood.weights, shape or (n,), None, offset, index), likelihood


def require_paired(y: Any, **others: Any) -> None:
    """Refuse arguments whose values may not be in the order of those of y."""
    if isinstance(y, tuple) or any(values is not None for values in others.values()):
        require_fixed_order(y=y, **others)
    require_same_index(y=y, **others)


def _read_beside(values: Any, name: str, shape: tuple[int, ...]) -> Floats:
    """Read a number for each value of a y of this shape, flat or in that shape."""
    own = _image_shape(values, name)
    flat = read_vector(as_array(values, name).ravel() if own else values, name, None)
    if len(flat) != np.prod(shape) or own not in (None, shape):
        raise ValueError(
            f"{name} has shape {own or flat.shape}, but y has shape {shape}. "
            "Give one for each value of y."
        )
    return flat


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
