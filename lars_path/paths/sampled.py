"""A curved path without its data, as it comes from a file: solutions at some lambdas."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np

from lars_path.losses.cox import Baseline
from lars_path.paths.events import Event, support_events
from lars_path.paths.model import Fit, ModelRecord
from lars_path.paths.queries import ROUNDING, refuse_outside
from lars_path.paths.record import Estimates, Record, Wording
from lars_path.runtime.types import Floats, Indices

LARGEST = np.finfo(float).max  # A file holds an infinite lambda as this.


class NamedGroups(NamedTuple):
    """The names of a group lasso's groups, and the group of each column."""

    names: tuple[str, ...]
    membership: Indices


class Solved(NamedTuple):
    """The solutions at the lambdas of the grid, and then at any others."""

    lambdas: Floats
    columns: Indices  # Those of the used columns that any of them needs.
    coefs: Floats  # On those columns.
    intercepts: Floats
    df: Floats
    deviance: Floats
    misfits: Floats  # -2 log L
    baselines: Baseline | None  # Of a Cox model, with a row of hazards for each lambda.


@dataclass(frozen=True, eq=False, kw_only=True)
class SampledRecord(Record):
    """It looks solutions up, and never interpolates: between two of them the path bends."""

    solved: Solved
    grid_norms: Floats
    grid_sizes: Floats
    noise: float | None
    choices: dict[str, float]  # The lambda that each criterion picked on the whole path.
    groups: NamedGroups | None = None

    # What other records compute. The defaults only hide their properties.
    stop_reason: str | None = None
    null_deviance: float = np.nan
    sample_size: float = np.nan
    wording: Wording = Wording()  # noqa: RUF009

    @property
    def lambdas(self) -> Floats:
        """The grid."""
        return self.solved.lambdas[: len(self.grid_norms)]

    @property
    def df(self) -> Floats:
        """The degrees of freedom on the grid."""
        return self.solved.df[: len(self.grid_norms)]

    @property
    def deviance(self) -> Floats:
        """The deviance on the grid."""
        return self.solved.deviance[: len(self.grid_norms)]

    def solve(self, s: Floats, mode: str) -> Estimates:
        """Look the solutions up."""
        places, solved = self.locate(s, mode), self.solved
        coefs = np.zeros((len(s), *solved.coefs.shape[1:-1], len(self.used)))
        coefs[..., solved.columns] = solved.coefs[places]
        return Estimates(coefs, solved.intercepts[places])

    def describe(self, s: float, mode: str) -> Fit:
        """Look one solution up."""
        (k,), solved = self.locate(np.array([s]), mode), self.solved
        return Fit(s if mode == "lambda" else solved.lambdas[k], solved.df[k], solved.deviance[k])

    def model_record(self, s: float, mode: str) -> ModelRecord:
        """A Cox model also has its baseline hazard."""
        record, baselines = super().model_record(s, mode), self.solved.baselines
        if baselines is None:
            return record
        (logs,) = baselines.log_cumulative_hazard[self.locate(np.array([s]), mode)]
        return record._replace(baseline=baselines._replace(log_cumulative_hazard=logs))

    def locate(self, s: Floats, mode: str) -> Indices:
        """The stored solution for each query."""
        if mode == "step" and (s == s.round()).all():
            refuse_outside(s, len(self.lambdas) - 1, mode)
            return s.astype(np.intp)
        if mode != "lambda":
            _refuse("A fractional step" if mode == "step" else f"mode={mode!r}")
        stored, s = self.solved.lambdas, np.minimum(s, LARGEST)
        places = np.abs(s[:, None] - stored).argmin(axis=1)
        if (is_far := np.abs(s - stored[places]) > ROUNDING * stored[places]).any():
            lam, nearest = s[is_far][0], float(stored[places][is_far][0])
            _refuse(f"Lambda {lam:g}", f"Use a stored lambda, of which the nearest is {nearest!r}")
        return places

    def check(self, X: Any, y: Any) -> float:
        """Refuse, since the file does not hold the problem."""
        _refuse("check()", "Call it on the path that was fitted")

    def relaxed(self) -> Record:
        """Refuse, since a refit needs the data."""
        _refuse("relaxed()", "Save path.relaxed() itself")

    @property
    def events(self) -> tuple[Event, ...]:
        """Refuse, since they lie between the stored lambdas."""
        _refuse("Locating events", "See summary() for what changes from one lambda to the next")

    def changes(self) -> dict[int, str]:
        """How the active set differs from each grid point to the next."""
        events = support_events(self.supports(), self.lambdas, self.used_names())
        return {event.step: event.changes for event in events}

    def choose(self, criterion: str, sigma2: float | None) -> tuple[float, str]:
        """Look the choice up."""
        if sigma2 is None and str(criterion) in self.choices:
            return self.choices[criterion], "lambda"
        return super().choose(criterion, sigma2)

    def minimise(self, loss: Callable[[Floats, Floats], Floats]) -> tuple[float, str]:
        """Refuse, since the least may lie at a lambda that is not stored."""
        _refuse("A choice that was not stored", "Save the model that best() gives")

    def minus_two_log_likelihood(self, deviance: Floats) -> Floats:
        """Look it up by the deviance."""
        order, solved = np.argsort(self.solved.deviance), self.solved
        return np.interp(deviance, solved.deviance[order], solved.misfits[order])

    def final_norm(self) -> float:
        """Refuse, since the end of the path is not stored."""
        _refuse("xvar='fraction'", "Use xvar='norm'")

    def extent(self) -> str:
        """The number of stored solutions, and the range of the grid."""
        return f"stored at {len(self.solved.lambdas)} lambdas, {super().extent()}"

    def noise_variance(self) -> float | None:
        """The variance of a row of weight 1."""
        return self.noise

    def norms(self) -> Floats:
        """The penalty's norm on the grid."""
        return self.grid_norms

    def sizes(self) -> Floats:
        """The size of the model on the grid."""
        return self.grid_sizes


def _refuse(what: str, remedy: str = "Use a value of path.lambdas, or a whole step") -> NoReturn:
    raise ValueError(
        f"{what} needs the training data, which a saved path does not hold: this path is curved, "
        f"so its stored solutions do not determine the others. {remedy}, or fit again."
    )
