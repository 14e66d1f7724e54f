"""What the estimators share: scikit-learn's validation on the way in, and prediction."""

from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from lars_path.inputs.features import Coded, read_features
from lars_path.inputs.options import read_flag
from lars_path.inputs.schema import Schema
from lars_path.paths.base import Path
from lars_path.runtime.types import Floats

_FORMATS = ("csc", "csr")


class LinearRegressor(RegressorMixin, BaseEstimator):
    """A linear model of one response, taken from a path."""

    fit_intercept: bool
    coef_: Floats
    intercept_: float

    def predict(self, X: Any) -> Floats:
        """Predict the response.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n, p)

        Returns
        -------
        ndarray of shape (n,)
        """
        check_is_fitted(self, "coef_")
        return (
            validate_data(self, X, accept_sparse=_FORMATS, reset=False) @ self.coef_
            + self.intercept_
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Coded, Any, dict[str, Any]]:
        """The data and the options for a fitting function, which finds any NaN in X for free."""
        is_ready = _is_plain(X, 2) and _is_plain(y, 1)  # Checking would cost more than a small fit.
        X, y = validate_data(
            self, X, y, skip_check_array=is_ready,
            accept_sparse=_FORMATS, dtype=float, ensure_all_finite=False, y_numeric=True,
        )  # fmt: skip
        names = tuple(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None
        if np.isscalar(sample_weight):
            sample_weight = np.full(len(y), sample_weight)
        options = {
            "weights": None if sample_weight is None else np.asarray(sample_weight),
            "intercept": read_flag(self.fit_intercept, "fit_intercept"),
            "convention": "sklearn",
        }
        return Coded(read_features(X)[0], Schema(X.shape[1], names)), y, options

    def _take(self, path: Path, alpha: float) -> Self:
        """Become the model at `alpha`."""
        predictor = path.record.predictor(path.record.solve(np.array([alpha]), "lambda")).first()
        self.coef_, self.intercept_ = predictor.dense_coefs(), float(predictor.intercepts)
        return self


def _is_plain(array: Any, ndim: int) -> bool:
    is_known = type(array) is np.ndarray or (issparse(array) and array.format in _FORMATS)
    return is_known and array.dtype == float and array.ndim == ndim and 0 not in array.shape
