"""Change points, a trend, a denoised image and a grouped regression. Saves structured.png."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import lars_path as lp

rng = np.random.default_rng(0)
figure, axes = plt.subplots(2, 3, figsize=(15, 8.5), layout="constrained")

# A level that jumps at 120, 200 and 330.
levels = np.repeat([0.0, 2.5, -1.0, 1.0], [120, 80, 130, 70])
steps = lp.fused_lasso(levels + 0.5 * rng.normal(size=400)).best("bic")
print(steps, end="\n\n")
steps.plot(ax=axes[0, 0])

# A trend that bends at 3 and 7, seen at uneven times.
times = np.sort(rng.uniform(0, 10, 200))
values = np.interp(times, [0, 3, 7, 10], [0, 3, 1, 2.5]) + 0.3 * rng.normal(size=200)
cv = lp.cross_validate(lp.trend_filter, values, x=times, order=1, folds=5)
trend = cv.best("1se")
print(trend)
print("Forecast at 11 and 12:", trend.predict([11, 12]).round(2), end="\n\n")
trend.plot(ax=axes[0, 1])
cv.plot(ax=axes[0, 2])

# A square and a disc in noise. The end of the path is the noisy image itself.
rows, columns = np.indices((32, 32))
square = (abs(rows - 9) < 6) & (abs(columns - 10) < 7)
disc = np.hypot(rows - 22, columns - 21) < 7
image = lp.fused_lasso(2.0 * square - 2.0 * disc + 0.6 * rng.normal(size=(32, 32)))
image.plot_fit(1.0, ax=axes[1, 0]).set_title("Noisy image")
image.best().plot(ax=axes[1, 1])

# The levels of a categorical column enter together. Only dose and site matter.
X = pd.DataFrame(rng.normal(size=(150, 2)), columns=["dose", "age"])
X["site"] = pd.Categorical(rng.choice(["north", "south", "east", "west"], 150))
X["batch"] = pd.Categorical(rng.choice(["a", "b", "c"], 150))
y = X["dose"] + 2.0 * (X["site"] == "north") - 1.5 * (X["site"] == "west") + rng.normal(size=150)
grouped = lp.group_lasso(X, y)
print(grouped.best("bic"))
grouped.plot(ax=axes[1, 2])

figure.savefig("structured.png", dpi=100)
