-- Writes a uint8 tensor of shape {height, width, 3} as a PNG file, with zlib.
local bit = require "bit"
local ffi = require "ffi"
local lt = require "luatensor"

ffi.cdef [[
  unsigned long crc32_z(unsigned long crc, const uint8_t *bytes, size_t count);
  unsigned long compressBound(unsigned long count);
  int compress(uint8_t *out, unsigned long *out_count, const uint8_t *bytes, unsigned long count);
]]
local zlib = ffi.load "libz.so.1"

local function big_endian(number)
  return ffi.string(ffi.new("int32_t[1]", bit.bswap(number)), 4)
end

local function chunk(name, contents)
  local crc = tonumber(zlib.crc32_z(0, name .. contents, 4 + #contents))
  return big_endian(#contents) .. name .. contents .. big_endian(crc)
end

return function(path, image)
  image:check { dtype = "uint8", shape = { -1, -1, 3 } }
  local height, width = image:size(1), image:size(2)
  local filters = lt.zeros(height, 1, { dtype = "uint8" })
  local rows = lt.cat({ filters, image:flatten(2) }, 2):tobytes()
  local size = ffi.new("unsigned long[1]", zlib.compressBound(#rows))
  local packed = ffi.new("uint8_t[?]", size[0])
  assert(zlib.compress(packed, size, rows, #rows) == 0)
  local file = assert(io.open(path, "wb"))
  assert(file:write(
    "\137PNG\r\n\26\n",
    chunk("IHDR", big_endian(width) .. big_endian(height) .. "\8\2\0\0\0"), -- 8-bit RGB
    chunk("IDAT", ffi.string(packed, size[0])),
    chunk("IEND", "")
  ))
  assert(file:close())
end
