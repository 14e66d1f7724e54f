"""Simulate how often intervals cover, and how often irrelevant variables are declared.

    python benchmarks/interval_coverage.py [repetitions]

Each repetition draws a new X, new places for the true effects and new noise. The default takes
a few minutes. A figure is a percentage, with its Monte Carlo standard error.
"""

import sys
from collections import defaultdict

import numpy as np
from scipy import stats

import lars_path as lp

# Rows, columns, and the correlation of neighbouring columns.
DESIGNS = {
    "independent": (100, 25, 0.0),
    "correlated": (100, 25, 0.8),
    "wide": (80, 160, 0.3),
    "wide, correlated": (80, 160, 0.9),
}
NOISES = ("known", "estimated", "heavy")  # Heavy tails are t on 3 degrees, and estimated too.
EFFECTS = np.array([0.6, -0.5, 0.4, 0.3])
LEVEL = 0.95
NEW_ROWS = 20
CASES = [(design, noise) for design in DESIGNS for noise in NOISES]


def draw(rng, design, noise):
    n, p, correlation = DESIGNS[design]
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    truth = np.zeros(p)
    truth[rng.choice(p, len(EFFECTS), replace=False)] = EFFECTS
    errors = rng.standard_t(3, n) / np.sqrt(3) if noise == "heavy" else rng.standard_normal(n)
    return X, truth, errors


def tally(hits):
    return np.count_nonzero(hits), len(hits)


def after_selection(X, truth, errors, sigma2):
    """Score intervals with the true effects, and p-values on the noise alone."""
    scores, centred = {}, X - X.mean(axis=0)
    for is_null, mean in enumerate([X @ truth, np.zeros(len(X))]):
        y = mean + errors
        fits = {
            name: lp.selective_inference(X, y, sigma2=sigma2, condition=name)
            for name in ("model", "signs")
        }
        columns, estimates = fits["model"].columns, fits["model"].estimates
        inverse = np.linalg.pinv(centred[:, columns])
        target, deviations = inverse @ mean, np.sqrt(fits["model"].sigma2 * (inverse**2).sum(1))
        margins = stats.norm.isf((1 - LEVEL) / 2) * deviations
        naive_p = 2 * stats.norm.sf(np.abs(estimates) / deviations)
        tables = {name: (fit.lower, fit.upper, fit.p_values) for name, fit in fits.items()}
        tables["naive"] = estimates - margins, estimates + margins, naive_p
        for name, (lower, upper, p_values) in tables.items():
            if is_null:
                scores[name, "false"] = tally(p_values < 1 - LEVEL)
                scores[name, "p"] = p_values[:1]  # One a repetition, so that they are independent.
            else:
                scores[name, "cover"] = tally((lower <= target) & (target <= upper))
                scores[name, "width"] = upper - lower
    return scores


def debiased(X, truth, errors, sigma2):
    fit = lp.debiased_lasso(X, X @ truth + errors, sigma2=sigma2)
    covers, is_null = (fit.lower <= truth) & (truth <= fit.upper), truth == 0
    return {
        "cover": tally(covers[~is_null]),
        "false": tally(fit.p_values[is_null] < 1 - LEVEL),
        "holm": tally([(fit.summary()["p_holm"][is_null] < 1 - LEVEL).any()]),
        "width": fit.upper - fit.lower,
    }


def stability(X, truth, errors, _):
    fit = lp.stability_selection(lp.lasso, X, X @ truth + errors)
    chosen = np.isin(fit.names, fit.selected(expected_false=1))
    return {"false": (np.count_nonzero(chosen[truth == 0]), 1), "found": tally(chosen[truth != 0])}


def prediction(X, truth, errors, _):
    """Score CV+ on the last rows, beside the quantile of the fitted model's own residuals."""
    y, old, new = X @ truth + errors, slice(-NEW_ROWS), slice(-NEW_ROWS, None)
    cv = lp.cross_validate(lp.lasso, X[old], y[old])
    lower, upper = cv.predict_interval(X[new], LEVEL)
    misses = np.abs(y - cv.best("min").predict(X))
    return {
        "cover": tally((lower <= y[new]) & (y[new] <= upper)),
        "naive": tally(misses[new] <= np.quantile(misses[old], LEVEL)),
        "width": upper - lower,
    }


def simulate(method, design, noise, repetitions):
    """Each score of a method, as a list over the repetitions."""
    rng = np.random.default_rng([list(DESIGNS).index(design), NOISES.index(noise)])
    scores = defaultdict(list)
    for _ in range(repetitions):
        sample = draw(rng, design, noise)
        for name, score in method(*sample, 1.0 if noise == "known" else None).items():
            scores[name].append(score)
    return scores


def rate(tallies):
    """The share of hits and its standard error, allowing for dependence within a repetition."""
    hits, counts = np.array(tallies).T
    share = hits.sum() / counts.sum()
    return share, np.linalg.norm(hits - share * counts) / counts.sum()


def percent(tallies):
    return "{:.1f} ± {:.1f}".format(*100 * np.array(rate(tallies)))


def median(values):
    return f"{np.median(np.concatenate(values)):.2f}"


def uniformity(p_values):
    return stats.kstest(np.concatenate(p_values), "uniform").pvalue


def print_table(title, headings, rows):
    print(f"\n{title}\n")
    for cells in [["Design", "Noise", *headings], ["---"] * (2 + len(headings)), *rows]:
        print("|", " | ".join(cells), "|", flush=True)


def report_selective(repetitions):
    names = ("model", "signs", "naive")
    runs = {case: simulate(after_selection, *case, repetitions) for case in CASES}
    print_table(
        f"Coverage after selection, and median width: {repetitions} repetitions",
        ["Model", "Signs", "Naive", "Widths"],
        [[*case, *(percent(run[name, "cover"]) for name in names),
          ", ".join(median(run[name, "width"]) for name in names)] for case, run in runs.items()],
    )  # fmt: skip
    print_table(
        "False positives after selection from pure noise, and the KS test of uniform p-values",
        ["Model", "Signs", "Naive", "KS p-value, model"],
        [[*case, *(percent(run[name, "false"]) for name in names),
          f"{uniformity(run['model', 'p']):.2g}"] for case, run in runs.items()],
    )  # fmt: skip


def report_debiased(repetitions):
    runs = {case: simulate(debiased, *case, repetitions) for case in CASES}
    print_table(
        f"Debiased lasso: {repetitions} repetitions",
        ["Coverage of true effects", "False positives", "Any false after Holm", "Width"],
        [[*case, *(percent(run[score]) for score in ("cover", "false", "holm")),
          median(run["width"])] for case, run in runs.items()],
    )  # fmt: skip


def report_stability(repetitions):
    runs = {case: simulate(stability, *case, repetitions) for case in CASES if "estimated" in case}
    print_table(
        f"Stability selection with expected_false=1: {repetitions} repetitions",
        ["Mean number of false selections", "True effects found"],
        [[*case, "{:.2f} ± {:.2f}".format(*rate(run["false"])), percent(run["found"])]
         for case, run in runs.items()],
    )  # fmt: skip


def report_prediction(repetitions):
    runs = {case: simulate(prediction, *case, repetitions) for case in CASES if "known" not in case}
    print_table(
        f"Coverage of new rows: {repetitions} repetitions",
        ["CV+", "Naive", "Width of CV+"],
        [[*case, percent(run["cover"]), percent(run["naive"]), median(run["width"])]
         for case, run in runs.items()],
    )  # fmt: skip


def main(repetitions=1000):
    report_selective(repetitions)
    report_debiased(repetitions // 2)
    report_stability(repetitions // 12)
    report_prediction(repetitions // 10)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
