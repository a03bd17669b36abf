local files = require "spec.support.files"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local process = require "spec.support.process"

local raises, assert_same = helpers.raises, files.assert_same

local function mappings_of(path)
  local without_drive = path:gsub("^%a:", "")
  return select(2, process.maps():gsub(without_drive:gsub("%p", "%%%0"), ""))
end

describe("a mapped load", function()
  local at = files.scratch_folder()

  it("allocates nothing, keeps writes private, and unmaps after the last tensor", function()
    local path = at "private.safetensors"
    lt.save(path, { a = lt.ones(5000), b = lt.ones(3) })
    local bytes, before = files.read(path), helpers.usage()
    local loaded = lt.load(path, { mmap = true })
    assert.equal(before.allocated, lt.memory_stats().allocated)
    assert.equal(1, mappings_of(path))
    assert.equal(15000, loaded.a:add_(2):sum())
    assert.equal(bytes, files.read(path))
    assert.is_true(loaded.a:storage():revoke())
    assert.same({ 1, 1, 1 }, loaded.b:totable())
    loaded.b:free()
    assert.equal(0, mappings_of(path))
  end)

  it("outlasts a save over its file, even of itself", function()
    lt.save(at "a.npy", lt.range(1, 5000))
    local mapped = lt.load(at "a.npy", { mmap = true })
    lt.save(at "a.npy", mapped:flip(1))
    assert.equal(5000, lt.load(at "a.npy")[1])
    lt.save(at "a.npy", lt.zeros(1))
    assert_same(lt.range(1, 5000), mapped)
  end)

  it("copies what is misaligned or big-endian", function()
    local t = lt.tensor({ 1.5, -3 }, { dtype = "float64" })
    for extra = 0, 7 do
      local text = "{'descr':'%sf8','fortran_order':False,'shape':(2,)}" .. (" "):rep(extra)
      for order, data in pairs { ["<"] = t:tobytes(), [">"] = files.swapped_bytes(t) } do
        local name = ("%d-%d.npy"):format(extra, order:byte())
        local path = files.write(at(name), files.npy(text:format(order), data))
        local loaded = lt.load(path, { mmap = true })
        assert_same(t, loaded)
        assert.equal(0, loaded:data_ptr "integer" % 8)
      end
    end
  end)

  it("is collected before the process runs out of mappings", function()
    lt.save(at "loop.npy", lt.ones(4))
    for _ = 1, 3000 do
      lt.load(at "loop.npy", { mmap = true })
    end
    assert.is_true(mappings_of(at "loop.npy") < 2000)
  end)
end)

describe("from_file", function()
  local at = files.scratch_folder()

  it("maps float32 by default, from any byte offset, and keeps writes private", function()
    local values = lt.range(1, 6):view(2, 3)
    for _, offset in ipairs { 0, 1, 4, 4096, 5002, 70000 } do
      local bytes = ("x"):rep(offset) .. values:tobytes() .. "more"
      local path = files.write(at("raw" .. offset), bytes)
      local t = lt.from_file(path, { 2, 3 }, { byte_offset = offset })
      assert_same(values, t)
      assert.equal(offset % 4 == 0 and 1 or 0, mappings_of(path))
      assert.equal(0, t:zero_():sum())
      assert.equal(bytes, files.read(path))
      local fixed = lt.from_file(path, { 6 }, { byte_offset = offset, readonly = true })
      raises(function()
        fixed[1] = 0
      end, "read-only")
    end
  end)

  it("refuses a file that is too short, shared or not, and leaves it so", function()
    local path = files.write(at "short", "1234567")
    for _, shared in ipairs { false, true } do
      raises(function()
        lt.from_file(path, { 3 }, { dtype = "int16", byte_offset = 2, shared = shared })
      end, path .. ": shape (3) of int16 needs bytes 2 to 8, but the file has 7")
    end
    assert.equal("1234567", files.read(path))
    assert.same({ 0, 2 }, lt.from_file(files.write(at "empty", ""), { 0, 2 }):shape())
  end)

  it("makes a shared file, in which processes see each other's writes", function()
    local path = at "shared"
    local t = lt.from_file(path, { 3 }, { dtype = "uint8", shared = true })
    local reader = lt.from_file(path, { 3 }, { dtype = "uint8", shared = true, readonly = true })
    t[1] = 7
    local output, status = helpers.run_script(([[
      local t = require("luatensor").from_file(%q, { 3 }, { dtype = "uint8", shared = true })
      t[3] = t[1] + 1]]):format(path))
    assert.equal(0, status, output)
    assert.same({ 7, 0, 8 }, t:totable())
    assert.same({ 7, 0, 8 }, reader:totable())
    assert.equal("\7\0\8", files.read(path))
  end)
end)
