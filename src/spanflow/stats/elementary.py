"""The exponential and the logarithm, as plain arithmetic for kernels.

A loop that calls the C library's takes one value at a time. With these it takes a vector, several times as fast, and
agrees to twelve digits.
"""

import math

import numpy as np

from spanflow.jit import inner

_LOG_2 = math.log(2)
_FRACTION_BITS = 52
_BIAS = 1023
_LEAST = -_BIAS * _LOG_2
_MOST = (_BIAS + 1) * _LOG_2
# Taylor's series of exp(r), and that of log((1 + s) / (1 - s)) / s in s squared, the highest power first.
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_LOG_SERIES = tuple(2 / power for power in range(21, 0, -2))


@inner
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


@inner
def exp(x: float) -> float:
    """It is 0 from -709 down, and infinite from 709.5 up."""
    x = _LEAST if x < _LEAST else x
    x = _MOST if x > _MOST else x
    twos = np.floor(x * (1 / _LOG_2) + 0.5)
    # Adding 2 ** 52 leaves a whole number in the low bits, from where it moves up to be an exponent.
    bits = np.float64(twos + (_BIAS + 2.0**_FRACTION_BITS)).view(np.int64) << _FRACTION_BITS
    return float(_polynomial(_EXP_SERIES, x - twos * _LOG_2) * np.int64(bits).view(np.float64))


@inner
def log_ratio(a: float, b: float) -> float:
    """log(a / b), for the price of one division. Both must lie between 1e-300 and 1e300."""
    bits = np.float64(b).view(np.int64)
    twos = (np.float64(a).view(np.int64) - bits + (1 << _FRACTION_BITS - 1)) >> _FRACTION_BITS
    near_a = np.int64(bits + (twos << _FRACTION_BITS)).view(np.float64)
    s = (a - near_a) / (a + near_a)
    return float(np.float64(np.int32(twos)) * _LOG_2 + s * _polynomial(_LOG_SERIES, s * s))
