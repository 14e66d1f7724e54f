"""The variance of the noise in a signal, whose path ends at y itself and so leaves no residual.

Replicates measure it directly. Otherwise it comes from *contrasts*, the entries of D y scaled to
the deviation of one observation, most of which are only noise if the model is right. Where the
noise is uneven, a fit spends its degrees of freedom on the noisy parts, so those count the most.
In an image it is texture that is uneven, so there the flattest parts count.
"""

import numpy as np
from scipy import fft, ndimage, sparse

from lars_path.paths.structured.penalties import Line, Structure
from lars_path.problems.signal import Signal
from lars_path.runtime.types import EPS, Floats, Mask
from lars_path.solvers.structured.trend import difference_matrix

_NORMAL_QUARTILE = 0.6744897501960817
_ENOUGH = 10  # Replicates, or contrasts of one size, that are no accident.
_WINDOW = 31  # Contrasts that show how noisy their part of a line is.
_JUMP = 4.0  # A contrast of more local deviations than this is signal.
_PATCH = 5  # The side of a patch of an image.
_FLATTEST, _FEWEST_PATCHES = 0.1, 200  # The share of the patches to use, and the least number.


def estimate_noise(signal: Signal, structure: Structure) -> float | None:
    """The variance of an observation of weight 1, or None if the data show no noise."""
    if variance := _from_replicates(signal):
        return variance
    y, weights = signal.pooled()
    if not isinstance(structure, Line):
        return _on_graph(structure.contrasts(), y, weights, signal.shape)
    # Signal can only inflate an estimate. One more difference removes ramps, but doubles jumps.
    seen = weights > 0
    x, y, weights = structure.positions[seen].astype(float), y[seen], weights[seen]
    orders = [k for k in (structure.order, structure.order + 1) if k + 1 < len(x)]
    estimates = [_on_line(_contrasts(difference_matrix(x, k), y, weights)) for k in orders]
    return min(filter(None, estimates)) if estimates and estimates[0] else None


def _from_replicates(signal: Signal) -> float | None:
    """The pure error, if enough observations share positions and most are not mere copies."""
    if signal.nodes is None:
        return None
    errors = signal.y - signal.per_observation(signal.pooled()[0])
    errors[np.abs(errors) <= 16 * EPS * np.abs(signal.y)] = 0.0
    squares = np.bincount(signal.nodes, signal.weights * errors**2)
    spare = np.maximum(np.bincount(signal.nodes, signal.weights > 0) - 1, 0)
    if spare[squares > 0].sum() < max(_ENOUGH, spare.sum() / 2):
        return None
    return float(squares.sum() / spare.sum())


def _contrasts(rows: sparse.csr_array, y: Floats, weights: Floats) -> Floats:
    """Their sizes: 0 for what is only rounding, and NaN where they rest on no weight."""
    sizes = np.abs(rows @ y)
    sizes[sizes <= 16 * EPS * (abs(rows) @ np.abs(y))] = 0.0
    with np.errstate(divide="ignore", invalid="ignore"):
        variances = rows.power(2) @ (1 / weights)
        return np.where(variances < np.inf, sizes / np.sqrt(variances), np.nan)


def _least_step(sizes: Floats) -> float:
    """The size of the least contrast if it recurs, as in counts, whose median may well be 0."""
    least = sizes[sizes > 0].min(initial=np.inf)
    return least if np.count_nonzero((sizes > 0) & (sizes < 1.001 * least)) >= _ENOUGH else 0.0


def _on_line(sizes: Floats) -> float:
    """The mean square of the contrasts that are no jumps, weighted by the deviation near each."""
    medians = ndimage.median_filter(sizes, min(_WINDOW, len(sizes)), mode="reflect")
    is_noise = sizes <= _JUMP * np.maximum(medians / _NORMAL_QUARTILE, _least_step(sizes))
    squares = sizes[is_noise] ** 2
    if not squares.any():
        return 0.0
    nearby = np.sqrt(ndimage.convolve1d(squares / squares.max(), np.ones(_WINDOW)))
    return float(np.average(squares, weights=nearby))


def _on_graph(
    rows: sparse.csr_array, y: Floats, weights: Floats, shape: tuple[int, ...]
) -> float | None:
    """From the median contrast (Donoho and Johnstone 1994), outside any idle regions."""
    sizes, touches = _contrasts(rows, y, weights), abs(rows)
    is_idle = touches.T @ (sizes > 0) == 0  # The points at which every contrast is zero.
    sizes = sizes[(touches @ is_idle == 0) & ~np.isnan(sizes)]
    if not sizes.any():
        return None
    step, deviation = _least_step(sizes), np.median(sizes) / _NORMAL_QUARTILE
    if deviation < 2 * step:  # A median of so few distinct values is too coarse.
        return float(np.mean(sizes[sizes <= _JUMP * max(deviation, step)] ** 2))
    if len(shape) == 2:
        images = y.reshape(shape), weights.reshape(shape), is_idle.reshape(shape)
        deviation = min(deviation, _in_flat_patches(*images))
    return float(deviation**2) or None


def _in_flat_patches(image: Floats, weights: Floats, is_idle: Mask) -> float:
    """The deviation of the high frequencies, in patches whose low ones are weakest.

    In white noise the two are independent, so the choice biases nothing (Ponomarenko et al. 2007).
    Returns inf if there are too few patches.
    """
    is_usable = (weights > 0) & ~is_idle
    is_whole = ndimage.minimum_filter(is_usable, _PATCH, mode="constant")
    if (count := np.count_nonzero(is_whole)) < 2 * _FEWEST_PATCHES:
        return np.inf
    waves = fft.dct(np.eye(_PATCH), axis=0, norm="ortho")
    variances = 1 / np.where(is_usable, weights, 1)

    def sizes(i: int, j: int) -> Floats:
        wave = np.outer(waves[i], waves[j])
        spread = np.sqrt(ndimage.correlate(variances, wave**2))
        return (np.abs(ndimage.correlate(image, wave)) / spread)[is_whole]

    frequencies = list(np.ndindex(_PATCH, _PATCH))
    texture = sum(sizes(i, j) ** 2 for i, j in frequencies if 0 < i + j < _PATCH)
    flattest = np.argsort(texture)[: max(int(_FLATTEST * count), _FEWEST_PATCHES)]
    high = [sizes(i, j)[flattest] for i, j in frequencies if i + j >= _PATCH]
    return float(np.median(high) / _NORMAL_QUARTILE)
