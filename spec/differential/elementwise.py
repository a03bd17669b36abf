"""Cases for the elementwise ops: values, dtypes, layouts, sizes and forms."""

import itertools
import math

import numpy as np

import inputs
from cases import Tensor, lua
from dtypes import ALL, FLOATS, HALVES, INTEGERS
from elementwise_ops import OPS, evaluate, promoted

NUMBERS = [0, 1, -1, 2, 3, -2, 2.0, 0.5, -0.5, 0.1, -0.0, 7.25, 255, 256, 2049.0001, 1e-40, 1e30]
NUMBERS += [2.0**24 + 1, 2.0**53, 2.0**63, -(2.0**63), 2.0**64] + inputs.NONFINITE


def fits(number, dtype):
    info = np.iinfo(dtype)
    return math.isfinite(number) and number == int(number) and info.min <= number <= info.max


def draw_number(cases, op, dtype):
    if op.gives == "truth" or dtype == "bool" and op.gives == "promoted":
        return cases.choice([0, 1] if dtype != "bool" else [False, True])
    if dtype in INTEGERS and cases.chance(0.8 if op.gives == "promoted" else 0.4):
        # Only those that every Lua can write.
        exact = [v for v in inputs.specials(dtype).tolist() if float(v) == v]
        number = cases.choice(exact)
        return float(number) if abs(number) >= 2**63 or cases.chance(0.3) else number
    return cases.choice(NUMBERS)


def is_refused(cases, op, operands, dtype):
    if dtype in op.refuses:
        return True
    if op.gives != "promoted" or dtype not in INTEGERS:
        return False
    numbers = [x for x in operands if isinstance(x, (int, float))]
    is_zero_divisor = cases.op in ("floor_div", "mod") and operands[1] == 0
    return is_zero_divisor or not all(fits(x, dtype) for x in numbers)


def is_open(cases, op, operands, dtype, target):
    """Whether the contract leaves the outcome open."""
    if dtype not in op.takes and dtype not in op.refuses:
        return True
    if cases.op == "pow" and dtype in INTEGERS and not isinstance(operands[1], Tensor):
        return operands[1] < 0
    is_numeric = dtype != "bool" and op.gives in ("promoted", "float")
    return target is not None and target.dtype == "bool" and is_numeric and dtype not in FLOATS


def finish(cases, op, operands, form, target=None):
    dtype = promoted(op, operands)
    if form == "operator":
        sides = [str(x) if isinstance(x, Tensor) else f"({lua(x)})" for x in operands]
        call = f" {op.operator} ".join(sides) if op.arity == 2 else op.operator + sides[0]
    elif form == "in place":
        call, target = cases.call(cases.op + "_", *operands), operands[0]
    else:
        call = cases.call(cases.op, *operands, out=target)
    drops_fraction = target and target.dtype not in FLOATS and op.gives in ("promoted", "float")
    if is_open(cases, op, operands, dtype, target):
        cases.discard()
    elif is_refused(cases, op, operands, dtype) or drops_fraction and dtype in FLOATS:
        cases.refuse(call)
    else:
        result = evaluate(op, operands)
        dtypes = {x.dtype for x in operands[cases.op == "where" :] if isinstance(x, Tensor)}
        casts = len(dtypes) > 1 or target is not None and target.dtype != result.dtype
        result = result.to(target.dtype) if target else result
        cases.add(call, result, target=target, casts=casts or None)


def forms_of(cases, op):
    return ["new", "out"] + ["in place"] * (cases.op != "where") + ["operator"] * bool(op.operator)


def draw(cases, op, types, shape, form=None, layout=None, numbers=0.0, broadcasts=0.0,
         overlaps=False, out_dtype=None):  # fmt: skip
    """One case. `types` repeats over the operands; `numbers` and `broadcasts` are chances."""
    form = form or cases.choice(forms_of(cases, op))
    is_where, is_mixed = cases.op == "where", len(set(types)) > 1
    types = ["bool"] * is_where + list(types) * 3

    def tensor(dtype, size, **options):
        palette = inputs.wild if cases.chance(0.7) else inputs.tame
        if size == () and is_mixed and op.gives in ("comparison", "truth"):
            palette = np.array(cases.choice([0, 1]))  # It would be open whether to wrap it first.
        return cases.tensor(dtype, size, palette, layout, period=inputs.PERIOD, **options)

    operands = [tensor(types[0], shape, writable=form == "in place" or overlaps)]
    for i in range(1, op.arity):
        size = inputs.broadcastable(cases.random, shape) if cases.chance(broadcasts) else shape
        if cases.chance(numbers) or (cases.op, i) == ("add_scaled", 2):
            operands.append(None)
        elif overlaps and types[i] == types[0]:
            operands.append(cases.alias(operands[0], size))
        else:
            operands.append(tensor(types[i], size))
    dtype = promoted(op, operands)
    if op.gives == "float" and len(cases.tensors) == 1:
        dtype = types[0]
    operands = [draw_number(cases, op, dtype) if x is None else x for x in operands]
    if cases.op == "clamp" and cases.chance(0.3):
        operands[cases.choice([1, 2])] = None
    can_swap = form == "operator" or form != "in place" and isinstance(operands[-1], Tensor)
    if op.arity == 2 and can_swap and cases.chance(0.4):
        operands.reverse()

    target = None
    if form == "out":
        natural = "bool" if op.gives in ("comparison", "truth") else promoted(op, operands)
        if overlaps:
            target = cases.alias(cases.tensors[is_where and len(cases.tensors) > 1], shape, True)
        else:
            target = tensor(out_dtype or natural, shape, writable=True)
    finish(cases, op, operands, form, target)


def special_values(cases, op, dtype):
    """Each special value against every other, and for one operand as many values as is cheap."""
    values = inputs.specials(dtype)
    if op.arity == 1 and dtype in HALVES:
        bits = np.arange(2**16, dtype=np.uint32)
        columns = [(bits << 16).view("f4") if dtype == "bfloat16" else bits.astype("u2").view("f2")]
    else:
        columns = [grid.ravel() for grid in np.meshgrid(*[values] * min(op.arity, 2))]
    if op.ulps and dtype in ("float32", "float64"):
        rng = cases.rng
        for i, column in enumerate(columns):
            spread = [rng.uniform(-size, size, 2000) for size in (1, 10, 110, 750)]
            drawn = [inputs.any_bits(rng, dtype, 4000), inputs.tame(rng, dtype, 4000)]
            columns[i] = np.concatenate([column, *drawn, *spread], dtype=dtype)
    shape = columns[0].shape
    operands = [cases.tensor(dtype, shape, column, "contiguous") for column in columns]
    if cases.op == "where":
        operands.insert(0, cases.tensor("bool", shape, layout="contiguous"))
    elif cases.op == "add_scaled":
        operands.append(3)
    elif op.arity == 3:
        operands.append(cases.tensor(dtype, shape, inputs.wild, "contiguous"))
    finish(cases, op, operands, "new")


def generate(cases):
    op, choice = OPS[cases.op], cases.choice
    taken = list(op.takes)
    usual = [dtype for dtype in ("float32", "float64", "int32") if dtype in taken]
    for dtype in op.refuses:
        draw(cases, op, [dtype], (5,))
    for dtype in taken:
        special_values(cases, op, dtype)
        for form in forms_of(cases, op):
            draw(cases, op, [dtype], (choice(inputs.TAILS),), form, "contiguous")
            for _ in range(2):
                draw(cases, op, [dtype], choice(inputs.SHAPES), form, broadcasts=0.4)
            for layout in ["contiguous", None] * (op.arity > 1):
                draw(cases, op, [dtype], choice(inputs.SHAPES), form, layout, numbers=0.8)
        for width in [2, 3, 4]:  # Short rows get loops of their own.
            layout = choice(["contiguous", "interleaved"])
            draw(cases, op, [dtype], (37, width), layout=layout, broadcasts=0.5)
        draw(cases, op, [dtype], choice(inputs.SHAPES), "out", out_dtype=choice(ALL))
        draw(cases, op, [dtype], (choice(inputs.TILED_LENGTHS),), numbers=0.2)
    for length in range(68):
        draw(cases, op, usual[:1], (length,), layout="contiguous")
    for layout, form in itertools.product(inputs.WRITABLE, ["in place", "out"]):
        form = form if form in forms_of(cases, op) else "out"
        draw(cases, op, usual[:1], choice(inputs.SHAPES[10:]), form, layout, broadcasts=0.3)
        for shape in [choice(inputs.SHAPES[6:]), choice([(17, 17), (33, 3), (70,), (2500,)])]:
            draw(cases, op, [choice(usual + taken)], shape, form, layout, overlaps=True)
    if op.arity > 1:
        for types in itertools.permutations(ALL, 2):
            draw(cases, op, types, choice(inputs.SHAPES), broadcasts=0.3)
        for _ in range(6):
            draw(cases, op, cases.random.sample(taken, 2), (choice(inputs.TILED_LENGTHS),))
    if op.gives == "comparison":  # No dtype holds both, and float64 would round them.
        grids = np.meshgrid(inputs.specials("uint64"), inputs.specials("int64"))
        finish(cases, op, [cases.tensor(x.dtype.name, x.shape, x) for x in grids], "new")
    if cases.op == "pow":  # Exponents that invite a cheaper routine.
        for dtype, exponent in itertools.product(FLOATS, [0, 1, 2, 3, -1, -2, 0.5, -0.5]):
            values = inputs.specials(dtype)
            finish(cases, op, [cases.tensor(dtype, values.shape, values), exponent], "new")
    for shape in cases.random.sample(inputs.TILED_SHAPES, 3):
        draw(cases, op, [choice(usual + taken)], shape, broadcasts=0.3)
    threaded = (inputs.THREADED_LENGTH,)
    draw(cases, op, usual[:1], threaded, choice(["new", "out"]), "contiguous")
    if cases.op in ("add", "mul", "neg", "exp", "lt", "where", "clamp"):
        for shape in inputs.THREADED_SHAPES:
            draw(cases, op, ["float32", choice(["float32", "uint8"])], shape, broadcasts=0.3)
        for form in ["out", "out"] + ["in place"] * (cases.op != "where"):
            draw(cases, op, ["float32"], threaded, form, "contiguous", overlaps=True)
    if cases.op != "where":  # A target that overlaps itself.
        a = cases.tensor(usual[0], (3, 4), layout="contiguous")
        a.strides[0] = 0
        cases.refuse(cases.call(cases.op + "_", a, *[1] * (op.arity - 1)))


GENERATORS = dict.fromkeys(OPS, generate)
