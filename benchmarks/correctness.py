"""Count the wrong paths of lars_path and its exact peers on the hard designs of the test suite.

    python benchmarks/correctness.py [FIRST_SEED LAST_SEED]

lars_path gets the raw X and y. The peers get them centred and scaled in extended precision.
"""

import json
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import lars_path as lp

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from checks import kkt
from checks.hard_designs import FAMILIES, standardise
from checks.kkt import standardised

ROOM = 2000  # Steps allowed to each peer: far more than any of these paths has.
WRONG = 1e-8  # A violation beyond rounding, relative to the largest lambda.
EARLY = 1e-6  # A last lambda, likewise.


def ours(problems):
    for X, y in problems:
        path = lp.lasso(X, y)
        yield path.lambdas, path.coefs * standardised(X, y)[2]


def scikit_learn(problems):
    from sklearn.linear_model import lars_path

    for Z, y in (standardise(*problem) for problem in problems):
        alphas, _, coefs = lars_path(Z, y, method="lasso", max_iter=ROOM)
        yield alphas * len(y), coefs.T


def spams_paths(problems, **options):
    import spams

    for Z, y in (standardise(*problem) for problem in problems):
        data = np.asfortranarray(y[:, None]), np.asfortranarray(Z)
        options |= {"return_reg_path": True, "lambda1": 0.0, "max_length_path": ROOM}
        coefs = spams.lasso(*data, numThreads=1, **options)[1].T
        coefs = coefs[: 1 + np.flatnonzero(coefs.any(axis=1)).max(initial=0)]
        yield kkt.implied_lambdas(Z, y, coefs), coefs


def r_lars(problems, eps):
    listed = [{"Z": Z.tolist(), "y": y.tolist()} for Z, y in (standardise(*p) for p in problems)]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "problems.json")
        file.write_text(json.dumps(listed))
        script = Path(__file__).with_name("correctness.R")
        subprocess.run(
            ["Rscript", script, file, repr(eps), str(ROOM)], check=True, capture_output=True
        )
        answers = json.loads(file.read_text())
    for problem, answer in zip(listed, answers, strict=True):
        coefs = np.array(answer, dtype=float)
        yield kkt.implied_lambdas(problem["Z"], problem["y"], coefs), coefs


SOLVERS = {
    "lars_path": ours,
    "scikit-learn": scikit_learn,
    "SPAMS": spams_paths,
    "SPAMS, cholesky=True": partial(spams_paths, cholesky=True),
    "R lars": partial(r_lars, eps=1e-12),
    "R lars, eps=.Machine$double.eps": partial(r_lars, eps=2.0**-52),
}


def judge(problem, lambdas, coefs):
    Z, y = standardise(*problem)
    return kkt.excess_violation(Z, y, lambdas, coefs), min(lambdas) / (
        kkt.lambda_max(Z, y) or np.inf
    )


def main(first=0, last=39):
    warnings.simplefilter("ignore")
    seeds = range(first, last + 1)
    problems = [make(np.random.default_rng(seed)) for make in FAMILIES.values() for seed in seeds]
    print(f"| Solver | Wrong, of {len(problems)} | Stopped early | Worst violation |")
    print("|---" * 4 + "|")
    for name, solve in SOLVERS.items():
        try:
            paths = list(solve(problems))
        except ImportError, FileNotFoundError, subprocess.CalledProcessError:
            print(f"| {name} | missing | | |")
            continue
        faults, ends = np.transpose(
            [judge(p, *path) for p, path in zip(problems, paths, strict=True)]
        )
        is_wrong = ~(faults <= WRONG)
        n_early = (~is_wrong & (ends > EARLY)).sum()
        print(f"| {name} | {is_wrong.sum()} | {n_early} | {faults.max():.0e} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
