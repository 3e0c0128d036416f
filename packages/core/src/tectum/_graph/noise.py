"""Counter-based noise: the same numbers on every backend, however the work is split."""

from typing import Any, TypeVar

Bits = TypeVar("Bits", bound=Any)
NOISE_BITS = 24
"""As many as a float32 holds, so that both precisions draw the same numbers."""


def _mix(bits: Bits) -> Bits:
    """The finaliser of MurmurHash3, a bijection in which every input bit moves every output bit."""
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35
    return bits ^ (bits >> 16)


def noise_key(seed: Bits, site: int, example: Bits, step: Bits) -> Bits:
    """Hash the coordinates of one row. ``Bits`` is any kind of wrapping 32-bit unsigned number."""
    return _mix(_mix(_mix(_mix(seed) ^ site) + example) ^ step)


def noise(key: Bits, column: Bits) -> Bits:
    """A whole number below ``2 ** NOISE_BITS`` for one column of the row with this key."""
    return _mix(key + column * 0x9E3779B9) >> (32 - NOISE_BITS)
