"""The Python side of each benchmark. `run.py` starts this file once for every measurement.

A contestant takes the data and returns the call to time, which goes from raw arrays to a usable
result. It may also return a function that turns that result into a note, such as the last lambda,
or into a `Solution`. A peer is tried in each of its variants, and keeps its best.
"""

import importlib
import json
import sys
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from timing import median_time, time_limit

RATIOS = [0.2, 0.5, 0.8, 1.0]
RIDGES = np.geomspace(1e-4, 1e2, 100)


class Solution(NamedTuple):
    """A path for `kkt.judge`: glmnet's lambdas, and coefficients in the units of X."""

    lambdas: np.ndarray
    intercepts: np.ndarray
    coefs: np.ndarray


def variants(*options, orders="FC"):
    """Try a peer with each of these options, on an X that is already in each memory order.

    The likeliest to win come first, since a quick run may have no time for the others.
    """

    def mark(contestant):
        contestant.variants = [(order, option) for option in options or [{}] for order in orders]
        return contestant

    return mark


def standardised(X, y):
    Z = X - X.mean(axis=0)
    Z /= np.sqrt(np.einsum("ij,ij->j", Z, Z))
    return Z, y - y.mean()


def folds_of(y):
    return np.arange(len(y)) % 10


def splits_of(y):
    return [(np.flatnonzero(folds_of(y) != k), np.flatnonzero(folds_of(y) == k)) for k in range(10)]


def group_grid(Z, y, ratio):
    top = np.linalg.norm((y @ Z).reshape(-1, 5), axis=1).max() / np.sqrt(5)
    return np.geomspace(top, ratio * top, 100)


def group_gap(Z, y, lambdas, coefs):
    """The worst duality gap over the grid, relative to the loss of the null model."""
    residuals, weight = y - coefs @ Z.T, lambdas * np.sqrt(5)
    norms = np.linalg.norm(coefs.reshape(len(coefs), -1, 5), axis=2).sum(axis=1)
    scores = np.linalg.norm((residuals @ Z).reshape(len(coefs), -1, 5), axis=2).max(axis=1)
    duals = residuals * np.minimum(1, weight / scores)[:, None]
    gaps = 0.5 * (residuals**2 + duals**2).sum(axis=1) + weight * norms - duals @ y
    return f"gap {gaps.max() / (0.5 * y @ y):.0e}"


def certified(*data, tolerance=1e-10):
    def note(path):
        violation = path.check(*data)
        if not violation < tolerance:
            raise AssertionError(f"the path violates its conditions by {violation}")
        last = path.lambdas[-1] / path.lambdas[0]
        return f"{len(path.lambdas)} points to {last:.2g}, check {violation:.0e}"

    return note


# lars_path


def ours_lasso(X, y, ratio, steps=None):
    import lars_path as lp

    return lambda: lp.lasso(X, y, stop_ratio=ratio or None, max_steps=steps), certified(X, y)


def ours_ridge(X, y):
    import lars_path as lp

    return lambda: lp.ridge(X, y).best("loo")


def ours_net(X, y, l2, steps):
    import lars_path as lp

    return lambda: lp.elastic_net(X, y, l2=l2, max_steps=steps), certified(X, y)


def ours_cv(X, y):
    import lars_path as lp

    return lambda: lp.cross_validate(lp.lasso, X, y, folds=folds_of(y)).best("min")


def ours_net_cv(X, y):
    import lars_path as lp

    options = {"folds": folds_of(y), "l1_ratio": RATIOS, "convention": "sklearn"}
    return lambda: lp.cross_validate(lp.elastic_net, X, y, **options).best("min")


def ours_loo(X, y):
    import lars_path as lp

    return lambda: lp.cross_validate(lp.lasso, X, y, folds="loo").best("min")


def ours_subsets(X, y):
    import lars_path as lp

    return lambda: lp.best_subset(X, y).rss


def ours_coding(X, y, penalty):
    import lars_path as lp

    return lambda: lp.sparse_code(X, y, penalty, n_jobs=2), non_zeros


def ours_groups(X, y, ratio):
    import lars_path as lp

    Z, centred = standardised(X, y)
    lambdas, groups = group_grid(Z, centred, ratio), np.arange(X.shape[1]) // 5
    scale = np.linalg.norm(X - X.mean(axis=0), axis=0)
    return (
        lambda: lp.group_lasso(X, y, groups).coef(lambdas, "lambda"),
        lambda coefs: group_gap(Z, centred, lambdas, coefs * scale),
    )


def ours_fused(y):
    import lars_path as lp

    return lambda: lp.fused_lasso(y), certified(y)


def ours_trend(y, steps):
    import lars_path as lp

    return lambda: lp.trend_filter(y, order=1, max_steps=steps), certified(y)


def ours_queries(X, y):
    import lars_path as lp

    path, fractions = lp.lasso(X, y), np.linspace(0, 1, 10_000)
    return lambda: path.coef(fractions)


def _curved(X, y, ratio, family="gaussian", group=1, mix=1):
    import lars_path as lp

    options = {"stop_ratio": ratio} | ({} if family == "gaussian" else {"family": family})
    if group > 1:
        return lp.group_lasso(X, y, np.arange(X.shape[1]) // group, **options)
    if mix < 1:
        return lp.elastic_net(X, y, l1_ratio=mix, convention="glmnet", **options)
    return lp.lasso(X, y, **options)


def ours_grid(X, y, **settings):
    def fit():
        path = _curved(X, y, **settings)
        return path, path.coefs  # A curved path is solved only when it is asked.

    return fit, lambda result: certified(X, y)(result[0])


def ours_family(X, y, **settings):
    def solution(result):
        path, coefs = result
        certified(X, y, tolerance=1e-9)(path)
        return Solution(
            path.lambdas / np.sqrt(len(y)), path.intercept(path.lambdas, "lambda"), coefs
        )

    return ours_grid(X, y, **settings)[0], solution


def ours_family_cv(X, y, family, ratio):
    import lars_path as lp

    options = {"folds": folds_of(y), "family": family, "stop_ratio": ratio}
    return lambda: lp.cross_validate(lp.lasso, X, y, **options).best("min")


def ours_events(X, y, **settings):
    return lambda: _curved(X, y, **settings).events, lambda events: f"{len(events)} events"


def ours_points(X, y, **settings):
    return ours_grid(X, y, **settings)[0]


def ours_selective(X, y, condition):
    import lars_path as lp

    path = lp.lasso(X, y, max_features=10)
    lam = path.lambdas[-2:].mean()
    return (
        lambda: lp.selective_inference(X, y, lam, sigma2=y.var() / 4, condition=condition),
        lambda result: f"{len(result.estimates)} selected",
    )


def ours_debiased(X, y):
    import lars_path as lp

    return lambda: lp.debiased_lasso(X, y).p_values


def ours_stability(X, y, size):
    import lars_path as lp

    return lambda: lp.stability_selection(lp.lasso, X, y, max_features=size).frequencies


def non_zeros(codes):
    return f"{codes.nnz / codes.shape[1]:.1f} non-zeros each"


# scikit-learn


# Without a Gram matrix, copy_X=False leaves a C-ordered X as it is, which is many times slower.
@variants({"Gram": "auto", "copy_Gram": False}, {})
def sklearn_lasso(X, y, ratio, steps=None, **options):
    from sklearn.linear_model import lars_path

    if options and (steps or len(X) <= X.shape[1]):  # It would make no Gram matrix, or waste it.
        options = {"copy_X": X.flags.c_contiguous}

    def fit():
        Z, centred = standardised(X, y)
        stop = ratio and ratio * np.abs(centred @ Z).max() / len(y)
        limits = {"alpha_min": stop, "max_iter": steps or 3 * min(X.shape)}
        return lars_path(Z, centred, method="lasso", **limits, **options)[0]

    return fit, lambda alphas: f"{len(alphas)} points to {alphas[-1] / alphas[0]:.2g}"


@variants()
def sklearn_stability(X, y, size):
    from sklearn.linear_model import lars_path

    def fit():
        rng, counts = np.random.default_rng(0), np.zeros(X.shape[1])
        for _ in range(50):
            for half in rng.permutation(len(y)).reshape(2, -1):
                active = lars_path(*standardised(X[half], y[half]), method="lasso", max_iter=size)
                counts[active[1]] += 1
        return counts / 100

    return fit


@variants()
def sklearn_ridge(X, y):
    from sklearn.linear_model import RidgeCV

    return lambda: RidgeCV(RIDGES).fit(*standardised(X, y))


@variants()
def sklearn_lars_cv(X, y):
    from sklearn.linear_model import LassoLarsCV

    return lambda: LassoLarsCV(cv=splits_of(y)).fit(*standardised(X, y))


@variants()
def sklearn_grid_cv(X, y):
    from sklearn.linear_model import LassoCV

    return lambda: LassoCV(cv=splits_of(y)).fit(*standardised(X, y))


@variants()
def sklearn_net_cv(X, y):
    from sklearn.linear_model import ElasticNetCV

    return lambda: ElasticNetCV(l1_ratio=RATIOS, cv=splits_of(y)).fit(X, y)


# SPAMS


def _spams_path(X, y, ratio, room, **options):
    import spams

    Z, centred = standardised(X, y)
    stop = ratio and ratio * np.abs(centred @ Z).max()
    options |= {"lambda1": float(stop), "max_length_path": room}
    signal, dictionary = np.asfortranarray(centred[:, None]), np.asfortranarray(Z)
    return spams.lasso(signal, dictionary, return_reg_path=True, **options)[1]


# SPAMS takes only Fortran order.
@variants({"numThreads": 1}, {}, {"numThreads": 1, "cholesky": True}, orders="F")
def spams_lasso(X, y, ratio, **options):
    def note(path):
        Z, centred = standardised(X, y)
        reached = np.flatnonzero(path.any(axis=0))[-1]
        last = np.abs((centred - Z @ path[:, reached]) @ Z).max() / np.abs(centred @ Z).max()
        return f"{reached + 1} points to {last:.2g}"

    return lambda: _spams_path(X, y, ratio, 2 * min(X.shape) + 8, **options), note


@variants({"numThreads": 1}, {})
def spams_loo(X, y, **options):
    def fit():
        for i in range(len(y)):
            _spams_path(np.delete(X, i, axis=0), np.delete(y, i), 0, 2 * X.shape[1] + 8, **options)

    return fit


@variants({"numThreads": 2}, {}, {"cholesky": True}, orders="F")
def spams_coding(X, y, penalty, **options):
    import spams

    signals, dictionary = np.asfortranarray(y), np.asfortranarray(X)
    return lambda: spams.lasso(signals, dictionary, lambda1=penalty, **options), non_zeros


# adelie, skglm and hidimstat

ADELIE = variants({}, {"n_threads": 2})
# By default adelie may stop before the last lambda.
WHOLE_PATH = {"early_exit": False, "progress_bar": False}


def _adelie(X, y, **options):
    import adelie

    Z, centred = standardised(X, y)
    return adelie.grpnet(Z, adelie.glm.gaussian(centred), intercept=False, **WHOLE_PATH, **options)


@ADELIE
def adelie_lasso(X, y, ratio, **options):
    return lambda: _adelie(X, y, min_ratio=ratio or 1e-4, **options)


@ADELIE
def adelie_mixed_net(X, y, ratio, mix, **options):
    # Unit variances and a scaled response give adelie the objective that glmnet solves.
    import adelie

    def fit():
        Z, centred = standardised(X, y)
        Z *= np.sqrt(len(y))
        response = adelie.glm.gaussian(centred / centred.std())
        settings = {"alpha": mix, "min_ratio": ratio, "intercept": False}
        return adelie.grpnet(Z, response, **settings, **WHOLE_PATH, **options)

    return fit


@ADELIE
def adelie_groups(X, y, ratio, **options):
    Z, centred = standardised(X, y)
    lambdas, starts = group_grid(Z, centred, ratio), np.arange(0, X.shape[1], 5)
    return (
        lambda: _adelie(X, y, groups=starts, lmda_path=lambdas / len(y), **options),
        lambda state: group_gap(Z, centred, lambdas, state.betas.toarray()),
    )


@ADELIE
def adelie_tight_groups(X, y, ratio, **options):
    return adelie_groups(X, y, ratio, tol=1e-22, **options)


@ADELIE
def adelie_family(X, y, family, ratio, group=1, n_threads=1):
    import adelie
    from scipy import sparse

    from kkt import deviations

    def fit():
        if sparse.issparse(X):
            means, scales = np.zeros(X.shape[1]), deviations(X)
            Z = adelie.matrix.sparse((X @ sparse.diags(1 / scales)).tocsc(), n_threads=n_threads)
        else:
            Z = X - (means := X.mean(axis=0))
            Z /= (scales := np.sqrt(np.einsum("ij,ij->j", Z, Z) / len(y)))
        response = (np.zeros(len(y)), *y.T.copy()) if family == "cox" else (y,)
        state = adelie.grpnet(
            Z, getattr(adelie.glm, family)(*response), groups=np.arange(0, X.shape[1], group),
            intercept=family != "cox", min_ratio=ratio, n_threads=n_threads, **WHOLE_PATH,
        )  # fmt: skip
        return state, means, scales

    def solution(result):
        state, means, scales = result
        coefs = state.betas.toarray() / scales
        return Solution(np.array(state.lmdas), state.intercepts - coefs @ means, coefs)

    return fit, solution


@variants({"n_jobs": 2}, {})
def hidimstat_debiased(X, y, **options):
    from hidimstat import DesparsifiedLasso

    DesparsifiedLasso(**options).fit_importance(X[:, :20], y)  # Starts the worker processes.
    return lambda: DesparsifiedLasso(**options).fit_importance(X, y)


@variants(orders="F")  # It converts any other.
def skglm_groups(X, y, ratio):
    from skglm import GroupLasso

    lambdas = group_grid(*standardised(X, y), ratio)

    def fit():
        Z, centred = standardised(X, y)
        weights = np.full(X.shape[1] // 5, np.sqrt(5))
        model = GroupLasso(5, weights=weights, tol=1e-11, fit_intercept=False, warm_start=True)
        fits = (model.set_params(alpha=lam / len(y)).fit(Z, centred) for lam in lambdas)
        return np.array([fitted.coef_.copy() for fitted in fits])

    return fit, lambda coefs: group_gap(*standardised(X, y), lambdas, coefs)


# The measurement


def load(folder, order):
    """The data in `folder`. For a sparse X, the orders are CSR and CSC."""
    data = {file.stem: np.load(file) for file in folder.glob("*.npy")}
    if (folder / "X.npz").exists():
        from scipy import sparse

        X = sparse.load_npz(folder / "X.npz")
        return data | {"X": X.tocsr() if order == "C" else X.tocsc()}
    return data | ({"X": np.asarray(data["X"], order=order)} if "X" in data else {})


def measure(name, folder, settings, variant, budget, limit=np.inf):
    """Time one variant. Raise TimeoutError if that takes more than `limit` seconds."""
    order, options = variant
    made = globals()[name](**load(folder, order), **settings, **options)
    call, describe = made if isinstance(made, tuple) else (made, lambda _: "")
    # The peak of memory starts afresh, without those of the parent and of earlier variants.
    Path("/proc/self/clear_refs").write_text("5")
    with time_limit(limit):
        seconds, result = median_time(call, budget, warm_up=name.startswith(("ours", "skglm")))
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    return {"seconds": seconds, "megabytes": peak, "note": describe(result), "variant": variant}


def best_variant(name, folder, settings, budget, patience):
    """Try the variants briefly, for `patience` seconds at most, and then time the best."""
    first, *others = getattr(globals()[name], "variants", [("C", {})])
    if not others:
        return measure(name, folder, settings, first, budget)
    start, brief = time.perf_counter(), budget / 10
    best = measure(name, folder, settings, first, brief)
    for variant in others:
        if time.perf_counter() - start + best["seconds"] > patience:
            break
        with suppress(TimeoutError):
            limit = 0.2 + brief + 3 * best["seconds"]
            found = measure(name, folder, settings, variant, brief, limit)
            best = min(best, found, key=lambda result: result["seconds"])
    if 2 * best["seconds"] > budget:
        return best
    return measure(name, folder, settings, best["variant"], budget)


def main(name, folder, settings, budget, patience):
    if not name.startswith("ours"):  # A long first call may be the only one, so it imports nothing.
        importlib.import_module(name.partition("_")[0])
    warnings.simplefilter("ignore")
    result = best_variant(name, Path(folder), json.loads(settings), float(budget), float(patience))
    if isinstance(result["note"], Solution):
        for field, values in result.pop("note")._asdict().items():
            np.asarray(values, float).tofile(Path(folder, f"{field}.out"))
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
