local foreign = require "foreign_cuda"
local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

local double, MIB = foreign.double, gpu.MIB

gpu.describe("a tensor on a device", function()
  local constructors = {
    tensor = { { { 1, 2 }, { 3, 4 } } },
    zeros = { { 2, 3 } },
    ones = { {} },
    full = { { 3, 2 }, 7 },
    range = { 1, 9, 2 },
    linspace = { 0, 8, 5 },
    eye = { 3, 4 },
    zeros_like = { lt.ones(2, 2) },
    full_like = { lt.ones(2, 0), 3 },
  }
  for name, arguments in pairs(constructors) do
    it("is made by " .. name .. " in a dirty block", function()
      local function make(options)
        local all = { helpers.unpack(arguments) }
        all[#all + 1] = options
        return lt[name](helpers.unpack(all))
      end
      for _, dtype in ipairs { "uint8", "float16", "int32", "int64", "float64" } do
        lt.full({ 100 }, -1, { device = "cuda" }):free()
        local g = make { dtype = dtype, device = "cuda" }
        assert.equal("cuda:0", g:device())
        gpu.assert_same(make { dtype = dtype }, g, dtype)
      end
    end)
  end

  it("is made from bytes, and passes its device to the _like forms", function()
    local g = lt.from_bytes("\1\2\3", { 3 }, { dtype = "uint8", device = "cuda" })
    assert.same({ 1, 2, 3 }, g:totable())
    for _, made in ipairs { lt.empty_like(g), lt.ones_like(g), g:clone(), g:to("int32") } do
      assert.equal("cuda:0", made:device())
    end
  end)

  it("is filled with any bit pattern", function()
    local values = {
      bool = { true, false },
      int8 = { -1, 3 },
      int16 = { -2, 258 },
      bfloat16 = { 1.5 },
      uint32 = { 2 ^ 32 - 1 },
      float32 = { -1 / math.huge, math.huge },
      int64 = { 0, -1, 1, 2 ^ 32 + 1, 2 ^ 40 },
      float64 = { 0, 0.1, -1 / math.huge },
    }
    for dtype, list in pairs(values) do
      for _, value in ipairs(list) do
        local t = lt.ones({ 9 }, { dtype = dtype })
        local g = t:cuda()
        t:narrow(1, 2, 7):fill_(value)
        g:narrow(1, 2, 7):fill_(value)
        gpu.assert_same(t, g, dtype .. " " .. tostring(value))
      end
    end
  end)

  it("is read and written by element", function()
    for _, dtype in ipairs(helpers.dtypes) do
      local t, value = lt.zeros({ 3, 4 }, { dtype = dtype }), dtype == "bool" or 5
      local g = t:cuda()
      for _, each in ipairs { t, g } do
        each:set(2, -1, value)
        each[1][2] = value
        each[{ 3, { 1, 2 } }] = value
      end
      assert.same(t:totable(), g:totable())
      assert.same(
        { value, value, value },
        { g:get(2, 4), g[1][2], g:flatten():narrow(1, 9, 1):item() }
      )
    end
  end)

  it("is read and written in a hot loop that began on the CPU", function()
    local t = lt.zeros(300)
    for _, each in ipairs { t, t:cuda() } do
      local sum = 0
      for i = 1, 300 do
        each[i] = i
        sum = sum + each:get(i)
      end
      assert.equal(300 * 301 / 2, sum)
    end
  end)

  it("prints as on the CPU, with its device", function()
    for _, t in ipairs { lt.range(1, 6):view(2, 3):t(), lt.range(1, 40000):view(200, 200) } do
      local text = tostring(t:cuda())
      assert.matches("cuda:0", text, 1, true)
      assert.equal(tostring(t), (text:gsub(", device=cuda:0", "")))
    end
  end)

  it("shares its storage when there is nothing to do, but not its handle", function()
    local g = lt.ones({ 2 }, { device = "cuda" })
    for _, same in ipairs { g:cuda(), g:to("cuda:0"), g:to("float32"), g:contiguous() } do
      assert.equal(g:storage(), same:storage())
      same:free()
    end
    assert.same({ 1, 1 }, g:totable())
    assert.not_equal(g:storage(), g:clone():storage())
  end)

  it("may have no elements", function()
    local g = lt.zeros(3, 0):cuda()
    assert.equal(0, g:data_ptr("integer"))
    assert.same({ 3, 0 }, g:fill_(1):clone():cpu({ non_blocking = true }):shape())
    assert.equal(0, lt.ones({ 4 }, { device = "cuda" })[{ { 3, 2 } }]:data_ptr("integer"))
  end)

  it("resizes, keeping the start and zeroing the rest, and its views follow", function()
    lt.full({ 5000 }, -1, { device = "cuda" }):free()
    local t = lt.range(1, 8)
    local g = t:cuda()
    local view = g:narrow(1, 2, 2)
    for _, size in ipairs { 4, 100, 120, 5000 } do
      gpu.assert_same(t:resize_(size), g:resize_(size), "size " .. size)
      assert.same({ 2, 3 }, view:totable())
    end
    local storage = g:storage():resize_(8)
    helpers.raises(function()
      view:cpu()
    end, "resized")
    assert.same({ 1, 2 }, lt.from_storage(storage, { 2 }):totable())
  end)

  it("refuses bad writes and changes nothing", function()
    local g = lt.range(1, 6, { dtype = "uint8", device = "cuda" }):view(2, 3)
    for text, arguments in pairs {
      ["does not broadcast"] = { g.copy_, g, lt.zeros(3, 2) },
      ["overlaps itself"] = { g.fill_, g[1]:expand(2, 3), 0 },
      ["256"] = { g.fill_, g, 256 },
      ["out of range"] = { g.set, g, 3, 1, 0 },
      ["nonblocking"] = { g.copy_, g, lt.zeros(2, 3), { nonblocking = true } },
      ["pinned"] = { g.pin_memory, g },
      ["only cpu"] = { g.pin_memory_, g },
    } do
      helpers.raises(function()
        arguments[1](helpers.unpack(arguments, 2))
      end, text)
    end
    assert.same({ { 1, 2, 3 }, { 4, 5, 6 } }, g:totable())
  end)

  it("copies overlapping views as if through a copy", function()
    local t = lt.range(1, 16):view(4, 4)
    local g = t:cuda()
    for _, each in ipairs { t, g } do
      each:copy_(each:t())
      each:narrow(1, 2, 3):copy_(each:narrow(1, 1, 3))
      each:copy_(each:flip(2))
    end
    gpu.assert_same(t, g)
  end)
end)

gpu.describe("a transfer", function()
  local places = { "cpu", "pinned", "cuda:0", "cuda:0", "cuda:" .. foreign.device_count() - 1 }

  local function placed(t, place)
    return place == "pinned" and t:pin_memory() or t:clone():to(place)
  end

  -- A flat buffer, and the arguments of as_strided for a view of it with gaps, flips and any order.
  local function random_layout(random, shape, dtype, may_repeat)
    local order, strides, offset, extent = {}, {}, random(3) - 1, random(3) == 1 and 2 or 1
    local is_dense = random(3) == 1
    for d = 1, #shape do
      table.insert(order, random(2) == 1 and 1 or random(d), d)
    end
    for _, d in ipairs(order) do
      strides[d] = extent
      local twist = is_dense and 0 or random(8)
      if twist == 1 then
        strides[d], offset = -extent, offset + (shape[d] - 1) * extent
      elseif twist == 2 and may_repeat then
        strides[d] = random(2) - 1
      end
      extent = extent * shape[d] + (twist >= 7 and random(3) or 0)
    end
    local values = lt.range(1, extent + 4, { dtype = "int32" }):to("int8")
    return (may_repeat and values or values:flip(1)):to(dtype):clone(), strides, offset
  end

  it("gives what the CPU gives for any layouts and dtypes, and leaves the gaps alone", function()
    local random = gpu.generator(20240229)
    for case = 1, 1500 do
      local shape = {}
      for d = 1, random(5) - 1 do
        shape[d] = random(5)
      end
      local from_dtype = helpers.dtypes[random(#helpers.dtypes)]
      local to_dtype = random(3) > 1 and from_dtype or helpers.dtypes[random(#helpers.dtypes)]
      local source, from_strides, from_offset = random_layout(random, shape, from_dtype, true)
      local target, to_strides, to_offset = random_layout(random, shape, to_dtype, false)
      local from, to = places[random(#places)], places[random(#places)]
      local context = ("case %d, %s to %s"):format(case, from, to)
      local options = { non_blocking = random(2) == 1 }

      local actual = placed(target, to)
      local view = source:as_strided(shape, from_strides, from_offset)
      local placed_view = placed(source, from):as_strided(shape, from_strides, from_offset)
      target:as_strided(shape, to_strides, to_offset):copy_(view)
      actual:as_strided(shape, to_strides, to_offset):copy_(placed_view, options)
      gpu.assert_same(target, actual, context)

      options.dtype, options.device = to_dtype, actual:device()
      gpu.assert_same(view:to(to_dtype), placed_view:to(options), context)

      for _, each in ipairs { target, actual } do
        each:as_strided(shape, to_strides, to_offset):fill_(to_dtype == "bool" or 1)
      end
      gpu.assert_same(target, actual, context)
    end
  end)

  it("broadcasts its source in each direction", function()
    for _, shape in ipairs { {}, { 3 }, { 2, 1 } } do
      local source = lt.range(1, 6):as_strided(shape, lt.empty(shape):strides(), 1):clone()
      for _, from in ipairs(places) do
        for _, to in ipairs(places) do
          local actual = placed(lt.zeros(2, 3), to):copy_(placed(source, from))
          gpu.assert_same(source:expand(2, 3), actual, from .. " to " .. to)
        end
      end
    end
  end)

  it("keeps every bit", function()
    local every = lt.range(0, 65535, { dtype = "uint16" })
    for _, dtype in ipairs { "float16", "bfloat16", "float32", "float64", "uint64" } do
      local t = every:view(dtype):flip(1)
      gpu.assert_same(t, t:cuda():flip(1):clone():flip(1), dtype)
    end
  end)

  it("is right on either side of a slab's edge", function()
    for _, nbytes in ipairs { MIB - 1, MIB, MIB + 1, 3 * MIB + 1, 8 * MIB + 1 } do
      local t = lt.range(1, 3 * MIB, { dtype = "int32" }):view("uint8"):narrow(1, 2, nbytes)
      local g = t:cuda()
      assert.is_true(t:tobytes() == foreign.download(g:data_ptr(), nbytes), "size " .. nbytes)
      gpu.assert_same(t, g:cpu(), "size " .. nbytes)
    end
  end)

  for name, arguments in pairs {
    transposed = { { 1100, 1201 }, { 1, 1100 }, 0 },
    ["short rows"] = { { 430001, 3 }, { 4, 1 }, 1 },
    ["rows longer than a slab"] = { { 3, 400001 }, { 500000, -1 }, 400000 },
    ["an image's channels"] = { { 3, 601, 700 }, { 1, 2800, 4 }, 0 },
  } do
    it("takes several slabs of " .. name, function()
      local t = lt.range(1, 1800000, { dtype = "int32" })
      local g = t:cuda()
      local view = t:as_strided(helpers.unpack(arguments))
      local device_view = g:as_strided(helpers.unpack(arguments))
      gpu.assert_same(view, view:cuda():cpu())
      gpu.assert_same(view:to("float64"), device_view:to { device = "cpu", dtype = "float64" })
      local source = view:flip(1):to("float32")
      view:copy_(source)
      device_view:copy_(source)
      gpu.assert_same(t, g)
    end)
  end

  it("repeats a source of several slabs", function()
    local row = lt.range(1, 600001)
    gpu.assert_same(row:expand(2, 600001), row:cuda():expand(2, 600001):cpu())
    gpu.assert_same(row:expand(2, 600001), row:expand(2, 600001):cuda())
  end)

  it("takes rows further apart than the driver's largest pitch", function()
    gpu.assert_prints(
      "1\t2\t3\t4\n",
      [[
      local g = lt.empty({ 2 ^ 31 + 10 }, { dtype = "uint8", device = "cuda" })
      local rows = g:as_strided({ 2, 2 }, { 2 ^ 31 + 8, 1 }, 0)
      local t = rows:copy_(lt.range(1, 4):view(2, 2)):cpu()
      print(t[1][1], t[1][2], g[-2], t[2][2])]],
      "CUDA_DOUBLE_MEMORY=3G"
    )
  end)

  it("does not write between strided elements, even what was there", function()
    local g = lt.zeros({ 64, 2 }, { dtype = "uint8", device = "cuda" })
    local sevens = lt.full({ 64 }, 7, { dtype = "uint8", pinned = true })
    local odd, stream = g:select(2, 2):data_ptr(), foreign.create_stream("non_blocking")
    lt.cuda.synchronize()
    g:select(2, 1):copy_(lt.ones(64), { non_blocking = true })
    foreign.copy_2d_async(odd, 2, sevens:data_ptr(), 1, 1, 64, stream)
    foreign.synchronize_stream(stream)
    foreign.destroy_stream(stream)
    assert.equal(("\1\7"):rep(64), g:tobytes())
  end)

  for entry, upload in pairs { cuMemcpyHtoDAsync = true, cuMemcpyDtoHAsync = false } do
    gpu.it_on_double("keeps several " .. entry .. " slabs in flight, in little memory", function()
      local t, g = lt.zeros(4 * MIB), lt.zeros({ 4 * MIB }, { device = "cuda" })
      local function transfer()
        return upload and g:copy_(t) or t:copy_(g)
      end
      assert.is_true(gpu.calls({ entry }, transfer) >= 4)
      assert.is_true(double.live().pinned_bytes <= t:nbytes() / 2)

      -- Stopping it at its second wait shows that the first left the link busy.
      double.inject { name = "cuEventSynchronize", code = gpu.UNKNOWN, skip = 1 }
      helpers.raises(transfer, "cuEventSynchronize")
      assert.is_true(double.queued() >= 2)
    end)
  end

  gpu.it_on_double("is one driver copy when nothing needs staging", function()
    local pinned = lt.zeros({ MIB }, { pinned = true })
    local in_place = lt.zeros(MIB):pin_memory_()
    local g = lt.zeros({ MIB }, { device = "cuda" })
    local entries =
      { "cuMemcpyHtoDAsync", "cuMemcpyDtoHAsync", "cuMemcpyDtoDAsync", "cuMemHostAlloc" }
    for _, other in ipairs { pinned, in_place, g:clone() } do
      local calls = gpu.calls(entries, function()
        other:copy_(g:copy_(other))
      end)
      assert.equal(2, calls)
    end
  end)
end)
