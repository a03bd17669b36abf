-- A C library loads a file, a tensor takes the buffer over, and zlib reads a slice of it in place.
local ffi = require "ffi"
local lt = require "luatensor"

ffi.cdef [[
  uint8_t *file_buffer_load(const char *path, size_t *size, const char **reason);
  void file_buffer_free(uint8_t *buffer);
  int file_buffer_count(void);
  unsigned long crc32_z(unsigned long crc, const uint8_t *bytes, size_t count);
]]
local library = ffi.load(assert(package.searchpath("libfile_buffer", package.cpath)))
local zlib = ffi.load "libz.so.1"

local function say(pattern, ...)
  print(pattern:format(...))
end

local function crc32(t)
  t:check { dtype = "uint8", device = "cpu", contiguous = true }
  -- This pointer keeps nothing alive, so `t` is used after the call.
  local crc = zlib.crc32_z(0, t:data_ptr(), t:nbytes())
  return ("%08x over %d bytes"):format(tonumber(crc), t:nbytes())
end

local path = arg[1] or "README.md"
local size, reason = ffi.new "size_t[1]", ffi.new "const char *[1]"
local buffer = library.file_buffer_load(path, size, reason)
if buffer == nil then
  io.stderr:write(("cannot read %s: %s\n"):format(path, ffi.string(reason[0])))
  os.exit(1)
end

local deletions = 0
local bytes = lt.from_blob(buffer, { size[0] }, {
  deleter = function(pointer)
    deletions = deletions + 1
    library.file_buffer_free(pointer)
    print "   the deleter runs"
  end,
})
say("1. C loaded %s, and a tensor wraps its buffer:\n   %s", path, bytes)
say("   zlib's CRC-32 of the file: %s", crc32(bytes))

local half = bytes:slice(1, math.floor(#bytes / 2) + 1, #bytes)
say("2. The second half is a view at offset %d: %s", half:storage_offset(), crc32(half))

local has_gpu, why_not = lt.cuda.is_available()
if has_gpu then
  local back = half:pin_memory():cuda({ non_blocking = true }):cpu()
  assert(back:tobytes() == half:tobytes())
  say("3. To %s and back: %s", lt.cuda.properties().name, crc32(back))
else
  say("3. It stays on the CPU. %s", why_not)
end

bytes:free()
say("4. The whole tensor is freed, and the view lives on: %d deleter calls", deletions)
print "5. The view is freed:"
half:free()
collectgarbage()
say("   %d deleter call, %d buffers left in the C library", deletions, library.file_buffer_count())
