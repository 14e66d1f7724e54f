"""What a path and a model both tell the user."""

from typing import Any

import numpy as np

from lars_path.paths.frozen import Frozen, read_only

INTERCEPT = "(intercept)"


class Result[Data, Value](Frozen):
    """A view of a record. A `Value` is a float for a model, and an array along a path."""

    def __init__(self, record: Data):
        self._record: Any = record

    @property
    def record(self) -> Data:
        """The data behind this result. It serves the rest of the package, and may change."""
        return self._record

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the variables. Those of an array are x0, x1, and so on."""
        return self._record.schema.names

    @property
    def family(self) -> str:
        """The name of the family, such as "gaussian" or "binomial"."""
        return self._record.family.name

    @property
    def classes(self) -> tuple[Any, ...] | None:
        """The labels of a classifier, in the order of its probabilities, and otherwise None."""
        return self._record.family.classes

    @property
    def df(self) -> Value:
        """The degrees of freedom, without the intercept. A path has them at each of `lambdas`."""
        return fixed(self._record.df)

    @property
    def deviance(self) -> Value:
        """The deviance on the training data. For the Gaussian it is `rss`."""
        return fixed(self._record.deviance)

    @property
    def deviance_explained(self) -> Value:
        """The share of the null deviance that is explained. For the Gaussian it is `r2`."""
        return fixed(explained_share(self._record.deviance, self._record.null_deviance))

    @property
    def rss(self) -> Value:
        """The weighted residual sum of squares on the training data."""
        return self._if_gaussian("rss", "deviance")

    @property
    def r2(self) -> Value:
        """The share of the variation of y that is explained: about 0, if there is no intercept."""
        return self._if_gaussian("r2", "deviance_explained")

    def _if_gaussian(self, member: str, general: str) -> Value:
        if not self._record.family.is_gaussian:
            raise AttributeError(
                f"{member} belongs to the Gaussian family, and this fit is {self.family}. "
                f"Use {general}."
            )
        return getattr(self, general)


def fixed(values: Any) -> Any:
    """A plain float, or floats that cannot be written to."""
    return read_only(np.asarray(values, float)) if np.ndim(values) else float(values)


def explained_share(deviance: Any, null_deviance: float) -> Any:
    """1 - deviance / null deviance, or 0 if there was nothing to explain."""
    return 1 - deviance / null_deviance if null_deviance else np.zeros_like(deviance)
