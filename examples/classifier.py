"""From a raw frame with categories to a chosen, explained, saved and reloaded classifier.

The customers are simulated. Only their contract, tenure, bill and calls bear on whether they leave.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import lars_path as lp

rng, n = np.random.default_rng(0), 3000
customers = pd.DataFrame(
    {
        "contract": rng.choice(["monthly", "one year", "two years"], n, p=[0.5, 0.3, 0.2]),
        "region": rng.choice(["north", "south", "east", "west"], n),
        "payment": rng.choice(["card", "transfer", "cheque"], n),
        "months": rng.integers(1, 72, n),
        "bill": rng.gamma(9, 7, n).round(2),
        "calls": rng.poisson(1.5, n),
        "age": rng.integers(18, 85, n),
    }
)
log_odds = customers.eval("-2 + 1.4 * (contract == 'monthly') - 0.04 * months + 0.02 * bill")
log_odds += 0.3 * customers["calls"]
outcome = pd.Series(np.where(log_odds + rng.logistic(size=n) > 0, "left", "stayed"))
outcome = outcome.astype(pd.CategoricalDtype(["stayed", "left"]))  # The second is the event.
X, y, X_new, y_new = customers[:2400], outcome[:2400], customers[2400:], outcome[2400:]

# Choose: the simplest model within one standard error of the least held-out deviance.
cv = lp.cross_validate(lp.lasso, X, y, family="binomial", categorical="text")
model = cv.best("1se")

# Explain.
print(model.summary())
print("It needs only", model.inputs)
figure, (left, right) = plt.subplots(1, 2, figsize=(13, 4.8), layout="constrained")
cv.path.plot(mark={"Least deviance": cv.best("min"), "One standard error": model}, ax=left)
model.plot(ax=right)
figure.savefig("classifier.png", dpi=120)

# Keep, and use on customers that the fit never saw.
lp.save(model, "classifier.json")
loaded = lp.load("classifier.json")
assert (loaded.predict(X_new[loaded.inputs]) == model.predict(X_new)).all()
accuracy = (loaded.predict(X_new, kind="class") == y_new).mean()
print(f"Reloaded: accuracy {accuracy:.3f}, deviance explained {loaded.score(X_new, y_new):.3f}")
