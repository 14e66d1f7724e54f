"""Read inner products that the user has taken, and refuse those that no data could have."""

from typing import Any

import numpy as np

from lars_path.designs.base import GramDesign
from lars_path.designs.cross_products import CrossProducts
from lars_path.inputs.arrays import show
from lars_path.inputs.features import read_features
from lars_path.inputs.options import read_number
from lars_path.inputs.schema import Schema, refuse_non_finite
from lars_path.inputs.tables import is_pandas, require_distinct, require_same_index
from lars_path.inputs.vectors import read_vector
from lars_path.linalg.factors import cholesky, cosines_of
from lars_path.runtime.types import Floats

_SLACK = 1e-10  # In cosines: far above the rounding of float64 sums, and below that of float32.


def read_gram(
    gram: Any, xty: Any, n: Any, yty: Any, x_centre: Any, y_centre: Any, names: Any
) -> tuple[CrossProducts, Schema]:
    """Read the arguments of `Moments.from_gram`.

    Without `yty`, the least that y'y can be stands in for it, which gives the solvers a scale.
    """
    matrix, schema = read_features(gram, name="gram")
    p = schema.n_columns
    if not isinstance(matrix, np.ndarray) or matrix.shape != (p, p) or schema.categories:
        raise ValueError(f"gram must be X'X, dense and square, but has shape {matrix.shape}.")
    refuse_non_finite(matrix, schema, "gram")
    if is_pandas(gram):
        require_same_index(gram=gram.T, xty=xty, x_centre=x_centre)
    weight = read_number(n, "n")
    if not weight:
        raise ValueError("n=0 is out of range. Pass the number of rows, or their total weight.")

    products = np.zeros((p + 1, p + 1))
    products[:p, :p] = matrix
    products[p, :p] = products[:p, p] = _read_per_column(xty, "xty", p)
    n_rows = int(np.ceil(weight))
    _require_inner_products(products[:p, :p], schema)
    products = (products + products.T) / 2
    if yty is None:
        _, fitted = GramDesign(products[:p, :p], n_rows).make_up_rows(products[p, :p], 0.0)
        products[p, p] = np.square(fitted).sum()
    else:
        products[p, p] = read_number(yty, "yty")
    if not _is_semi_definite(products):
        raise ValueError(
            f"No y has this xty{'' if yty is None else ' and yty'} with an X that has this gram. "
            "Take all the products from the same rows, centred alike, in float64."
        )

    mean = np.zeros(p + 1)
    if (x_centre is None) != (y_centre is None):
        raise ValueError("Pass both x_centre= and y_centre=, or neither: an intercept needs both.")
    if x_centre is not None:
        mean[:p] = _read_per_column(x_centre, "x_centre", p)
        mean[p:] = read_vector([y_centre], "y_centre", None)
    varies, knows_yty = products.diagonal() > 0, yty is not None
    summary = CrossProducts(
        n_rows, weight, weight, mean, np.zeros(p + 1), products, varies, 0.0, None, knows_yty
    )
    return summary, schema if names is None else _named(names, p)


def missing_yty(purpose: str) -> ValueError:
    """The error for what cannot be done with moments that were given without y'y."""
    return ValueError(f"{purpose} needs y'y. Pass yty= to Moments.from_gram.")


def _read_per_column(values: Any, name: str, p: int) -> Floats:
    vector = read_vector(values, name, None)
    if len(vector) != p:
        raise ValueError(
            f"{name} has {len(vector)} values, but gram has {p} columns. Give one for each."
        )
    return vector


def _named(names: Any, p: int) -> Schema:
    if isinstance(names, str) or not hasattr(names, "__len__") or len(names) != p:
        raise ValueError(f"names={show(names)} must list one name for each of the {p} columns.")
    schema = Schema(p, tuple(names))
    require_distinct(schema.input_names, "gram")
    return schema


def _require_inner_products(gram: Floats, schema: Schema) -> None:
    norms = np.sqrt(np.abs(gram.diagonal()))
    lopsided = np.abs(gram - gram.T) > _SLACK * np.outer(norms, norms)
    if lopsided.any():
        i, j = np.argwhere(lopsided)[0]
        raise ValueError(
            f"gram is not symmetric: it has {gram[i, j]:.12g} and {gram[j, i]:.12g} for columns "
            f"{show(schema.name(i))} and {show(schema.name(j))}. Pass both triangles of X'X."
        )
    if not _is_semi_definite(gram):
        raise ValueError(
            "gram is not positive semi-definite, so it is not X'X for any X. "
            "Take every product from the same rows, in float64."
        )


def _is_semi_definite(products: Floats) -> bool:
    cosines, _ = cosines_of(products)
    np.fill_diagonal(cosines, 1 + _SLACK)
    return not products[products.diagonal() <= 0].any() and cholesky(cosines) is not None
