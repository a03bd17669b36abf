"""What a result must be: a dtype, and the least and greatest value of each element.

The references are NumPy's. `confirm` holds each against PyTorch, so a case stands on both peers.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
import torch

from dtypes import FLOATS, cast, held, working

tally = Counter()


class Expected(NamedTuple):
    dtype: str
    low: np.ndarray
    high: np.ndarray
    is_lua_value: bool = False

    def to(self, dtype):
        low = cast(self.low, dtype)
        return Expected(dtype, low, low if self.high is self.low else cast(self.high, dtype))

    def as_lua_value(self):
        return self.to("bool" if self.dtype == "bool" else "float64")._replace(is_lua_value=True)


def exactly(values, dtype, either_zero=False):
    """Every bit counts, but for a NaN's, and a zero's sign if the peers leave that open."""
    values = cast(values, dtype)
    if not (either_zero and dtype in FLOATS):
        return Expected(dtype, values, values)
    zero = held(dtype).type(0)
    return Expected(dtype, *(np.where(values == 0, z, values) for z in (-zero, zero)))


def between(low, high, dtype):
    """Narrows wide bounds inwards to the working type, from which a half type is rounded once."""
    work = working(dtype)
    least, most = cast(low, work), cast(high, work)
    least = np.where(least < low, np.nextafter(least, np.inf), least)
    most = np.where((most > high) & np.isfinite(most), np.nextafter(most, -np.inf), most)
    # Bounds with nothing between them admit the value on either side.
    crossed = least > most
    return Expected(work, np.where(crossed, most, least), np.where(crossed, least, most)).to(dtype)


def within(reference, error, dtype):
    error = np.where(np.isfinite(reference) & np.isfinite(error), error, 0)
    low, high = reference - error, reference + error
    return between(np.where(low == 0, -0.0, low), high + 0.0, dtype)


def within_ulps(reference, ulps, dtype):
    """Zeros, infinities, NaN and every sign are exact."""
    info = np.finfo(working(dtype))
    size = np.abs(reference)
    exponent = np.frexp(np.clip(size, info.tiny, info.max))[1] - 1 - info.nmant
    error = np.where(size > 0, np.ldexp(reference.dtype.type(ulps), exponent), 0)
    near, far = (np.copysign(x, reference) for x in (np.maximum(size - error, 0), size + error))
    negative = np.signbit(reference)
    return between(np.where(negative, far, near), np.where(negative, near, far), dtype)


def roundoff(dtype):
    return float(np.finfo(working(dtype)).eps) / 2


def pairwise_depth(count):
    """The roundings that a term may meet: a tree over runs of 16, as in NumPy's own sum."""
    return min(count, np.log2(max(count, 1)) + 16)


def to_torch(values):
    values = np.asarray(values)
    dtype = "float64" if values.dtype == np.longdouble else values.dtype
    return torch.from_numpy(values.astype(dtype))


def confirm(reference, function, *arrays, slack=None, departs=False):
    """Raises unless PyTorch gives `reference` too: to within `slack`, and outside `departs`."""
    try:
        theirs = function(*map(to_torch, arrays))
    except RuntimeError as error:
        # It has little for uint16, uint32 and uint64.
        if "not implemented for" not in str(error) and "Promotion for" not in str(error):
            raise
        return
    theirs, reference = np.asarray(theirs), np.asarray(reference)
    assert theirs.shape == reference.shape, (theirs.shape, reference.shape)
    agree = (theirs == reference) | (theirs != theirs) & (reference != reference) | departs
    if slack is not None:
        agree |= (theirs == reference.astype(theirs.dtype)) | (abs(theirs - reference) <= slack)
    if not agree.all():
        inputs = [np.broadcast_to(a, agree.shape)[~agree] for a in arrays if a.shape == agree.shape]
        raise AssertionError(f"NumPy {reference[~agree]}, PyTorch {theirs[~agree]}, from {inputs}")
    tally["confirmed"] += 1
