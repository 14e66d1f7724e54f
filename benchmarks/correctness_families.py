"""Measure the KKT violations of lars_path and glmnet on hard problems of the other families.

    python benchmarks/correctness_families.py [FIRST_SEED LAST_SEED]

Both get the same standardised columns and the same 13 lambdas, over four decades.
"""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import lars_path as lp

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from checks.kkt import Objective
from checks.smooth_losses import KINDS, hard_problem


def ours(problems):
    for family, Z, y, lambdas in problems:
        path = lp.lasso(Z, y, family=family)
        try:
            yield list(
                zip(path.intercept(lambdas, "lambda"), path.coef(lambdas, "lambda"), strict=True)
            )
        except ArithmeticError:
            yield []


def glmnet(problems, thresh, maxit):
    listed = [
        {"family": family, "Z": Z.tolist(), "y": y.tolist(), "lambdas": lambdas.tolist()}
        for family, Z, y, lambdas in problems
    ]
    with tempfile.TemporaryDirectory() as folder:
        file, script = Path(folder, "problems.json"), Path(__file__).with_suffix(".R")
        file.write_text(json.dumps(listed))
        subprocess.run(["Rscript", script, file, str(thresh), str(maxit)], check=True)
        return json.loads(file.read_text())


SOLVERS = {
    "lars_path": ours,
    "glmnet": partial(glmnet, thresh=1e-7, maxit=1e5),
    "glmnet, `thresh=1e-14`": partial(glmnet, thresh=1e-14, maxit=1e5),
    "glmnet, `thresh=1e-14, maxit=1e6`": partial(glmnet, thresh=1e-14, maxit=1e6),
}


def violation(problem, models):
    """The worst violation among the models that were returned, over the largest lambda."""
    family, Z, y, lambdas = problem
    objective = Objective(Z, y, family)
    breaches = [
        objective.breach(lam, np.array(intercept, float), np.array(coef, float))
        for lam, (intercept, coef) in zip(lambdas, models, strict=False)
    ]
    return max(breaches, default=np.nan) / objective.largest_pull


def measure(solve, problems):
    """Each problem's violation, and whether its last lambda went unanswered."""
    paths = list(solve(problems))
    stopped = [len(path) < len(problem[-1]) for problem, path in zip(problems, paths, strict=True)]
    with np.errstate(all="ignore"):
        return np.array(list(map(violation, problems, paths, strict=True))), np.array(stopped)


def print_table(headings, rows):
    print("\n| " + " | ".join(headings) + " |\n" + "|---" * len(headings) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def main(first=0, last=19):
    grid = [hard_problem(kind, seed) for kind in KINDS for seed in range(first, last + 1)]
    starts = {"Grid": grid, "Cold": [(*data, lambdas[-1:]) for *data, lambdas in grid]}
    results = {
        (name, start): measure(solve, problems)
        for name, solve in SOLVERS.items()
        for start, problems in starts.items()
    }
    print_table(
        ["Solver", "Start", f"Stopped early, of {len(grid)}", "Median violation", "Worst"],
        (
            [*key, stopped.sum(), f"{np.nanmedian(faults):.0e}", f"{np.nanmax(faults):.0e}"]
            for key, (faults, stopped) in results.items()
        ),
    )
    shown = [("lars_path", "Cold"), *((name, "Grid") for name in SOLVERS)]
    worst = [np.fmax.reduce(results[key][0].reshape(len(KINDS), -1), axis=1) for key in shown]
    print_table(
        ["Worst violation", "lars_path, cold", *SOLVERS],
        ([kind, *(f"{column[k]:.0e}" for column in worst)] for k, kind in enumerate(KINDS)),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
