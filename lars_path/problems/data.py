"""Read the data of a fit: X as coded rows or as moments, and y as its family asks."""

from copy import copy, deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

from lars_path.designs.moments import Moments, reduce_to_moments
from lars_path.inputs.arrays import is_dask
from lars_path.inputs.dask_rows import is_wide
from lars_path.inputs.features import Coded
from lars_path.inputs.rows import read_rows
from lars_path.inputs.schema import Schema
from lars_path.inputs.vectors import read_vector, read_weights
from lars_path.losses.base import Family, Gaussian
from lars_path.losses.likelihood import Likelihood
from lars_path.losses.reading import read_family, read_loss
from lars_path.problems.records import GAUSSIAN, LazyVectors
from lars_path.runtime.types import Floats, Indices

_WITH_OFFSET = replace(GAUSSIAN, has_offset=True)


class Data(NamedTuple):
    """The data arguments, checked. All but X and a Gaussian y are copies."""

    X: Coded | Moments
    y: Any = None  # The response less any offset, or outside the Gaussian its likelihood.
    weights: Floats | None = None
    family: Family = GAUSSIAN
    offset: Floats | None = None
    strata: Indices | None = None
    lazy: LazyVectors | None = None


def read_data(
    X: Any, vectors: dict[str, Any], family: Any, categorical: Any, progress: bool | None,
    schema: Schema | None = None,
) -> Data:  # fmt: skip
    """Pair X with its y, weights, offset and strata. A `schema` codes X as an earlier fit did."""
    is_plain = vectors["strata"] is None and _is_squared_error(family, vectors["y"])
    if isinstance(X, Moments):
        _require_alone(X, is_plain, vectors | {"categorical": None if schema else categorical})
        return Data(X)
    lazy = None
    if is_dask(X):
        if is_plain and not is_wide(X, categorical):
            return _as_moments(X, vectors, categorical, progress)
        lazy = LazyVectors({k: v for k, v in vectors.items() if k != "y" and is_dask(v)}) or None
    X, vectors = read_rows(X, categorical, vectors, schema, progress)
    n, (y, weights, offset, strata) = X.matrix.shape[0], vectors.values()
    if is_plain:  # Binding a likelihood would be a fifth of a small fit.
        y = read_vector(y, "y", n)
        weights = None if weights is None else copy(read_weights(weights, n))
        if offset is None:
            return Data(X, y, weights, lazy=lazy)
        offset = read_vector(offset, "offset", n).copy()
        return Data(X, y - offset, weights, _WITH_OFFSET, offset, lazy=lazy)

    family, likelihood = read_family(family, y, weights, offset, strata, n)
    is_weighted = weights is not None or (likelihood.weights != 1).any()
    weights, offset = likelihood.weights if is_weighted else None, likelihood.offset
    if offset is not None and family.n_outputs > 1:
        offset = offset.reshape(family.n_outputs, -1).T
    y = likelihood.y - (0.0 if offset is None else offset) if family.is_gaussian else likelihood
    return Data(X, y, weights, family, offset, likelihood.strata, lazy)


def _is_squared_error(family: Any, y: Any) -> bool:
    """Tell the Gaussian family with a plain y. A likelihood passing for y has its own family."""
    return not isinstance(y, Likelihood) and type(read_loss(family)) is Gaussian


def _as_moments(X: Any, vectors: dict[str, Any], categorical: Any, progress: bool | None) -> Data:
    """Squared error needs only the moments of a tall Dask X, which take one pass."""
    given = {name: v for name, v in vectors.items() if name != "y" and v is not None}
    moments = reduce_to_moments(X, categorical, progress, y=vectors["y"], **given)
    moments.require_weight()
    lazy = LazyVectors({name: v if is_dask(v) else deepcopy(v) for name, v in given.items()})
    return Data(moments, family=_WITH_OFFSET if "offset" in given else GAUSSIAN, lazy=lazy or None)


def _require_alone(moments: Moments, is_plain: bool, others: dict[str, Any]) -> None:
    """Refuse what moments have absorbed already or cannot serve, and moments of nothing."""
    if not is_plain:
        raise TypeError(
            "Moments hold only what squared error needs, and other families need the rows. Pass X "
            "and y themselves: as a memory map, a sparse matrix or Dask data if they are large."
        )
    if others["offset"] is not None:
        raise TypeError(
            "offset cannot be given beside Moments, which stand for all the data. "
            "Pass y - offset to lp.Moments, and add the offset to the predictions."
        )
    for name, value in others.items():
        if value is not None:
            raise TypeError(
                f"{name} cannot be given beside Moments, which stand for all the data. "
                f"Pass {name} to lp.Moments or its update(), and any other options by keyword."
            )
    moments.require_weight()
