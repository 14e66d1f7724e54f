"""Cross-validate the lasso of fat on the Tecator meat spectra, beside cv.glmnet on the same folds.

    python benchmarks/tecator.py

It needs R with glmnet and modeldata, whose `meats` has 100 absorbances for each of 215 samples.
The data were recorded by Tecator on an Infratec Food and Feed Analyzer (Borggaard and Thodberg
1992).
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

import lars_path as lp

REPEATS = 10
GLMNET_CALLS = ["`cv.glmnet`", "`cv.glmnet`, `lambda.min.ratio=1e-6`"]


def main():
    with tempfile.TemporaryDirectory() as folder:
        script = Path(__file__).with_suffix(".R")
        subprocess.run(["Rscript", script, folder, str(REPEATS)], check=True)
        meats, repeats, theirs = (
            np.loadtxt(Path(folder, name)) for name in ("meats", "folds", "errors")
        )
    X, fat = meats[:, :-1], meats[:, -1]
    results = [
        lp.cross_validate(lp.lasso, X, fat, folds=folds.astype(int), convention="glmnet")
        for folds in repeats
    ]
    ours = [cv.mean.min() for cv in results]

    print("| Call | Median error | Range |\n|---|---|---|")
    for call, errors in zip(["`lp.cross_validate`", *GLMNET_CALLS], [ours, *theirs.T], strict=True):
        print(f"| {call} | {np.median(errors):.1f} | {min(errors):.1f} to {max(errors):.1f} |")
    depth = np.median([cv.lambda_min / cv.path.lambdas[0] for cv in results])
    print(f"\nThe median lambda_min is {depth:.1e} of the largest lambda.")


if __name__ == "__main__":
    main()
