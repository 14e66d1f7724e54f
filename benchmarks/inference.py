"""Time inference beside its peers, in CPU seconds.

python benchmarks/inference.py

R's selectiveInference is not on conda-forge, so selective intervals are timed alone.
"""

import time
from importlib.util import find_spec

import numpy as np
from sklearn.linear_model import lars_path

import lars_path as lp

import datasets
from contestants import standardised


def cpu_time(call, repeats):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return float(np.median(times))


def report(work, ours, peer="", theirs=None):
    ours()
    seconds = cpu_time(ours, 5)
    if theirs:
        best = min(cpu_time(call, 1) for call in theirs)
        peer = f"{peer}: {1e3 * best:,.0f} ms, {best / seconds:.1f}x"
    print(f"| {work} | {1e3 * seconds:,.1f} ms | {peer} |", flush=True)


def selective():
    data = datasets.autoregressive(100, 50)
    path = lp.lasso(**data)
    s = path.lambdas[np.argmax(path.df == 10) - 1 :][:2].mean()
    for condition in ("signs", "model"):
        options = data | {"s": s, "condition": condition}
        count = len(lp.selective_inference(**options).names)
        work = f"Selective intervals, 100 x 50, {count} selected, on the {condition}"
        report(work, lambda options=options: lp.selective_inference(**options))


def debiased():
    data = datasets.autoregressive(200, 1000)

    def peer():
        from hidimstat import DesparsifiedLasso

        return DesparsifiedLasso().fit_importance(data["X"], data["y"])

    peers = ("hidimstat", [peer]) if find_spec("hidimstat") else ("hidimstat is missing", None)
    report("Debiased lasso, 200 x 1000", lambda: lp.debiased_lasso(**data), *peers)


def stability():
    data = datasets.autoregressive(200, 5000)

    def loop(X):
        """It stops after 30 steps, which is no later than at 30 variables."""
        rng, counts = np.random.default_rng(0), np.zeros(X.shape[1])
        for _ in range(50):
            for rows in rng.permutation(len(X)).reshape(2, -1):
                Z, y = standardised(X[rows], data["y"][rows])
                counts[lars_path(Z, y, method="lasso", max_iter=30, return_path=False)[1]] += 1

    loops = [lambda X=X: loop(X) for X in (data["X"], np.asfortranarray(data["X"]))]
    report(
        "Stability selection, 100 fits on 200 x 5000, 30 variables",
        lambda: lp.stability_selection(lp.lasso, **data, max_features=30),
        "a loop over scikit-learn's lars_path",
        loops * 2,
    )


if __name__ == "__main__":
    selective()
    debiased()
    stability()
