"""`score=`: how predictions are compared with the outcomes that a fold held out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from inspect import signature
from typing import Any, NamedTuple

import numpy as np

from lars_path.inputs.arrays import show
from lars_path.losses.base import Gaussian
from lars_path.losses.cox import Cox, CoxLikelihood
from lars_path.losses.glm import Binomial, Tweedie
from lars_path.losses.likelihood import Likelihood
from lars_path.losses.multinomial import Multinomial
from lars_path.runtime.types import Floats, Indices
from lars_path.selection.concordance import concordance
from lars_path.selection.splits import Split

# The linear predictors of some rows, without any offset: (rows, places), then any classes.
Etas = Callable[[Indices], Floats]


@dataclass(frozen=True)
class Outcomes:
    """The outcomes of all the rows, and a split of them."""

    whole: Likelihood
    split: Split

    @property
    def y(self) -> Any:
        """The held-out y."""
        return self.whole.y[self.split.test]

    @property
    def weights(self) -> Floats:
        """The held-out weights."""
        return self.whole.weights[self.split.test]

    @cached_property
    def training(self) -> Likelihood:
        """The likelihood of the training rows."""
        return self.whole.reweighted(self.split.training_weights(self.whole.weights))

    @cached_property
    def risk_sets(self) -> tuple[Likelihood, Likelihood]:
        """Breslow's partial likelihood of the training rows, without and with those held out."""
        whole, weights = self.whole, self.training.weights.copy()
        family = replace(whole.family, loss=Cox("breslow"))
        training = CoxLikelihood(family, whole.y, self.training.weights, whole.offset, whole.strata)
        weights[self.split.test] = self.weights
        return training, training.reweighted(weights)

    def less_offset(self) -> Floats:
        """The held-out Gaussian y, less any offset."""
        offset = self.whole.offset
        return self.y if offset is None else self.y - offset[self.split.test]

    def links(self, etas: Etas) -> Floats:
        """The held-out linear predictors, with their offset."""
        return add_offset(etas(self.split.test), self.whole, self.split.test)

    def means(self, etas: Etas) -> Floats:
        """The held-out predictions."""
        return self.whole.family.mean(self.links(etas))


class Score(NamedTuple):
    """`measure` gives a value at each place: for each held-out row, or one for them all."""

    name: str
    label: str
    measure: Callable[[Outcomes, Etas], Floats] | None = None  # None for the squared error.
    sign: float = 1.0  # It makes the score an error, of which less is better.

    @property
    def is_squared_error(self) -> bool:
        """Whether it is quadratic in the coefficients, which the short cuts rely on."""
        return self.measure is None

    @property
    def is_deviance(self) -> bool:
        """Whether it is the loss that the fit itself minimises."""
        return self.measure in (None, _deviance, _grouped)


SQUARED_ERROR = Score("error", "mean squared error")
NAMES = ("deviance", "mae", "error", "auc", "concordance")


def read_score(score: Any, maximize: bool | None, likelihood: Likelihood | None) -> Score:
    """Check that a score suits the family. Moments have no `likelihood`."""
    if score == "deviance" and (likelihood is None or likelihood.family.is_gaussian):
        return SQUARED_ERROR
    if likelihood is None:
        raise TypeError("Moments give only the squared error. For score=, pass the rows.")
    family = likelihood.family
    has_numbers = isinstance(likelihood.y, np.ndarray)
    if callable(score) and has_numbers:
        return _users_score(score, maximize, likelihood)
    is_cox, is_vector = family.name == "cox", has_numbers and likelihood.y.ndim == 1
    suitable = {"deviance": Score("deviance", "deviance", _grouped if is_cox else _deviance)}
    if is_vector:
        suitable["mae"] = Score("mae", "mean absolute error", _absolute_error)
    if family.classes:
        suitable["error"] = Score("error", "misclassification rate", _misclassification)
    if family.name == "binomial":
        suitable["auc"] = Score("auc", "area under the ROC curve", _concordance, -1.0)
    if is_cox or (is_vector and family.n_outputs == 1):
        suitable["concordance"] = Score("concordance", "concordance", _concordance, -1.0)
    if score not in suitable:
        raise ValueError(
            f"score={show(score)} does not apply to the {family.name} family with this y. "
            f"Use one of {list(suitable)}."
        )
    return suitable[score]


def add_offset(eta: Floats, likelihood: Likelihood, rows: Indices) -> Floats:
    """Complete the linear predictors of some rows, of shape (rows, places), then any classes."""
    if likelihood.offset is None:
        return eta
    offset = likelihood.offset.reshape(likelihood.n_outputs, -1).T[rows]
    return eta + (offset if eta.ndim == 2 else offset[:, None])


def _as_points(eta: Floats) -> Floats:
    """Lay linear predictors out as a `Likelihood` takes them."""
    return np.ascontiguousarray(np.moveaxis(eta, 0, -1)).reshape(eta.shape[1], -1)


def _deviance(outcomes: Outcomes, etas: Etas) -> Floats:
    """An outcome that the training rows rule out has an infinite deviance whatever the penalty.

    It says nothing about which model is best, and so is not scored.
    """
    whole, rows, training = outcomes.whole, outcomes.split.test, outcomes.training
    if isinstance(whole.loss, Binomial | Multinomial | Tweedie | Gaussian):
        deviances = whole[rows].row_deviances(_as_points(etas(rows))).T
    else:  # A user's loss may keep data of its own for every row.
        deviances = whole.row_deviances(_as_points(etas(np.arange(len(whole))))).T[rows]
    if training.is_degenerate:
        deviances[:] = np.nan
    elif whole.n_outputs > 1:
        deviances[~np.isin(outcomes.y, whole.y[training.weights > 0])] = np.nan
    return deviances


def _grouped(outcomes: Outcomes, etas: Etas) -> Floats:
    """What the held-out rows add to Cox's deviance (Verweij and van Houwelingen 1993).

    Their own risk sets would be too small to go by. As in cv.glmnet, ties are scored in
    Breslow's way, whichever way they were fitted.
    """
    points = _as_points(etas(np.arange(len(outcomes.whole))))
    if outcomes.training.is_degenerate:
        return np.full(len(points), np.nan)
    training, both = outcomes.risk_sets
    return (both.deviance(points) - training.deviance(points)) / outcomes.weights.sum()


def _absolute_error(outcomes: Outcomes, etas: Etas) -> Floats:
    y, means = outcomes.y, outcomes.means(etas)
    if means.ndim == 2:
        return np.abs(y[:, None] - means)
    return 2 * (1 - means[np.arange(len(y)), :, y])  # The other classes hold what its own lacks.


def _misclassification(outcomes: Outcomes, etas: Etas) -> Floats:
    y, eta = outcomes.y[:, None], outcomes.links(etas)
    return np.where(eta > 0, 1 - y, y) if eta.ndim == 2 else (eta.argmax(axis=2) != y) * 1.0


def _concordance(outcomes: Outcomes, etas: Etas) -> Floats:
    """Outside survival data, a larger y counts as an earlier event."""
    whole, y, weights, eta = outcomes.whole, outcomes.y, outcomes.weights, outcomes.links(etas)
    if whole.weights_are_trials:
        weights, eta = np.append(weights * y, weights * (1 - y)), np.vstack([eta, eta])
        y = np.repeat([1.0, 0.0], len(y))
    if y.ndim == 1:
        y = np.column_stack([np.full(len(y), -np.inf), -y, np.ones(len(y))])
    strata = np.zeros(len(y), int) if whole.strata is None else whole.strata[outcomes.split.test]
    return concordance(y[:, 0], y[:, 1], y[:, 2] > 0, strata, eta, weights)


def _users_score(function: Any, maximize: bool | None, likelihood: Likelihood) -> Score:
    name = getattr(function, "__name__", "")
    name = name if name.isidentifier() else "score"
    measure = partial(_call, function)
    maximize = _rewards_a_better_fit(measure, likelihood) if maximize is None else maximize
    return Score(name, name, measure, -1.0 if maximize else 1.0)


def _call(function: Any, outcomes: Outcomes, etas: Etas) -> Floats:
    y, means, weights = outcomes.y, outcomes.means(etas), outcomes.weights
    if outcomes.whole.family.name == "cox" and np.isinf(y[:, 0]).all():
        y = y[:, 1:]
    is_weighted = np.ptp(outcomes.whole.weights[outcomes.whole.weights > 0]) > 0
    weighs = is_weighted and "sample_weight" in signature(function).parameters
    options = {"sample_weight": weights} if weighs else {}
    try:
        results = [function(y.copy(), mean, **options) for mean in np.moveaxis(means, 1, 0)]
    except (TypeError, ValueError) as error:
        error.add_note(
            "A score is called as score(y, means), and a classifier's means are probabilities. "
            "Pass such a function, as sklearn.metrics.log_loss is, or a name such as 'error'."
        )
        raise
    values = np.array(results)
    if values.dtype.kind not in "biuf" or values.shape[1:] not in ((), (len(y),)):
        raise TypeError(
            f"score returned {show(values[0])} for {len(y)} rows. "
            "Return one number, or one for each row."
        )
    if is_weighted and not weighs and values.ndim == 1:
        raise TypeError(
            "The rows have weights, which score cannot take. Give it an argument sample_weight, "
            "or return one number for each row."
        )
    return values.T.astype(float)


def _rewards_a_better_fit(measure: Any, likelihood: Likelihood) -> bool:
    """Find a function's direction: move the null model's predictions toward y, and away from it."""
    rows, family = np.flatnonzero(likelihood.weights), likelihood.family
    null = likelihood.start().repeat(len(likelihood))
    weights = np.where(likelihood.weights > 0, likelihood.weights, 1.0)
    gradient = likelihood.gradient(null[None])[0] / np.tile(weights, family.n_outputs)
    if family.classes:  # Far enough to change the class.
        gradient = np.sign(gradient) * (np.abs(null).max() + 1)
    elif not family.is_gaussian:
        gradient /= 2 * np.abs(gradient).max() or 1.0
    points = np.stack([null - gradient, null + gradient]).reshape(2, family.n_outputs, -1)
    eta = np.moveaxis(points if family.n_outputs > 1 else points[:, 0], -1, 0)
    values = measure(Outcomes(likelihood, Split(rows)), eta.__getitem__)
    toward, away = values.reshape(-1, 2).mean(axis=0)
    if not (toward < away or toward > away):
        raise ValueError(
            f"score gives {toward:g} for good predictions and {away:g} for bad ones, which does "
            "not tell its direction. Pass maximize=True or maximize=False."
        )
    return bool(toward > away)
