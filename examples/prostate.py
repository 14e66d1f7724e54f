"""The prostate cancer study of Stamey et al. (1989), from correlations to test errors.

Usage: python examples/prostate.py FILE

FILE is prostate.data, published with The Elements of Statistical Learning, or a CSV with the same
columns. A column `fold`, if there is one, gives the folds of the training rows.
"""

import argparse
import csv

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import lars_path as lp

PREDICTORS = ["lcavol", "lweight", "age", "lbph", "svi", "lcp", "gleason", "pgg45"]
RESPONSE = "lpsa"
FLAGS = {"t": True, "true": True, "1": True, "f": False, "false": False, "0": False}


def read_prostate(file):
    """The training rows and the test rows."""
    table = pd.read_csv(file, sep=None, engine="python", encoding="utf-8-sig", dtype=str)
    table = table.rename(columns=lambda name: name.strip().lower()).dropna(how="all").fillna("")
    if missing := [name for name in [*PREDICTORS, RESPONSE, "train"] if name not in table]:
        raise ValueError(f"its first line does not name the columns {missing}")
    columns = table.filter([*PREDICTORS, RESPONSE, "fold"])
    data = columns.apply(pd.to_numeric, errors="coerce")
    data["train"] = table["train"].str.strip().str.lower().map(FLAGS)
    is_bad = ~np.isfinite(data.astype(float))
    if "fold" in data:
        is_bad["fold"] &= data["train"].eq(True)
    for row, name in is_bad.stack().loc[lambda bad: bad].index:
        wanted = "T or F" if name == "train" else "a number such as 1.5"
        raise ValueError(f"{name} is {table.at[row, name]!r} in row {row + 1}, and not {wanted}")
    is_training = data["train"].astype(bool)
    if is_training.all() or not is_training.any():
        raise ValueError("its column train must mark some rows T and some F")
    return data[is_training], data[~is_training]


def show(heading, result):
    print(f"== {heading} ==", result, sep="\n", end="\n\n")


def analyse(train, test):
    X, y = train[PREDICTORS], train[RESPONSE]
    show("Correlations", train[[*PREDICTORS, RESPONSE]].corr().round(2).to_string())
    show("Least squares, on predictors of unit deviation", lp.ols((X - X.mean()) / X.std(), y))

    options = {"folds": train.get("fold", 10), "convention": "glmnet"}
    ridge = lp.cross_validate(lp.ridge, X, y, **options)
    lasso = lp.cross_validate(lp.lasso, X, y, **options)
    net = lp.cross_validate(lp.elastic_net, X, y, l1_ratio=[0.1, 0.3, 0.5, 0.7, 1], **options)
    results = {"ridge": ridge, "lasso": lasso, "net": net}
    for name, result in results.items():
        show(f"Choosing the {name}", result)

    models = {"least squares": lp.ols(X, y)}
    for name, result in results.items():
        models |= {f"{name} {rule}": result.best(rule) for rule in ("min", "1se")}
    coefs = {name: [model.intercept, *model.coef] for name, model in models.items()}
    show("Coefficients", pd.DataFrame(coefs, ["(intercept)", *PREDICTORS]).round(4).to_string())
    errors = {
        name: np.mean((test[RESPONSE] - model.predict(test[PREDICTORS])) ** 2)
        for name, model in models.items()
    }
    show(f"Mean squared error on the {len(test)} test rows", pd.Series(errors).to_string())

    figure, axes = plt.subplots(3, 2, figsize=(13, 13), layout="constrained")
    ridge.path.plot(ax=axes[0, 0])
    lasso.path.plot(ax=axes[0, 1])
    ridge.plot(ax=axes[1, 0])
    lasso.plot(ax=axes[1, 1])
    lp.plot_correlations(X, y, ax=axes[2, 0])
    net.plot_surface(ax=axes[2, 1])
    figure.savefig("prostate.png", dpi=100)
    print("The plots are in prostate.png.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", help="prostate.data, or a CSV with the same columns")
    file = parser.parse_args().file
    try:
        rows = read_prostate(file)
    except (OSError, ValueError, csv.Error) as error:
        parser.error(f"cannot read {file}: {error}")
    analyse(*rows)
