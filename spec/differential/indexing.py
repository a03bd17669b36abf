"""Cases for joining, indexing, masking and sorting."""

import math
from functools import reduce

import numpy as np
import torch

import dtypes
import inputs
from dtypes import ALL, FLOATS, INTEGERS, cast
from expected import confirm, exactly, roundoff, within
from inputs import lonely, rare, small, tame, wild


def resized(shape, axis, size):
    return shape[:axis] + (size,) + shape[axis + 1 :]


def draw_axis(cases, rank):
    axis = cases.random.randrange(rank)
    return axis, cases.dimension(axis, rank)


def draw_indices(cases, size, shape):
    """Gives the argument, its positions from 0, and whether one of them is out of range."""
    positions = cases.rng.integers(0, max(size, 1), shape)
    dtype = cases.choice(["int64"] * 4 + [t for t in INTEGERS if np.iinfo(t).max > size])
    is_signed = dtype[0] == "i"
    values = np.where((cases.rng.random(shape) < 0.3) & is_signed, positions - size, positions + 1)
    is_bad = values.size > 0 and (size == 0 or cases.chance(0.06))
    if is_bad:  # Last, so that a write before the check would show.
        values.flat[-1] = cases.choice([0, size + 1] + [-size - 1] * is_signed)
    if 0 < values.size < 40 and len(shape) == 1 and cases.chance(0.3):
        return values.tolist(), positions, is_bad
    return cases.tensor(dtype, shape, values), positions, is_bad


def draw_fill(cases, dtype):
    exact = [v for v in inputs.specials(dtype).tolist() if dtype in FLOATS or abs(v) <= 2**53]
    return cases.choice(exact + [0.1] * (dtype in FLOATS))


def draw_source(cases, target, shape, palette):
    if cases.chance(0.25):
        return cases.alias(target, shape, palette=palette)
    return cases.tensor(target.dtype, shape, palette)


def join(cases, dtype, shape):
    is_cat = cases.op == "cat"
    axis, d = draw_axis(cases, len(shape) + (not is_cat))
    other = cases.choice(ALL) if cases.chance(0.3) else dtype
    parts = []
    for i in range(cases.random.randint(1, 4 if math.prod(shape) < 10**5 else 2)):
        size = resized(shape, axis, cases.choice([0, 1, 3, shape[axis]])) if is_cat and i else shape
        parts.append(cases.tensor(cases.choice([dtype, other]), size, wild))
    dtype = reduce(dtypes.promote_pair, [part.dtype for part in parts])
    arrays = [cast(part.values, dtype) for part in parts]
    reference = (np.concatenate if is_cat else np.stack)(arrays, axis)
    confirm(reference, lambda *list_: getattr(torch, cases.op)(list_, axis), *arrays)
    arguments = [] if axis == 0 and cases.chance(0.5) else [d]
    cases.add(cases.call(cases.op, parts, *arguments), exactly(reference, dtype))


def index_select(cases, dtype, shape):
    a = cases.tensor(dtype, shape, wild)
    axis, d = draw_axis(cases, len(shape))
    count = cases.choice([0, 1, 5, shape[axis] + 2]) if a.values.size < 999 else shape[axis]
    index, positions, is_bad = draw_indices(cases, shape[axis], (count,))
    call = cases.call("index_select", a, d, index)
    if is_bad:
        return cases.refuse(call)
    reference = np.take(a.values, positions, axis)
    confirm(reference, lambda t, i: t.index_select(axis, i), a.values, positions)
    cases.add(call, exactly(reference, dtype))


def draw_cells(cases, shape):
    """An index for gather or scatter_, which may be smaller than the tensor, and its cells."""
    axis, d = draw_axis(cases, len(shape))
    size = tuple(cases.random.randint(min(n, 1), n) if cases.chance(0.2) else n for n in shape)
    size = resized(size, axis, cases.choice([1, shape[axis], shape[axis] + 2]))
    index, positions, is_bad = draw_indices(cases, shape[axis], size)
    cells = list(np.indices(size))
    cells[axis] = positions
    return axis, d, index, tuple(cells), is_bad


def gather(cases, dtype, shape):
    a = cases.tensor(dtype, shape, wild)
    axis, d, index, cells, is_bad = draw_cells(cases, shape)
    call = cases.call("gather", a, d, index)
    if is_bad:
        return cases.refuse(call)
    reference = a.values[cells]
    confirm(reference, lambda t, i: t.gather(axis, i), a.values, cells[axis])
    cases.add(call, exactly(reference, dtype))


def scatter(cases, dtype, shape):
    a = cases.tensor(dtype, shape, wild, writable=True)
    axis, d, index, cells, is_bad = draw_cells(cases, shape)
    size = cells[axis].shape
    if cases.chance(0.3):
        source = draw_fill(cases, dtype)
        values = np.broadcast_to(cast(source, dtype), size)
    else:
        source = draw_source(cases, a, tuple(n + cases.chance(0.1) for n in size), wild)
        values = source.values[tuple(map(slice, size))]
    call = cases.call("scatter_", a, d, index, source)
    if is_bad:
        return cases.refuse(call)
    reference = a.values.copy()
    reference[tuple(c.ravel() for c in cells)] = values.ravel()
    confirm(reference, lambda t, i, s: t.scatter(axis, i, s), a.values, cells[axis], values)
    cases.add(call, exactly(reference, dtype), target=a, is_repeatable=True)


def index_add(cases, dtype, shape):
    # Whole values for the half types, since it is open whether they round between duplicates.
    palette = small if dtype in dtypes.HALVES else tame if dtype in FLOATS else wild
    a = cases.tensor(dtype, shape, palette, writable=True)
    axis, d = draw_axis(cases, len(shape))
    count = cases.choice([0, 1, 5, shape[axis] + 2]) if a.values.size < 999 else shape[axis]
    index, positions, is_bad = draw_indices(cases, shape[axis], (count,))
    source = draw_source(cases, a, resized(shape, axis, count), palette)
    alpha = cases.choice([None, None, 2] + [-0.5] * (dtype in FLOATS)) if dtype != "bool" else None
    call = cases.call("index_add_", a, d, index, source, alpha=alpha)
    if is_bad:
        return cases.refuse(call)
    x, terms = a.values, source.values * (alpha or True)
    if dtype in FLOATS:
        x, terms = dtypes.widen(x, dtype), dtypes.widen(terms, dtype)
    reference, total, cells = x.copy(), abs(x), (slice(None),) * axis + (positions,)
    np.add.at(reference, cells, terms)
    np.add.at(total, cells, abs(terms))
    result, error = exactly(reference, dtype, either_zero=True), None
    if dtype in FLOATS[2:]:
        repeats = np.bincount(positions, minlength=shape[axis])
        error = total * roundoff(dtype) * repeats.reshape([-1] + [1] * (len(shape) - axis - 1))
        result = within(reference, error, dtype)
    confirm(reference, lambda t, i, s: t.index_add(axis, i, s), x, positions, terms, slack=error)
    cases.add(call, result, target=a, is_repeatable=True)


def draw_mask(cases, shape):
    size = inputs.broadcastable(cases.random, shape) if cases.chance(0.3) else shape
    return cases.tensor("bool", size, cases.choice([tame, tame, lonely]))


def masked_fill(cases, dtype, shape):
    a = cases.tensor(dtype, shape, wild, writable=True)
    overlaps = dtype == "bool" and cases.chance(0.5)
    mask = cases.alias(a, shape) if overlaps else draw_mask(cases, shape)
    value = draw_fill(cases, dtype)
    fill = cast(value, dtype)
    reference = np.where(mask.values, fill, a.values)
    confirm(reference, torch.masked_fill, a.values, mask.values, fill)
    cases.add(cases.call("masked_fill_", a, mask, value), exactly(reference, dtype), target=a)


def masked_select(cases, dtype, shape):
    a, mask = cases.tensor(dtype, shape, wild), draw_mask(cases, shape)
    reference = a.values[np.broadcast_to(mask.values, shape)]
    confirm(reference, torch.masked_select, a.values, mask.values)
    cases.add(cases.call("masked_select", a, mask), exactly(reference, dtype))


def nonzero(cases, dtype, shape):
    palettes = [small, wild, lonely] if math.prod(shape) < 10**5 else [small]
    a = cases.tensor(dtype, shape, cases.choice(palettes))
    reference = np.argwhere(a.values)
    confirm(reference, torch.nonzero, a.values)
    cases.add(cases.call("nonzero", a), exactly(reference + 1, "int64"))


def order(cases, dtype, shape):
    a = cases.tensor(dtype, shape, cases.choice([tame, small, rare, wild]))
    axis, d = draw_axis(cases, len(shape))
    x, size = a.values, shape[axis]
    flag = cases.choice([None, True, False])
    descending = flag is not False if cases.op == "topk" else flag is True
    if descending:  # Sorting the reverse and reversing that keeps ties in their order.
        positions = size - 1 - np.flip(np.argsort(np.flip(x, axis), axis, stable=True), axis)
    else:
        positions = np.argsort(x, axis, stable=True)
    confirm(positions, lambda t: t.argsort(dim=axis, descending=descending, stable=True), x)
    arguments = [] if axis == len(shape) - 1 and cases.chance(0.5) else [d]
    if cases.op == "topk":
        k = cases.choice([0, min(size, 1), min(size, 5), size, cases.random.randint(0, size)])
        positions = np.take(positions, np.arange(k), axis)
        call = cases.call("topk", a, k, *arguments, largest=flag)
    else:
        call = cases.call(cases.op, a, *arguments, descending=flag)
    values = exactly(np.take_along_axis(x, positions, axis), dtype)
    cases.add(call, *[values] * (cases.op != "argsort"), exactly(positions + 1, "int64"))


def over_shapes(draw, takes_0d=False):
    def generate(cases):
        for dtype in ALL:
            lengths = cases.random.sample(inputs.TAILS, 5) + [cases.choice(inputs.TILED_LENGTHS)]
            shapes = inputs.SHAPES[not takes_0d :] + [(length,) for length in lengths]
            for shape in shapes + [cases.choice(inputs.TILED_SHAPES)]:
                draw(cases, dtype, shape)
        draw(cases, "float32", cases.choice(inputs.THREADED_SHAPES))
        draw(cases, "int16", (inputs.THREADED_LENGTH // 2,))

    return generate


GENERATORS = {
    "cat": over_shapes(join),
    "stack": over_shapes(join, takes_0d=True),
    "index_select": over_shapes(index_select),
    "gather": over_shapes(gather),
    "scatter_": over_shapes(scatter),
    "index_add_": over_shapes(index_add),
    "masked_fill_": over_shapes(masked_fill, takes_0d=True),
    "masked_select": over_shapes(masked_select, takes_0d=True),
    "nonzero": over_shapes(nonzero, takes_0d=True),
} | dict.fromkeys(["sort", "argsort", "topk"], over_shapes(order))
