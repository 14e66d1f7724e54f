"""Leave-one-out for ridge regression, which its closed form gives without refitting."""

import numpy as np

from lars_path.inputs.arrays import slices
from lars_path.paths.ridge import RidgePath
from lars_path.runtime.types import Floats
from lars_path.selection.assessment import Assessment, Scores
from lars_path.selection.result import CrossValidation
from lars_path.selection.search import search_lambdas
from lars_path.selection.splits import Reuse

_BLOCK = 2**22  # Residuals held at a time.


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
            Scores.of(block, [(left_out.errors(block * unit) ** 2 / weights).T], [weights], Reuse())
            for block in blocks
        ]
        return Scores(*map(np.concatenate, zip(*found, strict=True)))

    scores = search_lambdas(score, path.record) if lambdas is None else score(lambdas)
    return CrossValidation(path, Assessment.on_grid(scores), "lambda", n)
