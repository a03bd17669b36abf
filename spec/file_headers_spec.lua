-- Headers that other writers make, and headers that are wrong.
local files = require "spec.support.files"
local fuzz = require "spec.support.header_fuzz"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

local npy, safetensors = files.npy, files.safetensors
local DATA = lt.tensor({ 1, 2 }, { dtype = "int16" }):tobytes()

local function dict(descr, shape, rest)
  return ("{'descr': %s, 'fortran_order': False, 'shape': %s, %s}"):format(descr, shape, rest or "")
end

local function tensor(name, shape, offsets, dtype)
  local format = '"%s":{"dtype":"%s","shape":[%s],"data_offsets":[%s]}'
  return format:format(name, dtype or "I16", shape, offsets)
end

local function object(...)
  return safetensors("{" .. table.concat({ ... }, ",") .. "}", DATA)
end

local function refuses(at, name, cases)
  for number, case in ipairs(cases) do
    it(("is refused, with no allocation (%d): %s"):format(number, case[1]), function()
      local path = files.write(at(name), case[2])
      lt.set_memory_limit(0)
      finally(function()
        lt.set_memory_limit(nil)
      end)
      for _, mmap in ipairs { false, true } do
        helpers.raises(function()
          lt.load(path, { mmap = mmap })
        end, "load: " .. path .. ": ", case[1])
      end
    end)
  end
end

local function refuses_every_prefix(at, name, bytes)
  it("is refused wherever it is cut short", function()
    for length = 1, #bytes - 1 do
      local path = files.write(at(length .. name), bytes:sub(1, length))
      helpers.raises(function()
        lt.load(path)
      end, "truncated")
    end
  end)
end

describe("a .npy header", function()
  local at = files.scratch_folder()

  it("may be spelled as other writers do", function()
    for _, bytes in ipairs {
      npy('{"shape":(2,),"fortran_order":False,"descr":"<i2"}', DATA),
      npy("{ 'descr' : '=i2' ,\r\n\t'fortran_order' : True , 'shape' : ( 2 , ) }\r\n", DATA, 2),
      npy("{u'descr': u'i2', 'fortran_order': False, 'shape': (2L,), }", DATA, 3),
      npy(dict("'>i2'", "(2,)"), "\0\1\0\2"),
      npy(dict("'<i2'", "(2,)"), DATA .. "a second array"),
      npy(dict("'<i2'", "(2,)") .. (" "):rep(65000), DATA),
    } do
      assert.same({ 1, 2 }, lt.load(files.write(at "a.npy", bytes)):totable())
    end
  end)

  refuses_every_prefix(at, "a.npy", npy(dict("'<i2'", "(2,)"), DATA))

  -- stylua: ignore
  refuses(at, "a.npy", {
    { "the file is empty", "" },
    { "not a .npy file", "\147NUMPZ\1\0\0\0" },
    { "zip archive", "PK\3\4 and so on" },
    { "Git LFS pointer", "version https://git-lfs" },
    { "version 4.0", npy(dict("'<i2'", "(2,)"), DATA, 4) },
    { "claims 4294967295 bytes, but the limit is 65535", "\147NUMPY\2\0\255\255\255\255{" },
    { '"|O" (Python objects) is not supported', npy(dict("'|O'", "(2,)")) },
    { "records", npy(dict("[('x', '<f4')]", "(2,)")) },
    { "complex", npy(dict("'<c8'", "(2,)")) },
    { "strings", npy(dict("'<U3'", "(2,)")) },
    { "dates", npy(dict("'<M8[ns]'", "(2,)")) },
    { '"<f16" is not supported', npy(dict("'<f16'", "(2,)")) },
    { '"\\x1B[2J" is not supported', npy(dict("'\27[2J'", "(2,)")) },
    { "shape (1000000000000) of int16 ends at byte", npy(dict("'<i2'", "(1000000000000,)"), DATA) },
    { "past the limit of 2^53", npy(dict("'<i2'", "(4294967296, 4294967296)"), DATA) },
    { "past the limit of 2^53", npy(dict("'<i2'", "(0, 4294967296, 4294967296)")) },
    { "size 2 of the array", npy(dict("'|u1'", "(0, 9007199254740993)")) },
    { "size 1 of the array", npy(dict("'<i2'", "(18446744073709551618,)"), DATA) },
    { "size 1 of the array", npy(dict("'<i2'", "(" .. ("9"):rep(400) .. ",)"), DATA) },
    { "17 dimensions", npy(dict("'<i2'", "(" .. ("1,"):rep(17) .. ")"), DATA) },
    { "expected a size", npy(dict("'<i2'", "(-2,)"), DATA) },
    { "expected a comma", npy(dict("'<i2'", "(2.0,)"), DATA) },
    { "expected a comma", npy(dict("'<i2'", "(1 2)"), DATA) },
    { "a comma after the only size", npy(dict("'<i2'", "(2)"), DATA) },
    { "expected a string, a boolean or a tuple", npy(dict("error('ran')", "(2,)"), DATA) },
    { 'needs a tuple for "shape"', npy(dict("'<i2'", "'2'"), DATA) },
    { 'needs a boolean for "fortran_order"', npy("{'descr': '<i2', 'shape': (2,)}", DATA) },
    { 'duplicate key "fortran_order"', npy(dict("'<i2'", "(2,)", "'fortran_order': True"), DATA) },
    { 'unknown key "strides"', npy(dict("'<i2'", "(2,)", "'strides': (2,)"), DATA) },
    { "expected its end", npy(dict("'<i2'", "(2,)") .. "x", DATA) },
  })
end)

describe("a .safetensors header", function()
  local at = files.scratch_folder()
  local whole = tensor("a", "2", "0,4")

  it("may be spelled as other writers do", function()
    for _, bytes in ipairs {
      object('"a":{"data_offsets":[0,4],"extra":[{"x":-1.5e+3},true],"shape":[2],"dtype":"I16"}'),
      safetensors(' \r\n{ "\\u0061" :\t' .. whole:sub(5):gsub(",", " ,\n") .. " }\n  ", DATA),
      object(tensor("z", "0", "4,4"), whole, tensor("y", "0,3", "0,0"), '"__metadata__":null'),
    } do
      assert.same({ 1, 2 }, lt.load(files.write(at "a.safetensors", bytes)).a:totable())
    end
    local bytes = object(tensor("\\ud83d\\ude00\\/", "", "2,4"), tensor("\\u00e9", "1", "0,2"))
    local loaded = lt.load(files.write(at "a.safetensors", bytes))
    assert.same({ 2, { 1 } }, { loaded["😀/"]:item(), loaded["é"]:totable() })
  end)

  refuses_every_prefix(at, "a.safetensors", object(whole))

  -- stylua: ignore
  refuses(at, "a.safetensors", {
    { "the file is empty", "" },
    { "Git LFS pointer", "version https://git-lfs" },
    { "not a .safetensors file", npy(dict("'<i2'", "(2,)"), DATA) },
    { "but the limit is 16777216", ("\255"):rep(8) .. "{}" },
    { "claims 16777217 bytes", files.little_endian(2 ^ 24 + 1, 8) .. "{}" },
    { "not a JSON object", safetensors "    []" },
    { "not valid JSON", safetensors "" },
    { "not valid JSON", safetensors("{" .. whole, DATA) },
    { "not valid JSON", safetensors("{" .. whole .. "]", DATA) },
    { "not valid JSON", safetensors("{" .. whole .. "}{}", DATA) },
    { "not valid JSON", safetensors("{" .. whole .. "}\0", DATA) },
    { "not valid JSON", object(whole, "") },
    { "not valid JSON", object(whole, '"b"') },
    { "not valid JSON", object(whole .. "/**/") },
    { "not valid JSON", object(tensor("a", "1 2", "0,4")) },
    { "not valid JSON", object(tensor("a", "0x2", "0,4")) },
    { "not valid JSON", object(tensor("a\\q", "2", "0,4")) },
    { "not valid JSON", object(tensor("a\n", "2", "0,4")) },
    { "nest deeper than 8", safetensors('{"a":' .. ("["):rep(50000) .. ("]"):rep(50000) .. "}") },
    { 'duplicate key "a"', object(whole, tensor("\\u0061", "2", "0,4")) },
    { 'duplicate key "shape"', object(tensor("a", '1,2],"shape":[2', "0,4")) },
    { 'duplicate key "k"', object(whole, '"__metadata__":{"k":"1","k":"2"}') },
    { "not valid UTF-8", object(tensor("\233t\233", "2", "0,4")) },
    { "not valid UTF-8", object(tensor("\192\128", "2", "0,4")) },
    { "not valid UTF-8", object(tensor("\244\144\128\128", "2", "0,4")) },
    { "not valid UTF-8", object(tensor("\\ud800", "2", "0,4")) },
    { "metadata must be strings", object(whole, '"__metadata__":{"k":1}') },
    { "__metadata__ is not a JSON object", object(whole, '"__metadata__":false') },
    { 'tensor "b" needs a dtype, a shape and data_offsets', object(whole, '"b":"text"') },
    { "needs a dtype, a shape", object(tensor("a", '2,"x":1', "0,4")) },
    { 'dtype "F8_E4M3", which is not supported', object(tensor("a", "4", "0,4", "F8_E4M3")) },
    { 'dtype "C64"', object(tensor("a", "0", "0,0", "C64")) },
    { 'size 1 of tensor "a"', object(tensor("a", "-2,-1", "0,4")) },
    { 'size 2 of tensor "a"', object(tensor("a", "4,0.5", "0,4")) },
    { 'size 2 of tensor "a"', object(tensor("a", "2,null", "0,4")) },
    { 'size 2 of tensor "a"', object(tensor("a", "0,9007199254740993", "0,0", "U8")) },
    { "past the limit of 2^53", object(tensor("a", "4294967296,4294967296", "0,0")) },
    { "17 dimensions", object(tensor("a", ("1,"):rep(16) .. "2", "0,4")) },
    { "not two whole numbers", object(tensor("a", "2", "0,4,4")) },
    { "not two whole numbers", object(tensor("a", "2", "-4,0")) },
    { "data_offsets 4 to 0", object(tensor("a", "2", "4,0")) },
    { "shape (3) of int16 needs 6 bytes", object(tensor("a", "3", "0,4")) },
    { 'truncated: tensor "a" ends', object(tensor("a", "1000000000000", "0,2000000000000")) },
    { 'tensors "b" and "a" overlap', object(whole, tensor("b", "1", "0,2")) },
    { 'a gap of 2 bytes before tensor "a"', object(tensor("a", "1", "2,4")) },
    { "the last 2 bytes", object(tensor("a", "1", "0,2")) },
  })
end)

describe("a header with random damage", function()
  local at = files.scratch_folder()

  for _, format in ipairs { "npy", "safetensors" } do
    it("loads or is refused by a check: " .. format, function()
      local counts = fuzz.run(format, at "", 1, 1000)
      assert.is_true(counts.loaded > 10 and counts.refused > 500)
    end)
  end
end)

-- Listing bytecode takes a shell.
if helpers.ffi and not helpers.is_windows then
  describe("the header parsers on LuaJIT", function()
    it("have no ITERN instruction, whose compiled form can hang", function()
      for _, name in ipairs { "header", "json", "npy", "safetensors" } do
        local listing = helpers.shell("luajit -bl lua/luatensor/" .. name .. ".lua")
        assert.matches("RET", listing)
        assert.is_nil(listing:find "ITERN", name)
      end
    end)
  end)
end
