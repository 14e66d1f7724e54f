"""What the estimators share: scikit-learn's validation on the way in, prediction and pickling.

They are dataclasses, which writes the ``__init__`` that scikit-learn asks for.
"""

from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from lars_path.designs.base import GramDesign
from lars_path.inputs.arrays import is_mapped
from lars_path.inputs.chunks import in_memory
from lars_path.inputs.features import Coded, read_features
from lars_path.inputs.options import read_choice, read_flag
from lars_path.inputs.pairing import require_fixed_order
from lars_path.inputs.prediction import predict_rows
from lars_path.models.one_lambda import OneModel
from lars_path.paths.base import Path
from lars_path.paths.lars import LarsRecord
from lars_path.paths.prediction import Unknown
from lars_path.paths.ridge import RidgeRecord
from lars_path.problems.records import LazyVectors
from lars_path.runtime.types import Floats

Arguments = tuple[Coded, Any, dict[str, Any]]  # X, y and the options of a fitting function.
_FORMATS = ("csc", "csr")


@dataclass(eq=False, repr=False, kw_only=True)
class LinearModel(BaseEstimator):
    """A linear model that is taken from a path."""

    fit_intercept: bool = True
    categorical: Any = None
    unknown: Unknown = "error"
    keep_rows: bool | None = None

    @property
    def path_(self) -> Path:
        """The path that the model lies on. Its lambda is alpha."""
        check_is_fitted(self, "coef_")
        self._path: Any = self._path() if callable(self._path) else self._path  # Traced on demand.
        if isinstance(self._path, _LeftOut):
            self._path.refuse()
        return self._path

    @property
    def coef_names_(self) -> np.ndarray:
        """The name of each coefficient. A categorical column has one for each level."""
        check_is_fitted(self, "coef_")
        return np.array(self._schema.names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return state if self.keep_rows or "_path" not in state else state | self._without_rows()

    def _without_rows(self) -> dict[str, Any]:
        """What takes the place of the attributes that may hold training rows."""
        return {"_path": _LeftOut() if self._needs_rows else _bare(self.path_)}

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Arguments:
        """Read the data as a fitting function does, which finds any NaN in X for free."""
        for name in ("_path", "coef_"):  # An earlier fit's copy of X need not outlast it.
            self.__dict__.pop(name, None)
        read_choice(self.unknown, "unknown", ("error", "ignore"))
        if self.keep_rows is not None:
            read_flag(self.keep_rows, "keep_rows")
        require_fixed_order(X=X, y=y, sample_weight=sample_weight)
        X = in_memory(X)
        if not (_is_frame(X) or _is_plain(X, 2)):
            dtype = "numeric" if self.categorical is None else None
            X = check_array(X, _FORMATS, dtype=dtype, ensure_all_finite=False, estimator=self)
        validate_data(self, X, y, skip_check_array=True)
        y = y if _is_plain(y, 1) else column_or_1d(y, warn=True)
        if np.isscalar(sample_weight):
            sample_weight = np.full(len(y), sample_weight)
        options = {
            "weights": None if sample_weight is None else np.asarray(sample_weight),
            "intercept": read_flag(self.fit_intercept, "fit_intercept"),
            "convention": "sklearn",
        }
        return Coded(*read_features(X, self.categorical)), y, options

    def _take(self, model: OneModel) -> Self:
        """Become this model."""
        predictor = model.predictor
        self._path = model.path
        self._schema, self._needs_rows = predictor.schema, model.needs_rows
        self._set_coefficients(predictor.dense_coefs(), predictor.intercepts)
        if self.keep_rows is not None and not self.keep_rows:
            self._needs_rows |= callable(model.path)  # Tracing it may take longer than the fit.
            self.__dict__.update(self._without_rows())
        return self

    def _set_coefficients(self, coefs: Floats, intercepts: Floats) -> None:
        self.coef_: Floats = coefs
        self.intercept_: Any = float(intercepts)

    def _link(self, X: Any) -> Floats:
        """The linear predictor."""
        check_is_fitted(self, "coef_")
        require_fixed_order(X=X)  # `score`, or the user, pairs the result with y by position.
        X = in_memory(X)
        if not (_is_frame(X) or is_mapped(X) or self._schema.categories):
            X = check_array(X, _FORMATS, estimator=self)
        validate_data(self, X, reset=False, skip_check_array=True)
        model = self._schema, np.arange(self.coef_.shape[-1]), self.coef_.T, self.intercept_
        return np.asarray(predict_rows(X, *model, unknown=self.unknown))


class LinearRegressor(RegressorMixin, LinearModel):
    """A linear model of one numeric response."""

    def predict(self, X: Any) -> Floats:
        """Predict the response.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n, p)

        Returns
        -------
        ndarray of shape (n,)
        """
        return self._link(X)


class _LeftOut:
    """Stands where a path was, and says how to keep it."""

    def refuse(self, name: str = "") -> NoReturn:
        raise AttributeError(
            "This estimator has no path_, which needs the training rows. By default they are left "
            "out of a pickle or a copy. Fit with keep_rows=True to keep them."
        )

    __getattr__ = refuse


def _bare(path: Path) -> Path:
    """A straight path, or one of tall data, with cross-products in place of any rows."""
    record: Any = path.record
    if isinstance(record, LarsRecord):
        design = record.core.design
        record = replace(record, core=record.core.on(GramDesign(design.gram(), design.n_summed)))
    elif isinstance(record, RidgeRecord):
        record = replace(record, rows=None)
    if (spec := record.setup.spec).weights is not None:
        spec = spec._replace(weights=None, lazy=LazyVectors())
    return type(path)(replace(record, setup=record.setup._replace(spec=spec)), path.chosen)


def with_rows_at_hand(data: Arguments, even_if_tall: bool = False) -> Arguments:
    """Load a memory map for a method that has no other way. A tall one has its Gram matrix."""
    X, y, options = data
    n, p = X.matrix.shape
    if is_mapped(X.matrix) and (even_if_tall or n <= 2 * p):
        X = X._replace(matrix=np.array(X.matrix, dtype=float))
    return X, y, options


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def _is_plain(array: Any, ndim: int) -> bool:
    """Whether scikit-learn's checks, which cost more than a small fit, have nothing to say."""
    is_known = type(array) in (np.ndarray, np.memmap) or issparse(array)
    return is_known and array.dtype.kind in "fiub" and array.ndim == ndim and 0 not in array.shape
