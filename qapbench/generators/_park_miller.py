"""The random stream of the Knowles-Corne generator: Park and Miller's, computed in blocks."""

from functools import cache

import numpy as np

from qapbench.errors import UserError

_MODULUS, _MULTIPLIER, _MASK = 2**31 - 1, 16807, 123459876
PERIOD = _MODULUS - 1
_BLOCK = 2**15
_PLAIN_TRIES = 32  # about as many as one NumPy call costs


def seed_after(seed: int, draws: int) -> int:
    """The seed whose stream starts where that of `seed` stands after `draws` draws."""
    return (seed ^ _MASK) * pow(_MULTIPLIER, draws, _MODULUS) % _MODULUS ^ _MASK


@cache
def _powers() -> np.ndarray:
    """The multiplier to the powers 1 to _BLOCK: times one state, they give the states that follow it."""
    powers = np.array([_MULTIPLIER], dtype=np.uint64)
    while len(powers) < _BLOCK:
        powers = np.concatenate([powers, powers * powers[-1] % _MODULUS])
    return powers


class Stream:
    """Uniform draws in (0, 1). Every seed starts somewhere on one cycle of PERIOD draws."""

    def __init__(self, seed: int) -> None:
        if (seed ^ _MASK) % _MODULUS == 0:
            raise UserError(f"seed {seed} makes every draw of the generator 0; choose another")
        self._seed, self._at = seed, 0
        self._refill()

    def _refill(self) -> None:
        """Compute the block that starts at the next unused draw."""
        self._seed, self._at = seed_after(self._seed, self._at), 0
        states = _powers() * np.uint64(self._seed ^ _MASK)
        states -= states // _MODULUS * _MODULUS  # NumPy vectorises // by a constant, but not %
        self._block = states.view(np.int64) * (1 / _MODULUS)
        self._reach = np.sqrt(-2 * np.log(self._block[1:]))
        # Indexing these gives Python floats, several times faster than indexing the arrays.
        self._draws, self._reaches = self._block.data, self._reach.data

    def draw(self) -> float:
        """The next draw."""
        if self._at == _BLOCK:
            self._refill()
        self._at += 1
        return self._draws[self._at - 1]

    def take(self, count: int) -> np.ndarray:
        """(count,) the next draws."""
        parts = []
        while count:
            if self._at == _BLOCK:
                self._refill()
            parts.append(self._block[self._at : self._at + count])
            self._at += len(parts[-1])
            count -= len(parts[-1])
        return np.concatenate(parts)

    def near(self, value: float, sigma: float) -> float:
        """Draw pairs (q, u) until u <= exp(-(q - value)^2 / (2 sigma^2)), and return that q.

        The test is written |q - value| <= sigma sqrt(-2 ln u), whose root is computed per block. A small
        sigma takes 0.4 / sigma pairs on average, and those are tested a window at a time.
        """
        tries = 0.4 / sigma
        while True:
            if self._at >= _BLOCK - 1:
                self._refill()
            at, draws, reaches = self._at, self._draws, self._reaches
            if tries > _PLAIN_TRIES:
                window = slice(at, min(at + int(4 * tries), _BLOCK - 1), 2)
                accepted = np.abs(self._block[window] - value) <= sigma * self._reach[window]
                first = int(accepted.argmax())
                at += 2 * (first if accepted[first] else len(accepted) - 1)
                candidates = range(at, at + 1)
            else:
                candidates = range(at, _BLOCK - 1, 2)
            for at in candidates:
                if abs(draws[at] - value) <= sigma * reaches[at]:
                    self._at = at + 2
                    return draws[at]
            self._at = at + 2
