"""The paths of subset selection."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from lars_path.paths.criteria import Criterion, score
from lars_path.paths.discrete import DiscretePath
from lars_path.paths.model import Model
from lars_path.problems.records import Setup
from lars_path.runtime.types import Floats
from lars_path.solvers.least_squares import Solution


class SubsetPath(DiscretePath):
    """Least squares on a sequence of subsets of the variables. See `DiscretePath`."""

    def __init__(
        self,
        title: str,
        setup: Setup,
        solutions: Sequence[Solution],
        full: tuple[int, float],
        stop_reason: str | None = None,
        chosen_by: tuple[Criterion, float | None] = ("cp", None),
    ):
        used = np.unique(np.concatenate([solution.columns for solution in solutions]))
        super().__init__(title, setup, used, stop_reason)
        self._full, self._chosen_by = full, chosen_by
        self._models = np.zeros((len(solutions), len(used)))
        self._members = np.zeros(self._models.shape, dtype=bool)
        for step, (columns, coefficients, _) in enumerate(solutions):
            places = np.searchsorted(used, columns)
            self._models[step, places], self._members[step, places] = coefficients, True
        self._df = self._members.sum(axis=1)
        self._rss = np.array([solution.rss for solution in solutions])

    @cached_property
    def subsets(self) -> tuple[tuple[str, ...], ...]:
        """The names of the variables at each step."""
        names = self._used_names()
        return tuple(tuple(names[j] for j in np.flatnonzero(row)) for row in self._members)

    def best(self, criterion: Criterion | None = None, *, sigma2: float | None = None) -> Model:
        """Return the model that a criterion picks.

        Parameters
        ----------
        criterion : {"cp", "aic", "bic", "adj_r2", "gcv"}, optional
            By default the one that guided a stepwise search, which picks its last model, and
            otherwise "cp".
        sigma2 : float, optional
            The noise variance, for "cp", "aic" and "bic". By default it is estimated from the
            fit on all the variables, which needs more observations than variables.

        Returns
        -------
        Model
        """
        if criterion is None:
            criterion, sigma2 = self._chosen_by[0], self._chosen_by[1] if sigma2 is None else sigma2
        return super().best(criterion, sigma2=sigma2)

    def _supports(self) -> np.ndarray:
        return self._members

    def _violations(self, correlations: Floats) -> Floats:
        return correlations[self._members]


def loss_function(
    path: SubsetPath, criterion: str, sigma2: float | None
) -> Callable[[float, int], float]:
    """A criterion as `path.best` scores it, for a model of any RSS and size. Lower is better."""
    noise, sign = path._variance_for(criterion, sigma2), -1 if criterion == "adj_r2" else 1

    def loss(rss: float, size: int) -> float:
        value = sign * score(criterion, np.array(rss), np.array(size), path._setup, noise)
        return np.inf if np.isnan(value) else float(value)

    return loss
