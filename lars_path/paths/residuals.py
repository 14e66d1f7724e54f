"""A model beside given responses: its residuals, and the share of the deviance it explains."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import xlogy

from lars_path.inputs.arrays import locate, show
from lars_path.inputs.vectors import read_vector, read_weights, require_length
from lars_path.losses.base import Family
from lars_path.losses.cox import Baseline, Cox, CoxLikelihood
from lars_path.losses.glm import Tweedie
from lars_path.losses.likelihood import Likelihood
from lars_path.losses.multinomial import MultinomialLikelihood
from lars_path.losses.reading import read_family, read_offset
from lars_path.losses.responses import read_labels, read_survival, refuse_rows
from lars_path.runtime.types import Floats, Indices


def likelihood_of(family: Family, y: Any, n_rows: int, weights: Any, strata: Any) -> Likelihood:
    """Bind a fit's loss to new rows, which unlike those of a fit may lack a class or any event."""
    loss, kind = family.loss, Likelihood
    values: np.ndarray
    if isinstance(loss, Cox):
        kind, values = CoxLikelihood, read_survival(y)
    elif family.n_outputs > 1:
        kind, values = MultinomialLikelihood, _codes(y, family.classes, "y", "class")
    elif family.name == "binomial":
        values = _shares(y, family.classes)
    elif isinstance(loss, Tweedie):
        values = read_vector(y, "y", None)
        is_outside = values <= 0 if loss.power == 2 else values < 0
        fault = f"a value outside the {loss.name} family"
        refuse_rows(is_outside, values, fault, "Drop such rows.")
    else:
        return read_family(loss, y, weights, None, strata, n_rows)[1]
    require_length(len(values), n_rows, "y")
    weights = np.ones(n_rows) if weights is None else read_weights(weights, n_rows)
    codes = read_strata(family, strata, n_rows)
    return kind(replace(family, has_offset=False), values, weights, None, codes)


def read_strata(family: Family, strata: Any, n_rows: int) -> Indices | None:
    """Code the strata of new rows as those of the fit were. One label serves all the rows."""
    if family.strata is None:
        if strata is not None:
            raise ValueError("The fit had no strata. Leave strata= out.")
        return None
    if strata is None:
        raise ValueError(
            "The fit had strata, each with its own baseline hazard. Pass strata= with one of "
            f"{show(list(family.strata))} for each row of X."
        )
    labels = [strata] * n_rows if np.isscalar(strata) else strata
    codes = _codes(labels, family.strata, "strata", "stratum")
    require_length(len(codes), n_rows, "strata")
    return codes


def residuals(likelihood: Likelihood, eta: Floats, kind: str) -> Floats:
    """Return y less its mean, or with that sign the square root of each row's deviance."""
    family, y = likelihood.family, likelihood.y
    observed = np.eye(family.n_outputs)[y] if family.n_outputs > 1 else y
    if np.shape(observed) != eta.shape:
        raise ValueError(f"The y of {family.name} is not one number a row, so it has no residuals.")
    differences = observed - family.mean(eta)
    if kind == "response":
        return differences
    sizes = np.sqrt(likelihood.row_deviances(eta.T.reshape(1, -1))[0])
    return sizes if family.n_outputs > 1 else np.sign(differences) * sizes


def cox_residuals(likelihood: Likelihood, baseline: Baseline, eta: Floats, kind: str) -> Floats:
    """Return each row's event less the hazard that it lived through, or the deviance residual."""
    at_start, at_stop = baseline.hazard(eta, likelihood.y[:, :2], likelihood.strata).T
    event, expected = likelihood.y[:, 2], at_stop - at_start
    martingale = event - expected
    if kind == "response":
        return martingale
    return np.sign(martingale) * np.sqrt(np.maximum(-2 * (martingale + xlogy(event, expected)), 0))


def deviances(likelihood: Likelihood, eta: Floats, offset: Any) -> tuple[float, float]:
    """Return the deviance at eta, and that of the best intercept beside the offset."""
    family, y, weights = likelihood.family, likelihood.y, likelihood.weights
    if offset is not None:
        offset = read_offset(offset, len(eta), family.n_outputs).T.flatten()
    if likelihood.is_degenerate:
        raise ValueError(
            "y has only one class, or no event or count, so there is no deviance to explain. "
            "Pass more rows."
        )
    null = type(likelihood)(family, y, weights, offset, likelihood.strata)
    return float(likelihood.deviance(eta.T.reshape(1, -1))[0]), null.null_deviance(True)


def _shares(y: Any, classes: Any) -> Floats:
    """Read two labels, or proportions if the classes are 0 and 1."""
    codes, labels = read_labels(y, "y")
    if classes == (0, 1) and all(isinstance(label, float) and 0 <= label <= 1 for label in labels):
        return np.array(labels)[codes]
    return _codes(y, classes, "y", "class").astype(float)


def _codes(values: Any, known: tuple[Hashable, ...] | None, name: str, what: str) -> Indices:
    """Number labels by their place among those of the fit."""
    codes, labels = read_labels(values, name)
    code_of = {label: code for code, label in enumerate(known or ())}
    recoded = np.array([code_of.get(label, -1) for label in labels], np.intp)[codes]
    if recoded.min() < 0:
        row = int(recoded.argmin())
        raise ValueError(
            f"{name} has the {what} {show(labels[codes[row]])} in {locate(row, None)}, which the "
            f"fit did not have. Use one of {show(list(code_of))}."
        )
    return recoded
