"""Floating-point operations that round alike on every back end.

A CPU compiles `a * b + c` to a fused multiply-add, and has its own `exp`. Stored runs depend on their last
bits. The array forms reproduce both from operations whose result no compiler can change.
"""

from functools import reduce

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from qapbench.kernels.forms import with_array_form

# The constants of the Cephes library's exp (Moshier, 1989), which XLA uses on a CPU.
_LOG2_E = 1.4426950408889634
_LN2_HIGH, _LN2_LOW = 6.93145751953125e-1, 1.42860682030941723212e-6
_ODD_COEFFICIENTS = (1.26177193074810590878e-4, 3.02994407707441961300e-2, 1.0)
_EVEN_COEFFICIENTS = (3.00198505138664455042e-6, 2.52448340349684104192e-3, 2.27265548208155028766e-1, 2.0)


def _force_rounding(value: Array) -> Array:
    """`value`. A compiler neither contracts nor reassociates across the selection."""
    return jnp.where(jnp.isnan(value), 0, value)


def _to_bits(value: Array) -> Array:
    return lax.bitcast_convert_type(value, jnp.int64)


def _from_bits(bits: Array) -> Array:
    return lax.bitcast_convert_type(bits, jnp.float64)


def _add_exactly(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum and its error (Knuth's TwoSum)."""
    rounded = _force_rounding(a + b)
    b_share = _force_rounding(rounded - a)
    return rounded, (a - (rounded - b_share)) + (b - b_share)


def _multiply_exactly(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded product and its error (Dekker, 1971), from halves of 26 bits, whose products are exact."""
    a_high, b_high = (_from_bits((_to_bits(factor) + 2**26) & -(2**27)) for factor in (a, b))
    a_low, b_low, rounded = a - a_high, b - b_high, _force_rounding(a * b)
    return rounded, a_high * b_high - rounded + a_high * b_low + a_low * b_high + a_low * b_low


def _emulate_multiply_add(a: ArrayLike, b: ArrayLike, c: ArrayLike) -> Array:
    """Boldo and Melquiond (2008): the low-order terms are rounded to odd, which avoids double rounding."""
    a, b, c = (_force_rounding(jnp.float64(operand)) for operand in (a, b, c))
    product, product_error = _multiply_exactly(a, b)
    high, sum_error = _add_exactly(c, product)
    low, low_error = _add_exactly(sum_error, product_error)
    truncated = _to_bits(low) - ((low_error > 0) != (low > 0))
    return high + jnp.where(low_error == 0, low, _from_bits(truncated | 1))


@with_array_form(_emulate_multiply_add)
def multiply_add(a: ArrayLike, b: ArrayLike, c: ArrayLike) -> Array:
    """a * b + c in float64, rounded once, for values far from overflow and underflow."""
    return jnp.multiply(a, b) + c


def _compute_pade_exponential(x: Array) -> Array:
    """The operations of XLA's CPU `exp`, in its order."""
    exponent = jnp.floor(multiply_add(x, _LOG2_E, 0.5))
    remainder = multiply_add(exponent, -_LN2_LOW, multiply_add(exponent, -_LN2_HIGH, x))
    square = remainder * remainder
    odd, even = (
        reduce(lambda value, term: multiply_add(value, square, term), map(jnp.float64, coefficients))
        for coefficients in (_ODD_COEFFICIENTS, _EVEN_COEFFICIENTS)
    )
    odd = _force_rounding(odd * remainder)
    return _from_bits(_to_bits(odd / (even - odd) * 2 + 1) + (jnp.int64(exponent) << 52))


@with_array_form(_compute_pade_exponential)
def compute_exponential(x: Array) -> Array:
    """exp(x) for float64 values between -700 and 700."""
    return jnp.exp(x)
