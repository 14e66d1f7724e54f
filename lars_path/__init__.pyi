from . import sklearn as sklearn
from .designs.moments import Moments as Moments
from .models.collinearity import plot_correlations as plot_correlations
from .models.collinearity import vif as vif
from .models.components import pcr as pcr
from .models.elastic_net import elastic_net as elastic_net
from .models.group_lasso import group_lasso as group_lasso
from .models.lasso import lars as lars
from .models.lasso import lasso as lasso
from .models.least_squares import ols as ols
from .models.ridge import ridge as ridge
from .models.sparse_code import sparse_code as sparse_code
from .models.structured import fused_lasso as fused_lasso
from .models.structured import generalized_lasso as generalized_lasso
from .models.structured import trend_filter as trend_filter
from .models.subsets import best_subset as best_subset
from .models.subsets import stepwise as stepwise
from .paths.base import Path as Path
from .paths.model import Model as Model
from .selection.cross_validation import cross_validate as cross_validate
from .selection.result import CrossValidation as CrossValidation

__version__: str
