"""A LuaJIT state inside Python, and DLPack between the two, with the deleters counted."""

import collections
import ctypes
from ctypes import c_char_p, c_int, c_void_p, py_object


def declare(function, result, *arguments):
    function.restype, function.argtypes = result, arguments
    return function


class Lua:
    """A state with the global `lt`."""

    def __init__(self):
        self.api = api = ctypes.CDLL("libluajit-5.1.so.2", ctypes.RTLD_GLOBAL)
        self.state = c_void_p(declare(api.luaL_newstate, c_void_p)())
        declare(api.lua_touserdata, c_void_p, c_void_p, c_int)
        declare(api.lua_tolstring, c_char_p, c_void_p, c_int, c_void_p)
        api.luaL_openlibs(self.state)
        self.run('lt = require "luatensor"')

    def run(self, source, pointer=None):
        """Takes a pointer as `...`, and gives a pointer or a string."""
        api, state = self.api, self.state
        api.lua_settop(state, 0)
        failed = api.luaL_loadstring(state, source.encode())
        if not failed:
            api.lua_pushlightuserdata(state, c_void_p(pointer))
            failed = api.lua_pcall(state, 1, 1, 0)
        text = api.lua_tolstring(state, -1, None)
        if failed:
            raise RuntimeError(text.decode())
        return text.decode() if text is not None else api.lua_touserdata(state, -1)

    def close(self):
        self.api.lua_close(self.state)


new_capsule = declare(ctypes.pythonapi.PyCapsule_New, py_object, c_void_p, c_char_p, c_void_p)
open_capsule = declare(ctypes.pythonapi.PyCapsule_GetPointer, c_void_p, py_object, c_char_p)
rename_capsule = declare(ctypes.pythonapi.PyCapsule_SetName, c_int, py_object, c_char_p)

# By whether the struct is the legacy one. A capsule does not copy its name.
NAMES = {False: b"dltensor_versioned", True: b"dltensor"}
USED_NAMES = {False: b"used_dltensor_versioned", True: b"used_dltensor"}
DELETER_OFFSETS = {False: 16, True: 56}

Deleter = ctypes.CFUNCTYPE(None, c_void_p)
real_deleters = {}
counts = collections.Counter()


@Deleter
def counting_deleter(pointer):
    counts["deleted"] += 1
    slot, real = real_deleters.pop(pointer)
    slot.value = real
    Deleter(real)(pointer)


def counted(pointer, legacy):
    slot = c_void_p.from_address(pointer + DELETER_OFFSETS[legacy])
    real_deleters[pointer] = slot, slot.value
    slot.value = ctypes.cast(counting_deleter, c_void_p).value
    counts["passed"] += 1
    return pointer


class LuaTensor:
    """A Lua expression, for a framework's from_dlpack."""

    def __init__(self, lua, expression, device, legacy=False, options=""):
        self.lua, self.expression, self.legacy, self.options = lua, expression, legacy, options
        self.device = device

    def __dlpack_device__(self):
        return (2 if self.device == "cuda" else 1, 0)

    def __dlpack__(self, stream=None, max_version=None, **_):
        legacy = self.legacy or max_version is None
        stream = -1 if stream == -1 else f"{{ address = {stream or 1} }}"
        options = f"stream = {stream}, legacy = {str(legacy).lower()}, {self.options}"
        pointer = self.lua.run(f"return ({self.expression}):to_dlpack({{ {options} }}):take()")
        return new_capsule(counted(pointer, legacy), NAMES[legacy], None)


def to_lua(lua, name, array, legacy=False, stream=None):
    """Imports an array as a Lua global. If Lua refuses, the capsule still owns the struct."""
    try:
        capsule = array.__dlpack__(stream=stream, max_version=None if legacy else (1, 0))
    except TypeError:  # how the protocol tells of a producer from before 1.0
        capsule, legacy = array.__dlpack__(stream=stream), True
    pointer = counted(open_capsule(capsule, NAMES[legacy]), legacy)
    lua.run(f"{name} = lt.from_dlpack(..., {{ legacy = {str(legacy).lower()} }})", pointer)
    rename_capsule(capsule, USED_NAMES[legacy])
