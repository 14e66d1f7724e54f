"""The symmetric multinomial loss, in which every class has its own linear predictor."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from lars_path.losses.base import Loss
from lars_path.losses.exponential import exp
from lars_path.losses.glm import require_two_classes
from lars_path.losses.likelihood import CERTAIN, Curvature, Likelihood, quietly
from lars_path.losses.responses import read_labels, refuse_rows
from lars_path.runtime.types import Floats, Indices


class Multinomial(Loss):
    """``log(sum(exp(eta))) - eta[y]``, for a y of codes and an eta of shape (..., classes, n)."""

    name = "multinomial"
    broadcasts = True
    separation = "the classes are separable"

    def value(self, y: Indices, eta: Floats) -> Floats:
        """Return minus the log of the probability of each row's own class."""
        top, own = eta.max(axis=-2), (..., y, np.arange(len(y)))
        odds = exp(eta - top[..., None, :])
        gap, odds[own] = top - eta[own], 0.0
        return gap + np.log1p(np.expm1(-gap) + odds.sum(axis=-2))

    def gradient(self, y: Indices, eta: Floats) -> Floats:
        """Return the probabilities minus the indicators of y."""
        result, own = _probabilities(eta), (..., y, np.arange(len(y)))
        result[own] = 0.0
        result[own] = -result.sum(axis=-2)  # p - 1 would lose its digits as p nears 1.
        return result

    def hessian(self, y: Indices, eta: Floats) -> Floats:
        """Return the probabilities p, since each row's Hessian is ``diag(p) - p p'``."""
        return _probabilities(eta)

    def mean(self, eta: Floats) -> Floats:
        """Return the probabilities. Here the classes are the last axis, as in predictions."""
        return softmax(eta, axis=-1)

    def read(self, y: Any, weights: Floats | None) -> tuple[Indices, tuple[Hashable, ...]]:
        """Read labels, of which there are at least two."""
        codes, labels = read_labels(y, "y", weights)
        require_two_classes(labels)
        if len(labels) > max(2, len(codes) / 2):
            is_fraction = np.array([isinstance(x, float) and not x.is_integer() for x in labels])
            remedy = "The multinomial family takes labels. For measurements use another family."
            refuse_rows(is_fraction[codes], np.array(labels)[codes], "a measurement", remedy)
        return codes, labels

    def saturated(self, y: Indices, n_rows: int) -> Floats:
        """Return zeros."""
        return np.zeros(n_rows)


def _probabilities(eta: Floats) -> Floats:
    odds = exp(eta - eta.max(axis=-2, keepdims=True))
    odds *= 1 / odds.sum(axis=-2, keepdims=True)
    return odds


@dataclass(frozen=True, kw_only=True)
class ClassCurvature(Curvature):
    """A Hessian that couples the classes of each row, and no two rows."""

    probabilities: Floats
    weights: Floats

    def block(self, a: int, b: int) -> Floats:
        """Return each row's second derivative in the etas of classes a and b."""
        if a == b:
            return self.diagonal.reshape(self.probabilities.shape)[a]
        return -self.weights * self.probabilities[a] * self.probabilities[b]


class MultinomialLikelihood(Likelihood):
    """The multinomial loss of some rows.

    A class that new weights have emptied is left out of the loss, which is the limit as its
    intercept falls. Its gradient and curvature are zero, so it stays where `start` puts it.
    """

    @quietly
    def gradient(self, eta: Floats) -> Floats:
        """Return the gradient at each point, as a new array."""
        return self._weigh(self.loss.gradient(self.y, self._by_class(eta))).reshape(eta.shape)

    @quietly
    def hessian(self, eta: Floats) -> ClassCurvature:
        """Return the Hessian at the one point of a 1-D eta."""
        p = self.loss.hessian(self.y, self._by_class(eta))
        weighted, likeliest = p * self.weights, (p.argmax(axis=0), np.arange(self.n_rows))
        others, rest = 1 - p, p.copy()
        rest[likeliest] = 0.0
        others[likeliest] = rest.sum(axis=0)

        def product(vectors: Floats) -> Floats:
            split = vectors.reshape(len(vectors), *p.shape)
            means = np.einsum("mcn,cn->mn", split, p)
            return (weighted * (split - means[:, None])).reshape(vectors.shape)

        diagonal = (weighted * others).ravel()
        return ClassCurvature(diagonal, product, probabilities=p, weights=self.weights)

    @property
    def is_degenerate(self) -> bool:
        """Whether only one class has weight."""
        return int(np.count_nonzero(self._counts)) < 2

    @quietly
    def start(self) -> Floats:
        """Return the centred logs of the classes' weights, or with an offset, scale from there."""
        logs = np.log(self._counts)
        logs[self._counts == 0] = logs.max() - CERTAIN
        if self.offset is not None:
            logs -= np.average(self.offset.reshape(len(logs), -1), axis=1, weights=self.weights)
            for _ in range(500):  # Iterative scaling, until each class expects what it has.
                excess = self.gradient(logs.repeat(self.n_rows)[None]).reshape(len(logs), -1)
                steps = np.nan_to_num(np.log1p(excess.sum(axis=1) / self._counts), neginf=-CERTAIN)
                logs -= steps
                if np.abs(steps).max() < 1e-13:
                    break
        return logs - logs.mean()

    @cached_property
    def _counts(self) -> Floats:
        return np.bincount(self.y, self.weights, self.n_outputs).astype(float)

    @cached_property
    def _orderings(self) -> tuple[Indices, Indices]:
        """Each row's own class must keep up with every other."""
        is_other = np.arange(self.n_outputs)[:, None] != self.y
        classes, rows = np.nonzero(is_other & (self.weights > 0) & (self._counts > 0)[:, None])
        return self.y[rows] * self.n_rows + rows, classes * self.n_rows + rows

    def _total(self, eta: Floats) -> Floats:
        return self._weigh(self.loss.value(self.y, self._by_class(eta))).sum(axis=-1)

    def _row_values(self, eta: Floats) -> Floats:
        return self.loss.value(self.y, self._with_offset(eta).reshape(len(eta), -1, self.n_rows))

    def _by_class(self, eta: Floats) -> Floats:
        eta = self._with_offset(eta).reshape(*eta.shape[:-1], self.n_outputs, self.n_rows)
        return eta if self._counts.all() else np.where(self._counts[:, None] > 0, eta, -np.inf)
