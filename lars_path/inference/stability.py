"""Stability selection: how often each variable is chosen on random halves of the rows."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from lars_path.designs.moments import Moments
from lars_path.inference.frequencies import Stability
from lars_path.inputs.arrays import is_dask, is_sparse, show
from lars_path.inputs.features import Coded, read_features
from lars_path.inputs.options import read_count, read_jobs, takes_any_keyword
from lars_path.inputs.tables import as_table, is_pandas, require_same_index
from lars_path.paths.base import Path
from lars_path.paths.frozen import read_only
from lars_path.problems.groups import read_groups
from lars_path.problems.prepare import prepare
from lars_path.runtime.types import Indices
from lars_path.selection.folds import blame_part, with_progress

_BY_ROW = ("weights", "offset", "strata")
_FEWEST_ROWS = 4
_REMEDY = "Pass a fitting function that selects, uncalled, such as lp.lasso or lp.group_lasso."


def stability_selection(
    fit: Callable[..., Path],
    X: Any,
    y: Any,
    *,
    max_features: int | None = None,
    pairs: int = 50,
    seed: Any = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Stability:
    """Count how often each variable is selected on random halves of the rows.

    The halves come in complementary pairs (Shah and Samworth 2013), and each has its share of
    every class of y. A group lasso is counted by groups.

    Parameters
    ----------
    fit : function
        A fitting function that selects, such as `lasso`, `elastic_net`, `group_lasso` or
        `stepwise`. A function of your own must hand its data and `max_features` on to one of those.
    X : array, frame or sparse matrix of shape (n, p)
        The predictors.
    y : array, series or frame
        The response, as `fit` takes it.
    max_features : int, optional
        Each path ends before more than this many coefficients are non-zero. By default
        ``sqrt(0.8 * p)``, for which a frequency of 0.9 allows one false selection on average.
    pairs : int, default 50
        The number of splits. Both halves of each are fitted.
    seed : int, numpy Generator or None, default 0
        Seeds the splits.
    n_jobs, progress
        As for `cross_validate`. The result does not depend on them.
    **options
        Passed to `fit`. `weights`, `offset` and `strata` are split with the rows.

    Returns
    -------
    Stability

    Examples
    --------
    >>> from lars_path import lasso
    >>> X = np.random.default_rng(0).standard_normal((80, 40))
    >>> stability_selection(lasso, X, X[:, 3] - X[:, 8] + np.sin(np.arange(80))).selected()
    ('x3', 'x8')
    """
    jobs = read_jobs(n_jobs, progress)._replace(label="Stability selection")
    pairs = read_count(pairs, "pairs", at_least=1)
    if isinstance(fit, partial) and not fit.args:
        options, fit = fit.keywords | options, fit.func
    bound_limit = options.pop("max_features", options.pop("max_size", None))
    limit = bound_limit if max_features is None else max_features
    limit = None if limit is None else read_count(limit, "max_features", at_least=1)
    sample = _Subsampler(fit, X, y, options)
    # A short fit to all the rows checks them, so that an error names the user's own row.
    kind, names, of_column = _units(sample.fit(None, limit or 1), sample.schema.names)
    competes = np.bincount(of_column, sample.competes) > 0
    if not competes.any():
        raise ValueError("X has no penalised column that varies, so there is nothing to select.")
    if limit is None:
        limit = sample.n_forced + _default_room(np.bincount(of_column)[competes], len(sample.rows))

    classes = _read_classes(y, sample.rows, options.get("family") == "multinomial")
    halves = _draw_halves(sample.rows, classes, pairs, seed)
    counts = np.zeros(len(names))
    for columns in jobs.map(partial(sample.select, limit), halves, 2 * pairs, " halves"):
        counts[np.unique(of_column[columns])] += 1
    frequencies = read_only(counts / (2 * pairs))
    least_false = float(frequencies[competes].sum() ** 2 / competes.sum())
    return Stability(names, frequencies, limit, kind, pairs, least_false)


class _Subsampler:
    """A fitting function and its data, coded once so that all halves have the same columns."""

    def __init__(self, fit: Callable[..., Path], X: Any, y: Any, options: dict[str, Any]):
        self._limit_name, self._fit = _name_of_limit(fit), with_progress(fit, False)
        if isinstance(X, Moments) or is_dask(X):
            raise TypeError(
                "Stability selection splits rows that are on this machine, which Moments and Dask "
                "collections do not give. Pass an array, a frame or a sparse matrix as X."
            )
        self._y, self._options = y, dict(options)
        self._by_row = {name: options[name] for name in _BY_ROW if options.get(name) is not None}
        require_same_index(X, y=y, **self._by_row)
        matrix, self.schema = read_features(X, self._options.pop("categorical", None))
        self._matrix = matrix.tocsr() if is_sparse(matrix) else matrix

        shared: Any = {name: options.get(name) for name in ("weights", "penalty_factor")}
        design, _, setup = prepare(Coded(matrix, self.schema), np.zeros(matrix.shape[0]), **shared)
        is_forced = setup.spec.penalty == 0
        if options.get("group_weights") is not None:
            groups = read_groups(options.get("groups"), options["group_weights"], setup.spec)
            is_forced = groups.weights[groups.labels] == 0
        # A column competes if it can be both selected and left out.
        self.n_forced, self.competes = int(is_forced.sum()), (design.squared_norms > 0) & ~is_forced
        weights = setup.spec.weights
        self.rows = np.arange(matrix.shape[0]) if weights is None else np.flatnonzero(weights)
        if len(self.rows) < _FEWEST_ROWS:
            raise ValueError(f"X has {len(self.rows)} rows to split. Give at least {_FEWEST_ROWS}.")

    def fit(self, rows: Indices | None, limit: int) -> Path:
        """Fit these rows, or all of them."""
        X, y, options = self._matrix, self._y, self._options
        if rows is not None:
            X, y = X[rows], _take(y, rows)
            options = options | {name: _take(values, rows) for name, values in self._by_row.items()}
        if self.schema.labels is not None or self.schema.categories:
            X = Coded(X, self.schema)
        if options.get("direction") != "backward" and options.get("start") != "full":
            options = options | {self._limit_name: max(limit, self.n_forced)}
        path = self._fit(X, y, **options)
        if not isinstance(path, Path):
            raise TypeError(f"fit returned a {type(path).__name__}, not a path. {_REMEDY}")
        return path

    def select(self, limit: int, rows: Indices) -> Indices:
        """The columns of the last model on these rows' path."""
        with blame_part("one random half"):
            path = self.fit(rows, limit)
        if np.isnan(path.lambdas[0]):  # A search among subsets may run backwards.
            coefs = path.coefs[path.df <= limit]
            coef = coefs[np.count_nonzero(coefs, axis=1).argmax()]
        else:
            coef = path.coef(len(path.lambdas) - 1, mode="step")
        columns = np.flatnonzero(np.atleast_2d(coef).any(axis=0))
        if len(columns) > limit:
            raise ValueError(
                f"fit kept {len(columns)} variables with max_features={limit}. {_REMEDY} "
                "Unpenalised variables count towards max_features."
            )
        return columns


def _name_of_limit(fit: Any) -> str:
    """What the fitting function calls the largest size of its models."""
    parameters = signature(fit).parameters if callable(fit) else {}
    if "max_size" in parameters:
        return "max_size"
    takes_limit = "max_features" in parameters or takes_any_keyword(parameters)
    if takes_limit and next(iter(parameters)) != "y":
        return "max_features"
    raise TypeError(f"fit cannot be called as fit(X, y, max_features=...). {_REMEDY}")


def _units(path: Path, names: tuple[str, ...]) -> tuple[str, tuple[str, ...], Indices]:
    """Whether variables or groups are counted, their names, and the one that each column is in."""
    if len(path.names) != len(names):
        raise ValueError(
            f"fit returned a path of {len(path.names)} variables for an X of {len(names)}. "
            "Add or drop columns before calling stability_selection."
        )
    if not (groups := getattr(path, "groups", None)):
        return "variable", names, np.arange(len(names))
    label = {name: g for g, members in enumerate(groups.values()) for name in members}
    return "group", tuple(groups), np.array([label[name] for name in path.names])


def _default_room(sizes: Indices, n_rows: int) -> int:
    """Room for sqrt(0.8 p) of p units, as Meinshausen and Buhlmann choose, and for the largest."""
    # A path that nearly interpolates its half selects by chance.
    wanted = min(int(np.sqrt(0.8 * len(sizes))) * int(sizes.mean()), n_rows // 4)
    return max(wanted, int(sizes.max()))


def _read_classes(y: Any, rows: Indices, is_multinomial: bool) -> Indices:
    """Number the values of y that these rows repeat, with one more class for all the others.

    Of a y with several columns, such as times and events, that with the fewest values is read,
    unless it is constant, as times of entry may be.
    """
    table = as_table(dict(enumerate(y)) if _is_columns(y) else y, "y")
    columns = (_take(table.items(j), rows) for j in range(table.shape[1]))
    items = min(columns, key=lambda column: len(set(column)) - 1 or np.inf)
    code_of = {value: code for code, value in enumerate(dict.fromkeys(items))}
    codes = np.array([code_of[item] for item in items])
    is_alone = np.bincount(codes)[codes] == 1
    if is_alone.any() and (is_multinomial or len(code_of) == 2):
        raise ValueError(
            f"Only one row of y has the value {show(items[is_alone.argmax()])}, so both halves "
            "cannot have it. Drop that row, or merge its class with another."
        )
    return np.where(is_alone, len(code_of), codes)


def _draw_halves(rows: Indices, classes: Indices, pairs: int, seed: Any) -> Iterator[Indices]:
    """Yield disjoint pairs of halves, dealing out each class in turn."""
    rng, counts = np.random.default_rng(seed), np.bincount(classes)
    for _ in range(pairs):
        # The largest class is last, and so gives up the odd row.
        order = np.lexsort((rng.random(len(rows)), classes, counts[classes]))
        dealt = rows[order[: len(rows) // 2 * 2]]
        yield from (np.sort(dealt[0::2]), np.sort(dealt[1::2]))


def _take(values: Any, rows: Indices) -> Any:
    """Some rows of an argument that is given row by row, in the form in which it was given."""
    if isinstance(values, Mapping):
        return {name: _take(column, rows) for name, column in values.items()}
    if _is_columns(values):
        return tuple(_take(column, rows) for column in values)
    if isinstance(values, list | tuple | range):
        return [values[row] for row in rows.tolist()]
    if is_pandas(values):
        return values.iloc[rows]
    is_arrow = hasattr(values, "take") and not isinstance(values, np.ndarray)
    return values.take(rows) if is_arrow else values[rows]


def _is_columns(y: Any) -> bool:
    """Tell a tuple of columns, such as (time, event)."""
    return isinstance(y, tuple) and not isinstance(y[0], tuple) and np.ndim(y[0]) == 1
