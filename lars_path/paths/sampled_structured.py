"""The curved paths of the structured penalties, as they come from a file."""

from dataclasses import dataclass

import numpy as np

from lars_path.paths.events import Event
from lars_path.paths.sampled import SampledRecord
from lars_path.paths.structured.base import PiecewiseRecord
from lars_path.paths.structured.signal import AnySignalRecord
from lars_path.solvers.structured.faces import States


@dataclass(frozen=True, eq=False)
class SampledStructuredRecord(SampledRecord, PiecewiseRecord):
    """Stored solutions under the penalty ``lambda * norm1(D b)``."""

    signs: States  # Of D b, with a row for each stored solution.

    def signs_at(self, s: float, mode: str) -> States:
        """Look the signs up."""
        return self.signs[self.locate(np.array([s]), mode)[0]]

    def changes(self) -> dict[int, str]:
        """How the active rows of D differ from each grid point to the next."""
        moves = np.diff(np.abs(self.signs[: len(self.lambdas)]), axis=0)
        named = [[self.row_names(np.flatnonzero(row == way)) for way in (1, -1)] for row in moves]
        return {k: Event(k, self.lambdas[k], *names).changes for k, names in enumerate(named)}


@dataclass(frozen=True, eq=False)
class SampledSignalRecord(SampledStructuredRecord, AnySignalRecord):
    """Stored fits of a signal or an image."""
