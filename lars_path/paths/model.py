"""One fitted linear model, taken from a path."""

from typing import Any, NamedTuple

import numpy as np

from lars_path.inputs.schema import Schema
from lars_path.losses.base import Family
from lars_path.paths.frozen import Frozen, read_only
from lars_path.paths.lambdas import Lambda
from lars_path.paths.prediction import Kind, Predictor, Unknown, nonzero_columns, predict
from lars_path.paths.table import Table
from lars_path.runtime.types import Floats, Indices

INTERCEPT = "(intercept)"
_ALWAYS_LISTED = 20  # A model with more variables than this prints only the non-zero ones.


class Fit(NamedTuple):
    """Where a model stands on its path. `lam` is NaN on a path that has no penalty."""

    lam: float
    df: float
    deviance: float


class ModelRecord(NamedTuple):
    """The whole state of a model, in the units of X."""

    title: str
    schema: Schema
    family: Family
    has_intercept: bool
    coef: Floats  # (p,), or (classes, p).
    intercept: Any  # A float, or (classes,).
    fit: Fit
    null_deviance: float
    details: Any = None  # A named tuple of what a subclass of Model adds.

    @property
    def columns(self) -> Indices:
        """The columns whose coefficients are not zero."""
        return np.flatnonzero(nonzero_columns(self.coef[None]))

    def predictor(self) -> Predictor:
        """The linear predictor, on those columns."""
        used = self.columns
        return Predictor(self.schema, used, self.coef[..., used], np.asarray(self.intercept))


class Model(Frozen):
    """A linear model in the units of X, as `Path.at` and `Path.best` return it."""

    def __init__(self, record: ModelRecord):
        self._record = record

    @property
    def record(self) -> ModelRecord:
        """The data behind the model. It serves the rest of the package, and may change."""
        return self._record

    @property
    def coef(self) -> Floats:
        """The coefficients, one for each of `names`. A multinomial has a row for each class."""
        return read_only(self._record.coef)

    @property
    def intercept(self) -> Any:
        """The intercept, or 0 if there is none. A multinomial has one for each class."""
        intercept = self._record.intercept
        return read_only(intercept) if np.ndim(intercept) else float(intercept)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of all the variables."""
        return self._record.schema.names

    @property
    def active(self) -> tuple[str, ...]:
        """The names of the variables whose coefficients are not zero."""
        return tuple(map(self._record.schema.name, self._record.columns.tolist()))

    @property
    def family(self) -> str:
        """The name of the family, such as "gaussian" or "binomial"."""
        return self._record.family.name

    @property
    def classes(self) -> tuple[Any, ...] | None:
        """The labels of a classifier, in the order of its probabilities, and otherwise None."""
        return self._record.family.classes

    @property
    def lambda_(self) -> float:
        """The penalty, in the convention of the fit."""
        return Lambda(self._record.fit.lam)

    @property
    def df(self) -> float:
        """The degrees of freedom, without the intercept."""
        return self._record.fit.df

    @property
    def deviance(self) -> float:
        """The deviance on the training data. For the Gaussian it is `rss`."""
        return self._record.fit.deviance

    @property
    def deviance_explained(self) -> float:
        """The share of the null deviance that is explained. For the Gaussian it is `r2`."""
        return float(explained_share(self.deviance, self._record.null_deviance))

    @property
    def rss(self) -> float:
        """The weighted residual sum of squares on the training data."""
        require_gaussian(self._record.family, "rss", "deviance")
        return self.deviance

    @property
    def r2(self) -> float:
        """The share of the variation of y that is explained: about 0, if there is no intercept."""
        require_gaussian(self._record.family, "r2", "deviance_explained")
        return self.deviance_explained

    def predict(
        self, X: Any, *, kind: Kind = "response", offset: Any = None, unknown: Unknown = "error"
    ) -> Any:
        """Predict the response.

        Parameters
        ----------
        X : array or frame
            New rows, or a single row. A frame's columns are matched by name.
        kind : {"response", "link", "class"}, default "response"
            The mean, such as a probability or an expected count; the linear predictor; or the
            likeliest of `classes`.
        offset : array of shape (n,), optional
            Added to the linear predictor, and needed if the fit had one. For a multinomial it has
            a column for each class.
        unknown : {"error", "ignore"}, default "error"
            With "ignore", a level that the fit never saw contributes 0.

        Returns
        -------
        ndarray of shape (n,)
            A multinomial model's probabilities and links have shape (n, classes).
        """
        return predict(X, self._record.predictor(), self._record.family, kind, offset, unknown)

    def to_pandas(self) -> Any:
        """Return a pandas Series of the coefficients by name, after any "(intercept)".

        A multinomial model gives a DataFrame, with a column for each class.
        """
        import pandas as pd

        names, values = self._listing(np.arange(len(self.names)), self._record.has_intercept)
        if values.ndim == 1:
            return pd.Series(values, index=names, name="coef")
        return pd.DataFrame(values.T, index=names, columns=self.classes)

    def __repr__(self) -> str:
        return repr(self._table())

    def _repr_html_(self) -> str:
        return self._table()._repr_html_()

    def _listing(self, columns: Indices, with_intercept: bool) -> tuple[list[str], Floats]:
        """The names and coefficients of some columns."""
        record = self._record
        names, values = list(map(record.schema.name, columns.tolist())), record.coef[..., columns]
        if with_intercept:
            return [INTERCEPT, *names], np.insert(values, 0, record.intercept, axis=-1)
        return names, values

    def _table(self) -> Table:
        record = self._record
        p, used = record.schema.n_columns, record.columns
        listed = np.arange(p) if p <= _ALWAYS_LISTED else used
        names, values = self._listing(listed, record.family.has_intercept)
        headings = ["coef"] if values.ndim == 1 else [f"coef[{c}]" for c in self.classes or ()]
        columns = {"variable": names, **dict(zip(headings, np.atleast_2d(values), strict=True))}
        where = "" if np.isnan(self.lambda_) else f" at lambda = {self.lambda_:.6g}"
        title = f"{record.title}{remark_on(record.family)}{where}"
        return Table(columns, f"{title}: {len(used):,} of {p:,} variables non-zero")


def explained_share(deviance: Any, null_deviance: float) -> Any:
    """1 - deviance / null deviance, or 0 if there was nothing to explain."""
    return 1 - deviance / null_deviance if null_deviance else np.zeros_like(deviance)


def require_gaussian(family: Family, member: str, instead: str) -> None:
    """Refuse a member that only squared error has."""
    if not family.is_gaussian:
        raise AttributeError(
            f"{member} belongs to the Gaussian family, and this fit is {family.name}. "
            f"Use {instead}."
        )


def remark_on(family: Family) -> str:
    """What a title adds to name its family: nothing for the Gaussian."""
    return "" if family.is_gaussian else f" ({family.name})"
