"""What two nearly equal predictors do to least squares, and how ridge and the elastic net cope.

Usage: python examples/collinearity.py [picture.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import lars_path as lp

rng = np.random.default_rng(4)
n = 100
other, shared = rng.normal(size=(2, n))
X = pd.DataFrame({"other": other, "twin_a": shared, "twin_b": shared + 0.05 * rng.normal(size=n)})
y = X @ [2.0, 3.0, 3.0] + 3 * rng.normal(size=n)

print("Variance inflation factors (above 10 is a warning):")
print(pd.Series(lp.vif(X), X.columns).round(1).to_string(), end="\n\n")

least_squares = lp.ols(X, y)
print(least_squares, end="\n\n")

ridge, lasso, net = lp.ridge(X, y), lp.lasso(X, y), lp.elastic_net(X, y, l2=0.1)
models = {
    "least squares": least_squares,
    "ridge": ridge.best("loo"),
    "lasso": lasso.at(2.0, mode="lambda"),
    "elastic net": net.at(2.0, mode="lambda"),
}
print("The true coefficients are 2, 3 and 3. The data fix the twins' sum, but not their shares:")
print(pd.DataFrame({name: model.to_pandas() for name, model in models.items()}).round(2))
print("\nThe lasso picks one twin. The L2 penalty pulls them together: the grouping effect.")

figure, axes = plt.subplots(2, 2, figsize=(11, 8), layout="constrained")
lp.plot_correlations(X, y, ax=axes[0, 0])
ridge.plot(ax=axes[0, 1])
lasso.plot(ax=axes[1, 0])
net.plot(ax=axes[1, 1])
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "collinearity.png", dpi=100)
