"""The interface of a loss, and what a fit remembers of one."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lars_path.inputs.vectors import read_vector
from lars_path.losses.responses import read_anything
from lars_path.runtime.types import Floats, Mask


class Loss(ABC):
    """A smooth convex loss of the linear predictor, to pass as ``family=``.

    Write `value`, `gradient` and `hessian` in plain NumPy, with one number for each row. The
    library applies the weights and the offset. A loss that couples the rows returns its total as
    its value, and a matrix or a `LinearOperator` as its Hessian. All else is optional.

    Attributes
    ----------
    effect : str or None
        What ``exp(coef)`` is called, such as "odds ratio".
    has_intercept : bool
        False if adding a constant to eta changes nothing.
    broadcasts : bool
        True if `value` and `gradient` also take several etas, as the rows of a matrix.
    n_dispersions : int
        The parameters that `minus_two_log_likelihood` estimates, which AIC and BIC count.
    separation : str
        What to say of data on which the loss falls for ever.

    Examples
    --------
    >>> class LogCosh(Loss):
    ...     def value(self, y, eta):
    ...         return np.logaddexp(eta - y, y - eta)
    ...     def gradient(self, y, eta):
    ...         return np.tanh(eta - y)
    ...     def hessian(self, y, eta):
    ...         return 1 - np.tanh(eta - y) ** 2
    >>> LogCosh().name
    'LogCosh'
    """

    effect: str | None = None
    has_intercept = True
    broadcasts = False
    n_dispersions = 0
    separation = "the loss keeps falling as the coefficients grow"

    @abstractmethod
    def value(self, y: Any, eta: Floats) -> Any:
        """Return each row's negative log-likelihood, up to a term without eta."""

    @abstractmethod
    def gradient(self, y: Any, eta: Floats) -> Floats:
        """Return the derivative of the value in each row's eta."""

    @abstractmethod
    def hessian(self, y: Any, eta: Floats) -> Any:
        """Return the second derivative of the value in each row's eta."""

    @property
    def name(self) -> str:
        """What summaries call the loss."""
        return type(self).__name__

    def mean(self, eta: Floats) -> Floats:
        """Return the prediction for eta: the inverse of the link."""
        return eta

    def read(self, y: Any, weights: Floats | None) -> tuple[Any, tuple[Hashable, ...] | None]:
        """Check y, and return it as the other methods take it, with its classes if it has any.

        By default a column or table of numbers becomes a float array, and the rest is untouched.
        """
        return read_anything(y), None

    def check_offset(self, offset: Floats) -> None:  # noqa: B027
        """Raise a ValueError if the loss cannot be computed at this offset."""

    def start(self, y: Any, weights: Floats, offset: Floats | None) -> float | None:
        """Return the best intercept, which may be infinite, or None to have it searched for."""
        return None

    def saturated(self, y: Any, n_rows: int) -> Floats:
        """Return the least value of each row, from which the deviance is measured."""
        low, high = np.full(n_rows, -40.0), np.full(n_rows, 40.0)
        for _ in range(60):  # Bisect in asinh(eta), turning back from overflow and from flats.
            middle = (low + high) / 2
            slope = self.gradient(y, np.sinh(middle))
            rises = np.where(np.abs(slope) > 0, slope, middle) > 0
            low, high = np.where(rises, low, middle), np.where(rises, middle, high)
        return np.fmin(self.value(y, np.sinh(low)), self.value(y, np.sinh(high)))

    def minus_two_log_likelihood(self, y: Any, weights: Floats, deviance: Floats) -> Floats | None:
        """Return what AIC and BIC begin with, or None if that is twice the total value."""
        return None

    def falls_for_ever(self, y: Any, n_rows: int, sign: float) -> Mask:
        """Tell the rows whose value has no minimum, but falls as eta goes to ``sign * inf``."""
        near, far, farthest = (
            sign * self.gradient(y, np.full(n_rows, sign * eta)) for eta in (5.0, 500.0, 1e150)
        )
        return (near < 0) & ~(far > 0) & ~(farthest > 0)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


@dataclass(frozen=True)
class Family:
    """What a fit remembers of its loss and response. It holds no rows.

    Attributes
    ----------
    loss : Loss
    classes : tuple or None
        The user's labels, in the order of the model. A binomial's event is the second.
    n_outputs : int
        The linear predictors of a row: one, or one for each class of a multinomial.
    has_offset : bool
    strata : tuple or None
        The labels of a Cox model's strata.
    """

    loss: Loss
    classes: tuple[Hashable, ...] | None = None
    n_outputs: int = 1
    has_offset: bool = False
    strata: tuple[Hashable, ...] | None = None

    @property
    def name(self) -> str:
        """The loss's name, such as "binomial"."""
        return self.loss.name

    @property
    def has_intercept(self) -> bool:
        """Whether the loss can tell an intercept."""
        return self.loss.has_intercept

    @property
    def is_gaussian(self) -> bool:
        """Whether the loss is the half squared error, which has engines of its own."""
        return type(self.loss) is Gaussian

    def mean(self, eta: Floats) -> Floats:
        """Return the mean for eta, offset included. A multinomial's classes are the last axis."""
        with np.errstate(over="ignore"):
            return self.loss.mean(eta)

    def classify(self, eta: Floats) -> np.ndarray:
        """Return the likeliest class for eta, as the user labelled it."""
        if self.classes is None:
            raise ValueError(f"The {self.name} family has no classes. Use kind='response'.")
        is_plain = len(set(map(type, self.classes))) == 1 and np.isscalar(self.classes[0])
        labels = np.array(self.classes) if is_plain else np.fromiter(self.classes, object)
        return labels[eta.argmax(axis=-1) if self.n_outputs > 1 else (eta > 0).astype(np.intp)]


class Gaussian(Loss):
    """Half the squared error."""

    name = "gaussian"
    broadcasts = True
    n_dispersions = 1

    def value(self, y: Floats, eta: Floats) -> Floats:
        """Return ``(y - eta)**2 / 2``."""
        return 0.5 * (eta - y) ** 2

    def gradient(self, y: Floats, eta: Floats) -> Floats:
        """Return minus the residual."""
        return eta - y

    def hessian(self, y: Floats, eta: Floats) -> Floats:
        """Return ones."""
        return np.ones_like(eta)

    def read(self, y: Any, weights: Floats | None) -> tuple[Floats, None]:
        """Read one finite number a row."""
        return read_vector(y, "y", None).copy(), None

    def saturated(self, y: Floats, n_rows: int) -> Floats:
        """Return zeros."""
        return np.zeros(n_rows)

    def minus_two_log_likelihood(self, y: Floats, weights: Floats, deviance: Floats) -> Floats:
        """Profile the variance out."""
        return weights.sum() * (np.log(2 * np.pi * deviance / weights.sum()) + 1)
