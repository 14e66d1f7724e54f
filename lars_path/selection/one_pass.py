"""The moments of every fold's training rows, from one pass over the data.

Moments are only ever added. Subtracting a fold from the total would lose the rest to rounding
whenever that fold holds an outlier.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from lars_path.designs.moments import Moments
from lars_path.inputs.arrays import slices

FAN = 16  # More folds than this are measured in runs, and each run again when its turn comes.


class Run(NamedTuple):
    """Consecutive folds, the moments of the rows that they hold out, and those of all others."""

    folds: Sequence[Any]
    inside: Moments
    outside: Moments


class OnePass:
    """Yields a `Run` for each single fold. `measure` gives the moments of several runs of folds.

    Every sum starts from `nothing`, which can give it levels that its own rows lack.
    """

    def __init__(
        self,
        folds: Sequence[Any],
        measure: Callable[[list[Sequence[Any]]], list[Moments]],
        nothing: Moments,
    ):
        self._folds, self._measure, self._nothing = folds, measure, nothing

    def __iter__(self) -> Iterator[Run]:
        return self._single_folds(self._runs)

    def total(self) -> Moments:
        """The moments of all the rows."""
        return self._runs[0].inside + self._runs[0].outside

    @cached_property
    def _runs(self) -> list[Run]:
        return self._divide(self._folds, self._nothing)

    def _single_folds(self, runs: list[Run]) -> Iterator[Run]:
        for run in runs:
            if len(run.folds) == 1:
                yield run
            else:
                yield from self._single_folds(self._divide(run.folds, run.outside))

    def _divide(self, folds: Sequence[Any], outside: Moments) -> list[Run]:
        runs = [folds[part] for part in slices(len(folds), -(-len(folds) // FAN))]
        measured = self._measure(runs)
        before = accumulate(measured[:-1], initial=outside)
        after = list(accumulate(measured[:0:-1], initial=Moments()))
        return [
            Run(run, inside, earlier + after.pop())
            for run, inside, earlier in zip(runs, measured, before, strict=True)
        ]


def add_up(runs: list[Sequence[Moments]]) -> list[Moments]:
    """Measure runs of folds that are moments already."""
    return [sum(run, Moments()) for run in runs]
