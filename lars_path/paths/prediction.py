"""From linear predictors to predictions on the scale that the user asks for."""

from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from lars_path.inputs.options import read_choice
from lars_path.inputs.pairing import require_pairable
from lars_path.inputs.prediction import predict_rows
from lars_path.inputs.schema import Schema
from lars_path.inputs.tables import require_same_index
from lars_path.losses.base import Family
from lars_path.losses.reading import read_offset
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import Floats, Indices, Mask

Kind = Literal["response", "link", "class"]
Unknown = Literal["error", "ignore"]


class Predictor(NamedTuple):
    """Linear predictors in the units of X: ``intercepts + coefs @ x[columns]``.

    Leading axes count the places on a path, and then the classes of a multinomial.
    """

    schema: Schema
    columns: Indices
    coefs: Floats  # (..., len(columns))
    intercepts: Floats  # (...)

    def first(self) -> Predictor:
        """The predictor at the first place alone."""
        return Predictor(self.schema, self.columns, self.coefs[0], self.intercepts[0])

    def dense_coefs(self) -> Floats:
        """The coefficients of all the columns."""
        count, p = self.intercepts.size, self.schema.n_columns
        if len(self.columns) == p:
            return self.coefs
        require_memory(
            8.0 * count * p, f"{count:,} x {p:,} coefficients", "Ask for fewer values at a time."
        )
        coefs = np.zeros((*self.intercepts.shape, p))
        coefs[..., self.columns] = self.coefs
        return coefs


def nonzero_columns(coefs: Floats) -> Mask:
    """For each of k solutions, the columns that it uses: in a multinomial, for any class."""
    return coefs != 0 if coefs.ndim == 2 else np.any(coefs, axis=1)


def predict(
    X: Any, predictor: Predictor, family: Family, kind: str, offset: Any, unknown: str
) -> Any:
    """Predict new rows of any kind."""
    transform = _read_kind(kind, family, offset)
    schema, columns, coefs, intercepts = predictor
    model = schema, columns, np.moveaxis(coefs, -1, 0), intercepts
    if offset is None or family.n_outputs == 1:
        return predict_rows(X, *model, offset=offset, transform=transform, unknown=unknown)
    require_pairable(X, {"offset": offset})
    require_same_index(X, offset=offset)
    return from_link(np.asarray(predict_rows(X, *model, unknown=unknown)), family, kind, offset)


def from_link(eta: Floats, family: Family, kind: str, offset: Any) -> Any:
    """Predict from linear predictors of shape (rows, ...), which lack the offset."""
    transform = _read_kind(kind, family, offset)
    if offset is not None:
        values = read_offset(offset, len(eta), family.n_outputs)
        eta = eta + (values if values.ndim == eta.ndim else values[:, None])
    return transform(eta) if transform else eta


def _read_kind(kind: str, family: Family, offset: Any) -> Any:
    """The function of the linear predictor that gives this kind, or None for the identity."""
    if family.has_offset and offset is None:
        raise ValueError(
            "The fit had an offset, so a prediction needs one too. Pass offset= with a value for "
            "each row of X; zeros give the prediction without it."
        )
    if read_choice(kind, "kind", get_args(Kind)) != "class":
        return None if kind == "link" or family.is_gaussian else family.mean
    if family.classes is None:
        raise ValueError(
            f"kind='class' needs a binomial or multinomial fit, but this one is {family.name}. "
            "Use kind='response'."
        )
    return family.classify
