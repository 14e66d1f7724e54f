"""Read a Dask X for work that makes many passes over its rows.

A first pass fetches y and the other vectors, finds the levels, and takes a fingerprint of each row.
Every later pass puts its rows back in the order of those fingerprints. So rows keep their places
however Dask orders them, also when a lost worker's chunk is computed again.
"""

from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from lars_path.inputs.arrays import (
    REAL_KINDS,
    is_dask,
    is_dask_array,
    is_sparse,
    require_table_shape,
    single_precision,
    slices,
)
from lars_path.inputs.chunks import blame_chunk, compute, in_memory, map_chunks, shared
from lars_path.inputs.features import Coded, read_features
from lars_path.inputs.matching import places_in, unite
from lars_path.inputs.pairing import (
    known_heights,
    paired_chunks,
    require_pairable,
    shuffles,
    with_whole_rows,
)
from lars_path.inputs.schema import Schema, refuse_non_finite
from lars_path.inputs.tables import is_pandas, require_same_index
from lars_path.inputs.vectors import require_length
from lars_path.runtime.types import Floats

_MOST_FOR_MOMENTS = 4096  # Columns. Each chunk's moments then take at most 134 MB.
_ROUNDINGS = (40, 20)  # Bits that a fingerprint may ignore, in case computations round apart.


class _Survey(NamedTuple):
    """What the first pass finds in a chunk."""

    height: int
    schema: Schema
    vectors: dict[str, Any]
    row_labels: Any  # Its pandas index, if that is wanted.
    fingerprints: tuple[int, Any] | None  # The bits that they ignore, and one for each row.


def is_wide(X: Any, categorical: Any) -> bool:
    """Tell a Dask X of plain numbers that has too many columns to be reduced to moments."""
    if X.ndim != 2 or categorical is not None:
        return False
    if is_dask_array(X):
        n, p = X.shape
        return X.dtype.kind in REAL_KINDS and bool(n) and (p > n or p > _MOST_FOR_MOMENTS)
    return len(X.columns) > _MOST_FOR_MOMENTS and all(t.kind in REAL_KINDS for t in X.dtypes)


def read_dask_rows(
    X: Any, categorical: Any, vectors: dict[str, Any], schema: Schema | None, progress: bool | None
) -> tuple[Coded, dict[str, Any]]:
    """Return X as a Dask array of coded rows in a fixed order, and the vectors in memory."""
    require_pairable(X, vectors)
    lazy = {name: values for name, values in vectors.items() if is_dask(values)}
    if (array := _as_it_is(X, categorical, lazy)) is not None:
        own = Schema(array.shape[1], single_precision=single_precision(array))
        if schema is not None:
            places_in(own, schema)  # Refuses other columns.
        return Coded(array, schema or own), vectors | {k: in_memory(v) for k, v in lazy.items()}
    import dask.array as da
    from dask import delayed

    labelled = {name: values for name, values in vectors.items() if is_pandas(values)}
    chunks = paired_chunks(X, lazy)
    tasks = map_chunks(partial(_survey, categorical, bool(labelled)), chunks)
    found = {k: survey for k, survey in enumerate(compute(tasks, progress)) if survey}
    surveys = list(found.values())
    require_table_shape((sum(survey.height for survey in surveys), 1), "X")
    if labelled and surveys[0].row_labels is not None:
        require_same_index(_joined([survey.row_labels for survey in surveys]), **labelled)
    schema = schema or reduce(unite, (survey.schema for survey in surveys))
    coding, blocks = shared(categorical, schema), []
    for k, survey in found.items():
        block = delayed(_recode)(k, chunks[k], coding, shared(survey.fingerprints))
        blocks.append(da.from_delayed(block, (survey.height, schema.n_columns), float))
    fetched = {name: _joined([survey.vectors[name] for survey in surveys]) for name in lazy}
    return Coded(da.concatenate(blocks), schema), vectors | fetched


def _as_it_is(X: Any, categorical: Any, lazy: dict[str, Any]) -> Any:
    """An array of numbers needs no first pass, unless it must be paired with Dask vectors."""
    if not is_dask_array(X) or categorical is not None or X.dtype.kind not in REAL_KINDS:
        return None
    if is_wide(X, None) and X.numblocks[1] > 1 and not any(map(shuffles, [X, *lazy.values()])):
        return X if known_heights(X) else X.copy().compute_chunk_sizes()
    return with_whole_rows(X) if known_heights(X) and not lazy else None


def _survey(categorical: Any, wants_labels: bool, X: Any, **vectors: Any) -> _Survey | None:
    for name, values in vectors.items():
        require_length(values.shape[0], X.shape[0], name)
    if not X.shape[0]:
        return None
    require_same_index(X, **vectors)
    matrix, schema = read_features(X, categorical)
    refuse_non_finite(matrix, schema)
    labels = X.index.to_frame().iloc[:, :0] if wants_labels and is_pandas(X) else None
    fingerprints = None if is_sparse(matrix) else _coarsest_fingerprints(matrix)
    return _Survey(X.shape[0], schema, vectors, labels, fingerprints)


def _joined(parts: list[Any]) -> Any:
    if not is_pandas(parts[0]):
        return np.concatenate(parts)
    import pandas as pd

    return pd.concat(parts)


def _recode(number: int, chunk: Any, coding: tuple[Any, Schema], first_pass: Any) -> Any:
    """Code a chunk by the schema of all the rows, in the order of the first pass."""
    (categorical, whole), (fingerprints,) = coding, first_pass
    with blame_chunk(number):
        matrix, schema = read_features(chunk["X"], categorical)
        if fingerprints is not None:
            matrix = _in_order(matrix, *fingerprints)
        places = places_in(schema, whole)
    if np.array_equal(places, np.arange(whole.n_columns)):
        return matrix
    coded = np.zeros((len(matrix), whole.n_columns), order="F")
    coded[:, places] = matrix
    return coded


def _in_order(matrix: Floats, ignored_bits: int, wanted: Any) -> Floats:
    if np.array_equal(found := _fingerprints(matrix, ignored_bits), wanted):
        return matrix
    if not np.array_equal(np.sort(found), np.sort(wanted)):
        raise ValueError(
            "X has other values each time that Dask computes it, and this fit reads it many "
            "times. Call persist() on the data, or write it to disk, and take X and y from that."
        )
    order = np.empty(len(wanted), np.intp)
    order[np.argsort(wanted)] = np.argsort(found)
    return matrix[order]


def _coarsest_fingerprints(matrix: Floats) -> tuple[int, Any]:
    """Ignore as many bits as leaves all rows that differ with fingerprints that differ."""
    count = len(np.unique(exact := _fingerprints(matrix, 0)))
    for ignored_bits in _ROUNDINGS:
        if len(np.unique(found := _fingerprints(matrix, ignored_bits))) == count:
            return ignored_bits, found
    return 0, exact


def _fingerprints(matrix: Floats, ignored_bits: int) -> Any:
    """Hash each row: the sum over its columns of a mix of the rounded value and the column."""
    bits, half = np.asarray(matrix, float).view(np.uint64), np.uint64(2**ignored_bits // 2)
    salts: Any = np.random.default_rng(0).integers(2**64, size=bits.shape[1], dtype=np.uint64)
    result = np.empty(len(bits), np.uint64)
    for rows in slices(len(bits), 1 + 2**15 // len(salts)):
        mixed = ((bits[rows] + half) >> np.uint64(ignored_bits)) + salts
        for _ in range(2):
            mixed ^= mixed >> np.uint64(32)
            mixed *= np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, an odd number.
        result[rows] = (mixed ^ mixed >> np.uint64(32)).sum(axis=1)
    return result
