local files = require "spec.support.files"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

local raises, assert_same = helpers.raises, files.assert_same
local MIB = 1024 * 1024

local function with_room_for(nbytes, fn, ...)
  lt.set_memory_limit(helpers.usage().allocated + nbytes)
  local succeeded, result = pcall(fn, ...)
  lt.set_memory_limit(nil)
  assert.is_true(succeeded, not succeeded and result or nil)
  return result
end

describe("save and load", function()
  local at = files.scratch_folder()

  for _, dtype in ipairs(helpers.dtypes) do
    it("keep every bit of " .. dtype .. " in every layout", function()
      local base, all = files.noise({ 4, 5, 6 }, dtype), {}
      for name, view in pairs(files.layouts) do
        all[name] = view(base)
        if dtype ~= "bfloat16" then
          lt.save(at "a.npy", all[name])
          assert_same(all[name], lt.load(at "a.npy"), name)
          assert_same(all[name], lt.load(at "a.npy", { mmap = true }), name)
        end
      end
      lt.save(at "a.safetensors", all)
      for _, mmap in ipairs { false, true } do
        local loaded = lt.load(at "a.safetensors", { mmap = mmap })
        for name, t in pairs(all) do
          assert_same(t, loaded[name], name)
        end
      end
    end)
  end

  it("give one value for .npy, and tensors and metadata for .safetensors", function()
    assert.equal(0, select("#", lt.save(at "a.npy", lt.ones(1), { sync = true })))
    assert.equal(1, select("#", lt.load(at "a.npy")))
    lt.save(at "a.safetensors", {})
    assert.same({ {}, {} }, { lt.load(at "a.safetensors") })
  end)

  it("keep Fortran order as strides", function()
    lt.save(at "a.npy", lt.ones(2, 3):t())
    assert.same({ 1, 3 }, lt.load(at "a.npy"):strides())
  end)

  it("keep any text as a name, and as metadata", function()
    local tensors, metadata = {}, {}
    -- stylua: ignore
    for i, text in ipairs {
      "", "n", "1", "größe", "重み", "😀", 'a"b', "a\\", "\\u0041", "a\0b", "\n\t\127", "%s%d",
      "\226\128\168", '"},"x":{', "/* */", "null", "__index", ("long"):rep(1000),
    } do
      tensors[text], metadata[text] = lt.full({}, i), text
    end
    lt.save(at "a.safetensors", tensors, { metadata = metadata })
    local loaded, loaded_metadata = lt.load(at "a.safetensors")
    assert.same(metadata, loaded_metadata)
    for name, t in pairs(tensors) do
      assert_same(t, loaded[name], name)
      loaded[name] = nil
    end
    assert.same({}, loaded)
  end)

  it("keep sizes that need all 53 bits", function()
    local t = lt.empty({ 0, 2 ^ 53 - 1 }, { dtype = "uint8" })
    lt.save(at "a.npy", t)
    lt.save(at "a.safetensors", { t = t })
    assert.same(t:shape(), lt.load(at "a.npy"):shape())
    assert.same(t:shape(), lt.load(at "a.safetensors").t:shape())
  end)

  it("choose the format by the extension, in any case, or by the option", function()
    lt.save(at "A.NPY", lt.ones(2))
    assert.same({ 1, 1 }, lt.load(at "A.NPY"):totable())
    lt.save(at "weights", { w = lt.ones(1) }, { format = "safetensors" })
    assert.same({ 1 }, lt.load(at "weights", { format = "safetensors" }).w:totable())
  end)

  it("still read, and write alike, the files that the first version wrote", function()
    local matrix = lt.tensor { { 1.5, -2, 3 }, { 4, 5, 0.25 } }
    local stored = {
      ["matrix.npy"] = matrix,
      ["fortran.npy"] = matrix:to("int16"):t(),
      ["scalar.npy"] = lt.tensor(true),
    }
    for name, t in pairs(stored) do
      assert_same(t, lt.load("spec/files/stored/" .. name), name)
      lt.save(at(name), t)
      assert.equal(files.read("spec/files/stored/" .. name), files.read(at(name)))
    end
    local path = "spec/files/stored/model.safetensors"
    local tensors, metadata = lt.load(path)
    assert.same({ step = "7" }, metadata)
    assert_same(matrix:to "bfloat16", tensors["größe"])
    assert_same(lt.tensor({ -1, 2 ^ 40 }, { dtype = "int64" }), tensors.ids)
    assert_same(lt.empty(0, 2), tensors.none)
    lt.save(at "a.safetensors", tensors, { metadata = metadata })
    assert.equal(files.read(path), files.read(at "a.safetensors"))
  end)

  it("need no second copy of a large tensor that is strided or big-endian", function()
    local t = lt.range(1, 4 * MIB + 6, 1, { dtype = "int32" })
    for _, view in ipairs { t:flip(1), t:view(2, -1):flip(2), t:view(-1, 2):flip(2) } do
      with_room_for(9 * MIB, lt.save, at "a.npy", view)
      assert.is_true(view:equal(lt.load(at "a.npy")))
    end
    local text = ("{'descr':'>i4','fortran_order':False,'shape':(%d,)}"):format(t:numel())
    files.write(at "a.npy", files.npy(text, files.swapped_bytes(t)))
    assert.is_true(t:equal(with_room_for(17 * MIB, lt.load, at "a.npy")))
  end)

  it("see the pending work of a fused function, and outlast it", function()
    local t, loaded = lt.zeros(3000, 4), nil
    lt.fuse(function()
      t:add_(1)
      lt.save(at "a.safetensors", { updated = t, temporary = t * 2, strided = (t + 2):t() })
      lt.save(at "a.npy", t:add_(3))
      loaded = { lt.load(at "a.npy"), lt.load(at "a.npy", { mmap = true }):add_(1) }
    end)()
    local saved = lt.load(at "a.safetensors")
    local all = { saved.updated, saved.temporary, saved.strided, loaded[1], loaded[2] }
    for value, each in ipairs(all) do
      assert.same({ value, value }, { each:min(), each:max() })
    end
  end)

  it("give their tensors to the scope", function()
    lt.save(at "a.safetensors", { a = lt.ones(2), b = lt.ones(2) })
    local loaded
    local kept = lt.scope(function()
      loaded = lt.load(at "a.safetensors", { mmap = true })
      return loaded.b
    end)
    assert.is_false(loaded.a:is_valid())
    assert.same({ 1, 1 }, kept:totable())
  end)

  it("free at once what a failed load had made", function()
    lt.save(at "a.safetensors", { a = lt.ones(1000), b = lt.ones(100000) })
    local before = helpers.usage()
    lt.set_memory_limit(before.allocated + 10000)
    local succeeded, message = pcall(lt.load, at "a.safetensors")
    lt.set_memory_limit(nil)
    assert.is_false(succeeded)
    assert.matches("a.safetensors: out of memory", message)
    assert.equal(before.storages, lt.memory_stats().storages)
  end)

  it("notice a tensor that is freed or resized while its header is made", function()
    local npy = require "luatensor.npy"
    local encode = npy.encode
    finally(function()
      npy.encode = encode
    end)
    for message, meddle in pairs { ["was freed"] = lt.free, ["was resized"] = lt.resize_ } do
      local t = lt.ones(3)
      npy.encode = function(...) -- as a finalizer could
        meddle(t, meddle == lt.resize_ and { 5000 } or nil)
        return encode(...)
      end
      raises(function()
        lt.save(at "none.npy", t)
      end, message)
    end
  end)

  it("refuse bad arguments at the caller's line, and write nothing", function()
    local t, freed, npy, named = lt.ones(1), lt.ones(1), at "none.npy", at "none.safetensors"
    freed:free()
    -- stylua: ignore
    for _, case in ipairs {
      { "expected a path, got 5", "save", 5, t },
      { 'expected a path, got ""', "load", "" },
      { "zero byte", "save", npy .. "\0.npy", t },
      { "zero byte", "load", npy .. "\0" },
      { "zero byte", "from_file", npy .. "\0", { 1 }, { shared = true } },
      { "none.pt: unknown extension", "save", at "none.pt", t },
      { "unknown extension", "load", at "none.npy/file" },
      { 'format must be "npy" or "safetensors", got "npz"', "load", npy, { format = "npz" } },
      { 'unknown option "map"', "load", npy, { map = true } },
      { "mmap must be true or false", "load", npy, { mmap = "r" } },
      { "none.npy: cannot open: No such file", "load", npy },
      { "cannot write: No such file", "save", at "none/a.npy", t },
      { "cannot write: File name too long", "save", ("a/"):rep(3000) .. "a.npy", t },
      { "expected a tensor or a table of them, got nil", "save", npy },
      { "use .safetensors for a table", "save", npy, { a = t } },
      { "use .safetensors for metadata", "save", npy, t, { metadata = {} } },
      { ".npy has no bfloat16", "save", npy, t:to "bfloat16" },
      { "the tensor was freed", "save", npy, freed },
      { "a table of tensors by name", "save", named, t },
      { "the table has the key 1", "save", named, { t } },
      { 'expected a tensor for "a", got 5', "save", named, { a = 5 } },
      { 'the tensor "a" was freed', "save", named, { a = freed } },
      { "is reserved", "save", named, { __metadata__ = t } },
      { 'the name "a\\xFF" is not valid UTF-8', "save", named, { ["a\255"] = t } },
      { 'strings, but "a" has a number', "save", named, {}, { metadata = { a = 1 } } },
      { "metadata must be a table", "save", named, {}, { metadata = false } },
      { "not valid UTF-8", "save", named, {}, { metadata = { a = "\237\160\128" } } },
      { "none.npy: cannot open: No such file", "from_file", npy, { 1 } },
      { "must not be negative", "from_file", npy, { 1 }, { byte_offset = -1, shared = true } },
      { "2 is misaligned", "from_file", npy, { 1 }, { byte_offset = 2, shared = true } },
    } do
      local message = raises(function()
        lt[case[2]](helpers.unpack(case, 3))
      end, case[1])
      assert.matches("^[^:]*files_spec.lua:%d+: " .. case[2] .. ": ", message)
    end
    assert.not_matches("none", table.concat(files.names_in(at ""), " "))
  end)
end)
