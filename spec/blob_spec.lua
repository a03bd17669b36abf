local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"
local ffi, raises = helpers.ffi, helpers.raises

local function bytes(options)
  options = options or {}
  options.dtype = options.dtype or "uint8"
  return options
end

-- What LÖVE's Data and LÖVR's Blob look like.
local function data_object(pointer, size)
  return {
    getPointer = function()
      return pointer
    end,
    getSize = function()
      return size
    end,
  }
end

describe("from_blob", function()
  local memory

  before_each(function()
    memory = native.malloc "abcdefghijklmnop"
  end)

  after_each(function()
    native.free(memory)
  end)

  -- stylua: ignore
  for name, source_of in pairs {
    ["a light userdata"] = function(p) return p end,
    ["an address"] = function(p) return { address = native.address(p) } end,
    ["a Data object"] = function(p) return data_object(p, 16) end,
    ["a cdata pointer"] = ffi and function(p) return ffi.cast("void *", p) end,
    ["a cdata address"] = ffi and function(p) return { address = ffi.cast("uintptr_t", p) } end,
    ["a reference to an array"] = ffi and function(p) return ffi.cast("char (*)[16]", p)[0] end,
  } do
    it("aliases " .. name .. ", and leaves it alone when freed", function()
      local t = lt.from_blob(source_of(memory), { 2, 2 }, bytes())
      assert.equal(memory, t:data_ptr())
      assert.is_false(t:storage():resizable())
      native.write(memory, "A")
      t:set(2, 2, 68)
      assert.equal("AbcD", t:tobytes())
      t:free()
      assert.equal("AbcDe", native.read(memory, 5))
    end)
  end

  for name, case in pairs {
    ["strides"] = { { 2, 2 }, { strides = { 1, 4 } }, "aebf" },
    ["strides in elements"] = { { 2 }, { dtype = "int16", strides = { 3 } }, "abgh" },
    ["byte_strides"] = { { 2 }, { dtype = "int16", byte_strides = { 6 } }, "abgh" },
    ["a byte_offset"] = { { 2 }, { dtype = "int16", byte_offset = 12, nbytes = 16 }, "mnop" },
    ["bottom-up rows"] = { { 2, 2 }, { strides = { -4, 1 }, byte_offset = 4, nbytes = 6 }, "efab" },
    ["a stride of 0"] = { { 3 }, { strides = { 0 }, nbytes = 1 }, "aaa" },
    ["no dimensions"] = { {}, {}, "a" },
    ["no elements at the very end"] = { { 0 }, { byte_offset = 16, nbytes = 16 }, "" },
  } do
    it("takes " .. name, function()
      assert.equal(case[3], lt.from_blob(memory, case[1], bytes(case[2])):tobytes())
    end)
  end

  it("reaches back from a pointer of unknown extent", function()
    local t = lt.from_blob(native.offset(memory, 3), { 4 }, bytes { strides = { -1 } })
    assert.equal("dcba", t:tobytes())
  end)

  it("judges alignment by the first element, not by the source", function()
    local t = lt.from_blob(native.offset(memory, 1), { 1 }, { dtype = "int32", byte_offset = 3 })
    assert.equal("efgh", t:tobytes())
  end)

  it("takes NULL when there are no elements", function()
    local t = lt.from_blob(native.null, { 3, 0 }, bytes { byte_offset = 8 })
    assert.equal(native.null, t[2]:data_ptr())
    assert.same({ {}, {}, {} }, t:clone():totable())
  end)

  it("gives views no more than the extent that it was told of", function()
    local t = lt.from_blob(memory, { 4 }, bytes())
    raises(function()
      t:as_strided({ 5 }, { 1 }, 0)
    end, "outside")
  end)

  for name, case in pairs {
    ["a shape beyond nbytes"] = { { 9 }, { nbytes = 8 }, "9", "8" },
    ["an offset beyond nbytes"] = { { 4 }, { byte_offset = 5, nbytes = 8 }, "9", "8" },
    ["strides beyond nbytes"] = { { 2 }, { strides = { 8 }, nbytes = 8 }, "9", "8" },
    ["strides before a known start"] = { { 2 }, { strides = { -1 }, nbytes = 8 }, "-1" },
    ["a misaligned offset"] = { { 1 }, { dtype = "float32", byte_offset = 2 }, "misaligned" },
    ["misaligned strides"] = { { 2 }, { dtype = "int16", byte_strides = { 3 } }, "misaligned" },
    ["both kinds of strides"] = { { 2 }, { strides = { 1 }, byte_strides = { 1 } }, "both" },
    ["strides of another rank"] = { { 2, 2 }, { strides = { 1 } }, "(1)", "(2, 2)" },
    ["a negative size"] = { { -1 }, {}, "-1" },
    ["a negative offset"] = { { 1 }, { byte_offset = -1 }, "byte_offset", "-1" },
    ["a negative nbytes"] = { { 1 }, { nbytes = -1 }, "nbytes", "-1" },
    ["a shape that overflows"] = { { 2 ^ 32, 2 ^ 32, 0 }, {}, "too large" },
    ["strides that overflow"] = { { 2 ^ 32 + 1 }, { strides = { 2 ^ 32 } }, "too large" },
    ["strides that pass address 0"] = { { 2 }, { strides = { -2 ^ 52 } }, "strides" },
    ["a shape that is no table"] = { 4, {}, "shape" },
    ["an unknown dtype"] = { { 1 }, { dtype = "float" }, '"float"' },
    ["an unknown option"] = { { 1 }, { offset = 1 }, '"offset"' },
    ["a flag that is no boolean"] = { { 1 }, { readonly = 1 }, "readonly" },
    ["a device that is not there"] = { { 1 }, { device = "cuda" }, "CUDA" },
  } do
    it("refuses " .. name .. ", and the caller still owns the memory", function()
      local options, deleted = bytes(case[2]), false
      local function deleter()
        deleted = true
      end
      for _, kind in ipairs { deleter, native.counting_free } do
        options.deleter = kind
        raises(function()
          lt.from_blob(memory, case[1], options)
        end, "blob_spec.lua:", "from_blob", helpers.unpack(case, 3))
      end
      collectgarbage() -- a C deleter that ran now makes after_each free twice
      assert.is_false(deleted)
    end)
  end

  it("requires a dtype where the source has none", function()
    for _, source in ipairs { memory, "abcd", data_object(memory, 16) } do
      raises(function()
        lt.from_blob(source, { 1 })
      end, "dtype")
    end
  end)

  for name, case in pairs {
    ["a bare number"] = { 4096, "{address = n}" },
    ["a boolean"] = { true, "boolean" },
    ["a list"] = { { 1, 2 }, "table" },
    ["a tensor"] = { lt.zeros(4), "source" },
    ["another userdata"] = { io.stdout, "userdata" },
    ["NULL"] = { native.null, "NULL" },
    ["address 0"] = { { address = 0 }, "NULL" },
    ["a negative address"] = { { address = -8 }, "-8" },
    ["a fractional address"] = { { address = 4096.5 }, "4096.5" },
    ["an address in a string"] = { { address = "4096" }, "string" },
    ["an address with other keys"] = { { address = 4096, nbytes = 4 }, "key" },
    ["a short string"] = { "abc", "3" },
    ["a short Data"] = { data_object(native.constant, 3), "3" },
    ["a Data of negative size"] = { data_object(native.constant, -1), "-1" },
    ["a Data whose size is NaN"] = { data_object(native.constant, 0 / 0), "getSize" },
    ["a Data that gives a number"] = { data_object(4096, 4), "getPointer" },
    ["a Data that gives a string"] = { data_object("abcd", 4), "getPointer" },
    ["a Data that gives a full userdata"] = { data_object(io.stdout, 4), "userdata" },
    ["a Data that raises"] = { { getPointer = error, getSize = error }, "raised" },
    ["a short array"] = ffi and { ffi.new "uint8_t[3]", "3" },
    ["a short array of variable length"] = ffi and { ffi.new("uint8_t[?]", 3), "3" },
    ["a short struct"] = ffi and { ffi.new "struct { char a, b, c; }", "3" },
    ["a NULL cdata"] = ffi and { ffi.new "void *", "NULL" },
    ["a cdata number"] = ffi and { ffi.new("uint64_t", 4096), "4096" },
    ["a ctype"] = ffi and { ffi.typeof "uint8_t[4]", "ctype" },
    ["a function pointer"] = ffi
      and { ffi.cast("void (*)(void *)", native.counting_free), "cdata" },
  } do
    it("refuses " .. name .. " as the source of 4 bytes", function()
      raises(function()
        lt.from_blob(case[1], { 4 }, bytes())
      end, "blob_spec.lua:", "from_blob", case[2])
    end)
  end

  it("does not let nbytes enlarge a source of known size", function()
    raises(function()
      lt.from_blob("abcd", { 8 }, bytes { nbytes = 8 })
    end, "8", "4")
  end)

  it("keeps a string alive", function()
    local view = lt.from_blob(("xy"):rep(100000), { 100000, 2 }, bytes())[-1]
    helpers.collect()
    assert.equal("xy", view:tobytes())
  end)

  for _, role in ipairs { "source", "owner" } do
    it("keeps the " .. role .. " alive for as long as any view or the storage", function()
      local is_alive, held = true, {}
      lt.scope(function()
        local object = data_object(memory, 16)
        object.guard = helpers.finalizer(function()
          is_alive = false
        end)
        local t = role == "source" and lt.from_blob(object, { 4 }, bytes())
          or lt.from_blob(memory, { 4 }, bytes { owner = object })
        held.view = t:flip(1):keep()
      end)
      helpers.collect()
      held.storage = held.view:storage()
      held.view:free()
      helpers.collect()
      assert.is_true(is_alive)
      held.storage:free()
      helpers.collect()
      assert.is_false(is_alive)
    end)
  end

  if not ffi then
    return
  end

  it("takes the dtype of a typed cdata", function()
    for ctype, dtype in pairs {
      ["float[2]"] = "float32",
      ["double[1][2]"] = "float64",
      ["uint8_t[2]"] = "uint8",
      ["int8_t *"] = "int8",
      ["const int16_t *"] = "int16",
      ["volatile uint32_t *"] = "uint32",
      ["long *"] = helpers.is_windows and "int32" or "int64",
      ["size_t *"] = "uint64",
      ["bool[2]"] = "bool",
      ["int (*)[2]"] = "int32",
    } do
      local source = ctype:find "%*" and ffi.cast(ctype, memory) or ffi.new(ctype)
      assert.equal(dtype, lt.from_blob(source, { 2 }):dtype())
    end
  end)

  it("requires a dtype for a cdata that holds no plain numbers", function()
    for _, ctype in ipairs { "void *", "float **", "struct { float x; } *", "complex float *" } do
      raises(function()
        lt.from_blob(ffi.cast(ctype, memory), { 1 })
      end, "dtype")
    end
  end)

  it("finds the data of an array, a struct, a pointer and a reference", function()
    local points = ffi.new("struct { float x, y; }[2]", { { 1, 2 }, { 3, 4 } })
    local struct = ffi.new("struct { float xy[2]; }", { { 5, 6 } })
    for source, expected in pairs {
      [points] = { 1, 2 },
      [points + 1] = { 3, 4 },
      [points[1]] = { 3, 4 },
      [struct] = { 5, 6 },
      [struct.xy] = { 5, 6 },
    } do
      assert.same(expected, lt.from_blob(source, { 2 }, { dtype = "float32" }):totable())
    end
  end)

  -- In states of their own, since busted's ffi.typeof keeps every cdata that it is given.
  it("keeps an array alive as the source, or as the owner behind a cast", function()
    local script = [[
      local ffi, arrays = require "ffi", setmetatable({}, { __mode = "v" })
      local a, b = ffi.new("float[1]", 1), ffi.new("float[1]", 2)
      local t, u = lt.from_blob(a, {}), lt.from_blob(ffi.cast("float *", b), {}, { owner = b })
      arrays[1], arrays[2], a, b = a, b, nil, nil
      collectgarbage()
      return #arrays, t:item(), u:item()
    ]]
    assert.same({ 2, 1, 2 }, { native.run(script) })
  end)

  it("keeps another tensor's memory alive through its cdata pointer", function()
    local script = [[
      local alias = lt.from_blob(lt.full({ 999 }, 7):data_ptr "cdata", { 999 }, { deleter = type })
      for _ = 1, 3 do collectgarbage() end
      lt.zeros(999):free()
      return alias[999]
    ]]
    assert.equal(7, native.run(script))
  end)
end)

describe("read-only memory", function()
  local function constant()
    return lt.from_blob(native.constant, { 8 }, bytes { readonly = true })
  end

  -- stylua: ignore
  local writes = {
    function(t) t:set(1, 0) end,
    function(t) t[1] = 0 end,
    function(t) t[{ { 1, 2 } }] = 0 end,
    function(t) t[{ { 1, 2 } }] = { 0, 0 } end,
    function(t) t:fill_(0) end,
    function(t) t:zero_() end,
    function(t) t:copy_(lt.zeros(8)) end,
    function(t) t:copy_(t:flip(1)) end,
    function(t) t:narrow(1, 1, 1):resize_(2) end,
    function(t) t:storage():resize_(4) end,
  }

  -- stylua: ignore
  for name, make in pairs {
    ["the readonly option"] = constant,
    ["a string"] = function() return lt.from_blob("abcdefgh", { 8 }, bytes()) end,
    ["a const pointer"] = ffi and function()
      return lt.from_blob(ffi.cast("const uint8_t *", native.constant), { 8 })
    end,
    ["a Data with a const pointer"] = ffi and function()
      return lt.from_blob(data_object(ffi.cast("const void *", native.constant), 8), { 8 }, bytes())
    end,
    ["a view"] = function() return constant():view "int8" end,
    ["a conversion with nothing to do"] = function() return constant():contiguous():cpu() end,
    ["from_storage"] = function() return lt.from_storage(constant():storage(), { 8 }, bytes()) end,
    ["a share"] = function() return lt.from_shared(constant():share()) end,
  } do
    it("from " .. name .. " refuses every write", function()
      local t = make()
      assert.is_true(t:is_readonly())
      for _, write in ipairs(writes) do
        raises(function() write(t) end, "read-only")
      end
      assert.equal("abcdefgh", t:tobytes())
    end)
  end

  it("refuses a write from a loop that is hot on writable memory", function()
    local targets = { [0] = lt.zeros({ 8 }, bytes()), constant() }
    raises(function()
      for i = 1, 500 do
        targets[math.floor(i / 500)][1] = 0
      end
    end, "read-only")
    assert.equal("abcdefgh", targets[1]:tobytes())
  end)

  it("cannot be declared writable", function()
    raises(function()
      lt.from_blob("abcd", { 4 }, bytes { readonly = false })
    end, "read-only")
  end)

  it("is cloned into writable memory", function()
    assert.equal("Abcdefgh", constant():clone():set(1, 65):tobytes())
  end)
end)
