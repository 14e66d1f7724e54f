import numpy as np
import pytest

from lars_path.runtime import blas


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-12)])
@pytest.mark.parametrize("shape", [(0, 40), (9, 3), (30, 20), (5, 33), (41, 57)])
def test_gram_matrices_keep_the_precision_and_never_exceed_the_safe_order(
    monkeypatch, shape, dtype, tolerance, order
):
    name = "ssyrk" if dtype == np.float32 else "dsyrk"
    syrk = getattr(blas.blas, name)

    def bounded(factor, rows, beta, total, *flags):
        assert len(total) <= 32
        return syrk(factor, rows, beta, total, *flags)

    monkeypatch.setattr(blas, "MAX_SYRK_ORDER", 32)
    monkeypatch.setattr(blas.blas, name, bounded)
    rows = np.random.default_rng(0).normal(size=shape).astype(dtype, order=order)
    expected = rows.T.astype(float) @ rows

    gram = blas.gram_of(rows)
    assert gram.dtype == dtype
    np.testing.assert_allclose(gram, expected, atol=tolerance)
    blas.add_gram(gram, rows, -0.5)
    np.testing.assert_allclose(gram, expected - np.triu(expected) / 2, atol=tolerance)
