"""The cases of reference/families.json as arguments, and a plain Newton's method to fit them."""

import json
from pathlib import Path

import numpy as np

from lars_path.losses.cox import Cox

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/families.json").read_text())
DATA = {name: np.array(values) for name, values in REFERENCE["data"].items()}


def arguments(case):
    """The family, y, weights, offset and strata of a case from glmnet, glm or coxph."""
    response, options = case["response"], case["options"]
    is_glm = "deviance" in case
    weights = DATA["weights" if is_glm else "fractional_weights"] if options else None
    offset = DATA["offsets" if response == "multinomial" else "offset"] if options else None
    family, y, strata = response, DATA.get(response), None
    if response == "proportions":
        family, y, weights = "binomial", DATA["successes"] / DATA["trials"], DATA["trials"]
    if response.startswith("cox"):
        family = Cox(case.get("ties") or case["variant"])
        y = np.column_stack([DATA[name] for name in ("start", "stop", "event")])
        y = y[:, 1:] if response == "cox" else y
        strata = DATA["strata"] if response == "cox_strata" else None
    return {"family": family, "y": y, "weights": weights, "offset": offset, "strata": strata}


def label(case):
    return "-".join(str(v) for v in list(case.values())[:4] if isinstance(v, str | int | float))


def newton(likelihood, Z, steps=30):
    """Coefficients, class by class, after damped Newton steps from zero."""
    A = np.kron(np.eye(likelihood.n_outputs), Z)
    coef = np.zeros(A.shape[1])
    for _ in range(steps):
        eta = A @ coef
        hessian = likelihood.hessian(eta).apply(A.T) @ A
        step = np.linalg.lstsq(hessian, -likelihood.gradient(eta[None])[0] @ A, rcond=1e-13)[0]
        tries = coef + 0.5 ** np.arange(30)[:, None] * step
        values, now = likelihood.value(tries @ A.T), likelihood.value(eta[None])[0]
        coef = tries[np.argmax(values <= now + 1e-12 * (1 + abs(now)))]
    return coef
