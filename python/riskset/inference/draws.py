"""Seeded random numbers that are the same under every NumPy, so that a saved fit's intervals are.

NumPy fixes the bit stream of PCG64 and the algorithms of `RandomState`. It is free to change those
of `Generator`, and does, so nothing that an estimate rests on should use that class.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from riskset.support.arrays import Floats

Seed = int | list[int]


def stable_generator(seed: Seed) -> np.random.RandomState:
    """A generator of permutations and standard distributions, with frozen algorithms."""
    return np.random.RandomState(np.random.PCG64(seed))


def random_words(seed: Seed, numbers: range, size: int) -> NDArray[np.uint64]:
    """(len(numbers), size): 64 random bits each, for consecutive replicate numbers.

    A replicate's row depends on its number and the seed alone, however the numbers are batched.
    """
    bits = np.random.PCG64(seed)
    bits.advance(numbers.start * size)
    return bits.random_raw((len(numbers), size))


@cache
def _normal_quantiles() -> Floats:
    from scipy.special import ndtri

    return ndtri((np.arange(2**16) + 0.5) / 2**16)


def normal_draws(seed: Seed, numbers: range, size: int) -> Floats:
    """(len(numbers), size): standard normal numbers, for consecutive replicate numbers.

    Each is one of 65,536 equally likely quantiles, so that 64 random bits give four of them.
    """
    words = random_words(seed, numbers, -(-size // 4))
    return _normal_quantiles().take(words.astype("<u8", copy=False).view("<u2")[:, :size])
