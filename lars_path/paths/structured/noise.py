"""The variance of the noise in a signal, whose path ends at y itself and so leaves no residual.

Replicates measure it directly. Otherwise it comes from *contrasts*, the entries of D y scaled to
the deviation of one observation, most of which are only noise if the model is right. Where the
noise is uneven, a fit spends its degrees of freedom on the noisy parts, so those count the most.
In an image it is texture that is uneven, so there the flattest parts count.

A criterion needs the noise that a fit absorbs for each degree of freedom. That is the variance,
unless neighbours tie, as small counts do: then the exact fit absorbs all the noise with fewer
degrees of freedom than points, and would win. So there is a floor, of all the noise over the exact
fit's degrees of freedom. It counts only where y *turns back*, which a step or a ramp never does,
and so it also holds for noise that comes in bursts, which would pass for signal.
"""

import numpy as np
from scipy import fft, ndimage, sparse
from scipy.sparse.csgraph import connected_components

from lars_path.paths.structured.penalties import Line, Structure
from lars_path.problems.signal import Signal
from lars_path.runtime.types import EPS, Floats, Mask
from lars_path.solvers.structured.line import difference_matrix

_NORMAL_QUARTILE = 0.6744897501960817
_ENOUGH = 10  # Replicates, or contrasts of one size, that are no accident.
_WINDOW = 31  # Contrasts that show how noisy their part of a line is.
_JUMP = 4.0  # A contrast of more local deviations than this is signal.
_RARE, _FEWEST_TURNS = 0.05, 4  # A share and a number of the largest turns, which may be signal.
_MARGIN = 1.5  # The floor is the less precise estimate, so it must exceed the other by this factor.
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
    if not orders:
        return None
    contrasts = [_contrasts(difference_matrix(x, k), y, weights) for k in orders]
    estimates = [_on_line(np.abs(each)) for each in contrasts]
    variance = min(filter(None, estimates)) if estimates[0] else 0.0
    # A jump turns the higher differences, and a peak turns the first, but noise turns them all.
    firsts = _contrasts(difference_matrix(x, 0), y, weights) if structure.order else contrasts[0]
    total = min(_noise_in_turns(firsts, 0), _noise_in_turns(contrasts[0], structure.order))
    exact_df = np.count_nonzero(contrasts[0]) + structure.order + 1
    return _at_least(variance, total / exact_df) or None


def _at_least(variance: float, floor: float) -> float:
    return float(floor) if floor > _MARGIN * variance else variance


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
    """They are 0 for what is only rounding, and NaN where they rest on no weight."""
    values = rows @ y
    values[np.abs(values) <= 16 * EPS * (abs(rows) @ np.abs(y))] = 0.0
    with np.errstate(divide="ignore", invalid="ignore"):
        variances = rows.power(2) @ (1 / weights)
        return np.where(variances < np.inf, values / np.sqrt(variances), np.nan)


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


def _noise_in_turns(contrasts: Floats, order: int) -> float:
    """The sum of the variances, from *turns*: the lesser of two neighbours of opposite sign.

    In Gaussian noise they have the correlation -cos(t), and a turn has the mean square
    (pi - t - sin(t)) / pi times the variance.
    """
    sizes, signs = np.abs(contrasts), np.sign(contrasts)
    turns = np.sort(np.minimum(sizes[:-1], sizes[1:])[signs[:-1] * signs[1:] < 0])
    if len(turns) < _FEWEST_TURNS:
        return 0.0
    largest = turns[-max(int(_RARE * len(turns)), _FEWEST_TURNS)]
    t = np.arccos((order + 1) / (order + 2))
    return float(np.square(np.minimum(turns, largest)).sum() * np.pi / (np.pi - t - np.sin(t)))


def _on_graph(
    rows: sparse.csr_array, y: Floats, weights: Floats, shape: tuple[int, ...]
) -> float | None:
    """From the median contrast (Donoho and Johnstone 1994), outside any idle regions."""
    contrasts, touches = _contrasts(rows, y, weights), abs(rows)
    sizes = np.abs(contrasts)
    is_idle = touches.T @ (sizes > 0) == 0  # The points at which every contrast is zero.
    sizes = sizes[(touches @ is_idle == 0) & ~np.isnan(sizes)]
    if not sizes.any():
        return None
    step, deviation = _least_step(sizes), np.median(sizes) / _NORMAL_QUARTILE
    if deviation < 2 * step:  # A median of so few distinct values is too coarse.
        largest = _JUMP * max(deviation, step)
        variance = float(np.mean(sizes[sizes <= largest] ** 2))
        return _at_least(variance, _floor_on_graph(rows, contrasts, largest))
    if len(shape) == 2:
        images = y.reshape(shape), weights.reshape(shape), is_idle.reshape(shape)
        deviation = min(deviation, _in_flat_patches(*images))
    return float(deviation**2) or None


def _floor_on_graph(rows: sparse.csr_array, contrasts: Floats, largest: float) -> float:
    """Two contrasts at one node share only its noise: their product is half its variance."""
    is_noise = np.abs(contrasts) <= largest
    signs, noise = rows[is_noise].sign(), contrasts[is_noise]
    degrees = abs(signs).sum(axis=0)
    products = (signs.T @ noise) ** 2 - abs(signs).T @ noise**2
    total = 2 * np.sum(products / np.maximum(degrees * (degrees - 1), 1))
    ties = abs(rows[contrasts == 0])
    n_groups = connected_components(ties.T @ ties)[0]
    return float(total / max(n_groups, ties.shape[1] - ties.shape[0]))  # D need not be a graph's.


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
