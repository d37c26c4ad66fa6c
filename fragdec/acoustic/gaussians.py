"""Log likelihoods of sixteen Gaussians at a time, to base 2.

Each Gaussian's terms for one feature share a 32-bit word, at 8 significant bits each. That moves a mean by at most
0.4% of its value, and lets a whole model stay in the processor's cache, which matters more than the arithmetic.
"""

from typing import NamedTuple

import numpy as np

from fragdec.kernels.jit import inner, kernel
from fragdec.kernels.lanes import (
    LANES,
    Lanes,
    aligned_zeros,
    bits_as_number,
    largest,
    load,
    low_half,
    maximum,
    minimum,
    padded,
    splat,
)
from fragdec.models.gmm import GMMs

IMPOSSIBLE = -1e30
LN2 = float(np.log(2))
Z_SCALE = float(np.sqrt(0.5 / LN2))  # With z scaled by this, exp(-z**2 / 2) is 2**(-z**2).
_LOG2_DENSITY_SCALE = float(-np.log2(Z_SCALE * np.sqrt(2 * np.pi)))
# A float's bits, read as an integer, are a straight-line approximation of its logarithm.
_SEEN_OFFSET = _LOG2_DENSITY_SCALE - 127 + 0.057
# log Phi(z) is about -0.335 * min(z - 1.4, 0)**2.
TAIL_SLOPE = float(np.sqrt(0.335 / LN2) / Z_SCALE)
_TAIL_START = float(np.sqrt(0.335 / LN2) * 1.4)

Pair = tuple[Lanes, Lanes]


class Packed(NamedTuple):
    """A word's low half is a slope, and the whole word is an offset: the scaled z is `x * slope - offset`."""

    bias: np.ndarray  # (states, blocks, LANES)
    words: np.ndarray  # (states, blocks, features, LANES)


def pack_for_marginals(mixtures: GMMs) -> Packed:
    return _pack(mixtures, normalised=False)


def pack_for_densities(mixtures: GMMs | None) -> Packed:
    return NOTHING if mixtures is None else _pack(mixtures, normalised=True)


NOTHING = Packed(aligned_zeros(0, 0, LANES), aligned_zeros(0, 0, 0, LANES))


def _pack(mixtures: GMMs, normalised: bool) -> Packed:
    def bits(values: np.ndarray) -> np.ndarray:
        return values.astype(np.float32).view(np.uint32)

    slope_bits = (bits(Z_SCALE / np.sqrt(mixtures.variances)) + 0x8000) >> 16
    slopes = (slope_bits << 16).view(np.float32)
    offsets = mixtures.means * slopes
    offsets[np.abs(offsets) < 1e-6] = 1e-6  # Keeps the words clear of subnormal numbers.
    words = ((bits(offsets) - slope_bits + 0x8000) >> 16 << 16 | slope_bits).view(np.float32)
    bias = mixtures.log_weights / LN2 + normalised * (np.log2(slopes) + _LOG2_DENSITY_SCALE).sum(axis=2)
    states, _, features = words.shape
    blocked = padded(words.transpose(0, 2, 1)).reshape(states, features, -1, LANES).transpose(0, 2, 1, 3)
    return Packed(padded(np.maximum(bias, IMPOSSIBLE), IMPOSSIBLE).reshape(states, -1, LANES), padded(blocked))


@inner
def cell_terms(word: Lanes, level: float) -> tuple[Lanes, Lanes]:
    """The log density at `level`, and minus the log chance of lying below it."""
    slope = low_half(word)
    z = level * slope - word
    tail = minimum(z * TAIL_SLOPE - _TAIL_START, 0.0)
    return bits_as_number(slope) * 2.0**-23 + _SEEN_OFFSET - z * z, tail * tail


@inner
def log2_sum(a: Lanes, b: Lanes) -> Lanes:
    """log2(2**a + 2**b), to within 0.08."""
    larger = maximum(a, b)
    closeness = maximum(minimum(a, b) - larger + 4.6, 0.0)
    return larger + 0.046 * closeness * closeness


@inner
def _less_square(so_far: Lanes, word: Lanes, x: float) -> Lanes:
    z = x * low_half(word) - word
    return so_far - z * z


@inner
def _less_squares(sums: Pair, word: Lanes, x: float, y: float) -> Pair:
    return _less_square(sums[0], word, x), _less_square(sums[1], word, y)


@inner
def _best_of_three(
    packed: Packed, p: int, q: int, r: int, vectors: np.ndarray, rows: tuple[int, int]
) -> tuple[Pair, Pair, Pair]:
    """Three states at two vectors. Each word is loaded once for both, and no addition waits for the one before."""
    bias, words = packed
    best_p = best_q = best_r = (splat(IMPOSSIBLE), splat(IMPOSSIBLE))
    for block in range(words.shape[1]):
        a, b, c = (
            _twice(load(bias, (p, block, 0))),
            _twice(load(bias, (q, block, 0))),
            _twice(load(bias, (r, block, 0))),
        )
        for d in range(words.shape[2]):
            x, y = vectors[np.uint64(rows[0]), d], vectors[np.uint64(rows[1]), d]
            a = _less_squares(a, load(words, (p, block, d, 0)), x, y)
            b = _less_squares(b, load(words, (q, block, d, 0)), x, y)
            c = _less_squares(c, load(words, (r, block, d, 0)), x, y)
        best_p, best_q, best_r = _larger(best_p, a), _larger(best_q, b), _larger(best_r, c)
    return best_p, best_q, best_r


@inner
def _best_of_four(packed: Packed, p: int, q: int, r: int, s: int, vectors: np.ndarray, row: int) -> tuple[Pair, Pair]:
    """Four states at one vector."""
    bias, words = packed
    best_pq = best_rs = _twice(splat(IMPOSSIBLE))
    for block in range(words.shape[1]):
        a, b = load(bias, (p, block, 0)), load(bias, (q, block, 0))
        c, d = load(bias, (r, block, 0)), load(bias, (s, block, 0))
        for f in range(words.shape[2]):
            x = vectors[np.uint64(row), f]
            a, b = _less_square(a, load(words, (p, block, f, 0)), x), _less_square(b, load(words, (q, block, f, 0)), x)
            c, d = _less_square(c, load(words, (r, block, f, 0)), x), _less_square(d, load(words, (s, block, f, 0)), x)
        best_pq, best_rs = _larger(best_pq, (a, b)), _larger(best_rs, (c, d))
    return best_pq, best_rs


@inner
def _twice(value: Lanes) -> Pair:
    return value, value


@inner
def _larger(a: Pair, b: Pair) -> Pair:
    return maximum(a[0], b[0]), maximum(a[1], b[1])


@inner
def score_densities(
    packed: Packed,
    states: np.ndarray,
    count: int,
    vectors: np.ndarray,
    rows: int,
    scale: np.float32,
    scores: np.ndarray,
) -> None:
    """Set `scores[row, k]` to `scale` times the best Gaussian's log density of `states[k]` at `vectors[row]`.

    That is for the first `count` states, and the first `rows` vectors.
    """
    last = count - 1
    for i in range(0, count, 3):
        j, k = min(i + 1, last), min(i + 2, last)
        for row in range(0, rows - 1, 2):
            a, b, c = _best_of_three(packed, states[i], states[j], states[k], vectors, (row, row + 1))
            scores[row, i], scores[row + 1, i] = scale * largest(a[0]), scale * largest(a[1])
            scores[row, j], scores[row + 1, j] = scale * largest(b[0]), scale * largest(b[1])
            scores[row, k], scores[row + 1, k] = scale * largest(c[0]), scale * largest(c[1])
    for i in range(0, count if rows % 2 else 0, 4):
        j, k, m, row = min(i + 1, last), min(i + 2, last), min(i + 3, last), rows - 1
        a, b = _best_of_four(packed, states[i], states[j], states[k], states[m], vectors, row)
        scores[row, i], scores[row, j] = scale * largest(a[0]), scale * largest(a[1])
        scores[row, k], scores[row, m] = scale * largest(b[0]), scale * largest(b[1])


@kernel
def best_log_densities(packed: Packed, features: np.ndarray) -> np.ndarray:
    """(frames, states), in nats, for whole feature vectors."""
    states = np.arange(len(packed.bias)).astype(np.uint32)
    table = np.empty((len(features), len(states)), np.float32)
    score_densities(packed, states, len(states), features, len(features), np.float32(LN2), table)
    return table
