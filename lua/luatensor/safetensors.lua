---The header of .safetensors: a length, and a JSON object with each tensor's place after it.
local header = require "luatensor.header"
local json = require "luatensor.json"

local ipairs, tonumber, type = ipairs, tonumber, type
local concat, sort = table.concat, table.sort
local refuse, show = header.refuse, header.show

local LENGTH_BYTES = 8
local MOST_BYTES = 16 * 1024 * 1024
local METADATA = "__metadata__"

-- In the order that the safetensors package writes them. Wide ones come first, so all are aligned.
-- stylua: ignore
local KINDS = {
  { "uint64", "U64" }, { "int64", "I64" }, { "float64", "F64" },
  { "float32", "F32" }, { "uint32", "U32" }, { "int32", "I32" },
  { "bfloat16", "BF16" }, { "float16", "F16" }, { "uint16", "U16" }, { "int16", "I16" },
  { "int8", "I8" }, { "uint8", "U8" }, { "bool", "BOOL" },
}
local BY_DTYPE, BY_CODE = {}, {}
for rank, names in ipairs(KINDS) do
  local size = (tonumber(names[2]:match "[0-9]+$" or "8") or 8) / 8
  local kind = { dtype = names[1], code = names[2], size = size, rank = rank }
  BY_DTYPE[kind.dtype], BY_CODE[kind.code] = kind, kind
end

local safetensors = {}

---@type luatensor.Measure
function safetensors.measure(prefix, file_size)
  header.check_kind(prefix)
  header.check_held("the header's length", LENGTH_BYTES, #prefix)
  if not prefix:find("^[ \t\r\n]*{", 9) and not prefix:find("^[ \t\r\n]*$", 9) then
    refuse("it is not a .safetensors file: it starts with %s, and no JSON header", show(prefix))
  end
  local length = header.unpack_unsigned(prefix:sub(1, LENGTH_BYTES))
  return header.find_end(LENGTH_BYTES, length, MOST_BYTES, file_size)
end

---@param what string
---@param text string
local function check_utf8(what, text)
  if not header.is_utf8(text) then
    refuse("%s %s is not valid UTF-8", what, show(text))
  end
end

---@param metadata table
local function check_metadata(metadata)
  for key, value in header.entries(metadata) do
    if type(key) ~= "string" or type(value) ~= "string" then
      refuse("metadata must be strings, but %s has %s", show(key), show(value))
    end
    check_utf8("the metadata key", key)
    check_utf8("the metadata value", value)
  end
end

---@class luatensor.PlacedEntry: luatensor.FileEntry
---@field nbytes number

---@param name string
---@param value any
---@param start number Where the tensors begin in the file.
---@return luatensor.PlacedEntry
local function read_entry(name, value, start)
  check_utf8("the name", name)
  local subject = "tensor " .. show(name)
  local fields = json.members(value) or {}
  local shape, offsets = json.items(fields.shape), json.items(fields.data_offsets)
  if type(fields.dtype) ~= "string" or not shape or not offsets then
    refuse("%s needs a dtype, a shape and data_offsets", subject)
  end
  ---@cast shape table
  ---@cast offsets table
  local kind = BY_CODE[fields.dtype]
  if not kind then
    refuse("%s has dtype %s, which is not supported", subject, show(fields.dtype))
  end
  local first, last = offsets[1], offsets[2]
  if #offsets ~= 2 or not header.is_count(first) or not header.is_count(last) then
    refuse("the data_offsets of %s are not two whole numbers from 0 to 2^53 - 1", subject)
  end
  local nbytes = header.count_bytes(shape, kind.size, subject)
  if last - first ~= nbytes then
    refuse(
      "%s has data_offsets %.0f to %.0f, but shape (%s) of %s needs %.0f bytes",
      subject,
      first,
      last,
      header.join(shape, ", "),
      kind.dtype,
      nbytes
    )
  end
  return { name = name, dtype = kind.dtype, shape = shape, offset = start + first, nbytes = nbytes }
end

---The format wants each byte after the header to belong to exactly one tensor.
---@param entries luatensor.PlacedEntry[] Sorted here, by their place.
---@param start number
---@param file_size number
local function check_tiling(entries, start, file_size)
  sort(entries, function(a, b)
    return a.offset < b.offset or a.offset == b.offset and a.nbytes < b.nbytes
  end)
  local at = start
  for i, entry in ipairs(entries) do
    if entry.offset < at then
      refuse(
        "the offsets of tensors %s and %s overlap",
        show(entries[i - 1].name),
        show(entry.name)
      )
    elseif entry.offset > at then
      refuse(
        "the offsets leave a gap of %.0f bytes before tensor %s",
        entry.offset - at,
        show(entry.name)
      )
    end
    at = at + entry.nbytes
    if at > file_size then
      header.check_held("tensor " .. show(entry.name), at, file_size)
    end
  end
  if at < file_size then
    refuse("the last %.0f bytes of the file belong to no tensor", file_size - at)
  end
end

---@type luatensor.Decode
function safetensors.decode(bytes, file_size)
  local members = json.members(json.decode(bytes:sub(LENGTH_BYTES + 1)))
  if not members then
    refuse "the header is not a JSON object"
  end
  ---@cast members table
  local given = members[METADATA]
  local metadata = (given == nil or given == json.null) and {} or json.members(given)
  if not metadata then
    refuse("%s is not a JSON object", METADATA)
  end
  ---@cast metadata table
  check_metadata(metadata)
  members[METADATA] = nil
  local entries = {}
  for name, value in header.entries(members) do
    entries[#entries + 1] = read_entry(name, value, #bytes)
  end
  check_tiling(entries, #bytes, file_size)
  return entries, metadata
end

---Lua's `<` follows the locale, and a file's bytes should not.
---@param a string
---@param b string
---@return boolean
local function comes_before(a, b)
  local at = 1
  while at <= #a and a:byte(at) == b:byte(at) do
    at = at + 1
  end
  return (a:byte(at) or -1) < (b:byte(at) or -1)
end

---@param metadata any
---@return string? member
local function encode_metadata(metadata)
  if type(metadata) ~= "table" then
    refuse("metadata must be a table of strings, got %s", show(metadata))
  end
  check_metadata(metadata)
  local members = {}
  for key, value in header.entries(metadata) do
    members[#members + 1] = json.quote(key) .. ":" .. json.quote(value)
  end
  sort(members, comes_before)
  return members[1] and json.quote(METADATA) .. ":{" .. concat(members, ",") .. "}"
end

---@type luatensor.Encode
function safetensors.encode(entries, is_named, metadata)
  if not is_named then
    refuse ".safetensors holds a table of tensors by name, such as { weight = t }"
  end
  sort(entries, function(a, b)
    local a_rank, b_rank = BY_DTYPE[a.dtype].rank, BY_DTYPE[b.dtype].rank
    return a_rank < b_rank or a_rank == b_rank and comes_before(a.name, b.name)
  end)
  local members, at = { metadata ~= nil and encode_metadata(metadata) or nil }, 0
  for _, entry in ipairs(entries) do
    local name, kind = entry.name or "", BY_DTYPE[entry.dtype]
    check_utf8("the name", name)
    if name == METADATA then
      refuse("the name %s is reserved: give the metadata option instead", METADATA)
    end
    local nbytes = header.count_bytes(entry.shape, kind.size, "tensor " .. show(name))
    -- Not by dkjson, which writes large numbers with exponents.
    local fields = ('{"dtype":"%s","shape":[%s],"data_offsets":[%.0f,%.0f]}'):format(
      kind.code,
      header.join(entry.shape, ","),
      at,
      at + nbytes
    )
    members[#members + 1] = json.quote(name) .. ":" .. fields
    entry.is_fortran, at = false, at + nbytes
  end
  local text = "{" .. concat(members, ",") .. "}"
  text = text .. (" "):rep(-#text % LENGTH_BYTES)
  -- Nothing is written that could not be read.
  if #text > MOST_BYTES then
    refuse("the header would have %d bytes, but the limit is %d", #text, MOST_BYTES)
  end
  json.check(text)
  return header.pack_unsigned(#text, LENGTH_BYTES) .. text, entries
end

return safetensors
