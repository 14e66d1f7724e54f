import csv
import os
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

matplotlib.use("Agg")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "hunt", settings.get_profile("seeded"), derandomize=False, max_examples=600
)
settings.load_profile("seeded")

# Stamey et al. (1989). The file is not ours to distribute.
PROSTATE = Path(__file__).parents[2] / "shared" / "data" / "prostate.csv"


@pytest.fixture(scope="session", autouse=True)
def share_the_cores():
    """Parallel test workers would otherwise each start a BLAS thread for every core."""
    with threadpool_limits(1 if "PYTEST_XDIST_WORKER" in os.environ else None):
        yield


@pytest.fixture(scope="session")
def prostate_file():
    if not PROSTATE.exists():
        if os.environ.get("LARS_PATH_REQUIRE_PROSTATE"):
            pytest.fail("the prostate data is required but was not found")
        pytest.skip("the prostate data is not beside the checkout")
    return PROSTATE


@pytest.fixture(scope="session")
def prostate(prostate_file):
    """X, y, the mask of the 67 training rows, and those rows' folds."""
    with prostate_file.open() as file:
        rows = list(csv.reader(file))[1:]
    values = np.array([row[:9] for row in rows], dtype=float)
    train = np.array([row[9] == "TRUE" for row in rows])
    folds = np.array([int(row[10]) for row in rows if row[9] == "TRUE"])
    return values[:, :8], values[:, 8], train, folds


@pytest.fixture(scope="session")
def collinear():
    values = np.loadtxt(Path(__file__).parent / "checks/collinear.csv", delimiter=",", skiprows=1)
    return values[:, :3], values[:, 3]


@pytest.fixture(scope="session")
def diabetes():
    from sklearn.datasets import load_diabetes

    return load_diabetes(return_X_y=True, as_frame=True, scaled=False)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
