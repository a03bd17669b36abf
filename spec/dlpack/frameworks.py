"""frameworks.py DEVICE: exchanges memory between Lua and real frameworks, and writes TAP.

On "cpu" they are NumPy and PyTorch, and on "cuda" CuPy and PyTorch.
"""

import ast
import contextlib
import gc
import importlib
import importlib.util
import sys
import threading
import traceback

from bridge import Lua, LuaTensor, counts, to_lua

DEVICE = sys.argv[1]
# DLPack's name for the legacy default stream, after which Lua orders what it imports.
STREAM = 1 if DEVICE == "cuda" else None
DTYPES = "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 float32 float64".split()
ROWS = [[1, 0, 3], [4, 5, 0]]


class Framework:
    def __init__(self, name):
        self.module = importlib.import_module(name)
        self.is_torch = name == "torch"
        self.dtypes = DTYPES + ["bfloat16"] * self.is_torch
        self.take = self.module.from_dlpack

    def make(self, values, dtype="float32"):
        if self.is_torch:
            return self.module.tensor(values, dtype=getattr(self.module, dtype), device=DEVICE)
        return self.module.array(values, dtype=dtype)

    def address(self, array):
        if self.is_torch:
            return array.data_ptr()
        return array.data.ptr if DEVICE == "cuda" else array.ctypes.data

    @contextlib.contextmanager
    def other_stream(self):
        if DEVICE == "cpu":
            yield
            return
        cuda = self.module.cuda
        stream = cuda.Stream() if self.is_torch else cuda.Stream(non_blocking=True)
        with cuda.stream(stream) if self.is_torch else stream:
            yield


def expect(actual, wanted):
    if actual != wanted:
        raise AssertionError(f"expected {wanted!r}, got {actual!r}")


def expect_alive(structs):
    gc.collect(0)
    expect(counts["passed"] - counts["deleted"], structs)


def as_dtype(rows, dtype):
    return [[bool(value) if dtype == "bool" else value for value in row] for row in rows]


def lua_tensor(rows, dtype="float32"):
    nested = str(rows).replace("[", "{").replace("]", "}")
    return f"lt.tensor({nested}):to('{dtype}'):to('{DEVICE}')"


def rows_in(lua, expression):
    """The elements, read by Lua."""
    return ast.literal_eval(
        lua.run(f"""local rows = ({expression}):cpu():to("float64"):totable()
        for i, row in ipairs(rows) do rows[i] = "[" .. table.concat(row, ",") .. "]" end
        return "[" .. table.concat(rows, ",") .. "]" """)
    )


def storages_in(lua):
    collect = "collectgarbage() collectgarbage()"
    return int(lua.run(f"{collect} return lt.memory_stats('{DEVICE}').storages"))


def reads_and_writes_a_lua_tensor(framework, lua):
    for legacy in (False, True):
        for dtype in framework.dtypes:
            lua.run(f"t = {lua_tensor(ROWS, dtype)}")
            array = framework.take(LuaTensor(lua, "t", DEVICE, legacy))
            expect(str(array.dtype).split(".")[-1], dtype)
            expect(framework.address(array), int(lua.run("return t:data_ptr('integer')")))
            lua.run("t[1]:narrow(1, 1, 1):zero_()")
            expect(array.tolist(), as_dtype([[0, 0, 3], [4, 5, 0]], dtype))
            # NumPy takes whatever comes in the legacy struct for read-only.
            if not legacy or framework.module.__name__ != "numpy":
                array[1] = framework.make([0, 1, 1], dtype)
                expect(rows_in(lua, "t"), as_dtype([[0, 0, 3], [0, 1, 1]], dtype))
            lua.run("t = nil")
            expect(storages_in(lua), 1)
            expect_alive(1)
            del array
            expect_alive(0)
            expect(storages_in(lua), 0)


def is_read_and_written_by_lua(framework, lua):
    for legacy in (False, True):
        for dtype in framework.dtypes:
            array = framework.make(ROWS, dtype)
            to_lua(lua, "t", array, legacy, STREAM)
            expect(lua.run("return t:dtype()"), dtype)
            expect(int(lua.run("return t:data_ptr('integer')")), framework.address(array))
            array[0] = framework.make([0, 1, 1], dtype)
            expect(rows_in(lua, "t"), as_dtype([[0, 1, 1], [4, 5, 0]], dtype))
            lua.run("t[2]:zero_()")
            expect(array.tolist(), as_dtype([[0, 1, 1], [0, 0, 0]], dtype))
            del array
            lua.run("view = t:t() t:free()")
            expect_alive(1)
            expect(rows_in(lua, "view"), [[0, 0], [1, 0], [1, 0]])
            lua.run("view = nil")
            expect(storages_in(lua), 0)
            expect_alive(0)


def agrees_on_layouts(framework, lua):
    lua.run(f"t = {lua_tensor(ROWS)}")
    theirs = framework.make(ROWS)
    views = {
        "t:t()": theirs.T,
        "t:slice(2, 1, 3, 2)": theirs[:, ::2],
        "t:narrow(1, 2, 1)": theirs[1:],
        "t:narrow(2, 2, 0)": theirs[:, 1:1],
    }
    if not framework.is_torch:  # which has no negative strides
        views["t:flip(2)"] = theirs[:, ::-1]
    for expression, view in views.items():
        expect(framework.take(LuaTensor(lua, expression, DEVICE)).tolist(), view.tolist())
        to_lua(lua, "u", view, stream=STREAM)
        expect(rows_in(lua, "u"), view.tolist())
    expect(framework.take(LuaTensor(lua, "t[2]:select(1, 2)", DEVICE)).tolist(), 5)
    to_lua(lua, "u", framework.make(7), stream=STREAM)
    expect(lua.run("return u:dim() .. ' ' .. u:item()"), "0 7")


def hands_pending_work_over(framework, lua):
    size = 1 << (24 if DEVICE == "cuda" else 10)
    lua.run(f"t = lt.zeros({size}, {{ device = '{DEVICE}' }}) for _ = 1, 50 do t:add_(1) end")
    with framework.other_stream():
        array = framework.take(LuaTensor(lua, "t", DEVICE))
        result = array + 0
        for _ in range(50):
            result += 1
        to_lua(lua, "u", result, stream=STREAM)
    expect(lua.run("return u:min() .. ' ' .. u:max()"), "100 100")


def deletes_on_another_thread_after_lua_close(framework, lua):
    other = Lua()
    held = [framework.take(LuaTensor(other, lua_tensor(ROWS), DEVICE))]
    to_lua(other, "theirs", framework.make(ROWS), stream=STREAM)
    other.close()
    expect_alive(1)
    expect((held[0].tolist(), storages_in(lua)), (ROWS, 1))
    thread = threading.Thread(target=held.clear)
    thread.start()
    thread.join()
    expect_alive(0)
    expect(storages_in(lua), 0)


def keeps_what_lua_refuses(framework, lua):
    try:
        to_lua(lua, "t", framework.make([1, 2], "complex64"), stream=STREAM)
    except RuntimeError as error:
        expect("(complex)" in str(error), True)
        expect_alive(1)
    else:
        raise AssertionError("complex numbers were imported")


def agrees_on_read_only_memory(framework, lua):
    text = "lt.from_blob('ab', { 2 }, { dtype = 'uint8' })"
    array = framework.take(LuaTensor(lua, text, DEVICE, options="borrow = true"))
    lua.run("collectgarbage() collectgarbage()")
    expect((array.tolist(), array.flags.writeable), ([97, 98], False))
    to_lua(lua, "t", array)
    expect(lua.run("return tostring(t:is_readonly())"), "true")
    lua.run("t:free()")


def takes_pinned_memory(framework, lua):
    pinned = f"{lua_tensor(ROWS)}:cpu():pin_memory()"
    expect(framework.take(LuaTensor(lua, pinned, "cpu", options="pinned = false")).tolist(), ROWS)


CHECKS = [
    reads_and_writes_a_lua_tensor,
    is_read_and_written_by_lua,
    agrees_on_layouts,
    hands_pending_work_over,
    deletes_on_another_thread_after_lua_close,
    keeps_what_lua_refuses,
]
OWN_CHECKS = {"numpy": [agrees_on_read_only_memory], "torch": [takes_pinned_memory], "cupy": []}


def passes(check, framework):
    counts.clear()
    lua = Lua()
    try:
        try:
            check(framework, lua)
        finally:
            lua.close()
        expect_alive(0)
    except Exception:
        traceback.print_exc(file=sys.stdout)
        return False
    return True


def main():
    for name in ("numpy" if DEVICE == "cpu" else "cupy", "torch"):
        if name == "cupy" and not importlib.util.find_spec(name):
            print("ok - # SKIP CuPy is not installed")
            continue
        framework = Framework(name)
        for check in CHECKS + OWN_CHECKS[name]:
            title = f"{name} {framework.module.__version__} {check.__name__.replace('_', ' ')}"
            print("ok" if passes(check, framework) else "not ok", "-", title, flush=True)


main()
