"""scikit-learn estimators. The same `alpha` gives the same model as the class of that name there.

They need scikit-learn: ``pip install 'lars_path[sklearn]'``.
"""

from lars_path.sklearn.fixed import ElasticNet, Lasso, Ridge
from lars_path.sklearn.glm import LogisticNet, LogisticNetCV, TweedieNet, TweedieNetCV
from lars_path.sklearn.tuned import ElasticNetCV, LassoCV, LassoIC, RidgeCV

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "LassoIC",
    "LogisticNet",
    "LogisticNetCV",
    "Ridge",
    "RidgeCV",
    "TweedieNet",
    "TweedieNetCV",
]
