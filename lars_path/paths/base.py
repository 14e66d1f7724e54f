"""`Path`: the queries that every fitting function's result takes."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from lars_path.paths import drawing
from lars_path.paths.criteria import Criterion
from lars_path.paths.drawing import XVar
from lars_path.paths.events import Event
from lars_path.paths.frozen import read_only
from lars_path.paths.lambdas import as_lambdas
from lars_path.paths.model import Model
from lars_path.paths.prediction import Kind, Unknown, predict
from lars_path.paths.queries import Mode
from lars_path.paths.record import Record
from lars_path.paths.result import INTERCEPT, Result
from lars_path.paths.summary import overview, summarise
from lars_path.paths.table import Table
from lars_path.runtime.types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Path[AnyRecord: Record](Result[AnyRecord, Floats]):
    """A regularisation path: immutable, picklable, and exact wherever it is queried.

    Every query takes `s`, a number or a sequence, and a `mode` that says what `s` is:

    - ``"fraction"``: the penalty's norm as a share of its value at the end of the path;
    - ``"lambda"``: the penalty;
    - ``"norm"``: the penalty's norm, as in the constraint form;
    - ``"step"``: the number of knots passed, from 0, which may be fractional;
    - ``"df"``: the first model with that many degrees of freedom.

    With no mode, a lambda that the library handed out, such as ``cv.lambda_min``, is read as one,
    and a plain number is a fraction.
    """

    def __init__(self, record: AnyRecord, chosen: tuple[float, ...] = ()):
        self._record, self._chosen = record, chosen

    @property
    def chosen(self) -> tuple[float, ...]:
        """The lambdas that cross-validation chose, if this is a `cv.path`. `save` keeps them."""
        return self._chosen

    @property
    def complete(self) -> bool:
        """Whether the path runs to its end."""
        return self._record.complete

    @property
    def stop_reason(self) -> str | None:
        """The option that ended the path early, or why no unpenalised optimum exists, or None."""
        return self._record.stop_reason

    @cached_property
    def lambdas(self) -> Floats:
        """The penalty at each knot, or on a curved path's default grid. NaN without a penalty."""
        return as_lambdas(read_only(self._record.lambdas))

    @cached_property
    def coefs(self) -> Floats:
        """The coefficients at each of `lambdas`, in the units of X, with shape (knots, p)."""
        return read_only(self._record.predictor(self._record.listed()).dense_coefs())

    @cached_property
    def intercepts(self) -> Floats:
        """The intercept at each of `lambdas`."""
        return read_only(self._record.predictor(self._record.listed()).intercepts)

    @property
    def events(self) -> tuple[Event, ...]:
        """What enters and leaves at each lambda where the active set changes."""
        return self._record.events

    def coef(self, s: Any, mode: Mode | None = None) -> Floats:
        """Return the coefficients at `s`, in the units of X.

        Parameters
        ----------
        s : float or sequence of float
        mode : {"fraction", "lambda", "norm", "step", "df"}, optional

        Returns
        -------
        ndarray of shape (p,) for a scalar `s`, and (len(s), p) for a sequence
            A multinomial model has (classes, p) in place of (p,).
        """
        query = self._record.read(s, mode)
        coefs = self._record.dense_coefs(query.s, query.mode)
        return coefs[0] if query.is_scalar else coefs

    def intercept(self, s: Any, mode: Mode | None = None) -> Any:
        """Return the intercept at `s`. It is 0 if the model has none.

        Parameters
        ----------
        s : float or sequence of float
        mode : {"fraction", "lambda", "norm", "step", "df"}, optional

        Returns
        -------
        float, or ndarray of shape (len(s),)
            A multinomial model has one for each class, along the last axis.
        """
        query = self._record.read(s, mode)
        intercepts = self._record.predictor_at(query.s, query.mode).intercepts
        if not query.is_scalar:
            return intercepts
        return intercepts[0] if intercepts.ndim > 1 else float(intercepts[0])

    def predict(
        self,
        X: Any,
        s: Any,
        mode: Mode | None = None,
        *,
        kind: Kind = "response",
        offset: Any = None,
        unknown: Unknown = "error",
    ) -> Any:
        """Predict the response at `s`.

        Parameters
        ----------
        X : array or frame
            New rows, or a single row. A frame's columns are matched by name.
        s : float or sequence of float
        mode : {"fraction", "lambda", "norm", "step", "df"}, optional
        kind, offset, unknown
            As for `Model.predict`.

        Returns
        -------
        ndarray of shape (n,) for a scalar `s`, and (n, len(s)) for a sequence
            A multinomial model's probabilities and links have a last axis of classes.
        """
        record, query = self._record, self._record.read(s, mode)
        predictor = record.predictor_at(query.s, query.mode)
        predictor = predictor.first() if query.is_scalar else predictor
        return predict(X, predictor, record.family, kind, offset, unknown)

    def at(self, s: float, mode: Mode | None = None) -> Model:
        """Return the model at `s`, which prints as a named table.

        Parameters
        ----------
        s : float
        mode : {"fraction", "lambda", "norm", "step", "df"}, optional

        Returns
        -------
        Model
        """
        query = self._record.read(s, mode)
        if not query.is_scalar:
            raise TypeError("at() gives one model, so s must be one number. Use coef() for many.")
        return self._record.model(query.s[0], query.mode)

    def best(
        self, criterion: Criterion | Literal["loo"] | None = None, *, sigma2: float | None = None
    ) -> Model:
        """Return the model that a criterion picks.

        Parameters
        ----------
        criterion : {"cp", "aic", "bic", "adj_r2", "gcv", "loo"}, optional
            By default "cp", or the one that guided a stepwise search. Ridge regression has the
            default "gcv", alone has "loo", and finds the optimum over all lambdas.
            Other families than the Gaussian have only "aic" and "bic". Their default is "aic",
            but "bic" for a signal or an image, and where there is no unpenalised optimum.
        sigma2 : float, optional
            The noise variance of a row of weight 1, for "cp", "aic" and "bic". By default it is
            estimated from the full fit, which needs more observations than variables.

        Returns
        -------
        Model
        """
        return self._record.model(*self._record.choose(*self._criterion(criterion, sigma2)))

    def relaxed(self) -> Path:
        """Refit each active set without a penalty, which undoes the shrinkage.

        Returns
        -------
        Path
            It takes the same queries, and answers with the refit of the variables that are
            non-zero there. After ``positive=True`` the refit is non-negative too.
        """
        return Path(self._record.relaxed(), self._chosen)

    def summary(self, *, sigma2: float | None = None) -> Table:
        """Tabulate each step, with the Df, RSS and Cp of R's summary, or the deviance and AIC.

        Parameters
        ----------
        sigma2 : float, optional
            The noise variance for Cp, which is NaN if there is none and none can be estimated.

        Returns
        -------
        Table
            Its Df counts the intercept.
        """
        return summarise(self._record, sigma2)

    def to_pandas(self) -> Any:
        """Return a pandas DataFrame of `coefs`, with a column for each variable.

        Its index is `lambdas`, or the step on a path that has none. Any "(intercept)" comes first.
        A multinomial's columns have two levels, the class and the variable.
        """
        import pandas as pd

        names, values, lambdas = list(self.names), self.coefs, np.asarray(self.lambdas)
        if self._record.n_intercepts:
            names = [INTERCEPT, *names]
            values = np.concatenate([self.intercepts[..., None], values], axis=-1)
        columns = pd.Index(names, name="variable")
        if values.ndim == 3:
            classes = pd.Index(self.classes, name="class", tupleize_cols=False)
            columns = pd.MultiIndex.from_product([classes, columns])
        index = pd.Index(lambdas, name="lambda")
        if np.isnan(lambdas).all():
            index = pd.RangeIndex(len(lambdas), name="step")
        return pd.DataFrame(values.reshape(len(index), -1), index, columns, copy=True)

    def check(self, X: Any = None, y: Any = None) -> float:
        """Recompute the optimality conditions from the data, at each of `lambdas`.

        A piecewise-linear path is also checked between its knots.

        Parameters
        ----------
        X, y
            The data that the path was fitted to. For a signal, ``check(y)`` will do, and for a
            trend filter also ``check(x, y)``.

        Returns
        -------
        float
            The worst violation, relative to the largest lambda, or to the largest correlation
            with y for ridge and for least-squares fits. Rounding gives about 1e-14.
        """
        return self._record.check(X, y)

    def plot(
        self, xvar: XVar | None = None, *, mark: Any = None, zoom: bool = True,
        ax: Axes | None = None,
    ) -> Axes:  # fmt: skip
        """Draw the standardised coefficients along the path.

        Parameters
        ----------
        xvar : {"fraction", "norm", "lambda", "log_lambda", "step", "df"}, optional
            The horizontal axis. For the lasso the default is the L1 ratio, "fraction", or
            "norm" if the path was stopped early. A curved path uses "log_lambda".
        mark : Model, value of `s`, or mapping from labels to those, optional
            Models to mark by a rule, such as ``path.best()`` or ``cv.lambda_min``.
        zoom : bool, default True
            Draw only the start of the path if every mark lies below a fifth of the final norm.
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib Axes
        """
        return drawing.draw_coefs(self._record, xvar, mark, zoom, ax)

    def plot_criterion(
        self,
        criterion: Criterion | Literal["loo"] | None = None,
        xvar: XVar | None = None,
        *,
        sigma2: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw a criterion along the path, with its choice marked.

        Parameters
        ----------
        criterion, sigma2
            As for `best`.
        xvar, ax
            As for `plot`.

        Returns
        -------
        matplotlib Axes
        """
        return drawing.draw_criterion(self._record, *self._criterion(criterion, sigma2), xvar, ax)

    def _criterion(self, criterion: str | None, sigma2: float | None) -> tuple[str, float | None]:
        record = self._record
        if criterion is not None:
            return criterion, sigma2
        return record.default_criterion, record.default_variance if sigma2 is None else sigma2

    def __repr__(self) -> str:
        record = self._record
        ending = "complete" if record.complete else f"stopped by {record.stop_reason}"
        if record.diverges:
            ending = f"no unpenalised optimum ({record.stop_reason})"
        return f"<{record.heading}: {record.extent()}, {ending}>"

    def _repr_html_(self) -> str:
        return overview(self._record, repr(self)[1:-1]).to_html()
