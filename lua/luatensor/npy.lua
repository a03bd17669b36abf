---The header of NumPy's .npy: a magic string, a version, a length and a Python dict literal.
local header = require "luatensor.header"

local tonumber, type = tonumber, type
local refuse, show = header.refuse, header.show

local MAGIC = "\147NUMPY"
local MOST_BYTES = 65535
local ALIGNMENT = 64
local GROWTH_DIGITS = 21 -- NumPy leaves room for the outermost size to grow in place
local SPACE = "[ \t\r\n]*"

-- stylua: ignore
local CODES = {
  bool = "b1", float16 = "f2", float32 = "f4", float64 = "f8",
  uint8 = "u1", uint16 = "u2", uint32 = "u4", uint64 = "u8",
  int8 = "i1", int16 = "i2", int32 = "i4", int64 = "i8",
}
local DTYPES = { ["?"] = "bool" }
for dtype, code in header.entries(CODES) do
  DTYPES[code] = dtype
end

-- stylua: ignore
local UNSUPPORTED = {
  O = "Python objects", V = "records or raw bytes", c = "complex numbers",
  S = "strings", U = "strings", M = "dates", m = "durations",
}

local FIELD_TYPES = { descr = "string", fortran_order = "boolean", shape = "table" }

local npy = {}

---@param prefix string
---@return integer start How many bytes come before the dict.
local function find_start(prefix)
  return prefix:byte(#MAGIC + 1) == 1 and #MAGIC + 4 or #MAGIC + 6
end

---@type luatensor.Measure
function npy.measure(prefix, file_size)
  header.check_kind(prefix)
  if prefix:sub(1, #MAGIC) ~= MAGIC:sub(1, #prefix) then
    refuse("it is not a .npy file: it starts with %s, not the magic %s", show(prefix), show(MAGIC))
  end
  local start = find_start(prefix)
  header.check_held("the header's length", start, #prefix)
  local major, minor = prefix:byte(#MAGIC + 1, #MAGIC + 2)
  if major < 1 or major > 3 or minor ~= 0 then
    refuse("version %d.%d of .npy is not supported, only 1.0, 2.0 and 3.0", major, minor)
  end
  local length = header.unpack_unsigned(prefix:sub(#MAGIC + 3, start))
  return header.find_end(start, length, MOST_BYTES, file_size)
end

---Reads the few Python literals that a header has.
---@class luatensor.Scanner
---@field text string
---@field at integer

---Passes over white space, and then over a match of `pattern` if there is one.
---@param scanner luatensor.Scanner
---@param pattern string
---@return string? capture Or "", for a pattern without one.
local function take(scanner, pattern)
  scanner.at = scanner.text:match("^" .. SPACE .. "()", scanner.at)
  local _, last, capture = scanner.text:find("^" .. pattern, scanner.at)
  scanner.at = last and last + 1 or scanner.at
  return last and (capture or "")
end

---@generic T
---@param scanner luatensor.Scanner
---@param found T?
---@param wanted string
---@return T
local function expect(scanner, found, wanted)
  if not found then
    local rest = scanner.text:sub(scanner.at, scanner.at + 15)
    refuse(
      "the header is damaged: expected %s at byte %d, got %s",
      wanted,
      scanner.at - 1,
      show(rest)
    )
  end
  return found
end

---@param scanner luatensor.Scanner
---@return string?
local function take_string(scanner)
  return take(scanner, "u?'([^'\\]*)'") or take(scanner, 'u?"([^"\\]*)"')
end

---@param scanner luatensor.Scanner
---@return number[]
local function read_tuple(scanner)
  local sizes, has_comma = {}, nil
  while not take(scanner, "%)") do
    expect(scanner, #sizes == 0 or has_comma, "a comma")
    -- Python 2 ended long integers in L.
    sizes[#sizes + 1] = tonumber(expect(scanner, take(scanner, "([0-9]+)L?"), "a size")) or -1
    has_comma = take(scanner, ",")
  end
  expect(scanner, #sizes ~= 1 or has_comma, "a comma after the only size")
  return sizes
end

---@param scanner luatensor.Scanner
---@param key string
---@return string|boolean|number[]
local function read_value(scanner, key)
  if key == "descr" and take(scanner, "[%[(]") then
    refuse "it holds records (a structured dtype), which are not supported"
  elseif take(scanner, "True") then
    return true
  elseif take(scanner, "False") then
    return false
  end
  return take(scanner, "%(") and read_tuple(scanner)
    or expect(scanner, take_string(scanner), "a string, a boolean or a tuple")
end

---@param scanner luatensor.Scanner
---@return { descr: string, fortran_order: boolean, shape: number[] }
local function read_fields(scanner)
  local fields, goes_on = {}, take(scanner, "{")
  expect(scanner, goes_on, "{")
  while not take(scanner, "}") do
    expect(scanner, goes_on, "a comma")
    local key = expect(scanner, take_string(scanner), "a key")
    if not FIELD_TYPES[key] or fields[key] ~= nil then
      refuse(
        "the header has %s key %s",
        FIELD_TYPES[key] and "a duplicate" or "the unknown",
        show(key)
      )
    end
    expect(scanner, take(scanner, ":"), "a colon")
    fields[key] = read_value(scanner, key)
    goes_on = take(scanner, ",")
  end
  expect(scanner, take(scanner, "$"), "its end")
  for key, wanted in header.entries(FIELD_TYPES) do
    if type(fields[key]) ~= wanted then
      refuse("the header needs a %s for %s", wanted == "table" and "tuple" or wanted, show(key))
    end
  end
  return fields
end

---@param dtype string
---@param shape number[]
---@return number
local function count_bytes(dtype, shape)
  return header.count_bytes(shape, tonumber(CODES[dtype]:sub(2)) or 0, "the array")
end

---@type luatensor.Decode
function npy.decode(bytes, file_size)
  local fields = read_fields { text = bytes, at = find_start(bytes) + 1 }
  local order, code = fields.descr:match "^([<>|=]?)(.*)$"
  local dtype, kind = DTYPES[code], UNSUPPORTED[code:sub(1, 1)]
  if not dtype then
    refuse("dtype %s%s is not supported", show(fields.descr), kind and " (" .. kind .. ")" or "")
  end
  -- As in NumPy, more may follow the array.
  local subject = ("shape (%s) of %s"):format(header.join(fields.shape, ", "):sub(1, 300), dtype)
  header.check_held(subject, #bytes + count_bytes(dtype, fields.shape), file_size)
  return {
    {
      dtype = dtype,
      shape = fields.shape,
      is_fortran = fields.fortran_order,
      is_big_endian = order == ">" and CODES[dtype]:sub(2) ~= "1",
      offset = #bytes,
    },
  }
end

---Gives the very bytes that NumPy would.
---@type luatensor.Encode
function npy.encode(entries, is_named, metadata)
  if is_named or metadata ~= nil then
    refuse(".npy holds one tensor: use .safetensors for %s", is_named and "a table" or "metadata")
  end
  local dtype, shape, is_fortran = entries[1].dtype, entries[1].shape, entries[1].is_fortran
  if not CODES[dtype] then
    refuse('.npy has no %s: use .safetensors, or convert with to("float32")', dtype)
  end
  count_bytes(dtype, shape)
  local text = ("{'descr': '%s%s', 'fortran_order': %s, 'shape': (%s%s), }"):format(
    CODES[dtype]:sub(2) == "1" and "|" or "<",
    CODES[dtype],
    is_fortran and "True" or "False",
    header.join(shape, ", "),
    #shape == 1 and "," or ""
  )
  if #shape > 0 then
    text = text .. (" "):rep(GROWTH_DIGITS - #("%.0f"):format(shape[is_fortran and #shape or 1]))
  end
  text = text .. (" "):rep(ALIGNMENT - (#MAGIC + 4 + #text + 1) % ALIGNMENT) .. "\n"
  return MAGIC .. "\1\0" .. header.pack_unsigned(#text, 2) .. text, entries
end

return npy
