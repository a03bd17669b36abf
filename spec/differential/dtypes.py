"""luatensor's dtypes in the peers' terms. NumPy has no bfloat16, so float32 holds its values."""

from functools import cache, reduce

import numpy as np
import torch

INTEGERS = [sign + "int" + bits for sign in ("u", "") for bits in ("8", "16", "32", "64")]
HALVES = ["float16", "bfloat16"]
FLOATS = HALVES + ["float32", "float64"]
NUMERIC = INTEGERS + FLOATS
ALL = ["bool"] + NUMERIC


@cache
def held(dtype):
    return np.dtype("float32" if dtype == "bfloat16" else dtype)


def working(dtype):
    """What arithmetic on the dtype is done in."""
    return "float32" if dtype in HALVES else dtype


def widen(values, dtype):
    """To a type in which the rounding of a reference for `dtype` is negligible."""
    return np.asarray(values, np.longdouble if dtype == "float64" else np.float64)


def cast(values, dtype):
    """Rounds once, and wraps integers."""
    values = np.asarray(values)
    if dtype != "bfloat16":
        return values.astype(dtype, copy=False)
    wide = values.astype(np.longdouble if values.dtype.kind in "iu" else np.float64)
    unit = np.maximum(np.frexp(wide)[1], -125) - 8
    return np.asarray(np.ldexp(np.rint(np.ldexp(wide, -unit)), unit), np.float32)


def encode(values, dtype):
    assert values.dtype == held(dtype), (values.dtype, dtype)
    if dtype == "bfloat16":
        values = (values.view(np.uint32) >> 16).astype(np.uint16)
    return values.tobytes()


def name_of(torch_dtype):
    return str(torch_dtype).removeprefix("torch.")


@cache
def promote_pair(a, b, b_ranks_lower=False):
    first = torch.empty(1, dtype=getattr(torch, a))
    second = torch.empty(() if b_ranks_lower else 1, dtype=getattr(torch, b))
    try:
        return name_of(torch.result_type(first, second))
    except RuntimeError:  # PyTorch has no rule for integers mixed with uint16, uint32 or uint64.
        return a if b_ranks_lower and a != "bool" else np.promote_types(a, b).name


def promote(tensors):
    ranks = [[t.dtype for t in tensors if (t.shape == ()) == lower] for lower in (False, True)]
    found = [reduce(promote_pair, rank) for rank in ranks if rank]
    return promote_pair(*found, True) if len(found) == 2 else found[0]
