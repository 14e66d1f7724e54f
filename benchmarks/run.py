"""Time lars_path beside its peers, and print a Markdown table of ratios.

    python benchmarks/run.py            every row
    python benchmarks/run.py lasso      the rows whose names start with "lasso"

Each side runs in its own process, on the same data, on Linux. R is found as Rscript on the PATH.
adelie and skglm need an older NumPy, so LARS_PATH_PEER_PYTHON may name another interpreter.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import datasets

HERE = Path(__file__).parent
PEER_PYTHON = os.environ.get("LARS_PATH_PEER_PYTHON", sys.executable)
HEADER = "| Work | lars_path | Peers | Ratio to the fastest | Target | |\n" + "|---" * 6 + "|"


class Race(NamedTuple):
    """Peers, or a stated time in seconds, of which the fastest is to be beaten `target` times."""

    peers: list | float
    target: float


class Row(NamedTuple):
    name: str
    data: partial
    ours: str
    settings: dict
    races: list


def regression(n, p):
    return partial(datasets.autoregressive, n, p)


def lasso_row(n, p, ratio, target, grid_target=2):
    exact = Race(["sklearn_lasso", "spams_lasso", "spams_cholesky_lasso", "r_lars"], target)
    grid = Race(["r_glmnet", "adelie_lasso"], grid_target)
    return Row(f"lasso {n} x {p}", regression(n, p), "ours_lasso", {"ratio": ratio}, [exact, grid])


def row(name, data, ours, peers, target, **settings):
    return Row(name, data, f"ours_{ours}", settings, [Race(peers, target)])


GRID_NETS = ["r_glmnet", "adelie_mixed_net"]
LASSO_CVS = ["sklearn_lars_cv", "sklearn_grid_cv", "r_cv_glmnet"]
GROUP_SOLVERS = ["adelie_groups", "skglm_groups", "r_gglasso"]
SIGNALS = partial(datasets.signals, 64, 256, 20_000)
ROWS = [
    lasso_row(442, 10, 0, 1),
    lasso_row(442, 64, 0, 2),
    lasso_row(10000, 500, 0, 4),
    lasso_row(5000, 2000, 0, 20),
    lasso_row(1000, 1000, 0.001, 4, grid_target=1),
    lasso_row(200, 20000, 0.01, 8),
    lasso_row(1000, 20000, 0.01, 15),
    row(
        "ridge with leave-one-out 5000 x 300", regression(5000, 300), "ridge", ["sklearn_ridge"], 3
    ),
    row(
        "ridge with leave-one-out 300 x 20000",
        regression(300, 20000),
        "ridge",
        ["sklearn_ridge"],
        3,
    ),
    row(
        "net at fixed l2 1000 x 500",
        regression(1000, 500),
        "net",
        ["r_elasticnet"],
        20,
        l2=0.1,
        steps=500,
    ),
    row(
        "net at fixed l2 200 x 5000",
        regression(200, 5000),
        "net",
        ["r_elasticnet"],
        20,
        l2=0.1,
        steps=500,
    ),
    row(
        "net at fixed l1_ratio 1000 x 500",
        regression(1000, 500),
        "mixed_net",
        GRID_NETS,
        1,
        ratio=1e-4,
        mix=0.5,
    ),
    row(
        "net at fixed l1_ratio 200 x 5000",
        regression(200, 5000),
        "mixed_net",
        GRID_NETS,
        1,
        ratio=0.01,
        mix=0.5,
    ),
    row("cv of the lasso, 10 folds, 5000 x 300", regression(5000, 300), "cv", LASSO_CVS, 3),
    row(
        "cv of the net, 4 ratios, 5000 x 300",
        regression(5000, 300),
        "net_cv",
        ["sklearn_net_cv"],
        2,
    ),
    row("cv leaving one out, 442 x 64", regression(442, 64), "loo", ["spams_loo"], 3),
    row("subsets 500 x 40", regression(500, 40), "subsets", ["r_leaps"], 2),
    row("coding 20000 signals, 64 x 256", SIGNALS, "coding", ["spams_coding"], 2, penalty=0.15),
    row("groups 500 x 5000", regression(500, 5000), "groups", GROUP_SOLVERS, 1.5, ratio=0.05),
    # R's genlasso is not on conda-forge. These are its times on a machine of the same kind; the
    # first is for 4,000 points.
    row("fused chain of 1000000", partial(datasets.steps, 10**6), "fused", 12.8, 1),
    row(
        "trend of 1000 points, 2000 steps",
        partial(datasets.trend, 1000),
        "trend",
        3.6,
        30,
        steps=2000,
    ),
    row("fused image 30 x 30", partial(datasets.image, 30), "fused", 42.0, 50),
    row("queries, 10000 on 442 x 64", regression(442, 64), "queries", ["r_queries"], 5),
]

SMALL_PROBLEM = (
    "import numpy as np; X = np.random.default_rng(0).normal(size=(50, 10)); y = X[:, 0]"
)
FIRST_ANSWER = {
    "ours": "import lars_path as lp; lp.lasso(X, y).coef(0.5)",
    "sklearn": "from sklearn.linear_model import lars_path; lars_path(X, y, method='lasso')",
    "skglm": "from skglm import Lasso; Lasso(0.1).fit(X, y)",
}


def measure(name, folder, settings, timeout):
    """Run one contestant. A peer that is absent, fails or runs out of time has only a note."""
    if name.startswith("r_"):
        command = ["Rscript", HERE / "contestants.R"]
    else:
        python = PEER_PYTHON if name.startswith(("adelie", "skglm")) else sys.executable
        command = [python, HERE / "contestants.py"]
    try:
        command += [name, folder, json.dumps(settings)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, check=True)
    except subprocess.TimeoutExpired:
        return {"note": f"unfinished after {timeout:g} s"}
    except (FileNotFoundError, subprocess.CalledProcessError) as error:
        if name.startswith("ours"):
            raise SystemExit(error.stderr) from error
        reason = (getattr(error, "stderr", "") or str(error)).strip().splitlines()[-1]
        return {"note": f"missing: {reason[:60]}"}
    return json.loads(done.stdout.splitlines()[-1])


def run_row(row, timeout):
    with tempfile.TemporaryDirectory() as folder:
        for name, values in row.data().items():
            np.save(Path(folder, name), values)
            values.T.tofile(Path(folder, f"{name}.bin"))
        ours = measure(row.ours, folder, row.settings, None)
        for peers, target in row.races:
            if isinstance(peers, float):
                report(row.name, ours, {"genlasso (stated)": {"seconds": peers}}, target)
            else:
                report(row.name, *race(row, ours, peers, target, folder, timeout), target)


def race(row, ours, peers, target, folder, timeout):
    """Time the peers. A close race is run twice more, and each side keeps its median run."""

    def run(peer):
        return measure(peer, folder, settings_for(peer, row, ours), timeout)

    results = {peer: run(peer) for peer in peers}
    rival = min(peers, key=lambda peer: seconds_of(results[peer]))
    if 1 / 1.6 < seconds_of(results[rival]) / ours["seconds"] / target < 1.6:
        runs = [(ours, results[rival]), *((run(row.ours), run(rival)) for _ in range(2))]
        ours, results[rival] = (sorted(side, key=seconds_of)[1] for side in zip(*runs, strict=True))
    return ours, results


def seconds_of(result):
    return result.get("seconds", np.inf)


def settings_for(peer, row, ours):
    return row.settings | ({"knots": int(ours["note"].split()[0])} if peer == "r_lars" else {})


def time_process(who, **environment):
    python = PEER_PYTHON if who == "skglm" else sys.executable
    command, start = [python, "-c", f"{SMALL_PROBLEM}; {FIRST_ANSWER[who]}"], time.perf_counter()
    done = subprocess.run(command, env=os.environ | environment, capture_output=True)
    return np.nan if done.returncode else time.perf_counter() - start


def run_start_up():
    rounds = []
    for _ in range(5):
        with tempfile.TemporaryDirectory() as cache:
            ours = [time_process("ours", NUMBA_CACHE_DIR=cache) for _ in range(2)]
        rounds.append([*ours, time_process("skglm"), time_process("sklearn")])
    cold, warm, skglm, sklearn = (
        {"note": "missing"} if np.isnan(seconds) else {"seconds": seconds}
        for seconds in np.median(rounds, axis=0)
    )
    report("start, cached", warm, {"sklearn": sklearn}, 1)
    report("start, compiling", cold, {"skglm": skglm}, 1)


def describe(result):
    parts = [f"{1000 * result['seconds']:,.4g} ms"] if "seconds" in result else []
    if result.get("seconds", 0) >= 1:
        parts = [f"{result['seconds']:.3g} s"]
    parts += [f"{result['megabytes']:.0f} MB"] if "megabytes" in result else []
    return ", ".join([*parts, result["note"]] if result.get("note") else parts)


def report(name, ours, peers, target):
    times = [result["seconds"] for result in peers.values() if "seconds" in result]
    ratio = min(times, default=np.nan) / ours["seconds"]
    verdict = "no peer" if not times else "met" if ratio >= target else "**missed**"
    listed = "<br>".join(f"{peer}: {describe(result)}" for peer, result in peers.items())
    cells = [name, describe(ours), listed, f"{ratio:.2f}x", f"{target:g}x", verdict]
    print("| " + " | ".join(cells) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prefixes", nargs="*", default=[""], help="starts of row names")
    parser.add_argument("--timeout", type=float, default=90, help="seconds allowed to each peer")
    arguments = parser.parse_args()
    print(HEADER)
    for row in ROWS:
        if row.name.startswith(tuple(arguments.prefixes)):
            run_row(row, arguments.timeout)
    if "start".startswith(tuple(arguments.prefixes)):
        run_start_up()


if __name__ == "__main__":
    main()
