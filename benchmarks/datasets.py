"""The data of the benchmarks."""

import io
import subprocess
from importlib.metadata import distribution

import numpy as np


def autoregressive(n, p, seed=0):
    """AR(1) columns with correlation 0.5, 20 true coefficients, signal-to-noise ratio 3."""
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(p, n))
    for j in range(1, p):
        columns[j] = 0.5 * columns[j - 1] + np.sqrt(0.75) * columns[j]
    return with_response(np.ascontiguousarray(columns.T), rng)


def factor_model(n, p, factors, share, seed=0):
    """Common factors explain this share of each column. One factor makes them equicorrelated."""
    rng = np.random.default_rng(seed)
    loadings = rng.normal(size=(factors, p))
    common = rng.normal(size=(n, factors)) @ (loadings / np.linalg.norm(loadings, axis=0))
    return with_response(
        np.sqrt(share) * common + np.sqrt(1 - share) * rng.normal(size=(n, p)), rng
    )


def pure_noise(n, p):
    return autoregressive(n, p) | {"y": np.random.default_rng(1).normal(size=n)}


def scattered(n, p, density):
    """Gaussian values in random places of a CSR matrix."""
    from scipy import sparse

    rng = np.random.default_rng(0)
    X = sparse.random_array((n, p), density=density, rng=rng, data_sampler=rng.standard_normal)
    return with_response(X.tocsr(), rng)


def documents(n, words, length):
    """The tf-idf of documents whose words follow Zipf's law. The commonest 300 matter."""
    from scipy import sparse
    from sklearn.feature_extraction.text import TfidfTransformer

    rng = np.random.default_rng(0)
    places = np.arange(n).repeat(length), zipf(rng, words, n * length)
    X = TfidfTransformer().fit_transform(
        sparse.csr_matrix((np.ones(n * length), places), (n, words))
    )
    signal = X[:, :300] @ rng.normal(size=300)
    return {"X": X, "y": signal + rng.normal(size=n) * signal.std() / np.sqrt(3)}


def categories(n, variables, levels):
    """One-hot columns of variables whose levels follow Zipf's law."""
    from sklearn.preprocessing import OneHotEncoder

    rng = np.random.default_rng(0)
    return with_response(OneHotEncoder().fit_transform(zipf(rng, levels, (n, variables))), rng)


def zipf(rng, count, size):
    odds = 1 / np.arange(1, count + 1)
    return rng.choice(count, size, p=odds / odds.sum())


def nci60():
    """The first gene of the NCI60 data, on the other 6,829. Needs `pip install --no-deps ISLP`."""
    genes = np.load(distribution("ISLP").locate_file("ISLP/data/NCI60data.npy"))
    return {"X": np.ascontiguousarray(genes[:, 1:]), "y": genes[:, 0].copy()}


def hitters():
    import pandas as pd

    players = pd.read_csv(distribution("ISLP").locate_file("ISLP/data/Hitters.csv")).dropna()
    X = pd.get_dummies(players.drop(columns="Salary"), drop_first=True)
    return {"X": np.ascontiguousarray(X, dtype=float), "y": players["Salary"].to_numpy()}


def with_response(X, rng):
    support = rng.choice(X.shape[1], min(20, X.shape[1]), replace=False)
    signal = X[:, support] @ rng.normal(size=len(support))
    return {"X": X, "y": signal + rng.normal(size=X.shape[0]) * signal.std() / np.sqrt(3)}


def of_family(family, make, *shape):
    """The design that `make` gives, with a response of this family drawn about its own."""
    data, rng = make(*shape), np.random.default_rng(1)
    X, eta = data["X"], (data["y"] - data["y"].mean()) / data["y"].std()
    if family == "binomial":
        y = rng.logistic(2 * eta) > 0
    elif family == "poisson":
        y = rng.poisson(np.exp(0.5 + 0.7 * eta))
    elif family == "cox":
        deaths, departures = rng.exponential(np.exp(-eta)), rng.exponential(3, len(eta))
        y = np.column_stack([np.minimum(deaths, departures), deaths < departures])
    else:
        etas = np.column_stack([with_response(X, rng)["y"] for _ in range(4)])
        y = rng.gumbel(1.5 * etas / etas.std(axis=0)).argmax(axis=1)
    return {"X": X, "y": y.astype(float)}


def spam():
    """4,601 emails, from R's kernlab."""
    code = "data(spam, package = 'kernlab'); write.csv(data.matrix(spam), row.names = FALSE)"
    text = subprocess.check_output(["Rscript", "-e", code], text=True)
    values = np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1)
    return {"X": np.ascontiguousarray(values[:, :-1]), "y": values[:, -1] - 1}


def signals(n, atoms, count, seed=0):
    """Gaussian signals, and a dictionary of unit Gaussian atoms."""
    rng = np.random.default_rng(seed)
    X, Y = rng.normal(size=(n, atoms)), rng.normal(size=(n, count))
    return {"X": X / np.linalg.norm(X, axis=0), "y": Y / np.linalg.norm(Y, axis=0)}


def steps(n, seed=0):
    """Ten levels in unit noise."""
    rng = np.random.default_rng(seed)
    return {"y": rng.normal(0, 2, size=10).repeat(n // 10) + rng.normal(size=n)}


def trend(n, seed=0):
    rng = np.random.default_rng(seed)
    return {"y": np.sin(np.linspace(0, 4 * np.pi, n)) + 0.3 * rng.normal(size=n)}


def image(side, seed=0):
    """Two overlapping squares in noise."""
    y = np.random.default_rng(seed).normal(0, 0.5, size=(side, side))
    y[side // 6 : side // 2, side // 6 : side // 2] += 2
    y[side // 3 : -side // 6, side // 3 : -side // 6] += 1
    return {"y": y}
