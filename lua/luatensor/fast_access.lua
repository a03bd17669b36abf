---get, set and t[i] in Lua, which LuaJIT compiles into the caller's loop.
---
---These take only the plainly valid cases. Everything else, every error included, is a tail call to
---the C function, so the checks and messages are C's.
---
---Until it is compiled, nearly every step here allocates, and so may run a finalizer that frees or
---moves the tensor. Reading a 32-bit field does not. So one is checked just before each pointer is
---followed: `seal`, which is 0 once the handle is freed, and for an element `changes` too.

local bit = require "bit"
local band, bxor, floor = bit.band, bit.bxor, math.floor
local select, tonumber, type = select, tonumber, type
local real_metatable = require("debug").getmetatable

-- Mirrors ltl_handle, ltl_link, lt_storage and ltl_state. The compiler reloads whatever has the
-- type of a stored element, so the other fields read here are pointers or 64 bits wide.
local HANDLE = [[
  const struct {
    void *null_word;
    const struct {
      const struct { char *data; int64_t direct_bytes; int32_t changes; } *storage;
    } *link;
    const struct { int64_t is_unusual; } *state;
    int64_t offset, end_byte;
    /* From the lowest byte: ndim, dtype, then is_writable and is_outgrown. */
    union { int64_t flags; struct { int32_t unsealed, seal; }; };
    union { int64_t room[1]; const int64_t *outgrown; };
  } *]]

local ZEROS = [[
  struct {
    int8_t bits8; int16_t bits16; int32_t bits32; int64_t bits64; float single; double twice;
  }]]

local WRITABLE, OUTGROWN = 0x10000, 0x20000
local SIGN = -0x80000000
local EXACT = 2 ^ 53

---The dtypes that are served here: each one's C type, and which pointers LuaJIT lets it alias.
---@type table<string, [string, string]>
local ELEMENTS = {
  bool = { "uint8_t", "bits8" },
  uint8 = { "uint8_t", "bits8" },
  uint16 = { "uint16_t", "bits16" },
  uint32 = { "uint32_t", "bits32" },
  uint64 = { "uint64_t", "bits64" },
  int8 = { "int8_t", "bits8" },
  int16 = { "int16_t", "bits16" },
  int32 = { "int32_t", "bits32" },
  int64 = { "int64_t", "bits64" },
  float32 = { "float", "single" },
  float64 = { "double", "twice" },
}

---@param ffi ffilib
---@param lt table
---@param internals luatensor.Internals
return function(ffi, lt, internals)
  local cast, handle_type, words = ffi.cast, ffi.typeof(HANDLE), ffi.typeof "int32_t *"
  local int64, uint64 = ffi.typeof "int64_t", ffi.typeof "uint64_t"
  local metatable, methods = internals.metatable, internals.methods
  local slow_get, slow_set = methods.get, methods.set
  local slow_index, slow_new_index = metatable.__index, metatable.__newindex

  local elements = {}
  for name, row in pairs(ELEMENTS) do
    elements[internals.dtype_numbers[name] * 256] = {
      type = ffi.typeof(row[1]),
      pointer = ffi.typeof(row[1] .. " *"),
      class = row[2],
      is_bool = name == "bool",
      lowest = name == "uint64" and 0 or 1 - EXACT,
    }
  end

  local zero = ffi.new(ZEROS) --[[@as any]]

  ---LuaJIT assumes that pointers to different types never meet, but two tensors may lay different
  ---dtypes over one buffer. So every address adds a zero read as each other type: a store of such a
  ---type makes it a new address, and in a loop without one all of this is hoisted.
  ---@param class string
  local function alias_guard(class)
    return (class == "bits64" and 0 or zero.bits64)
      + (class == "bits32" and 0 or zero.bits32)
      + (class == "bits16" and 0 or zero.bits16)
      + (class == "bits8" and 0 or zero.bits8)
      + (class == "single" and 0 or zero.single)
      + (class == "twice" and 0 or zero.twice)
  end

  ---@param dims any
  ---@param ndim integer
  ---@param dim integer From 0.
  ---@param index any
  ---@return any distance In elements, or nil if the index is not plainly valid.
  local function distance(dims, ndim, dim, index)
    if type(index) ~= "number" or floor(index) ~= index then
      return nil
    end
    local size, position = dims[dim], cast(int64, index) - 1
    if cast(uint64, position) >= size then
      position = position + 1 + size
      if index >= 0 or cast(uint64, position) >= size then
        return nil
      end
    end
    return position * dims[ndim + dim]
  end

  ---@param t any
  ---@param needs integer WRITABLE or 0.
  ---@param ndim integer
  ---@return table? element
  ---@return any data
  ---@return any at
  ---@return any h These three are for is_unchanged.
  ---@return any storage
  ---@return integer? changes
  local function locate(t, needs, ndim, i, j, k, l)
    if ndim < 1 or ndim > 4 or real_metatable(t) ~= metatable then
      return nil
    end
    local h = cast(handle_type, t) --[[@as any]]
    local link = h.state.is_unusual == 0 and h.link
    local storage = link and h.seal ~= 0 and link.storage
    if not storage or h.seal == 0 then
      return nil
    end
    local changes, direct_bytes = storage.changes, storage.direct_bytes
    local data = h.seal ~= 0 and storage.data
    local flags = tonumber(band(h.flags, 0xffffff)) --[[@as integer]]
    local element = elements[band(flags, 0xff00)]
    if band(flags, needs + 0xff) ~= needs + ndim or not element or not data then
      return nil
    end
    local dims = band(flags, OUTGROWN) == 0 and h.room or h.outgrown
    local a = distance(dims, ndim, 0, i)
    local b = ndim < 2 and 0 or distance(dims, ndim, 1, j)
    local c = ndim < 3 and 0 or distance(dims, ndim, 2, k)
    local d = ndim < 4 and 0 or distance(dims, ndim, 3, l)
    if a and b and c and d and h.end_byte <= direct_bytes then
      local at = h.offset + alias_guard(element.class) + a + b + c + d
      return element, cast(element.pointer, data), at, h, storage, changes
    end
  end

  local function is_unchanged(h, storage, changes)
    return h.seal ~= 0 and storage.changes == changes
  end

  ---LuaJIT keeps its type tags in negative NaNs, and the FFI would load one as it is.
  ---@param element table
  ---@return boolean
  local function is_negative_nan(element, data, at, h, storage, changes)
    if element.class == "single" then
      local bits = cast(words, data)
      return is_unchanged(h, storage, changes) and bxor(bits[at], SIGN) > 0x7f800000
    elseif element.class == "twice" then
      local bits, word = cast(words, data) + 1, at * 2
      return is_unchanged(h, storage, changes) and bxor(bits[word], SIGN) >= 0x7ff00000
    end
    return false
  end

  ---@param element table
  ---@param value any
  ---@return boolean
  local function is_exact(element, value)
    return element.class ~= "bits64" or value >= element.lowest and value < EXACT
  end

  ---@return number|boolean|nil
  local function read(t, ndim, i, j, k, l)
    local element, data, at, h, storage, changes = locate(t, 0, ndim, i, j, k, l)
    if not element or is_negative_nan(element, data, at, h, storage, changes) then
      return nil
    end
    local value = is_unchanged(h, storage, changes) and tonumber(data[at])
    if not value then
      return nil
    end
    if element.is_bool then
      return value ~= 0
    elseif not is_exact(element, value) then
      return nil
    end
    return value
  end

  ---@return boolean is_done
  local function write(t, value, ndim, i, j, k, l)
    local element, data, at, h, storage, changes = locate(t, WRITABLE, ndim, i, j, k, l)
    if not element or type(value) ~= (element.is_bool and "boolean" or "number") then
      return false
    end
    local is_integer = element.class ~= "single"
      and element.class ~= "twice"
      and not element.is_bool
    if
      is_integer
        and not (is_exact(element, value) and tonumber(cast(element.type, value)) == value)
      or not is_unchanged(h, storage, changes)
    then
      return false
    end
    data[at] = value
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
