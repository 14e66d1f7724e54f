"""The path of principal components regression."""

from functools import cached_property
from typing import Any

import numpy as np

from lars_path.paths.discrete import DiscretePath
from lars_path.paths.events import Event
from lars_path.paths.frozen import read_only
from lars_path.problems.records import Setup
from lars_path.runtime.types import Floats
from lars_path.solvers.ridge import Spectrum


class ComponentPath(DiscretePath):
    """Least squares on the first 0, 1, 2, ... principal components. See `DiscretePath`."""

    def __init__(self, setup: Setup, spectrum: Spectrum):
        super().__init__("Principal components regression", setup, np.arange(len(setup.multiplier)))
        self._values = spectrum.values
        count = len(spectrum.values)
        taken = np.tri(count + 1, count, -1)
        self._models = spectrum.combine(taken * (spectrum.projections / spectrum.values))
        self._df = len(spectrum.unpenalised) + np.arange(count + 1)
        self._rss = spectrum.least_rss + (1 - taken) @ spectrum.projections**2
        self._full = self._df[-1], spectrum.least_rss

    @cached_property
    def variance_shares(self) -> Floats:
        """The share of the variance of the predictors that each component holds."""
        return read_only(self._values**2 / np.sum(self._values**2))

    @cached_property
    def events(self) -> tuple[Event, ...]:
        """The component that enters at each step: PC1, PC2, and so on."""
        return tuple(Event(k, np.nan, (f"PC{k + 1}",), ()) for k in range(len(self._values)))

    def _violations(self, correlations: Floats) -> Floats:
        """Each step moves along an eigenvector: it takes d^2 v times the move from Z'(y - Z b).

        With nothing left at the end, that makes every model the fit on its components.
        """
        moves = np.diff(self._models, axis=0) * self._setup.spec.penalty
        faults = np.diff(correlations, axis=0) + self._values[:, None] ** 2 * moves
        return np.vstack([faults, correlations[-1]])

    def _sizes(self) -> Floats:
        return np.count_nonzero(self._models, axis=1)

    def _axis_style(self, xvar: str) -> dict[str, Any]:
        return super()._axis_style(xvar) | ({"xlabel": "Components"} if xvar == "step" else {})

    def _default_xvar(self) -> str:
        return "step"
