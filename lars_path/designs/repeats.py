"""Columns that repeat an earlier one, as rare words and the indicators of two levels do."""

import numpy as np

from lars_path.designs.base import Design
from lars_path.runtime.types import Floats, Mask


def repeated_columns(design: Design, kinds: Floats, up_to_sign: bool) -> Mask:
    """Mark each column that equals an earlier one of its kind, by its products with noise."""
    first, second = design.correlate(np.random.default_rng(0).normal(size=(2, design.n_rows)))
    signs = np.sign(first) if up_to_sign else 1.0
    keys = np.array([signs * first, signs * second, kinds])
    order, norms = np.lexsort(keys[::2]), np.sqrt(design.squared_norms)
    errors = 1e-12 * np.array([norms, norms, 0 * norms])[:, order]
    is_new = (np.abs(np.diff(keys[:, order], prepend=np.inf)) > errors).any(axis=0)
    is_repeat = np.ones(len(order), bool)
    is_repeat[np.minimum.reduceat(order, np.flatnonzero(is_new))] = False
    return is_repeat
