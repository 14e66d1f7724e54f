"""The lasso path of the diabetes data (Efron, Hastie, Johnstone and Tibshirani 2004)."""

from sklearn.datasets import load_diabetes

import lars_path as lp

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
path = lp.lasso(X, y)

print(path.summary(), end="\n\n")
print("At half the L1 norm of least squares:")
print(path.at(0.5, mode="fraction"), end="\n\n")

path.plot().figure.savefig("lasso_path.png", dpi=100)
print("The plot is in lasso_path.png")
