"""Cases for matmul, dot and cross."""

import itertools

import numpy as np
import torch

import dtypes
import inputs
from dtypes import FLOATS, NUMERIC, cast
from expected import confirm, exactly, pairwise_depth, roundoff, within
from inputs import small, spiked, tame

PRODUCTS = [
    ((5,), (5,)), ((5,), (5, 3)), ((3, 5), (5,)), ((4,), (2, 4, 3)), ((2, 3, 4), (4,)),
    ((1, 1), (1, 1)), ((2, 2), (2, 2)), ((3, 3), (3, 3)), ((4, 4), (4, 4)), ((4, 4), (4,)),
    ((33, 4), (4, 4)), ((33, 3), (3, 3)), ((7, 1), (1, 9)), ((1, 70), (70, 1)), ((5, 17), (17, 33)),
    ((0, 3), (3, 2)), ((2, 0), (0, 3)), ((2, 3), (3, 0)), ((0,), (0,)), ((0, 2, 3), (3, 2)),
    ((5, 4, 4), (5, 4, 4)), ((3, 2, 5), (5, 7)), ((2, 5), (3, 5, 7)), ((2, 1, 3, 4), (3, 4, 2)),
]  # fmt: skip
# Large enough for a BLAS, or for the threads.
LARGE_PRODUCTS = [
    ((67, 131), (131, 70)), ((3, 65, 67), (67, 69)), ((2, 64, 64), (2, 64, 64)),
    ((301, 257), (257,)), ((257,), (257, 301)), ((3, 4099), (4099, 5)), ((9001, 4), (4, 4)),
    ((130, 1), (1, 1030)), ((1001, 4, 4), (1001, 4, 4)),
]  # fmt: skip


def bilinear(a, b, numpy, theirs, magnitude, depth):
    """`magnitude` adds up the sizes of the terms, each of which meets `depth` roundings."""
    dtype = dtypes.promote([a, b])
    x, y = cast(a.values, dtype), cast(b.values, dtype)
    if dtype not in FLOATS:
        reference = numpy(x, y)
        confirm(reference, theirs, x, y)
        return exactly(reference, dtype)
    x, y = dtypes.widen(x, dtype), dtypes.widen(y, dtype)
    reference, total = numpy(x, y), magnitude(abs(x), abs(y))
    is_whole = all(np.all(v == np.trunc(v)) for v in (x, y)) and np.all(total * roundoff(dtype) < 1)
    error = total * (0 if is_whole else depth * roundoff(dtype))
    confirm(reference, theirs, x, y, slack=total * 1e-12)
    return within(reference, error, dtype)


def draw_pair(cases, dtype, shapes, layouts=(None, None), mixes=0.2):
    types = [dtype, cases.choice(NUMERIC) if cases.chance(mixes) else dtype]
    # Extreme integers would overflow the floats that they are promoted to.
    palette = cases.choice([tame, small] + [spiked] * (types[0] == types[1]))
    return [cases.tensor(*of, palette, layout) for *of, layout in zip(types, shapes, layouts)]


def finish(cases, a, b, result, *arguments):
    target = None
    if cases.chance(0.4):
        can_overlap = [x for x in (a, b) if x.dtype == result.dtype]
        if can_overlap and cases.chance(0.4):
            target = cases.alias(cases.choice(can_overlap), result.low.shape, writable=True)
        else:
            target = cases.tensor(result.dtype, result.low.shape, writable=True)
    cases.add(cases.call(cases.op, a, b, *arguments, out=target), result, target=target)


def matmul(cases):
    def draw(dtype, shapes, **options):
        a, b = draw_pair(cases, dtype, shapes, **options)
        finish(cases, a, b, bilinear(a, b, np.matmul, torch.matmul, np.matmul, a.shape[-1]))

    for dtype in NUMERIC:
        for shapes in PRODUCTS * 2 + cases.random.sample(LARGE_PRODUCTS, 2):
            draw(dtype, shapes)
    for dtype in FLOATS[2:]:
        for shapes in PRODUCTS + LARGE_PRODUCTS:
            draw(dtype, shapes, layouts=["contiguous"] * 2, mixes=0)
        for shapes in LARGE_PRODUCTS:
            draw(dtype, shapes)
        for length in range(1, 36):
            draw(dtype, ((length % 7 + 1, 5), (5, length)), layouts=["contiguous"] * 2, mixes=0)
    layouts = ["contiguous", "transposed", "interleaved", "flipped", "stepped", "expanded"]
    for pair in itertools.product(layouts, repeat=2):
        draw("float32", LARGE_PRODUCTS[0], layouts=pair, mixes=0)
    for dtype, shapes in [("bool", [(2, 2), (2, 2)]), ("float32", [(2, 3), (2, 3)])]:
        cases.refuse(cases.call("matmul", *(cases.tensor(dtype, shape) for shape in shapes)))


def dot(cases):
    lengths = [0] + inputs.TAILS + inputs.TILED_LENGTHS[-3:]
    threaded = ("float32", inputs.THREADED_LENGTH)
    for dtype, length in [*itertools.product(NUMERIC, lengths), threaded]:
        a, b = draw_pair(cases, dtype, [(length,)] * 2)
        result = bilinear(a, b, np.matmul, torch.dot, np.matmul, pairwise_depth(length) + 1)
        if result.dtype not in FLOATS and abs(int(result.low)) > 2**53:  # Beyond some Luas.
            cases.discard()
        else:
            cases.add(cases.call("dot", a, b), result.as_lua_value(), is_repeatable=True)


def cross(cases):
    shapes = [((3,), 0), ((0, 3), 1), ((3, 3), 0), ((3, 3), 1), ((17, 3), 1), ((3, 17), 0)]
    shapes += [((2, 3, 5), 1), ((2, 5, 3), 2), ((2731, 3), 1)]
    threaded = ("float32", ((90001, 3), 1))
    for dtype, (shape, axis) in [*itertools.product(NUMERIC, shapes * 2), threaded]:
        other = tuple(n if d == axis or cases.chance(0.8) else 1 for d, n in enumerate(shape))
        a, b = draw_pair(cases, dtype, [shape, other])

        def terms(x, y):
            return [np.roll(x, -i, axis) * np.roll(y, i, axis) for i in (1, -1)]

        result = bilinear(
            a,
            b,
            lambda x, y: np.cross(x, y, axis=axis),
            lambda x, y: torch.linalg.cross(x, y, dim=axis),
            lambda x, y: sum(terms(x, y)),
            2,
        )
        is_default = axis == len(shape) - 1 and cases.chance(0.5)
        finish(cases, a, b, result, *([] if is_default else [cases.dimension(axis, len(shape))]))


GENERATORS = {"matmul": matmul, "dot": dot, "cross": cross}
