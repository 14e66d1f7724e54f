"""Cox's partial likelihood, with ties, strata, and start and stop times."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator
from scipy.special import xlogy

from lars_path.inputs.arrays import show
from lars_path.inputs.vectors import require_length
from lars_path.losses.base import Family, Loss
from lars_path.losses.exponential import exp
from lars_path.losses.likelihood import Curvature, Likelihood, quietly
from lars_path.losses.responses import read_survival
from lars_path.losses.risk_sets import RiskSets
from lars_path.runtime.types import Floats, Indices

_MODERATE = 200.0  # Up to this size of eta, no sum or ratio of risks can overflow.


@dataclass(frozen=True)
class Cox(Loss):
    """Minus the log partial likelihood of the proportional hazards model.

    y has the columns (time, event), or (start, stop, event) for rows that are at risk after
    `start` and up to `stop`. The model has no intercept.

    Parameters
    ----------
    ties : {"efron", "breslow"}
        How to count events at the same time.
    """

    ties: str = "efron"

    name = "cox"
    effect = "hazard ratio"
    has_intercept = False
    separation = (
        "the partial likelihood is monotone (the columns can rank every event first among "
        "the rows at risk)"
    )

    def __post_init__(self) -> None:
        if self.ties not in ("efron", "breslow"):
            raise ValueError(f"ties is {show(self.ties)}. Use 'efron' or 'breslow'.")

    def value(self, y: Any, eta: Floats) -> float:
        """Return the total, since the rows are coupled."""
        return self._bind(y).value(eta[None])[0]

    def gradient(self, y: Any, eta: Floats) -> Floats:
        """Return minus the martingale residuals."""
        return self._bind(y).gradient(eta[None])[0]

    def hessian(self, y: Any, eta: Floats) -> LinearOperator:
        """Return the Hessian as an operator."""
        curvature = self._bind(y).hessian(eta)
        return LinearOperator((len(eta),) * 2, lambda v: curvature.apply(v.reshape(1, -1))[0])

    def _bind(self, y: Floats) -> CoxLikelihood:
        return CoxLikelihood(Family(self), y, np.ones(len(y)))

    def mean(self, eta: Floats) -> Floats:
        """Return the relative risk."""
        return np.exp(eta)

    def read(self, y: Any, weights: Floats | None) -> tuple[Floats, None]:
        """Return the columns (start, stop, event), with at least one event."""
        y = read_survival(y)
        require_length(len(y), None if weights is None else len(weights), "y")
        if not (y if weights is None else y[weights > 0])[:, 2].any():
            raise ValueError(
                "y has no events: every row that has weight is censored. Include rows with an "
                "event, and mark them by 1 or True in the last column."
            )
        return y, None


class Baseline(NamedTuple):
    """The cumulative hazard where eta is 0: a step at each event time, by stratum and time."""

    strata: Indices
    times: Floats
    log_cumulative_hazard: Floats

    @quietly
    def hazard(self, eta: Floats, times: Floats, strata: Indices | None = None) -> Floats:
        """Return the cumulative hazard for eta with offset, at times of shape (k,) or (rows, k)."""
        strata = np.zeros(len(eta), np.intp) if strata is None else strata
        logs = np.empty((len(eta), times.shape[-1]))
        for stratum in np.unique(strata):
            rows, own = strata == stratum, self.strata == stratum
            steps = np.r_[-np.inf, self.log_cumulative_hazard[own]]
            asked = times if times.ndim == 1 else times[rows]
            logs[rows] = steps[np.searchsorted(self.times[own], asked, side="right")]
        return np.exp(logs + eta[:, None])


class _Risks(NamedTuple):
    """``w * exp(eta)`` of each row and its sum over each denominator, each in units of its own."""

    rows: Floats
    sums: Floats
    log_units: Any  # Those of the sums.
    factors: Floats  # Those of the edges, which convert between the units.


class CoxLikelihood(Likelihood):
    """``sum(mean tied weight * log(denominator)) - sum(w * eta)``, both over the events."""

    loss: Cox

    @quietly
    def gradient(self, eta: Floats) -> Floats:
        """Return each row's expected events minus its observed ones."""
        gradient = np.concatenate([self._expected(risks) for risks in self._risks(eta)])
        gradient -= self._observed
        return gradient

    @quietly
    def hessian(self, eta: Floats) -> Curvature:
        """Return the sum over the events of the covariance matrices of their risk sets."""
        (risks,), sets = self._risks(eta[None]), self._sets
        expected = self._expected(risks)[0]

        def product(vectors: Floats) -> Floats:
            means = sets.sums(vectors * risks.rows, risks.factors) / risks.sums
            spread = sets.spread(means * (sets.weights / risks.sums), risks.factors)
            return expected * vectors - risks.rows * spread

        def deficit(vectors: Floats) -> Floats:
            sums = sets.sums(vectors * risks.rows, risks.factors)
            return np.multiply(sums, np.sqrt(sets.weights) / risks.sums, out=sums)

        return Curvature(expected, product, deficit)

    @quietly
    def row_deviances(self, eta: Floats) -> Floats:
        """Return the squared deviance residuals, or 0 for a row of no weight.

        They do not sum to the deviance, which belongs to no single row.
        """
        expected = (self.gradient(eta) + self._observed) / self.weights
        deviances = 2 * (expected - self.y[:, 2] - xlogy(self.y[:, 2], expected))
        return np.where(self.weights > 0, np.maximum(deviances, 0.0), 0.0)

    @quietly
    def baseline(self, eta: Floats) -> Baseline:
        """Return Breslow's estimate at a 1-D eta, or Efron's for his ties, as R's survfit does."""
        (risks,), sets = self._risks(eta[None]), self._sets
        steps = np.log(sets.weights / risks.sums[0]) - risks.log_units
        strata = self._strata[sets.events]
        parts = np.split(steps, np.flatnonzero(np.diff(strata)) + 1)
        logs = np.concatenate([np.logaddexp.accumulate(part) for part in parts])
        last = np.flatnonzero(np.diff(sets.tie, append=-1))
        return Baseline(strata[last], self.y[sets.events[last], 1], logs[last])

    @property
    def n_observations(self) -> float:
        """The number of events, which is the n of BIC (Volinsky and Raftery 2000)."""
        return float(self._observed.sum())

    @property
    def is_degenerate(self) -> bool:
        """Whether no event has weight."""
        return not self._observed.any()

    def start(self) -> Floats:
        """Return zero, since no intercept changes the loss."""
        return np.zeros(1)

    def orderings(self, direction: Floats) -> tuple[Indices, Indices]:
        """Pair each event with the row at risk that is highest along the direction."""
        order, sets = np.argsort(direction), self._sets
        highest = sets.maxima(np.argsort(order).astype(float))[sets.denominators]
        return sets.events, order[highest.astype(np.intp)]

    def ordering_total(self) -> Floats:
        """Return minus a gradient, in which each event is paired with all the rows at risk."""
        plain = CoxLikelihood(self.family, self.y, np.sign(self.weights), None, self.strata)
        return -plain.gradient(np.zeros((1, self.n_rows)))[0]

    @cached_property
    def _strata(self) -> Indices:
        return np.zeros(self.n_rows, np.intp) if self.strata is None else self.strata

    @cached_property
    def _sets(self) -> RiskSets:
        return RiskSets(self.y, self.weights, self._strata, self.loss.ties == "efron")

    @cached_property
    def _observed(self) -> Floats:
        return self.weights * self.y[:, 2]

    @cached_property
    def _saturated_total(self) -> float:
        """The limit in which the events of each time share all the risk."""
        sets = self._sets
        tied = np.bincount(sets.tie, sets.weights)[sets.tie]
        return float(np.sum(sets.weights * np.log(tied * sets.shares)))

    def _total(self, eta: Floats) -> Floats:
        sets = self._sets
        logs = np.concatenate([np.log(r.sums) + r.log_units for r in self._risks(eta)])
        own = self._with_offset(eta)[:, sets.events]
        return np.sum(sets.weights * logs - self.weights[sets.events] * own, axis=1)

    def _risks(self, eta: Floats) -> list[_Risks]:
        """Return the risks of all points at once, or if eta is extreme of each in its own units."""
        eta, sets = self._with_offset(eta), self._sets
        if self._dropped.size:
            eta = np.where(self.weights > 0, eta, 0.0)
        if eta.min() > -_MODERATE and eta.max() < _MODERATE:
            rows = self._weigh(exp(eta))
            return [_Risks(rows, sets.sums(rows, sets.factors), 0.0, sets.factors)]
        risks, rows = [], self.weights[None]
        for point in eta:
            units = sets.maxima(point)  # Each node is measured against its largest row.
            ratios = np.exp(units[sets.sources] - units[sets.targets])
            factors = sets.factors * np.nan_to_num(ratios)
            risks.append(_Risks(rows, sets.sums(rows, factors), units[sets.denominators], factors))
        return risks

    def _expected(self, risks: _Risks) -> Floats:
        spread = self._sets.spread(self._sets.weights / risks.sums, risks.factors)
        return np.multiply(risks.rows, spread, order="C")
