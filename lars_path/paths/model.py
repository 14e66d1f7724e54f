"""One fitted linear model, taken from a path."""

from typing import Any, NamedTuple

import numpy as np

from lars_path.inputs.prediction import predict_rows
from lars_path.inputs.schema import Schema
from lars_path.paths.frozen import Frozen, read_only
from lars_path.paths.table import Table
from lars_path.runtime.types import Floats

_ALWAYS_LISTED = 20  # A model with more variables than this prints only the non-zero ones.


class Fit(NamedTuple):
    """Where a model stands on its path. `lam` is NaN on a path that has no penalty."""

    lam: float
    df: float
    rss: float


class Model(Frozen):
    """A linear model in the units of X, as `Path.at` and `Path.best` return it."""

    def __init__(self, title: str, schema: Schema, coef: Floats, intercept: float, fit: Fit):
        self._title, self._schema, self._fit = title, schema, fit
        self._coef, self._intercept = coef, float(intercept)

    @property
    def coef(self) -> Floats:
        """The coefficients, one for each of `names`."""
        return read_only(self._coef)

    @property
    def intercept(self) -> float:
        """The intercept."""
        return self._intercept

    @property
    def names(self) -> tuple[str, ...]:
        """The names of all the variables."""
        return self._schema.names

    @property
    def active(self) -> tuple[str, ...]:
        """The names of the variables whose coefficients are not zero."""
        return tuple(map(self._schema.name, np.flatnonzero(self._coef).tolist()))

    @property
    def lambda_(self) -> float:
        """The penalty, in the convention of the fit."""
        return float(self._fit.lam)

    @property
    def df(self) -> float:
        """The degrees of freedom, without the intercept."""
        return float(self._fit.df)

    @property
    def rss(self) -> float:
        """The weighted residual sum of squares on the training data."""
        return float(self._fit.rss)

    def predict(self, X: Any) -> Floats:
        """Predict the response.

        Parameters
        ----------
        X : array or frame
            New rows, or a single row. A frame's columns are matched by name.

        Returns
        -------
        ndarray of shape (n,)
        """
        used = np.flatnonzero(self._coef)
        return predict_rows(X, self._schema, used, self._coef[used], self._intercept)

    def to_pandas(self) -> Any:
        """Return the coefficients as a pandas Series, indexed by name."""
        import pandas as pd

        return pd.Series(self._coef, index=list(self.names), name="coef", copy=True)

    def __repr__(self) -> str:
        return repr(self._table())

    def _repr_html_(self) -> str:
        return self._table()._repr_html_()

    def _table(self) -> Table:
        p, used = len(self._coef), np.flatnonzero(self._coef)
        listed = np.arange(p) if p <= _ALWAYS_LISTED else used
        where = "" if np.isnan(self.lambda_) else f" at lambda = {self.lambda_:.6g}"
        columns = {
            "variable": ["(intercept)", *map(self._schema.name, listed.tolist())],
            "coef": [self._intercept, *self._coef[listed]],
        }
        return Table(columns, f"{self._title}{where}: {len(used):,} of {p:,} variables non-zero")
