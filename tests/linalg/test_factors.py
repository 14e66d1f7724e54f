import numpy as np
import pytest
from scipy.linalg import lapack

from lars_path.linalg import factors


@pytest.fixture
def small_limit(monkeypatch):
    """Make 16 the largest order that LAPACK's Cholesky routines may see."""

    def bounded(routine):
        def call(matrix, **options):
            assert len(matrix) <= 16
            return routine(matrix, **options)

        return call

    monkeypatch.setattr(factors, "MAX_SYRK_ORDER", 16)
    for name in "dpotrf", "dpotri":
        monkeypatch.setattr(lapack, name, bounded(getattr(lapack, name)))


def gram(n_rows, n):
    rows = np.random.default_rng(0).normal(size=(n_rows, n))
    return rows.T @ rows


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("n", [5, 16, 17, 71])
def test_cholesky_in_parts_reads_one_triangle_and_leaves_the_other(small_limit, n, order):
    matrix, junk = gram(100, n), np.tril(np.full((n, n), 7.0), -1)
    lower = factors.cholesky(np.asarray(np.triu(matrix) + junk, order=order))
    np.testing.assert_allclose(lower, np.linalg.cholesky(matrix) + junk.T, atol=1e-12)
    np.testing.assert_allclose(factors.invert_factored(lower), np.linalg.inv(matrix), atol=1e-13)


@pytest.mark.parametrize("bad", [3, 60])
def test_cholesky_in_parts_sees_a_bad_pivot_in_either(small_limit, bad):
    matrix = gram(100, 71)
    matrix[bad, bad] = 0.0
    assert factors.cholesky(matrix) is None


def test_pivoted_cholesky_finds_the_rank(small_limit):
    matrix = gram(9, 30)
    triangle, order, rank = factors.pivoted_cholesky(matrix, 1e-10)
    root = np.triu(triangle[:rank])
    assert rank == 9
    np.testing.assert_allclose(root.T @ root, matrix[np.ix_(order, order)], atol=1e-12)


@pytest.mark.parametrize(
    ("decompose", "shape"),
    [
        (factors.eigen, (32767, 32767)),
        (factors.jacobi_svd, (32767, 32767)),
        (factors.thin_svd, (23170, 23170)),
        (factors.unit_svd, (100, 2**25)),
    ],
)
def test_a_workspace_that_lapack_cannot_count_is_refused(decompose, shape):
    with pytest.raises(ValueError, match=r"32 bits\. Use fewer"):
        decompose(np.broadcast_to(1.0, shape))
