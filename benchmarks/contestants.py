"""The Python side of each benchmark. `run.py` starts this file once for every measurement.

A contestant takes the data and returns the call to time, which goes from raw arrays to a usable
result. It may also return a function that turns that result into a note, such as the last lambda.
"""

import json
import sys
import time
import warnings

import numpy as np

RATIOS = [0.2, 0.5, 0.8, 1.0]
RIDGES = np.geomspace(1e-4, 1e2, 100)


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
    pulls = np.linalg.norm((residuals @ Z).reshape(len(coefs), -1, 5), axis=2).max(axis=1)
    duals = residuals * np.minimum(1, weight / pulls)[:, None]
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


def ours_mixed_net(X, y, ratio, mix):
    import lars_path as lp

    def fit():
        path = lp.elastic_net(X, y, l1_ratio=mix, convention="glmnet", stop_ratio=ratio)
        return path, path.coefs  # A curved path is solved only when it is asked.

    return fit, lambda result: certified(X, y)(result[0])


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


def non_zeros(codes):
    return f"{codes.nnz / codes.shape[1]:.1f} non-zeros each"


# scikit-learn


def sklearn_lasso(X, y, ratio, steps=None):
    from sklearn.linear_model import lars_path

    def fit():
        Z, centred = standardised(X, y)
        stop = ratio and ratio * np.abs(centred @ Z).max() / len(y)
        options = {"Gram": None if steps else "auto", "max_iter": steps or 10**5}
        options |= {"copy_X": False, "copy_Gram": False}
        return lars_path(Z, centred, method="lasso", alpha_min=stop, **options)[0]

    return fit, lambda alphas: f"{len(alphas)} points to {alphas[-1] / alphas[0]:.2g}"


def sklearn_ridge(X, y):
    from sklearn.linear_model import RidgeCV

    return lambda: RidgeCV(RIDGES).fit(*standardised(X, y))


def sklearn_lars_cv(X, y):
    from sklearn.linear_model import LassoLarsCV

    return lambda: LassoLarsCV(cv=splits_of(y)).fit(*standardised(X, y))


def sklearn_grid_cv(X, y):
    from sklearn.linear_model import LassoCV

    return lambda: LassoCV(cv=splits_of(y)).fit(*standardised(X, y))


def sklearn_net_cv(X, y):
    from sklearn.linear_model import ElasticNetCV

    return lambda: ElasticNetCV(l1_ratio=RATIOS, cv=splits_of(y)).fit(X, y)


# SPAMS


def _spams_path(X, y, ratio, room, cholesky):
    import spams

    Z, centred = standardised(X, y)
    stop = ratio and ratio * np.abs(centred @ Z).max()
    options = {"lambda1": float(stop), "max_length_path": room, "cholesky": cholesky}
    signal, dictionary = np.asfortranarray(centred[:, None]), np.asfortranarray(Z)
    return spams.lasso(signal, dictionary, return_reg_path=True, numThreads=1, **options)[1]


def spams_lasso(X, y, ratio, cholesky=False):
    def note(path):
        Z, centred = standardised(X, y)
        reached = np.flatnonzero(path.any(axis=0))[-1]
        last = np.abs((centred - Z @ path[:, reached]) @ Z).max() / np.abs(centred @ Z).max()
        return f"{reached + 1} points to {last:.2g}"

    return lambda: _spams_path(X, y, ratio, 2 * min(X.shape) + 8, cholesky), note


def spams_cholesky_lasso(X, y, ratio):
    return spams_lasso(X, y, ratio, cholesky=True)


def spams_loo(X, y):
    def fit():
        for i in range(len(y)):
            _spams_path(np.delete(X, i, axis=0), np.delete(y, i), 0, 2 * X.shape[1] + 8, False)

    return fit


def spams_coding(X, y, penalty):
    import spams

    signals, dictionary = np.asfortranarray(y), np.asfortranarray(X)
    return lambda: spams.lasso(signals, dictionary, lambda1=penalty, numThreads=2), non_zeros


# adelie and skglm


def _adelie(X, y, **options):
    import adelie

    Z, centred = standardised(X, y)
    options |= {"intercept": False, "early_exit": False, "progress_bar": False}
    return adelie.grpnet(np.asfortranarray(Z), adelie.glm.gaussian(centred), **options)


def adelie_lasso(X, y, ratio):
    return lambda: _adelie(X, y, min_ratio=ratio or 1e-4)


def adelie_mixed_net(X, y, ratio, mix):
    # Unit variances and a scaled response give adelie the objective that glmnet solves.
    import adelie

    def fit():
        Z, centred = standardised(X, y)
        options = {"intercept": False, "early_exit": False, "progress_bar": False}
        response = adelie.glm.gaussian(centred / centred.std())
        matrix = np.multiply(Z, np.sqrt(len(y)), order="F")
        return adelie.grpnet(matrix, response, alpha=mix, min_ratio=ratio, **options)

    return fit


def adelie_groups(X, y, ratio):
    Z, centred = standardised(X, y)
    lambdas, starts = group_grid(Z, centred, ratio), np.arange(0, X.shape[1], 5)
    return (
        lambda: _adelie(X, y, groups=starts, lmda_path=lambdas / len(y), tol=1e-22),
        lambda state: group_gap(Z, centred, lambdas, state.betas.toarray()),
    )


def skglm_groups(X, y, ratio):
    from skglm import GroupLasso

    lambdas = group_grid(*standardised(X, y), ratio)

    def fit():
        Z, centred = standardised(X, y)
        Z, weights = np.asfortranarray(Z), np.full(X.shape[1] // 5, np.sqrt(5))
        model = GroupLasso(5, weights=weights, tol=1e-11, fit_intercept=False, warm_start=True)
        fits = (model.set_params(alpha=lam / len(y)).fit(Z, centred) for lam in lambdas)
        return np.array([fitted.coef_.copy() for fitted in fits])

    return fit, lambda coefs: group_gap(*standardised(X, y), lambdas, coefs)


def median_time(call, budget=2):
    """Time warm calls for `budget` seconds. One that takes longer than five is timed once."""
    times = []
    while len(times) < 4 or sum(times[1:]) < budget:
        result = None  # Lets the last result go before the next is made.
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        if len(times) > 1 and min(times) > 5:
            return min(times), result
    return float(np.median(times[1:])), result


def main(name, folder, settings):
    from pathlib import Path

    warnings.simplefilter("ignore")
    data = {file.stem: np.load(file) for file in Path(folder).glob("*.npy")}
    made = globals()[name](**data, **json.loads(settings))
    call, note = made if isinstance(made, tuple) else (made, lambda _: "")
    seconds, result = median_time(call)
    # Unlike ru_maxrss, this does not inherit the peak of the parent process.
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    print(json.dumps({"seconds": seconds, "megabytes": peak, "note": note(result)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
