"""The exponential as SIMD code, which NumPy has for float64 only on processors with AVX-512."""

import math

import numpy as np

from lars_path.runtime.compile import bits_of, float_of, fused_step, lean_kernel
from lars_path.runtime.types import Floats

# log(2) in two parts, the first so short that its multiples are exact (Cody and Waite 1980).
_LOG_2, _LOG_2_REST = 0.693145751953125, 1.4286068203094173e-06
_ROUNDER = 1.5 * 2.0**52  # Adding it leaves the nearest integer in the lowest bits.
_TAYLOR = tuple(1 / math.factorial(k) for k in range(14))


def exp(x: Floats) -> Floats:
    """Return exp(x) to two units in the last place: 0 below -708, and inf above 709."""
    result = np.empty(np.shape(x))
    _fill_exp(np.ascontiguousarray(x, float).reshape(-1), result.reshape(-1))
    return result


def logistic_gradient(y: Floats, eta: Floats) -> Floats:
    """Return ``1 / (1 + exp(-eta)) - y`` in one pass, with all its digits in both tails."""
    result = np.empty(np.shape(eta))
    points = np.ascontiguousarray(eta, float).reshape(-1, len(y))
    _fill_logistic_gradient(np.ascontiguousarray(y, float), points, result.reshape(points.shape))
    return result


@fused_step
def _exp(x: float) -> float:
    """Write x as ``k log(2) + r``, sum the series of exp(r), and add k to the exponent."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LOG_2 - k * _LOG_2_REST
    square, even, odd = r * r, _TAYLOR[12], _TAYLOR[13]
    for term in range(10, 0, -2):  # Two chains of Horner's rule overlap in the pipeline.
        even, odd = even * square + _TAYLOR[term], odd * square + _TAYLOR[term + 1]
    result = (1.0 + (r + square * (even + r * odd))) * float_of((bits_of(rounded) + 1023) << 52)
    result = 0.0 if x < -708.0 else result
    return np.inf if x > 709.0 else result


@lean_kernel
def _fill_exp(x: Floats, result: Floats) -> None:
    for i in range(len(x)):
        result[i] = _exp(x[i])


@lean_kernel
def _fill_logistic_gradient(y: Floats, eta: Floats, result: Floats) -> None:
    for point in range(len(eta)):
        for i in range(len(y)):
            odds = _exp(-abs(eta[point, i]))
            event, other = (1.0, odds) if eta[point, i] > 0 else (odds, 1.0)
            result[point, i] = ((1.0 - y[i]) * event - y[i] * other) / (1.0 + odds)
