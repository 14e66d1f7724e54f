"""Try every model with every option, kind of input and query, as docs/support.md lists them.

A cell gives a right answer or a clear refusal. Run this file with Python to print the tables.
"""

import pickle
import re
import tempfile
from functools import partial
from pathlib import Path

import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import lars_path as lp

from checks.problems import LogCosh

rng = np.random.default_rng(0)
X = np.column_stack([rng.normal(size=(40, 5)), np.arange(40) % 2])
y = X @ [2, 1, 1, 0, -1, 1] + rng.normal(size=40)
WEIGHTS = rng.integers(0, 4, 40)
_NOISY = y + 2 * rng.logistic(size=40)
FAMILIES = {
    "Binomial": ("binomial", _NOISY > 0),
    "Multinomial": ("multinomial", np.digitize(_NOISY, [-1, 2])),
    "Poisson": ("poisson", rng.poisson(np.exp(y / 4))),
    "Gamma": ("gamma", np.exp(_NOISY / 4)),
    "Tweedie": (lp.Tweedie(1.5), np.maximum(y, 0)),
    "Cox": ("cox", np.column_stack([np.exp(-_NOISY / 4), rng.random(40) < 0.8])),
    "Your own": (LogCosh(), y),
}

MODELS = {
    "`lasso`": lp.lasso,
    "`lars`, other methods": partial(lp.lars, method="stagewise"),
    "`elastic_net(l2=)`": partial(lp.elastic_net, l2=0.1),
    "`elastic_net(l1_ratio=)`": partial(lp.elastic_net, l1_ratio=0.5),
    "`ridge`": lp.ridge,
    "`group_lasso`": partial(lp.group_lasso, groups=[0, 0, 1, 1, 2, 3]),
    "`generalized_lasso`": partial(lp.generalized_lasso, D=np.diff(np.eye(6), axis=0)),
    "`fused_lasso(X=)`": lambda X, y=None, **options: lp.fused_lasso(y, X=X, **options),
    "`best_subset`": lp.best_subset,
    "`stepwise`": lp.stepwise,
    "`pcr`": lp.pcr,
    "`ols`": lp.ols,
    "`sparse_code`": lambda X, y=None, **options: lp.sparse_code(X, y, 5.0, **options),
}
SIGNAL_MODELS = {
    "`fused_lasso(y)`": lambda X, y, **options: lp.fused_lasso(y, **options),
    "`trend_filter`": lambda X, y, **options: lp.trend_filter(y, **options),
}
FAMILY_MODELS = {
    f"{name}, as a lasso": partial(lp.lasso, family=family)
    for name, (family, _) in FAMILIES.items()
}


def response(fit):
    return next((y for family, y in FAMILIES.values() if family is _keywords(fit).get("family")), y)


def _keywords(fit):
    return getattr(fit, "keywords", {})


def coefficients(result):
    if isinstance(result, lp.Path):
        return result.coef(2, "step")
    return result.coef if isinstance(result, lp.Model) else result.toarray().ravel()


def option(**options):
    def attempt(fit):
        y = response(fit)
        result, has_x = fit(X, y, **options), fit not in SIGNAL_MODELS.values()
        if isinstance(result, lp.Path):
            assert result.check(X if has_x else None, y) < 1e-9
        assert np.isfinite(coefficients(result)).all()

    return attempt


def in_family(family, y):
    def attempt(fit):
        """The property suite proves such models optimal."""
        first, later = map(partial(fit(X, y, family=family).at, mode="step"), (0, 5))
        assert later.family == getattr(family, "name", family)
        assert later.deviance < first.deviance

    return attempt


def categorical(fit):
    """Two levels give the fit of the two indicators that they stand for."""
    y = response(fit)
    labelled, coded = X[:, [0, 1, 2, 3, 5]], np.column_stack([X[:, :4], 1 - X[:, 5], X[:, 5]])
    groups = [0, 0, 1, 1, 2, 2]
    options = [{"groups": groups[:k]} if fit is MODELS["`group_lasso`"] else {} for k in (5, 6)]
    if fit is MODELS["`fused_lasso(X=)`"]:  # The default chain does not enter a category.
        options[1] = {"edges": [(0, 1), (1, 2), (2, 3), (4, 5)]}
    by_levels = coefficients(fit(labelled, y, categorical=[4], **options[0]))
    difference = coded @ (by_levels - coefficients(fit(coded, y, **options[1]))).T
    assert (
        np.ptp(difference, axis=0).max() < 1e-9
    )  # The intercept takes up a change of reference level.


def given_as(convert):
    def attempt(fit):
        data, y = convert(), response(fit)
        result = fit(data) if isinstance(data, lp.Moments) else fit(data, y)
        assert_allclose(coefficients(result), coefficients(fit(X, y)), atol=1e-9)

    return attempt


def memory_map():
    with tempfile.TemporaryFile() as file:
        mapped = np.memmap(file, float, "w+", shape=X.shape)
    mapped[:] = X
    return mapped


def query(s, mode):
    def attempt(fit):
        path = fit(X, response(fit))
        assert_allclose(path.coef([s, s], mode), [path.at(s, mode).coef] * 2)

    return attempt


def criteria(*names):
    def attempt(fit):
        path = fit(X, response(fit))
        takes_noise = fit in SIGNAL_MODELS.values() and "gcv" not in names
        for name in names:
            chosen = path.best(name, **{"sigma2": 1.0} if takes_noise else {})
            assert path.deviance.min() - 1e-9 <= chosen.deviance < path.deviance.max()
            assert np.isfinite(path.best(name).deviance)  # A signal can estimate its own noise too.

    return attempt


def relaxed(fit):
    path = fit(X, response(fit))
    assert path.relaxed().at(2, "step").deviance <= path.at(2, "step").deviance * (1 + 1e-12)


def with_offset(fit):
    y = response(fit)
    offset = (
        np.outer(X[:, 3], [1, 0, -1])
        if fit is FAMILY_MODELS["Multinomial, as a lasso"]
        else X[:, 3]
    )
    option(offset=offset)(fit)
    assert not np.allclose(coefficients(fit(X, y, offset=offset)), coefficients(fit(X, y)))


def cross_validation(fit):
    if isinstance(fit, partial):
        cv = lp.cross_validate(fit.func, X, response(fit), folds=4, **fit.keywords)
    elif fit is MODELS["`fused_lasso(X=)`"]:
        cv = lp.cross_validate(lp.fused_lasso, X, y, folds=4)
    elif fit in SIGNAL_MODELS.values():
        function = lp.trend_filter if fit is SIGNAL_MODELS["`trend_filter`"] else lp.fused_lasso
        cv = lp.cross_validate(function, None, y, folds=4)
    else:
        cv = lp.cross_validate(fit, X, y, folds=4)
    assert cv.best("min").deviance <= cv.best("1se").deviance


def shown(fit):
    path = pickle.loads(pickle.dumps(fit(X, response(fit))))
    assert len(path.summary()["Df"]) == len(path.coefs)
    assert repr(path).startswith("<")
    assert path.plot().has_data()
    plt.close("all")


PATHS = {n: fit for n, fit in MODELS.items() if n not in ("`ols`", "`sparse_code`")} | SIGNAL_MODELS
TABLES = {
    "families": (
        MODELS | SIGNAL_MODELS,
        {name: in_family(*family) for name, family in FAMILIES.items()},
    ),
    "options": (
        MODELS | SIGNAL_MODELS | FAMILY_MODELS,
        {
            "`weights`": option(weights=WEIGHTS),
            "`offset`": with_offset,
            "`penalty_factor`": option(penalty_factor=[0, 0, 1, 1, 1, np.inf]),
            "`positive`": option(positive=True),
            "`intercept`": lambda fit: [option(intercept=flag)(fit) for flag in (True, False)],
            "`standardize`": lambda fit: [option(standardize=flag)(fit) for flag in (True, False)],
            "`convention`": lambda fit: [option(convention=c)(fit) for c in ("glmnet", "sklearn")],
            "Early stops": lambda fit: [
                option(**limit)(fit)
                for limit in ({"stop_ratio": 0.01}, {"max_steps": 4}, {"max_features": 5})
            ],
        },
    ),
    "inputs": (
        MODELS | FAMILY_MODELS,
        {
            "pandas": given_as(lambda: pd.DataFrame(X)),
            "polars": given_as(lambda: pl.DataFrame(X, orient="row")),
            "Arrow": given_as(lambda: pl.DataFrame(X, orient="row").to_arrow()),
            "Categories": categorical,
            "Sparse": given_as(lambda: sparse.csr_array(X)),
            "Memory map": given_as(memory_map),
            "`Moments`": given_as(lambda: lp.Moments(X, y)),
            "Dask": given_as(lambda: da.from_array(X, chunks=(15, 6))),
        },
    ),
    "queries": (
        PATHS | FAMILY_MODELS,
        {
            '`"fraction"`': query(0.6, "fraction"),
            '`"lambda"`': query(1.0, "lambda"),
            '`"norm"`': query(3.0, "norm"),
            '`"step"`': query(2, "step"),
            '`"df"`': query(3, "df"),
            "AIC, BIC": criteria("aic", "bic"),
            "Cp": criteria("cp"),
            "GCV, adjusted R2": criteria("gcv", "adj_r2"),
            "`relaxed`": relaxed,
            "`cross_validate`": cross_validation,
            "Summary, plot, pickle": shown,
        },
    ),
}


def cell(attempt, fit):
    try:
        attempt(fit)
    except (TypeError, ValueError) as error:
        # A refusal names an option that does not exist, or gives its cause and then a remedy.
        if not re.search(r"unexpected keyword argument|\. [A-Z].*\.$", str(error)):
            raise
        return "no"
    return "yes"


def table_row(table, model):
    models, attempts = TABLES[table]
    cells = [cell(attempt, models[model]) for attempt in attempts.values()]
    return "| " + " | ".join([model, *cells]) + " |"


@pytest.mark.parametrize(("table", "model"), [(t, m) for t in TABLES for m in TABLES[t][0]])
def test_the_manual_lists_what_works(table, model):
    page = (Path(__file__).parents[1] / "docs/support.md").read_text()
    section = page.split(f"## {table.capitalize()}")[1].split("\n## ")[0]
    assert table_row(table, model) in section.splitlines()


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("method", ["lar", "stepwise"])
def test_one_row_speaks_for_all_the_other_methods_of_lars(table, method):
    for attempt in TABLES[table][1].values():
        expected = cell(attempt, MODELS["`lars`, other methods"])
        assert cell(attempt, partial(lp.lars, method=method)) == expected


@pytest.mark.parametrize("fit", [*MODELS.values(), *SIGNAL_MODELS.values()])
def test_text_does_not_pass_for_a_switch(fit):
    with pytest.raises(TypeError, match="progress='no' is not a switch"):
        fit(X, y, progress="no")


def test_check_asks_for_the_data():
    with pytest.raises(TypeError, match=r"Call check\(X, y\)"):
        lp.lasso(X, y).check()


if __name__ == "__main__":
    for table, (models, attempts) in TABLES.items():
        print("\n| Model |", " | ".join(attempts), "|\n" + "|---" * (len(attempts) + 1) + "|")
        for model in models:
            print(table_row(table, model))
