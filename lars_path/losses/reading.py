"""From the user's ``family=``, y, weights, offset and strata to a likelihood."""

from typing import Any

import numpy as np

from lars_path.inputs.arrays import show
from lars_path.inputs.tables import as_table, require_same_index
from lars_path.inputs.vectors import read_vector, read_weights, require_length
from lars_path.losses.base import Family, Gaussian, Loss
from lars_path.losses.cox import Cox, CoxLikelihood
from lars_path.losses.derivatives import check_derivatives, couples_rows
from lars_path.losses.glm import Binomial, Tweedie
from lars_path.losses.likelihood import CoupledLikelihood, Likelihood
from lars_path.losses.multinomial import Multinomial, MultinomialLikelihood
from lars_path.losses.responses import read_labels, read_matrix
from lars_path.runtime.types import Floats

LOSSES = {
    loss.name: loss
    for loss in (Gaussian(), Binomial(), Multinomial(), Tweedie(1), Tweedie(2), Cox())
}


def is_built_in(loss: Loss) -> bool:
    """Whether a loss is one of ours, and not a user's, even one derived from ours."""
    return type(loss) in {type(ours) for ours in LOSSES.values()}


def read_loss(family: Any) -> Loss:
    """Return the loss that ``family=`` names."""
    if isinstance(family, Family):
        return family.loss
    if isinstance(family, Loss):
        return family
    if isinstance(family, str) and family in LOSSES:
        return LOSSES[family]
    if isinstance(family, type) and issubclass(family, Loss):
        raise TypeError(f"family is the class {family.__name__}. Pass {family.__name__}().")
    raise (ValueError if isinstance(family, str) else TypeError)(
        f"family is {show(family)}. Use one of {', '.join(map(repr, LOSSES))}, lp.Tweedie(power), "
        "lp.Cox(ties), or an instance of your own subclass of lp.Loss."
    )


def read_family(
    family: Any, y: Any, weights: Any, offset: Any, strata: Any, n_rows: int | None
) -> tuple[Family, Likelihood]:
    """Check a response, and bind the loss to copies of its data.

    `n_rows` is None to take it from y. A `Likelihood` may pass for y: it keeps its family, offset
    and strata, takes `weights` in place of its own, and is not checked again.
    """
    if isinstance(y, Likelihood):
        require_length(len(y), n_rows, "y")
        return y.family, y if weights is None else y.reweighted(read_weights(weights, len(y)))
    loss = read_loss(family)
    require_same_index(y=y, weights=weights, offset=offset, strata=strata)
    if weights is not None:
        weights = read_weights(weights, n_rows or len(weights))
    y, classes = loss.read(y, weights)
    if n_rows is None:
        n_rows = len(y)
    weights = np.ones(n_rows) if weights is None else weights.copy()
    require_length(len(weights), n_rows, "weights")

    kind: type[Likelihood] = Likelihood
    if isinstance(loss, Cox | Multinomial):
        kind = CoxLikelihood if isinstance(loss, Cox) else MultinomialLikelihood
    is_users = kind is Likelihood and not is_built_in(loss)
    if not is_users:
        require_length(len(y), n_rows, "y")
    elif _couples_rows(loss, y, n_rows):
        kind = CoupledLikelihood
    n_outputs = len(classes or ()) if kind is MultinomialLikelihood else 1
    if offset is not None:
        offset = read_offset(offset, n_rows, n_outputs).T.flatten()
        loss.check_offset(offset)
    codes, labels = _read_strata(strata, loss, n_rows)
    record = Family(loss, classes, n_outputs, offset is not None, labels)
    likelihood = kind(record, y, weights, offset, codes)
    if is_users:
        check_derivatives(likelihood)
    return record, likelihood


def read_offset(offset: Any, n_rows: int, n_outputs: int = 1) -> Floats:
    """Read an offset of shape (n,), or (n, classes) for a multinomial."""
    if n_outputs == 1:
        return read_vector(offset, "offset", n_rows)
    table = as_table(offset, "offset")
    if table.shape != (n_rows, n_outputs):
        raise ValueError(
            f"offset has shape {table.shape}. For the multinomial family give it a row for each "
            f"row and a column for each class: {(n_rows, n_outputs)}."
        )
    return read_matrix(table, "offset")


def _couples_rows(loss: Loss, y: Any, n_rows: int) -> bool:
    """Try a user's loss. Its y may be anything, so a length is blamed only if the loss fails."""
    try:
        return couples_rows(loss, y, n_rows)
    except ValueError:
        if isinstance(y, np.ndarray) and y.ndim:
            require_length(len(y), n_rows, "y")
        raise


def _read_strata(strata: Any, loss: Loss, n_rows: int) -> tuple[Any, Any]:
    if strata is None:
        return None, None
    if not isinstance(loss, Cox):
        raise ValueError(
            f"strata= is for family='cox', not {loss.name}. To give each stratum an intercept, "
            "add it to X as a categorical column with the penalty factor 0."
        )
    codes, labels = read_labels(strata, "strata")
    require_length(len(codes), n_rows, "strata")
    return codes, labels
