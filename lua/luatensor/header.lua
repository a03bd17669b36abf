---What the file formats share. A format only turns headers into entries and back: C opens the file,
---moves the elements, and puts the call and the path before a message.

---One tensor of a file.
---@class luatensor.FileEntry
---@field name string?
---@field dtype string
---@field shape number[]
---@field is_fortran boolean? The first index varies fastest.
---@field is_big_endian boolean?
---@field offset number? Of its first byte in the file.
---@field tensor userdata? What is being saved.

---Gives how many leading bytes of a file are header, from the first 12 and the file's size.
---@alias luatensor.Measure fun(prefix: string, file_size: number): number

---Gives a file's entries, all checked against its size, and its metadata.
---@alias luatensor.Decode
---| fun(bytes: string, file_size: number): luatensor.FileEntry[], table<string, string>?

---Gives the header, and the entries in the order in which they follow it.
---@alias luatensor.Encode
---| fun(entries: luatensor.FileEntry[], is_named: boolean, metadata: any): string, table

local error, ipairs, next, type = error, ipairs, next, type
local concat, floor = table.concat, math.floor
local char = string.char

local MOST_DIMS = 16
local LIMIT = 2 ^ 53
local MOST_SHOWN = 120

local header = {}

---Numbers are written with "%.0f", which is exact up to 2^53 on every Lua and in every locale.
---@param format string
---@param ... any
function header.refuse(format, ...)
  error(format:format(...), 0)
end

---The length of the UTF-8 sequence that a byte starts, and the range of the byte after it.
---@param byte integer
---@return integer? length
---@return integer? low
---@return integer? high
local function sequence_from(byte)
  if byte >= 0xC2 and byte <= 0xDF then
    return 2, 0x80, 0xBF
  elseif byte >= 0xE0 and byte <= 0xEF then
    return 3, byte == 0xE0 and 0xA0 or 0x80, byte == 0xED and 0x9F or 0xBF
  elseif byte >= 0xF0 and byte <= 0xF4 then
    return 4, byte == 0xF0 and 0x90 or 0x80, byte == 0xF4 and 0x8F or 0xBF
  end
end

---@param text string
---@return boolean
function header.is_utf8(text)
  local at = text:find "[\128-\255]"
  while at do
    local length, low, high = sequence_from(text:byte(at))
    local _, last = text:find("^[\128-\191]+", at + 1)
    local second = text:byte(at + 1)
    if not length or last ~= at + length - 1 or second < low or second > high then
      return false
    end
    at = text:find("[\128-\255]", last + 1)
  end
  return true
end

---@param byte string
---@return string
local function escape(byte)
  return ("\\x%02X"):format(byte:byte())
end

---A value as a message shows it: short, and harmless on a terminal.
---@param value any
---@return string
function header.show(value)
  if type(value) ~= "string" then
    return value == nil and "nothing" or "a " .. type(value)
  end
  local shown = value:sub(1, MOST_SHOWN)
  local is_plain = header.is_utf8(shown) and not shown:find "\194[\128-\159]"
  shown = shown:gsub(is_plain and "[^ -~\128-\255]" or "[^ -~]", escape)
  return '"' .. shown .. (#value > MOST_SHOWN and '..."' or '"')
end

---@param numbers number[]
---@param separator string
---@return string
function header.join(numbers, separator)
  local texts = {}
  for i, number in ipairs(numbers) do
    texts[i] = ("%.0f"):format(number)
  end
  return concat(texts, separator)
end

---@param bytes string Little-endian.
---@return number
function header.unpack_unsigned(bytes)
  local value = 0.0
  for at = #bytes, 1, -1 do
    value = value * 256 + bytes:byte(at)
  end
  return value
end

---@param value number
---@param width integer
---@return string
function header.pack_unsigned(value, width)
  local bytes = {}
  for at = 1, width do
    bytes[at], value = char(floor(value % 256)), floor(value / 256)
  end
  return concat(bytes)
end

---2^53 itself is left out, since a Lua without integers reads the next number as that.
---@param value any
---@return boolean
function header.is_count(value)
  return type(value) == "number" and value >= 0 and value < LIMIT and value % 1 == 0
end

---Checks a shape, and gives its bytes. It counts in floats, which cannot wrap round.
---@param shape any[]
---@param element_size number
---@param subject string What has this shape.
---@return number
function header.count_bytes(shape, element_size, subject)
  if #shape > MOST_DIMS then
    header.refuse("%s has %d dimensions, but the limit is %d", subject, #shape, MOST_DIMS)
  end
  local nbytes, is_empty = element_size + 0.0, false
  for dim, size in ipairs(shape) do
    if not header.is_count(size) then
      header.refuse("size %d of %s is not a whole number from 0 to 2^53 - 1", dim, subject)
    end
    nbytes, is_empty = size > 0 and nbytes * size or nbytes, is_empty or size == 0
  end
  if nbytes >= LIMIT then
    header.refuse(
      "%s has shape (%s), past the limit of 2^53 bytes",
      subject,
      header.join(shape, ", ")
    )
  end
  return is_empty and 0 or nbytes
end

---Refuses a file that is plainly something else.
---@param prefix string
function header.check_kind(prefix)
  if prefix == "" then
    header.refuse "the file is empty"
  elseif prefix == "version http" then
    header.refuse "it is a Git LFS pointer: run `git lfs pull` to get the file itself"
  elseif prefix:find "^PK\3\4" then
    header.refuse "it is a zip archive, as .npz and .pt files are, which is not supported"
  end
end

---Checks the length that a header claims, and gives where it ends.
---@param start number
---@param length number
---@param most number
---@param file_size number
---@return number
function header.find_end(start, length, most, file_size)
  if length > most then
    header.refuse("the header claims %.0f bytes, but the limit is %.0f", length, most)
  end
  header.check_held("the header", start + length, file_size)
  return start + length
end

---@param subject string
---@param needed number Bytes, from the start of the file.
---@param file_size number
function header.check_held(subject, needed, file_size)
  if needed > file_size then
    header.refuse(
      "the file is truncated: %s ends at byte %.0f, but the file has %.0f",
      subject,
      needed,
      file_size
    )
  end
end

---In place of `pairs`. LuaJIT gives a loop that names `pairs` or `next` an instruction of its own,
---and Debian 12's can spin for ever on entering its compiled form.
---@generic K, V
---@param map table<K, V>
---@return fun(map: table<K, V>, key?: K): K, V
---@return table<K, V>
function header.entries(map)
  return next, map
end

return header
