---get, set and t[i] in Lua, which LuaJIT compiles into the caller's loop.
---
---These take only the plainly valid cases. Everything else, every error included, is a tail call to
---the C function, so the checks and messages are C's. Nothing here runs a deleter or the collector.

local bit = require "bit"
local band, floor, select, tonumber, type = bit.band, math.floor, select, tonumber, type
local real_metatable = require("debug").getmetatable

-- Mirrors ltl_handle, ltl_link, lt_storage and ltl_state. The compiler reloads whatever has the
-- type of a stored element, so each field read here is a pointer or 64 bits wide.
local HANDLE = [[
  const struct {
    void *null_word;
    uint64_t seal;
    const struct { const struct { char *data; int64_t direct_bytes; } *storage; } *link;
    struct { int64_t is_closed; int16_t scribble; } *state;
    const int64_t *dims;
    int64_t offset, end_byte;
    int64_t flags; /* from the lowest byte: ndim, dtype, is_writable */
  } *]]

local WRITABLE = 0x10000
local EXACT = 2 ^ 53

---The C type of each dtype that is served here, and for integers the range that is.
---@type table<string, [string, number?, number?]>
local ELEMENTS = {
  bool = { "uint8_t" },
  uint8 = { "uint8_t", 0, 2 ^ 8 - 1 },
  uint16 = { "uint16_t", 0, 2 ^ 16 - 1 },
  uint32 = { "uint32_t", 0, 2 ^ 32 - 1 },
  uint64 = { "uint64_t", 0, EXACT - 1 },
  int8 = { "int8_t", -2 ^ 7, 2 ^ 7 - 1 },
  int16 = { "int16_t", -2 ^ 15, 2 ^ 15 - 1 },
  int32 = { "int32_t", -2 ^ 31, 2 ^ 31 - 1 },
  int64 = { "int64_t", 1 - EXACT, EXACT - 1 },
  float32 = { "float" },
  float64 = { "double" },
}

---@param ffi ffilib
---@param lt table
---@param internals luatensor.Internals
return function(ffi, lt, internals)
  local cast, handle_type, words = ffi.cast, ffi.typeof(HANDLE), ffi.typeof "uint32_t *"
  local metatable, methods = internals.metatable, internals.methods
  local slow_get, slow_set = methods.get, methods.set
  local slow_index, slow_new_index = metatable.__index, metatable.__newindex

  local elements = {}
  for name, row in pairs(ELEMENTS) do
    elements[internals.dtype_numbers[name] * 256] = {
      pointer = ffi.typeof(row[1] .. " *"),
      is_bool = name == "bool",
      is_wide = name == "int64" or name == "uint64",
      top_word = name == "float32" and 0 or name == "float64" and 1,
      minus_infinity = name == "float32" and 0xff800000 or 0xfff00000,
      lowest = row[2] or false,
      highest = row[3] or false,
    }
  end

  -- LuaJIT assumes that pointers to different types never meet, but two tensors may lay different
  -- dtypes over one buffer. So every address adds a zero that it reads through one pointer, and
  -- every store writes that zero through another: no element is carried over a store.
  local zero = ffi.new "int16_t[1]"

  ---@param h any
  ---@param ndim integer
  ---@param dim integer From 0.
  ---@param index any
  ---@return any distance In elements, or nil if the index is not plainly valid.
  local function distance(h, ndim, dim, index)
    if type(index) ~= "number" or floor(index) ~= index then
      return nil
    end
    local size = tonumber(h.dims[dim])
    if index >= 1 and index <= size then
      return index * h.dims[ndim + dim] - h.dims[ndim + dim]
    elseif index < 0 and -index <= size then
      return (index + h.dims[dim]) * h.dims[ndim + dim]
    end
  end

  ---@param t any
  ---@param needs integer WRITABLE or 0.
  ---@param ndim integer
  ---@return table? element
  ---@return any address
  local function locate(t, needs, ndim, i, j, k, l)
    if ndim < 1 or ndim > 4 or real_metatable(t) ~= metatable then
      return nil
    end
    local h = cast(handle_type, t) --[[@as any]]
    local flags = tonumber(band(h.flags, 0xffffff)) --[[@as integer]]
    local element = elements[band(flags, 0xff00)]
    if band(flags, needs + 0xff) ~= needs + ndim or not element or h.state.is_closed ~= 0 then
      return nil
    end
    local storage = h.link.storage
    local a = distance(h, ndim, 0, i)
    local b = ndim < 2 and 0 or distance(h, ndim, 1, j)
    local c = ndim < 3 and 0 or distance(h, ndim, 2, k)
    local d = ndim < 4 and 0 or distance(h, ndim, 3, l)
    if a and b and c and d and h.end_byte <= storage.direct_bytes then
      return element, cast(element.pointer, storage.data) + (h.offset + a + b + c + d + zero[0])
    end
  end

  ---@return number|boolean|nil
  local function read(t, ndim, i, j, k, l)
    local element, address = locate(t, 0, ndim, i, j, k, l)
    if not element then
      return nil
    elseif element.is_bool then
      return address[0] ~= 0
    elseif element.top_word and cast(words, address)[element.top_word] > element.minus_infinity then
      return nil -- LuaJIT keeps its type tags in negative NaNs, and the FFI would load one as it is
    end
    local value = tonumber(address[0])
    if element.is_wide and (value < element.lowest or value > element.highest) then
      return nil
    end
    return value
  end

  ---@return boolean is_done
  local function write(t, value, ndim, i, j, k, l)
    local element, address = locate(t, WRITABLE, ndim, i, j, k, l)
    if not element or type(value) ~= (element.is_bool and "boolean" or "number") then
      return false
    end
    local lowest = element.lowest
    if lowest and not (value >= lowest and value <= element.highest and floor(value) == value) then
      return false
    end
    address[0] = value
    cast(handle_type, t).state.scribble = zero[0]
    return true
  end

  function methods.get(t, ...)
    local value = read(t, select("#", ...), ...)
    if value == nil then
      return slow_get(t, ...)
    end
    return value
  end

  function methods.set(t, ...)
    local count = select("#", ...)
    if count > 1 and write(t, (select(count, ...)), count - 1, ...) then
      return t
    end
    return slow_set(t, ...)
  end

  function metatable.__index(t, key)
    if type(key) == "string" then
      return methods[key]
    end
    local value = read(t, 1, key)
    if value == nil then
      return slow_index(t, key)
    end
    return value
  end

  function metatable.__newindex(t, key, value)
    if not write(t, value, 1, key) then
      return slow_new_index(t, key, value)
    end
  end

  lt.get, lt.set = methods.get, methods.set
end
