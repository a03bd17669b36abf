"""What each elementwise op means, in NumPy and in PyTorch."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Callable

import numpy as np
import torch

import dtypes
from cases import Tensor
from dtypes import FLOATS, INTEGERS, NUMERIC, cast
from expected import confirm, exactly, within_ulps


@dataclass(frozen=True, eq=False)
class Op:
    arity: int
    numpy: Callable
    torch: Callable
    # "promoted", "float" (integers give float32), "comparison" or "truth" (both give bool).
    gives: str = "promoted"
    # A promoted dtype in neither list is one that the contract leaves open.
    takes: list = tuple(dtypes.ALL)
    refuses: list = ()
    ulps: int = 0
    either_zero: bool = False
    # How far, relatively, PyTorch may be from NumPy.
    slack: float = 0
    operator: str = None
    # Where PyTorch is known to give something else.
    departs: Callable = lambda *operands: False


def integer_power(a, b):
    """NumPy refuses the negative exponents for which PyTorch truncates."""
    reciprocal = np.where(a == 1, 1, np.where(a == -1, 1 - 2 * (b & 1).astype(int), 0))
    return np.where(b < 0, reciprocal.astype(a.dtype), np.power(a, np.maximum(b, 0)))


def power(a, b):
    if a.dtype.kind != "f":
        return integer_power(a, b)
    # NumPy takes a root for some tensors of 0.5 too, depending on their layout.
    return np.where((b == 0.5) & ((a == 0) | np.isinf(a)), np.abs(a), np.power(a, b))


def lerp(a, b, weight):
    return np.where(abs(weight) < 0.5, a + weight * (b - a), b - (b - a) * (1 - weight))


def clamp(a, low, high):
    a = a if low is None else np.maximum(a, low)
    return a if high is None else np.minimum(a, high)


def erf(a):
    return np.vectorize(math.erf, otypes=[a.dtype])(a)


def sign(a):
    return a if a.dtype == bool else np.where(a != a, a.dtype.type(0), np.sign(a))


def dividing(function):
    """PyTorch raises for an integer zero divisor, and may trap on the least integer over -1."""
    return lambda a, b: function(a, b if b.is_floating_point() else b.masked_fill(is_trap(b), 1))


def is_trap(b):
    return (b == 0) | (b == -1) & (b < 0)


def division_departs(a, b):
    # Its vector fmod gives up on quotients that overflow.
    return is_trap(b) if a.dtype.kind != "f" else ~(abs(a / b) < np.finfo(a.dtype).max / 1e9)


def contracted(*operands):
    """PyTorch fuses multiplies and adds, so only whole, small operands must give equal bits."""
    exact = [(x * 4 == np.trunc(x * 4)) & (abs(x) < 128) for x in np.broadcast_arrays(*operands)]
    return operands[0].dtype.kind == "f" and ~np.all(exact, axis=0)


def rounding(function):
    return lambda a: function(a) if a.dtype.kind == "f" else a


def transcendental(numpy, torch_function, arity=1):
    return Op(arity, numpy, torch_function, "float", ulps=4, slack=1e-12)


ARITHMETIC = dict(takes=NUMERIC)
DIVISION = dict(takes=NUMERIC, departs=division_departs)
BITS = dict(takes=["bool"] + INTEGERS, refuses=FLOATS)
SHIFT = dict(takes=INTEGERS, refuses=FLOATS)

OPS = {
    "add": Op(2, np.add, torch.add, operator="+"),
    "sub": Op(2, np.subtract, torch.sub, operator="-", refuses=["bool"], **ARITHMETIC),
    "mul": Op(2, np.multiply, torch.mul, operator="*"),
    "div": Op(2, np.divide, torch.div, "float", operator="/"),
    "floor_div": Op(2, np.floor_divide, dividing(torch.floor_divide), operator="//", **DIVISION),
    "mod": Op(2, np.remainder, dividing(torch.remainder), operator="%", either_zero=True,
              **DIVISION),
    "pow": Op(2, power, torch.pow, operator="^", ulps=4, slack=1e-12, **ARITHMETIC),
    "neg": Op(1, np.negative, torch.neg, operator="-", refuses=["bool"], **ARITHMETIC),
    "abs": Op(1, np.abs, torch.abs, **ARITHMETIC),
    "sign": Op(1, sign, torch.sign),
    "add_scaled": Op(3, lambda a, b, k: a + k * b, lambda a, b, k: a + k * b, **ARITHMETIC),
    # PyTorch's is not always correctly rounded.
    "sqrt": Op(1, np.sqrt, torch.sqrt, "float", slack=2e-7),
    "rsqrt": transcendental(lambda a: 1 / np.sqrt(a), torch.rsqrt),
    "asin": transcendental(np.arcsin, torch.asin),
    "acos": transcendental(np.arccos, torch.acos),
    "atan": transcendental(np.arctan, torch.atan),
    "atan2": transcendental(np.arctan2, torch.atan2, 2),
    "sigmoid": transcendental(lambda a: 1 / (1 + np.exp(-a)), torch.sigmoid),
    "erf": transcendental(erf, torch.erf),
    "relu": Op(1, lambda a: np.maximum(a, 0), torch.relu, either_zero=True, **ARITHMETIC),
    "round": Op(1, rounding(np.rint), torch.round, **ARITHMETIC),
    "minimum": Op(2, np.minimum, torch.minimum, either_zero=True),
    "maximum": Op(2, np.maximum, torch.maximum, either_zero=True),
    "clamp": Op(3, clamp, torch.clamp, either_zero=True, **ARITHMETIC),
    "lerp": Op(3, lerp, torch.lerp, "float", departs=contracted),
    "where": Op(3, np.where, torch.where),
    "eq": Op(2, np.equal, torch.eq, "comparison"),
    "ne": Op(2, np.not_equal, torch.ne, "comparison"),
    "lt": Op(2, np.less, torch.lt, "comparison"),
    "le": Op(2, np.less_equal, torch.le, "comparison"),
    "gt": Op(2, np.greater, torch.gt, "comparison"),
    "ge": Op(2, np.greater_equal, torch.ge, "comparison"),
    "bitwise_not": Op(1, np.invert, torch.bitwise_not, **BITS),
    "bitwise_left_shift": Op(2, np.left_shift, torch.bitwise_left_shift, **SHIFT),
    "bitwise_right_shift": Op(2, np.right_shift, torch.bitwise_right_shift, **SHIFT),
}

# Those that both peers call as we do.
for names, make in [
    ("exp expm1 log log2 log1p sin cos tan tanh", transcendental),
    ("floor ceil trunc", lambda n, t: Op(1, rounding(n), t, **ARITHMETIC)),
    ("isnan isfinite logical_not", lambda n, t: Op(1, n, t, "truth")),
    ("logical_and logical_or logical_xor", lambda n, t: Op(2, n, t, "truth")),
    ("bitwise_and bitwise_or bitwise_xor", lambda n, t: Op(2, n, t, **BITS)),
]:
    OPS |= {name: make(getattr(np, name), getattr(torch, name)) for name in names.split()}


# PyTorch takes a root for these exponents if they are numbers, which shows at -0 and -inf.
ROOTS = {0.5: "sqrt", -0.5: "rsqrt"}


def promoted(op, operands):
    tensors = [x for x in operands[op is OPS["where"] :] if isinstance(x, Tensor)]
    dtype = dtypes.promote(tensors) if tensors else "float32"
    return "float32" if op.gives == "float" and dtype not in FLOATS else dtype


@cache
def dtype_in_torch(op, signature):
    """The result's dtype for these dtypes and ranks, if PyTorch takes them."""
    try:
        ones = [torch.ones((1,) * rank, dtype=getattr(torch, dtype)) for dtype, rank in signature]
        return dtypes.name_of(op.torch(*ones).dtype)
    except RuntimeError:
        return None


def converted(op, operands, dtype):
    """The arrays that the op works on."""
    arrays = [x.values if isinstance(x, Tensor) else x for x in operands]
    tensors = [x for x in operands if isinstance(x, Tensor)]
    if op.gives == "truth":
        return [np.asarray(x) for x in arrays]
    if op.gives == "comparison" and not any(x.dtype in FLOATS for x in tensors):
        return [np.asarray(x, np.longdouble) for x in arrays]  # Holds any 64-bit integer.
    first = int(op is OPS["where"])
    work = dtypes.working(dtype)
    return arrays[:first] + [x if x is None else cast(cast(x, dtype), work) for x in arrays[first:]]


def evaluate(op, operands):
    dtype = promoted(op, operands)
    if op is OPS["pow"] and operands[1] in ROOTS:
        return evaluate(OPS[ROOTS[operands[1]]], operands[:1])
    arrays = converted(op, operands, dtype)
    is_inexact = op.ulps and dtype in FLOATS
    if is_inexact:
        arrays = [dtypes.widen(x, dtype) for x in arrays]
    reference = np.asarray(op.numpy(*arrays))

    if op.gives in ("comparison", "truth"):
        dtype = "bool"
    if all(isinstance(x, Tensor) for x in operands):
        signature = tuple((x.dtype, min(len(x.shape), 1)) for x in operands)
        assert op is OPS["add_scaled"] or dtype_in_torch(op, signature) in (dtype, None), signature
    if all(x is not None for x in arrays):
        departs = op.departs(*arrays)
        if op.gives == "comparison":  # PyTorch gets float64 in place of the exact type.
            departs = (arrays[0] != arrays[1]) & (cast(arrays[0], "f8") == cast(arrays[1], "f8"))
        slack = abs(reference) * op.slack + 1e-300 if op.slack and dtype in FLOATS else None
        confirm(reference, op.torch, *np.broadcast_arrays(*arrays), slack=slack, departs=departs)
    if is_inexact:
        return within_ulps(reference, op.ulps, dtype)
    return exactly(reference, dtype, op.either_zero)
