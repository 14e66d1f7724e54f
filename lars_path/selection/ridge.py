"""Ridge regression's short cuts, which come from its closed form."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from lars_path.inputs.arrays import slices
from lars_path.paths.ridge import RidgePath
from lars_path.runtime.blas import product
from lars_path.runtime.types import Floats
from lars_path.selection.held_out import Errors, HeldRows
from lars_path.selection.result import CrossValidation
from lars_path.selection.scores import Assessment, Scores
from lars_path.selection.search import search_lambdas

_BLOCK = 2**22  # Residuals or coefficients held at a time.


def ridge_scorer(path: RidgePath, held: HeldRows) -> Callable[[Floats], Errors]:
    """A function of lambdas that scores a fold, and holds neither the path nor the rows.

    A prediction is the null model's, plus the share d^2 / (d^2 + lambda) of each direction's part.
    """
    record, spectrum = path.record, path.record.spectrum
    # A row of weights for the null model, and one for each direction. All of V may not fit.
    weights = np.vstack([0 * spectrum.values, np.diag(spectrum.projections / spectrum.values)])
    blocks = (weights[part] for part in slices(len(weights), 1 + _BLOCK // len(path.record.used)))
    predictors = (record.predictor(record.centred(spectrum.combine(block))) for block in blocks)
    fits = np.hstack([held.predict(predictor) for predictor in predictors])
    null, parts = np.hsplit(fits, [1])
    predict = partial(_predict, null, parts - null, spectrum.values**2 / record.setup.units.ridge)
    return partial(replace(held, X=None).errors_of, predict, width=len(spectrum.values))


def _predict(null: Floats, parts: Floats, squares: Floats, lambdas: Floats) -> Floats:
    return null + product(parts, squares[:, None] / (squares[:, None] + lambdas))


def leave_one_out_of_ridge(path: RidgePath, lambdas: Floats | None) -> CrossValidation:
    """Leave each row out without refitting, keeping the scales and the penalty of all the rows."""
    given, n = path.record.setup.spec.weights, path.record.setup.n_observations
    if n < 2:
        raise ValueError("Leave-one-out needs more than 1 sample of positive weight. Add rows.")
    weights = np.ones(n) if given is None else given[given > 0]
    left_out, unit = path.record.leave_one_out(), path.record.setup.units.ridge

    def score(s: Floats) -> Scores:
        blocks = (s[part] for part in slices(len(s), 1 + _BLOCK // n))
        found = [
            Scores.of(block, (left_out.errors(block * unit) ** 2 / weights).T, weights)
            for block in blocks
        ]
        return Scores(*map(np.concatenate, zip(*found, strict=True)))

    scores = search_lambdas(score, path) if lambdas is None else score(lambdas)
    return CrossValidation(path, Assessment.on_grid(scores), "lambda", n)
