"""Builds the cases of one op, and writes them as replay.lua reads them.

OP.cases has a Lua table on each line, and OP.bytes the elements that those tables point at.
"""

import math
import random
import zlib
from dataclasses import dataclass

import numpy as np

import inputs
from dtypes import encode, held


def lua(value):
    """The Lua source of a value. In a dict, None means absent."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{k} = {lua(v)}" for k, v in value.items() if v is not None) + "}"
    if isinstance(value, (list, tuple)):
        return "{" + ", ".join(map(lua, value)) + "}"
    if isinstance(value, str):
        return f"'{value}'" if '"' in value or "'" not in value else f'"{value}"'
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and not math.isfinite(value):
        return "(0/0)" if math.isnan(value) else "(1/0)" if value > 0 else "(-1/0)"
    return "nil" if value is None else str(value)


@dataclass(eq=False)
class Tensor:
    name: str
    dtype: str
    shape: tuple
    strides: list
    offset: int
    buffer: np.ndarray

    def __str__(self):
        return self.name

    @property
    def values(self):
        size = self.buffer.itemsize
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, self.buffer.dtype, self.buffer, self.offset * size, strides)


def reach(shape, strides):
    """How far a layout goes below and above its first element."""
    spans = [max(size - 1, 0) * stride for size, stride in zip(shape, strides)]
    return -sum(s for s in spans if s < 0), sum(s for s in spans if s > 0)


class Cases:
    """Make the operands of a case with `tensor` and `alias`, then end it with `add` or `refuse`."""

    def __init__(self, op, seed):
        self.op = op
        # Each op has its own stream, so that a new op changes no other's cases.
        self.random = random.Random(f"{seed} {op}")
        self.rng = np.random.default_rng([seed, zlib.crc32(op.encode())])
        self.choice = self.random.choice
        self.lines, self.bytes, self.tensors = [], bytearray(), []

    def chance(self, probability):
        return self.random.random() < probability

    def place(self, *fields):
        self.tensors.append(Tensor("abcdefgh"[len(self.tensors)], *fields))
        return self.tensors[-1]

    def tensor(self, dtype, shape, palette=inputs.tame, layout=None, writable=False, period=None):
        """`palette` draws the elements, or is the elements. The buffer has margins to guard."""
        given = not callable(palette)
        names = list(inputs.WRITABLE if writable or given else inputs.LAYOUTS)
        layout = layout or ("contiguous" if self.chance(0.25) else self.choice(names))
        strides = inputs.LAYOUTS[layout](self.random, shape)
        below, above = reach(shape, strides)
        offset = below + self.choice([0, 0, 1, 3])
        count = offset + above + 1 + 4
        draw = inputs.small if given else palette
        buffer = np.resize(draw(self.rng, dtype, min(count, period or count)), count)
        tensor = self.place(dtype, tuple(shape), strides, offset, buffer)
        if given:
            tensor.values[...] = palette
        return tensor

    def alias(self, other, shape, writable=False, palette=inputs.tame):
        """A view in the buffer of `other`: the same elements, shifted, or laid out another way."""
        names = list(inputs.WRITABLE if writable else inputs.LAYOUTS)
        candidates = [inputs.LAYOUTS[self.choice(names)](self.random, shape), inputs.packed(shape)]
        is_alike = tuple(shape) == other.shape and not (writable and 0 in other.strides)
        if is_alike and self.chance(0.6):
            candidates.insert(0, other.strides)
        for strides in candidates:
            below, above = reach(shape, strides)
            last = len(other.buffer) - 1 - above
            if below <= last:
                offset = min(max(other.offset + self.choice([0, 0, 1, -1, 3]), below), last)
                return self.place(other.dtype, tuple(shape), strides, offset, other.buffer)
        return self.tensor(other.dtype, shape, palette, writable=writable)

    def dimension(self, axis, rank):
        return axis + 1 if self.chance(0.6) else axis - rank

    def call(self, name, first, *rest, **options):
        """As a method or as a function."""
        options = {key: value for key, value in options.items() if value is not None}
        arguments = [lua(x) for x in (first, *rest, *([options] if options else []))]
        if isinstance(first, Tensor) and name != "where" and self.chance(0.7):
            return f"{first}:{name}({', '.join(arguments[1:])})"
        return f"lt.{name}({', '.join(arguments)})"

    def store(self, values, dtype):
        """Gives the start, the stored length and the whole length: what repeats is stored once."""
        data = encode(values, dtype)
        period = inputs.PERIOD * (2 if dtype == "bfloat16" else held(dtype).itemsize)
        stored = data[:period] if data[period:] == data[:-period] else data
        self.bytes += stored
        return [len(self.bytes) - len(stored), len(stored), len(data)]

    def describe(self, result):
        low = self.store(result.low, result.dtype)
        high = None if result.high is result.low else self.store(result.high, result.dtype)
        fields = dict(dtype=result.dtype, shape=result.low.shape, low=low, high=high)
        return fields | dict(is_lua_value=result.is_lua_value or None)

    def add(self, call, *results, target=None, **flags):
        buffers = {id(t.buffer): t for t in self.tensors}
        number, owners = {key: i + 1 for i, key in enumerate(buffers)}, buffers.values()
        case = dict(
            call=call,
            buffers=[dict(dtype=t.dtype, data=self.store(t.buffer, t.dtype)) for t in owners],
            views=[[number[id(t.buffer)], t.shape, t.strides, t.offset] for t in self.tensors],
            target=target and self.tensors.index(target) + 1,
            results=[self.describe(result) for result in results],
        )
        self.lines.append(lua(case | flags))
        self.discard()

    def refuse(self, call):
        self.add(call, is_refused=True)

    def discard(self):
        self.tensors = []

    def write(self, folder):
        (folder / f"{self.op}.cases").write_text("".join(line + "\n" for line in self.lines))
        (folder / f"{self.op}.bytes").write_bytes(self.bytes)
