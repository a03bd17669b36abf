"""The values, shapes and layouts that cases are drawn from."""

import math
from functools import cache

import numpy as np
import torch

from dtypes import FLOATS, cast, held

NONFINITE = [math.nan, math.inf, -math.inf]

# A prime, so that no vector, tile or thread's share is a multiple of it.
PERIOD = 509

# Both sides of each vector width, and of its unrolled multiples.
TAILS = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 257]
SHAPES = [
    (), (1,), (0,), (0, 3), (2, 0, 3), (1, 1), (3,), (7,), (19,), (70,), (4, 4), (5, 1), (1, 9),
    (3, 17), (17, 2), (33, 3), (9, 4), (17, 17), (2, 3, 4), (3, 1, 5), (2, 5, 18), (2, 3, 2, 3),
    (2, 1, 2, 2, 1, 3),
]  # fmt: skip
# A tile is 8 KB.
TILED_LENGTHS = [1023, 1025, 2047, 2048, 2049, 4097, 8191, 8193, 8192 * 2 + 37]
TILED_SHAPES = [(3, 2053), (2, 8195), (2731, 3), (1031, 4), (67, 131), (5, 37, 41)]
THREADED_LENGTH = 2**19 + 77
THREADED_SHAPES = [(521, 515), (90001, 3), (3, 90001), (7, 131, 293)]


@cache
def specials(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype not in FLOATS:
        info = np.iinfo(dtype)
        values = [0, 1, 2, 3, 7, 100, info.bits - 1, info.bits, info.bits + 1, math.isqrt(info.max)]
        values += [info.max, info.max - 1, info.max // 2 + 1, 2**24 + 1, 2**53, 2**53 + 1]
        values += [-value for value in values] + [info.min]
        return np.array(sorted({v for v in values if info.min <= v <= info.max}), dtype)
    info = torch.finfo(getattr(torch, dtype))
    values = [0, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 7, math.pi / 2, math.pi, 20, 100, math.inf]
    values += [0.5 - info.eps / 4, 1 - info.eps / 2, 1 + info.eps, 1 / info.eps + 1, info.eps]
    values += [info.max, info.tiny, info.tiny * info.eps, info.tiny / 2, math.log(info.max)]
    values = np.array(values)
    return cast(np.concatenate([values, -values, [math.nan]]), dtype)


def any_bits(rng, dtype, count):
    if dtype == "bool":
        return rng.random(count) < 0.5
    if dtype == "bfloat16":
        return (rng.integers(0, 2**16, count, np.uint32) << 16).view(np.float32)
    return np.frombuffer(rng.bytes(count * held(dtype).itemsize), dtype).copy()


def small(rng, dtype, count):
    """Whole and full of ties. Their sums are exact in any order."""
    low, high = (0, 1) if dtype == "bool" else (0, 3) if dtype[0] == "u" else (-3, 3)
    return rng.integers(low, high + 1, count).astype(held(dtype))


def tame(rng, dtype, count):
    if dtype in FLOATS:
        return cast(rng.standard_normal(count) * 2.0 ** rng.integers(-3, 4, count), dtype)
    if dtype == "bool":
        return any_bits(rng, dtype, count)
    return rng.integers(0 if dtype[0] == "u" else -100, 101, count).astype(dtype)


def sprinkle(rng, values, extras, count):
    values[rng.integers(0, len(values), count)] = extras[rng.integers(0, len(extras), count)]
    return values


def wild(rng, dtype, count):
    values = np.where(rng.random(count) < 0.3, any_bits(rng, dtype, count), tame(rng, dtype, count))
    return sprinkle(rng, values, specials(dtype), count // 3 + 1)


def rare(rng, dtype, count):
    """So few special values that one of them decides a reduction, wherever it lies."""
    return sprinkle(rng, tame(rng, dtype, count), specials(dtype), 3)


def spiked(rng, dtype, count):
    """Special, but with no overflow or underflow that would depend on the order of a sum."""
    if dtype not in FLOATS:
        return wild(rng, dtype, count)
    return sprinkle(rng, tame(rng, dtype, count), np.array(NONFINITE + [0.0, -0.0]), 2)


def factors(rng, dtype, count):
    """Their products neither overflow nor decay to 0."""
    if dtype not in FLOATS:
        return any_bits(rng, dtype, count) | held(dtype).type(1)
    return cast(np.exp(rng.standard_normal(count) / count**0.5) * rng.choice([-1, 1], count), dtype)


def spiked_factors(rng, dtype, count):
    spikes = np.array(NONFINITE + [0.0] if dtype in FLOATS else [0])
    return sprinkle(rng, factors(rng, dtype, count), spikes, 2)


def lonely(rng, dtype, count):
    """All zero or all not, but for an element or two."""
    common = int(rng.integers(2))
    values = np.full(count, common, held(dtype))
    odd = specials(dtype)[(specials(dtype) == 0) == bool(common)]
    return sprinkle(rng, values, odd, int(rng.integers(3)))


def for_floats(draw):
    def palette(rng, dtype, count):
        return cast(draw(rng, dtype, count), dtype) if dtype in FLOATS else wild(rng, dtype, count)

    return palette


# Rounding errors pile up on `constant`, and `distant` defeats the one-pass formula for a variance.
constant = for_floats(lambda rng, _, count: np.full(count, 0.1))
distant = for_floats(lambda rng, t, n: rng.standard_normal(n) + (1e8 if t == "float64" else 1e3))
subnormal = for_floats(
    lambda rng, t, n: rng.uniform(-1, 1, n) * torch.finfo(getattr(torch, t)).tiny
)


def packed(shape, order=None, step=1, padding=0):
    """Strides with the dimensions of `order` from the outermost to the innermost."""
    strides = [0] * len(shape)
    for d in reversed(order or range(len(shape))):
        strides[d] = step
        step, padding = step * max(shape[d], 1) + padding, 0
    return strides


def shuffled(random, shape):
    return random.sample(range(len(shape)), len(shape))


def scaled(random, strides, choices):
    return [stride * random.choice(choices) for stride in strides]


WRITABLE = {
    "contiguous": lambda random, shape: packed(shape),
    "transposed": lambda random, shape: packed(shape, range(len(shape))[::-1]),
    "permuted": lambda random, shape: packed(shape, shuffled(random, shape)),
    "stepped": lambda random, shape: packed(shape, step=random.choice([2, 3, 4, 5])),
    "flipped": lambda random, shape: scaled(random, packed(shape), [-1, -1, 1]),
    "interleaved": lambda random, shape: packed(shape, padding=random.choice([1, 3, 5])),
    "tangled": lambda random, shape: scaled(
        random, packed(shape, shuffled(random, shape), 2, 1), [-1, 1]
    ),
}
LAYOUTS = WRITABLE | {"expanded": lambda random, shape: scaled(random, packed(shape), [0, 1])}


def broadcastable(random, shape):
    kept = shape[random.randint(0, len(shape)) :] if random.random() < 0.5 else shape
    return tuple(random.choice([size, 1]) for size in kept)
