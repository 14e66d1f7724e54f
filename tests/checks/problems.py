"""Small problems of every family and penalty, drawn value by value so that failures shrink."""

from dataclasses import dataclass, replace

import numpy as np
from hypothesis import assume, reject
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import lars_path as lp

from checks.kkt import Objective


class LogCosh(lp.Loss):
    def value(self, y, eta):
        return np.logaddexp(eta - y, y - eta)

    def gradient(self, y, eta):
        return np.tanh(eta - y)

    def hessian(self, y, eta):
        return 1 - np.tanh(eta - y) ** 2


FAMILIES = ["gaussian", "binomial", "multinomial", "poisson", "tweedie", "gamma", "cox", "log_cosh"]
PENALTIES = ["lasso", "net", "fixed_l2", "ridge", "groups"]
_BY_ROW = ("weights", "offset", "strata")
_BY_COLUMN = ("penalty_factor", "groups")


@dataclass(frozen=True)
class Case:
    """A call to the library, which `objective` states a second time for the checker."""

    family: str
    penalty: str
    X: np.ndarray
    y: np.ndarray
    options: dict

    def __repr__(self):
        """Code that makes the case again."""
        options = {name: np.asarray(value).tolist() for name, value in self.options.items()}
        parts = self.family, self.penalty, self.X.tolist(), self.y.tolist(), options
        return f"case_of{parts}"

    def _repr_pretty_(self, printer, _):
        printer.text(repr(self))

    def fit(self, *data, **changes):
        """Fit these data, or the same in another form."""
        options = self.options | changes
        losses = {"tweedie": lp.Tweedie(1.5), "log_cosh": LogCosh()}
        losses["cox"] = lp.Cox(options.pop("ties", "efron"))
        functions = {"lasso": lp.lasso, "ridge": lp.ridge, "groups": lp.group_lasso}
        function = lp.generalized_lasso if "D" in options else functions.get(self.penalty)
        family = losses.get(self.family, self.family)
        if "D" in options and not options["l2"]:
            assume(self.has_independent_columns)
        try:
            return (function or lp.elastic_net)(*data or (self.X, self.y), family=family, **options)
        except ValueError as error:
            can_separate = self.family not in ("gaussian", "gamma", "log_cosh")
            has_free = "D" in options or not np.all(options.get("penalty_factor", 1))
            if can_separate and has_free and "no lambda has a solution" in str(error).lower():
                reject()
            raise

    @property
    def has_independent_columns(self):
        rows = self.X[self.objective.w > 0]
        return np.linalg.matrix_rank(rows - self.objective.centre) == self.X.shape[1]

    @property
    def objective(self):
        ratio = {"l1_ratio": 0.0} if self.penalty == "ridge" else {}
        return Objective(self.X, self.y, self.family, **ratio, **self.options)

    def but(self, **options):
        return replace(self, options=self.options | options)

    def without(self, *names):
        return replace(self, options={k: v for k, v in self.options.items() if k not in names})

    def rows(self, index):
        taken = {name: self.options[name][index] for name in _BY_ROW if name in self.options}
        return replace(self, X=self.X[index], y=self.y[index]).but(**taken)

    def columns(self, index):
        names = (*_BY_COLUMN, "D")
        taken = {name: self.options[name][..., index] for name in names if name in self.options}
        return replace(self, X=self.X[:, index]).but(**taken)


def case_of(family, penalty, X, y, options):
    """A case from plain lists."""
    options = {k: np.array(v) if isinstance(v, list) else v for k, v in options.items()}
    return Case(family, penalty, np.array(X, float), np.array(y, float), options)


def _values(shape, choices):
    return arrays(float, shape, elements=st.sampled_from(choices), fill=st.nothing())


def _whole(shape, low, high):
    return _values(shape, sorted(range(low, high + 1), key=abs))


@st.composite
def _response(draw, family, n):
    """The first three rows keep y valid: each class, a count above 0, an event."""
    if family in ("binomial", "multinomial"):
        y = draw(_whole(n, 0, 1 if family == "binomial" else draw(st.integers(2, 3))))
        y[:3] = 0, 1, (family == "multinomial") * 2
        return y
    if family == "cox":
        stop, event = draw(_whole(n, 1, 6)), draw(_values(n, [1, 1, 0]))
        event[0] = 1
        start = [stop - draw(_whole(n, 1, 6))] if draw(st.booleans()) else []
        return np.column_stack([*start, stop, event])
    y = draw(_whole(n, {"poisson": 0, "tweedie": 0, "gamma": 1}.get(family, -4), 6))
    y[0] += 1
    return y


@st.composite
def _penalty_options(draw, penalty, p):
    if penalty == "structured":
        D = draw(_whole((draw(st.integers(1, p + 1)), p), -1, 1))
        return {"D": D, "l2": draw(st.sampled_from([0.5, 0.0])), "standardize": draw(st.booleans())}
    options, groups = {}, np.arange(p)
    if penalty == "net":
        options["l1_ratio"] = draw(st.sampled_from([0.5, 0.1, 0.99]))
    if penalty == "fixed_l2":
        options["l2"] = draw(st.sampled_from([0.5, 0.01]))
    if penalty == "groups":
        options["groups"] = groups = draw(_whole(p, 0, p - 1)).astype(int)
    if penalty not in ("groups", "ridge") and draw(st.booleans()):
        options["positive"] = True
    if draw(st.booleans()):
        options["penalty_factor"] = draw(_values(p, [1, 2, 0.5, 1, 0, np.inf]))[groups]
    return options


@st.composite
def cases(draw, family, penalties=None):
    """Coarse values make ties, dependent columns and separation common. float32 holds them all."""
    penalties = penalties or PENALTIES + ["structured"] * (family != "multinomial")
    penalty = draw(st.sampled_from(penalties))
    n, p = draw(st.integers(3, 14)), draw(st.integers(1, 6))
    reach = draw(st.sampled_from([1, 3, 40]))
    X, y = draw(_whole((n, p), -reach, reach)) / (8 if reach > 3 else 1), draw(_response(family, n))
    options = {"standardize": False} if draw(st.booleans()) else {}
    options |= draw(_penalty_options(penalty, p))
    if draw(st.booleans()):
        options["weights"] = weights = draw(_whole(n, 1, 4)) % 4
        weights[:3] = weights[:3].clip(1)
        weights[y == 3 if family == "multinomial" else []] = 1
    if draw(st.booleans()):
        shape = (n, int(y.max()) + 1) if family == "multinomial" else n
        options["offset"] = draw(_whole(shape, -2, 2)) / 2
    if family == "cox":
        options["ties"] = draw(st.sampled_from(["efron", "breslow"]))
        options |= {"strata": draw(_whole(n, 0, 1))} if draw(st.booleans()) else {}
    options["intercept"] = family == "cox" or not draw(st.booleans())
    return Case(family, penalty, X, y, options)


def simulated(family, penalty="lasso", n=60, p=6, seed=0, correlation=0.5):
    """An ordinary problem, with no ties among its columns and a signal in the first three."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + correlation * rng.normal(size=(n, 1))
    eta = X[:, :3] @ [0.8, -0.6, -0.3]
    y = {
        "binomial": eta + rng.logistic(size=n) > 0,
        "multinomial": np.argmax(np.outer(eta, [1, 0, -1]) + rng.gumbel(size=(n, 3)), axis=1),
        "poisson": rng.poisson(np.exp(eta)),
        "tweedie": rng.gamma(rng.poisson(np.exp(eta))),
        "gamma": rng.gamma(3, np.exp(eta)),
        "cox": np.column_stack([np.ceil(rng.exponential(8 / np.exp(eta))), rng.random(n) < 0.8]),
    }.get(family, eta + rng.normal(size=n))
    options = {
        "net": {"l1_ratio": 0.9},
        "fixed_l2": {"l2": 0.05},
        "groups": {"groups": np.arange(p) // 2},
    }.get(penalty, {})
    return Case(family, penalty, X * rng.uniform(0.5, 3, p) + 1, y.astype(float), options)


class Squares(lp.Loss):
    """Squared error as a user would write it."""

    def value(self, y, eta):
        return (y - eta) ** 2 / 2

    def gradient(self, y, eta):
        return eta - y

    def hessian(self, y, eta):
        return np.ones_like(eta)
