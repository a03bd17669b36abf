---Everything that C needs to know of, or make with, LuaJIT's FFI.

local error, setmetatable, tonumber, tostring = error, setmetatable, tonumber, tostring
local find, gsub, match = string.find, string.gsub, string.match

local POINTEES = {
  bool = "bool",
  uint8 = "uint8_t",
  uint16 = "uint16_t",
  uint32 = "uint32_t",
  uint64 = "uint64_t",
  int8 = "int8_t",
  int16 = "int16_t",
  int32 = "int32_t",
  int64 = "int64_t",
  float16 = "uint16_t",
  bfloat16 = "uint16_t",
  float32 = "float",
  float64 = "double",
  opaque = "void",
}

---By the names that LuaJIT prints, which see through typedefs.
local DTYPES = {
  ["bool"] = "bool",
  ["unsigned char"] = "uint8",
  ["unsigned short"] = "uint16",
  ["unsigned int"] = "uint32",
  ["uint64_t"] = "uint64",
  ["signed char"] = "int8",
  ["short"] = "int16",
  ["int"] = "int32",
  ["int64_t"] = "int64",
  ["float"] = "float32",
  ["double"] = "float64",
}

---@class luatensor.CType
---@field text string
---@field kind "function"|"pointer"|"aggregate"|"other"
---@field is_reference boolean
---@field is_const boolean
---@field dtype string?

---@param text string A declaration such as "const float (*)[3]".
---@return luatensor.CType
local function classify(text)
  local base, declarator = match(text, "^([^*&%[(]*)(.*)$")
  local name = match(gsub(gsub(base, "const ", ""), "volatile ", ""), "^(.-) *$")
  local shape = gsub(gsub(declarator, "%a+", ""), " ", "")
  local is_reference = find(shape, "&", 1, true) ~= nil
  shape = gsub(gsub(shape, "%(&%)", ""), "&", "")
  local _, indirections = gsub(shape, "%*", "")
  local is_pointer = find(shape, "%*$") or find(shape, "%*%)")
  local is_record = find(name, "^struct ") or find(name, "^union ")
  local kind = (shape == "()" or shape == "(*)()") and "function"
    or is_pointer and "pointer"
    or (find(shape, "%[") or is_record) and "aggregate"
    or "other"
  local holds_values = indirections == (is_pointer and 1 or 0)
  return {
    text = text,
    kind = kind,
    is_reference = is_reference,
    is_const = find(base, "const ", 1, true) ~= nil,
    dtype = holds_values and DTYPES[name] or nil,
  }
end

---busted wraps ffi.typeof in a cache, which would keep every source alive in users' own specs.
---@param typeof function
---@return function
local function unwrapped(typeof)
  local debug = package.loaded.debug
  for index = 1, debug and debug.getinfo(typeof, "u").nups or 0 do
    local name, value = debug.getupvalue(typeof, index)
    if name == "original" then
      return value
    end
  end
  return typeof
end

---@param ffi ffilib
---@return luatensor.Cdata
return function(ffi)
  local cast, gc, istype, new, sizeof, typeof =
    ffi.cast, ffi.gc, ffi.istype, ffi.new, ffi.sizeof, unwrapped(ffi.typeof)
  local address_type, int64, uint64 = typeof "const void *", typeof "int64_t", typeof "uint64_t"

  -- LuaJIT prints int8_t as plain char on x86, but uint8_t on ARM64 Linux.
  DTYPES.char = new("char[1]", -1)[0] < 0 and "int8" or "uint8"

  ---@type table<number, luatensor.CType>
  local known_types = {}

  ---From each pointer that data_ptr gave to its hold, even if a script replaces its finalizer.
  local holds = setmetatable({}, { __mode = "k" })

  ---@type table<string, ffi.ctype*>, table<string, ffi.ctype*>
  local pointer_types, const_pointer_types = {}, {}

  ---@param value ffi.cdata*
  ---@return luatensor.CType
  local function type_of(value)
    local ctype = typeof(value)
    local id = tonumber(ctype) --[[@as number]]
    known_types[id] = known_types[id] or classify(match(tostring(ctype), "^ctype<(.*)>$"))
    return known_types[id]
  end

  ---The FFI takes a ctype wherever it takes a value of that type.
  ---@param value ffi.cdata*
  ---@return boolean
  local function is_ctype(value)
    return tonumber(value) ~= nil and find(tostring(value), "^ctype<") ~= nil
  end

  ---@class luatensor.Cdata
  local cdata = {}

  ---@param source ffi.cdata*
  ---@return ffi.cdata* address
  ---@return integer? nbytes
  ---@return string? dtype
  ---@return boolean is_readonly
  ---@return boolean is_lua_owned
  function cdata.describe(source)
    local found = type_of(source)
    local is_aggregate = found.kind == "aggregate"
    if tonumber(source) or not (is_aggregate or found.kind == "pointer") then
      error("a cdata source must be a pointer, an array or a struct, got " .. tostring(source), 0)
    end
    -- A reference to an array without a length has size 0.
    local nbytes = is_aggregate and sizeof(source) or nil
    if nbytes == 0 and found.is_reference then
      nbytes = nil
    end
    local is_lua_owned = is_aggregate or holds[source] ~= nil
    return cast(address_type, source), nbytes, found.dtype, found.is_const, is_lua_owned
  end

  ---@param value ffi.cdata*
  ---@return ffi.cdata*?
  function cdata.function_address(value)
    local found = type_of(value)
    local is_code = found.kind == "function" or found.text == "void *"
    return is_code and not is_ctype(value) and cast(address_type, value) or nil
  end

  ---@param source ffi.cdata*
  function cdata.cancel_finalizer(source)
    if not holds[source] then
      gc(source, nil)
    end
  end

  ---@param value ffi.cdata*
  ---@return boolean? is_signed Nil unless it is a 64-bit integer.
  function cdata.integer_signedness(value)
    local is_signed = istype(int64, value)
    if
      (is_signed or istype(uint64, value))
      and not (tonumber(value) == tonumber(typeof(value)) and is_ctype(value))
    then
      return is_signed
    end
  end

  ---@param is_signed boolean
  ---@return ffi.cdata* zero C sets its value.
  function cdata.new_integer(is_signed)
    return new(is_signed and int64 or uint64)
  end

  ---@param hold function A userdata that lets the memory go when it is called.
  ---@param dtype string
  ---@param is_readonly boolean
  ---@return ffi.cdata* null C sets its address.
  function cdata.new_pointer(hold, dtype, is_readonly)
    local types = is_readonly and const_pointer_types or pointer_types
    types[dtype] = types[dtype]
      or typeof((is_readonly and "const " or "") .. POINTEES[dtype] .. " *")
    local pointer = gc(new(types[dtype]), hold)
    holds[pointer] = hold
    return pointer
  end

  -- C writes into what these return, so it must be a fresh object and never a trace's constant.
  local jit = require "jit"
  jit.off(cdata.new_integer)
  jit.off(cdata.new_pointer)

  return cdata
end
