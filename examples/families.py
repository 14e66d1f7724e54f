"""A classification path, a trend in counts and survival curves. Saves families.png."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

import lars_path as lp

rng = np.random.default_rng(0)
figure, (classes, counts, survival) = plt.subplots(1, 3, figsize=(17, 5), layout="constrained")

# The first measurements to tell a malignant tumour (Street, Wolberg and Mangasarian 1993).
X, is_benign = load_breast_cancer(return_X_y=True, as_frame=True)
path = lp.lasso(X, 1 - is_benign, family="binomial", max_features=7)
print(path.at(3, mode="df"), end="\n\n")
path.plot(ax=classes)

# Simulated daily cases, whose rate of growth changes on days 60 and 130.
days = np.arange(200)
cases = rng.poisson(np.exp(np.interp(days, [0, 60, 130, 200], [0.5, 3.5, 1.5, 2.8])))
trend = lp.trend_filter(cases, x=days, order=1, family="poisson").best("bic")
print(trend, end="\n\n")
trend.plot(ax=counts).set(xlabel="Day", ylabel="Cases")

# Simulated patients. Of ten variables, only age and treatment matter.
patients = pd.DataFrame(rng.normal(size=(400, 8))).add_prefix("marker ")
patients["age"], patients["treated"] = rng.uniform(40, 80, 400), rng.integers(2, size=400)
lifetime = rng.exponential(6 * np.exp(0.8 * patients["treated"] - 0.04 * (patients["age"] - 60)))
follow_up = rng.uniform(2, 12, 400)
outcome = np.minimum(lifetime, follow_up), lifetime <= follow_up
model = lp.lasso(patients, outcome, family="cox").relaxed().best("bic")
print(model)

new = patients[:4].assign(age=[50, 50, 75, 75], treated=[1, 0, 1, 0])
labels = ["Aged 50, treated", "Aged 50, untreated", "Aged 75, treated", "Aged 75, untreated"]
years = np.linspace(0, 10, 400)
survival.step(years, model.survival(new, years).T, where="post", label=labels)
survival.set(title="Cox survival curves", xlabel="Years", ylabel="Share alive", ylim=(0, 1))
survival.legend(frameon=False)

figure.savefig("families.png", dpi=100)
