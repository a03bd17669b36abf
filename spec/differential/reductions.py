"""Cases for the reductions, the scans, and the comparisons of whole tensors."""

import itertools
import math

import numpy as np
import torch

import dtypes
import inputs
from dtypes import ALL, FLOATS, NUMERIC, cast, widen
from expected import between, confirm, exactly, pairwise_depth, roundoff, within
from inputs import constant, distant, factors, lonely, rare, small, spiked, subnormal, tame, wild

# Each reference takes `x`, whose last axis is the one to reduce, its dtype and the op's options.


def accumulated(x, dtype, options):
    """The elements as sum, prod and cumsum see them, and the dtype that those give."""
    dtype = options.get("dtype") or (dtype if dtype in FLOATS + ["uint64"] else "int64")
    x = cast(x, dtype)
    return (widen(x, dtype) if dtype in FLOATS else x), dtype


def as_floats(x, dtype, options):
    dtype = options.get("dtype") or (dtype if dtype in FLOATS else "float64")
    return widen(cast(x, dtype), dtype), dtype


def sum_error(terms, dtype, depth, add=np.sum):
    """Whole terms add exactly while their total is small, so that one lost element shows."""
    total = add(abs(terms), -1)
    is_exact = np.all(terms == np.trunc(terms)) and np.all(total * roundoff(dtype) < 1)
    return total * (0 if is_exact else depth * roundoff(dtype))


def checked(reference, error, dtype, function, x):
    if dtype not in FLOATS:
        confirm(reference, function, x)
        return exactly(reference, dtype)
    confirm(reference, function, x, slack=error + abs(reference) * 1e-9 + 1e-300)
    return within(reference, error, dtype)


def sum_(x, dtype, /, **options):
    x, dtype = accumulated(x, dtype, options)
    error = dtype in FLOATS and sum_error(x, dtype, pairwise_depth(x.shape[-1]))
    return checked(x.sum(-1, x.dtype), error, dtype, lambda t: t.sum(-1).to(t.dtype), x)


def cumsum(x, dtype, /, **options):
    x, dtype = accumulated(x, dtype, options)
    error = dtype in FLOATS and sum_error(x, dtype, np.arange(x.shape[-1]), np.cumsum)
    return checked(x.cumsum(-1, x.dtype), error, dtype, lambda t: t.cumsum(-1).to(t.dtype), x)


def prod(x, dtype, /, **options):
    x, dtype = accumulated(x, dtype, options)
    reference = x.prod(-1, x.dtype)
    error = dtype in FLOATS and abs(reference) * x.shape[-1] * roundoff(dtype)
    return checked(reference, error, dtype, lambda t: t.prod(-1).to(t.dtype), x)


def mean(x, dtype, /, **options):
    x, dtype = as_floats(x, dtype, options)
    count = x.shape[-1]
    reference = x.sum(-1) / count
    error = sum_error(x, dtype, pairwise_depth(count)) / count
    error += 2 * roundoff(dtype) * abs(reference) + least(dtype) * (reference != 0)
    return checked(reference, error, dtype, lambda t: t.mean(-1), x)


def least(dtype):
    return float(np.finfo(dtypes.working(dtype)).smallest_subnormal)


def variance(x, dtype, correction):
    """The bound of a stable method grows with the mean; that of an unstable one with its square."""
    count = x.shape[-1]
    deviations = ((x - x.sum(-1, keepdims=True) / count) ** 2).sum(-1)
    squares, unit = (x**2).sum(-1), (pairwise_depth(count) + 4) * roundoff(dtype)
    freedom = max(count - correction, 0) * (count > 0)
    error = unit * np.sqrt(deviations * squares) + unit**2 * squares
    return deviations / freedom, error / freedom


def var(x, dtype, correction=1):
    x, dtype = as_floats(x, dtype, {})
    reference, error = variance(x, dtype, correction)
    return checked(reference, error, dtype, lambda t: t.var(-1, correction=correction), x)


def std(x, dtype, correction=1):
    x, dtype = as_floats(x, dtype, {})
    reference, error = variance(x, dtype, correction)
    error = np.where(np.isfinite(reference), error, 0)
    low, high = np.sqrt(np.maximum(reference - error, 0)), np.sqrt(reference + error)
    slack = high - low + high * 1e-9
    confirm(np.sqrt(reference), lambda t: t.std(-1, correction=correction), x, slack=slack)
    return between(low * (1 - roundoff(dtype)), high * (1 + roundoff(dtype)), dtype)


def norm(x, dtype, p=2):
    x, dtype = as_floats(x, dtype, {})
    reference, error = np.linalg.vector_norm(x, axis=-1, ord=p), 0
    if p not in (0, math.inf, -math.inf):
        # Two powers of 4 ulp, the sum between them, and the rounding of 1 / p.
        logarithm = abs(np.log(np.where(reference > 0, reference, 1)))
        roundings = (pairwise_depth(x.shape[-1]) + 8) / abs(p) + 8 + logarithm
        error = reference * roundings * roundoff(dtype)
    return checked(reference, error, dtype, lambda t: torch.linalg.vector_norm(t, p, -1), x)


def softmax(x, dtype):
    x, dtype = as_floats(x, dtype, {})
    shifted = x - x.max(-1, keepdims=True, initial=-np.inf)
    reference = np.exp(shifted) / np.exp(shifted).sum(-1, keepdims=True)
    # The subtraction and 4 ulp of exp, above and below the line; then the sum and the division.
    each = np.where(reference > 0, abs(shifted), 0) + 8
    roundings = each + (each * reference).sum(-1, keepdims=True) + pairwise_depth(x.shape[-1]) + 2
    error = reference * roundings * roundoff(dtype) + 4 * least(dtype) * np.isfinite(shifted)
    return checked(reference, error, dtype, lambda t: t.softmax(-1), x)


def selecting(numpy, theirs, gives=None):
    def reference(x, dtype):
        values = numpy(x, -1)
        confirm(values, lambda t: theirs(t.char() if dtype == "bool" else t, -1), x)
        return exactly(values + 1 if gives == "int64" else values, gives or dtype, either_zero=True)

    return reference


def dtype_option(cases, dtype):
    """Never from a float to an integer, which saturates here and is undefined in the peers."""
    wanted = FLOATS[2:] if dtype in FLOATS or cases.op == "mean" else NUMERIC[:8] + FLOATS[2:]
    if cases.op == "prod" and dtype not in FLOATS:
        wanted = NUMERIC[:8]
    return dict(dtype=cases.choice(wanted)) if cases.chance(0.2) else {}


def option(name, values):
    return lambda cases, _: {name: cases.choice(values)} if cases.chance(0.6) else {}


def no_options(cases, dtype):
    return {}


ORDERED = [tame, small, rare, wild]
CORRECTION = option("correction", [0, 1, 2])
P = option("p", [0, 1, 2, 3, 0.5, 1.5, -1, math.inf, -math.inf])
REDUCTIONS = {
    "sum": (sum_, [tame, small, spiked, constant, subnormal], dtype_option),
    "mean": (mean, [tame, small, spiked, constant], dtype_option),
    "prod": (prod, [factors, factors, inputs.spiked_factors], dtype_option),
    "var": (var, [tame, distant, spiked, constant], CORRECTION),
    "std": (std, [tame, distant, spiked, constant], CORRECTION),
    "norm": (norm, [tame, small, spiked, constant], P),
    "min": (selecting(np.min, torch.amin), ORDERED, no_options),
    "max": (selecting(np.max, torch.amax), ORDERED, no_options),
    "argmin": (selecting(np.argmin, torch.argmin, "int64"), ORDERED, no_options),
    "argmax": (selecting(np.argmax, torch.argmax, "int64"), ORDERED, no_options),
    "any": (selecting(np.any, torch.any, "bool"), [lonely, lonely, small], no_options),
    "all": (selecting(np.all, torch.all, "bool"), [lonely, lonely, small], no_options),
}
SCANS = {
    "cumsum": (cumsum, [tame, small, spiked], dtype_option),
    "softmax": (softmax, [tame, distant, spiked], no_options),
}


def rearranged(result, function):
    low = function(result.low)
    high = low if result.high is result.low else function(result.high)
    return result._replace(low=low, high=high)


def finish(cases, a, arguments, options, result):
    target = None
    if cases.chance(0.3) and (arguments or options.get("keepdim")):
        shape = result.low.shape
        if result.dtype == a.dtype and cases.chance(0.4):
            target = cases.alias(a, shape, writable=True)
        else:
            target = cases.tensor(result.dtype, shape, writable=True)
    call = cases.call(cases.op, a, *arguments, **options, out=target)
    cases.add(call, result, target=target, is_repeatable=True)


def reduce(cases, dtype, shape, axes, layout=None, palette=None):
    """`axes` is None for the form with no dimension."""
    reference, palettes, draw_options = REDUCTIONS[cases.op]
    a = cases.tensor(dtype, shape, palette or cases.choice(palettes), layout)
    rank, options = len(shape), {} if palette else draw_options(cases, dtype)
    keepdim = cases.chance(0.4)
    reduced = sorted(range(rank) if axes is None else axes)
    kept = [d for d in range(rank) if d not in reduced]
    count = math.prod(shape[d] for d in reduced)
    x = a.values.transpose(kept + reduced).reshape([shape[d] for d in kept] + [count])

    arguments = []
    if axes is not None:
        dimensions = [cases.dimension(d, rank) for d in axes]
        is_bare = len(axes) == 1 and (cases.op.startswith("arg") or cases.chance(0.7))
        arguments = dimensions if is_bare else [dimensions]
    if count == 0 and cases.op in ("min", "max", "argmin", "argmax"):
        return cases.refuse(cases.call(cases.op, a, *arguments))
    if count == 0 and not 0 <= options.get("p", 2) < math.inf:
        return cases.discard()

    result = reference(x, dtype, **options)
    # Not every Lua can be given a large 64-bit integer.
    is_large = result.dtype not in FLOATS and axes is None and abs(int(result.low)) > 2**53
    if keepdim or is_large:
        options["keepdim"] = True
        result = rearranged(result, lambda values: np.expand_dims(values, tuple(reduced)))
    elif axes is None:
        result = result.as_lua_value()
    finish(cases, a, arguments, options, result)


def draw_axes(cases, rank):
    if rank == 0 or cases.chance(0.25):
        return None
    is_single = cases.op.startswith("arg") or cases.chance(0.6)
    return cases.random.sample(range(rank), 1 if is_single else cases.random.randint(1, rank))


def generate_reduction(cases):
    choice = cases.choice
    for dtype in ALL:
        for shape in inputs.SHAPES + cases.random.sample(inputs.TILED_SHAPES, 2):
            reduce(cases, dtype, shape, draw_axes(cases, len(shape)))
        for length in cases.random.sample(inputs.TAILS, 6) + [choice(inputs.TILED_LENGTHS)]:
            reduce(cases, dtype, (length,), None, "contiguous")
            reduce(cases, dtype, (3, min(length, 2049)), [choice([0, 1])], "contiguous")
        for width, axis in itertools.product([2, 3, 4, 5], [0, 1]):  # These get loops of their own.
            reduce(cases, dtype, (37, width), [axis], "contiguous")
    for length in range(1, 68):
        reduce(cases, "float32", (length,), None, "contiguous")
    for shape, axis, layout in itertools.product(inputs.SHAPES[13:18], [0, 1], inputs.LAYOUTS):
        reduce(cases, choice(FLOATS[2:]), shape, [axis], layout)
    for dtype in ("float32", choice(["uint8", "int16", "float16"])):
        reduce(cases, dtype, (inputs.THREADED_LENGTH,), None, "contiguous")
    for shape in inputs.THREADED_SHAPES:
        layout = choice(["contiguous", "transposed", "interleaved"])
        reduce(cases, "float32", shape, draw_axes(cases, len(shape)), layout)
    if cases.op in ("sum", "mean", "norm", "var"):  # A running total would drift far in these.
        for dtype, layout in itertools.product(FLOATS, ["contiguous", "interleaved"]):
            for shape, axes in [((300007, 2), None), ((100003, 3), [0]), ((4099, 70), [0])]:
                reduce(cases, dtype, shape, axes, layout, constant)


def scan(cases, dtype, shape, layout=None):
    reference, palettes, draw_options = SCANS[cases.op]
    a = cases.tensor(dtype, shape, cases.choice(palettes), layout)
    axis, options = cases.random.randrange(len(shape)), draw_options(cases, dtype)
    result = reference(np.moveaxis(a.values, axis, -1), dtype, **options)
    result = rearranged(result, lambda values: np.moveaxis(values, -1, axis))
    finish(cases, a, [cases.dimension(axis, len(shape))], options, result)


def generate_scan(cases):
    for dtype in ALL:
        for shape in inputs.SHAPES[1:] + cases.random.sample(inputs.TILED_SHAPES, 2):
            scan(cases, dtype, shape)
        for length in cases.random.sample(inputs.TAILS, 6) + [cases.choice(inputs.TILED_LENGTHS)]:
            scan(cases, dtype, (length,), "contiguous")
        for width in [2, 3, 4, 5] * 2:
            scan(cases, dtype, (37, width), "contiguous")
    for shape in inputs.THREADED_SHAPES:
        scan(cases, "float32", shape, cases.choice(["contiguous", "transposed"]))


def compare(cases, dtype, shape):
    """Against a copy, often with one element changed, in another layout and at times dtype."""
    other = cases.choice(ALL) if cases.chance(0.2) else dtype
    takes_any = other == dtype and (cases.op == "equal" or dtype in FLOATS)
    palette = cases.choice([tame, spiked]) if takes_any else lambda *draw: abs(small(*draw))
    a = cases.tensor(dtype, shape, palette)
    values = np.array(cast(a.values, other))
    if values.size and cases.chance(0.6):
        at = cases.choice([0, values.size - 1, cases.random.randrange(values.size)])
        old = values.flat[at : at + 1]
        factor = 1 + cases.choice([1e-7, 1e-3, 0.03, 0.7])
        values.flat[at] = cast(old * factor, other)[0] if other in FLOATS else not old[0]
    b = cases.tensor(other, shape, values)
    options, x, y = {}, a.values, b.values
    if cases.op == "equal":
        x, y = (cast(v, dtypes.promote([a, b])) for v in (x, y))
        answer = np.array_equal(x, y)
        confirm(answer, torch.equal, x, y)
    else:
        choices = dict(rtol=[0, 0.01, 0.3], atol=[0, 0.0123, 1.5], equal_nan=[True, False])
        options = {key: cases.choice(of) for key, of in choices.items() if cases.chance(0.5)}
        x, y = x.astype("f8"), y.astype("f8")
        answer = np.allclose(x, y, **options)
        confirm(answer, lambda s, t: torch.allclose(s, t, **options), x, y)
    cases.add(cases.call(cases.op, a, b, **options), exactly(answer, "bool").as_lua_value())


def generate_comparison(cases):
    for dtype in ALL:
        for shape in inputs.SHAPES + [(cases.choice(inputs.TILED_LENGTHS),)]:
            compare(cases, dtype, shape)
    for shape in inputs.THREADED_SHAPES:
        compare(cases, cases.choice(["uint8", "float16"]), shape)
    if cases.op == "equal":
        a, b = (cases.tensor("float32", shape, np.array(1)) for shape in [(1, 3), (3,)])
        cases.add(cases.call("equal", a, b), exactly(False, "bool").as_lua_value())


GENERATORS = (
    dict.fromkeys(REDUCTIONS, generate_reduction)
    | dict.fromkeys(SCANS, generate_scan)
    | dict.fromkeys(["equal", "allclose"], generate_comparison)
)
