local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local model = require "spec.support.model"

local function of(dtype, values)
  return lt.tensor(values, { dtype = dtype })
end

describe("clone, contiguous, to and cpu", function()
  local function matrix()
    return of("int16", { { 1, 2, 3 }, { 4, 5, 6 } })
  end

  for _, case in ipairs {
    { "clone" },
    { "contiguous", shares = true },
    { "cpu", shares = true },
    { "cpu", { non_blocking = true }, label = "without blocking", shares = true },
    { "to", "int16", label = "its own dtype", shares = true },
    { "to", "cpu", label = "its own device", shares = true },
    { "to", {}, label = "no options", shares = true },
    { "to", { dtype = "int16", device = "cpu" }, label = "both as options", shares = true },
    { "to", "float64", label = "a dtype", dtype = "float64" },
    { "to", { dtype = "uint16", non_blocking = true }, label = "options", dtype = "uint16" },
  } do
    local name = case[1] .. (case.label and ", " .. case.label .. "," or "")
    it(name .. " gives a new handle on " .. (case.shares and "the storage" or "a copy"), function()
      local t = matrix()
      local result = t[case[1]](t, case[2])
      assert.is_false(result == t)
      assert.equal(case.dtype or "int16", result:dtype())
      assert.same({ { 1, 2, 3 }, { 4, 5, 6 } }, result:totable())
      assert.equal(case.shares or false, result:storage() == t:storage())
      result:set(2, 3, 60):free()
      assert.equal(case.shares and 60 or 6, t:get(2, 3))
    end)
  end

  it("makes copies contiguous, writable and no larger than they need be", function()
    local t = matrix()
    local readonly = lt.from_blob("abcdef", { 2, 3 }, { dtype = "uint8" })
    local views = { t:t(), t:flip(2), t:slice(2, 1, 3, 2), t[1]:expand(4, 3), readonly:t() }
    for _, view in ipairs(views) do
      for _, copy in ipairs { view:clone(), view:contiguous(), view:to("int64") } do
        assert.same(view:totable(), copy:totable())
        assert.same({ view:size(2), 1 }, copy:strides())
        assert.equal(0, copy:storage_offset())
        assert.equal(copy:nbytes(), copy:storage():nbytes())
        assert.equal(7, copy:fill_(7):get(1, 1))
      end
    end
  end)

  it("keeps the layout when nothing is to be done", function()
    assert.same({ 1, 3 }, matrix():t():to("int16"):strides())
    assert.same({ 1, 3 }, matrix():t():cpu():strides())
    assert.equal(3, matrix()[2]:contiguous():storage_offset())
  end)

  it("converts empty and 0-d tensors between all dtypes", function()
    for _, from in ipairs(helpers.dtypes) do
      for _, to in ipairs(helpers.dtypes) do
        assert.same(
          { 3, 0, 2 },
          lt.empty({ 2, 0, 3 }, { dtype = from }):permute(3, 2, 1):to(to):shape()
        )
        assert.equal(to == "bool" or 1, lt.ones({}, { dtype = from }):to(to):totable())
      end
    end
  end)
end)

describe("a conversion", function()
  local huge = math.huge

  -- stylua: ignore
  for _, case in ipairs {
    { "float32", "uint8", { -1, 0.9, 254.9, 256, huge, 0 / 0 }, { 0, 0, 254, 255, 255, 0 } },
    { "float64", "int8", { -129, -1.9, 127.9, 128, -huge }, { -128, -1, 127, 127, -128 } },
    { "float32", "int32", { 2 ^ 31, 2 ^ 31 - 128, -3e9 }, { 2 ^ 31 - 1, 2 ^ 31 - 128, -2 ^ 31 } },
    { "float64", "uint32", { 2 ^ 32 - 0.5, 3e9, 1e300 }, { 2 ^ 32 - 1, 3e9, 2 ^ 32 - 1 } },
    { "float16", "int16", { 65504, -65504, 2.5 }, { 32767, -32768, 2 } },
    { "int32", "uint8", { -1, 256, 300 }, { 255, 0, 44 } },
    { "uint16", "int8", { 128, 65535 }, { -128, -1 } },
    { "int8", "uint32", { -1 }, { 2 ^ 32 - 1 } },
    { "int32", "float32", { 2 ^ 24 + 1, 2 ^ 24 + 3 }, { 2 ^ 24, 2 ^ 24 + 4 } },
    { "int32", "float16", { 2049, 2051, 65519, 65520 }, { 2048, 2052, 65504, huge } },
    { "int32", "bfloat16", { 257, 259, 2 ^ 30 + 2 ^ 22 + 1 }, { 256, 260, 2 ^ 30 + 2 ^ 23 } },
    { "float64", "float32", { 1e39, -1e39, 1e-46 }, { huge, -huge, 0 } },
    { "float64", "bool", { 0, -1 / huge, 1e-300, 0 / 0 }, { false, false, true, true } },
    { "int64", "bool", { 0, 256, 2 ^ 32 }, { false, true, true } },
    { "bool", "float16", { true, false }, { 1, 0 } },
  } do
    it("from " .. case[1] .. " to " .. case[2] .. " treats the edges rightly", function()
      assert.same(case[4], of(case[1], case[3]):to(case[2]):totable())
    end)
  end

  for _, case in ipairs {
    { "int64", "7fffffffffffffff", "uint64", "7fffffffffffffff" },
    { "int64", "8000000000000001", "uint64", "8000000000000001" },
    { "uint64", "ffffffffffffffff", "int64", "ffffffffffffffff" },
    { "uint64", "0123456789abcdef", "int32", "89abcdef" },
    { "uint64", "ffffffffffffffff", "float64", "43f0000000000000" },
    { "uint64", "8000000000000401", "float64", "43e0000000000001" },
    { "int64", "0020000000000001", "float64", "4340000000000000" },
    { "int64", "0020000000000003", "float64", "4340000000000002" },
    { "float64", "43dfffffffffffff", "int64", "7ffffffffffffc00" },
    { "float64", "43efffffffffffff", "uint64", "fffffffffffff800" },
    -- Just above a tie, by less than a double can tell.
    { "int64", "1000001000000001", "float32", "5d800001" },
    { "uint64", "8000008000000001", "float32", "5f000001" },
    { "int64", "1010000000000001", "bfloat16", "5d81" },
    { "uint64", "8080000000000001", "bfloat16", "5f01" },
  } do
    it(("gives %s 0x%s as %s 0x%s"):format(helpers.unpack(case)), function()
      local source = lt.from_bytes(model.hex(case[2]):rep(37), { 37 }, { dtype = case[1] })
      model.check_bytes(model.hex(case[4]):rep(37), source:to(case[3]), "to")
    end)
  end

  for _, dtype in ipairs { "uint8", "int64" } do
    it("from float32 saturates to " .. dtype .. " at any place in a long row", function()
      local odd = { 0 / 0, huge, -huge, -0.9, -7, 255.9, 256, 7e4, -2 ^ 31, 2 ^ 31, 1e12, -1e30 }
      for place = 1, 70 do
        for _, value in ipairs(odd) do
          local row = lt.range(1, 70):mul(3.5)
          row[place] = value
          assert.equal(row:to("float64"):to(dtype):tobytes(), row:to(dtype):tobytes())
        end
      end
    end)
  end

  for _, dtype in ipairs { "uint8", "int16", "float32" } do
    it("mirrors " .. dtype .. " pixels, and writes nothing beside them", function()
      for channels = 2, 4 do
        for width = 1, 20 do
          local pixels = lt.range(1, width * channels):to(dtype):view(width, channels)
          local canvas, wanted = lt.zeros({ width + 16, channels }, { dtype = dtype }), {}
          canvas:narrow(1, 9, width):copy_(pixels:flip(1))
          for i = 1, width + 16 do
            local is_inside = i > 8 and i <= width + 8
            wanted[i] = (is_inside and pixels[width + 9 - i] or lt.zeros(channels)):totable()
          end
          assert.same(wanted, canvas:totable())
        end
      end
    end)
  end

  it("takes any byte but 0 in a bool tensor as 1", function()
    local flags = lt.from_bytes(("\0\1\2\255"):rep(20), { 80 }, { dtype = "bool" })
    for _, dtype in ipairs { "uint8", "int8", "int32", "float16", "float32" } do
      assert.same({ 0, 1, 1, 1 }, flags:to(dtype):view(20, 4)[1]:totable())
    end
  end)

  for _, dtype in ipairs(helpers.dtypes) do
    it("from " .. dtype .. " matches the model, for every dtype and across tiles", function()
      model.check_copies_from(dtype)
    end)
  end

  for _, dtype in ipairs { "float16", "bfloat16", "float32", "float64" } do
    it("of a " .. dtype .. " NaN gives NaN, true or 0", function()
      model.check_nans(dtype)
    end)
  end

  for _, half in ipairs { "float16", "bfloat16" } do
    for _, wide in ipairs { "float32", "float64" } do
      it("between " .. half .. " and " .. wide .. " is right at every value and tie", function()
        model.check_half(half, wide)
      end)
    end
  end
end)

describe("copy_", function()
  it("broadcasts its source, converts it, and returns the target", function()
    local t = lt.zeros({ 2, 3 }, { dtype = "int8" })
    assert.equal(t, t:copy_(lt.tensor { 1.9, -1.9, 500 }))
    assert.same({ { 1, -1, 127 }, { 1, -1, 127 } }, t:totable())
    assert.same({ { 1, 1, 1 }, { 2, 2, 2 } }, t:copy_(lt.tensor { { 1 }, { 2 } }):totable())
    assert.same({ { 4, 4, 4 }, { 4, 4, 4 } }, t:copy_(lt.tensor(4)):totable())
    assert.same({ { 5, 5, 5 }, { 5, 5, 5 } }, t:copy_(5):totable())
    assert.same({ { 6, 7, 8 }, { 6, 7, 8 } }, t:copy_({ 6, 7, 8 }):totable())
  end)

  it("does not round a table through the default dtype", function()
    assert.equal(0.1, lt.zeros(1, { dtype = "float64" }):copy_({ 0.1 })[1])
    assert.equal(2 ^ 53 - 1, lt.zeros(1, { dtype = "int64" }):copy_({ 2 ^ 53 - 1 })[1])
  end)

  it("refuses HWC for CHW although the counts match, and takes it once permuted", function()
    local hwc, chw = lt.range(1, 12):view(2, 2, 3), lt.zeros(3, 2, 2)
    helpers.raises(function()
      chw:copy_(hwc)
    end, "copy_", "(2, 2, 3)", "(3, 2, 2)")
    assert.same({ { 2, 5 }, { 8, 11 } }, chw:copy_(hwc:permute(3, 1, 2))[2]:totable())
  end)

  it("allocates nothing when the operands are apart", function()
    local t, source = lt.zeros(64, 64), lt.ones({ 64, 64 }, { dtype = "int8" }):t()
    local limit = helpers.usage().allocated
    finally(function()
      lt.set_memory_limit(math.huge)
    end)
    lt.set_memory_limit(limit)
    t:narrow(1, 1, 32):copy_(t:copy_(source):narrow(1, 33, 32)):fill_(2)
    assert.same({ 2, 1 }, { t:get(32, 64), t:get(33, 1) })
  end)

  it("moves a long run whole, and no more, however its two ends are aligned", function()
    local source = lt.randint(1, 255, { 5000 }, { dtype = "uint8" })
    for skew = 0, 65 do
      local target, length = lt.zeros({ 5200 }, { dtype = "uint8" }), 4200 + 3 * skew
      target:narrow(1, 1 + skew, length):copy_(source:narrow(1, 2, length))
      local expected = ("\0"):rep(skew)
        .. source:tobytes():sub(2, 1 + length)
        .. ("\0"):rep(5200 - skew - length)
      assert.is_true(expected == target:tobytes(), "skew " .. skew)
    end
  end)

  describe("between overlapping views", function()
    it("shifts in either direction, reverses, transposes and broadcasts", function()
      local t = lt.range(1, 5)
      t:slice(1, 2, 5):copy_(t:slice(1, 1, 4))
      assert.same({ 1, 1, 2, 3, 4 }, t:totable())
      t:slice(1, 1, 3):copy_(t:slice(1, 3, 5))
      assert.same({ 2, 3, 4, 3, 4 }, t:totable())
      assert.same({ 4, 3, 4, 3, 2 }, t:copy_(t:flip(1)):copy_(t):totable())
      local m = lt.range(1, 4):view(2, 2)
      assert.same({ { 1, 3 }, { 2, 4 } }, m:copy_(m:t()):totable())
      assert.same({ { 1, 2 }, { 1, 2 } }, m:copy_(m:select(2, 1)):totable())
    end)

    it("widens and narrows in place", function()
      local t = lt.zeros(200, { dtype = "int32" })
      local bytes, expected = t:view("uint8"):narrow(1, 1, 200), lt.range(1, 200):totable()
      assert.same(expected, t:copy_(bytes:copy_(expected)):totable())
      assert.same(expected, t:view("float32"):copy_(t):totable())
      assert.same(expected, bytes:copy_(t:view("float32")):totable())
    end)

    it("sees that two storages lie over one buffer", function()
      local t = lt.range(1, 5)
      local alias = lt.from_blob(t:data_ptr(), { 5 }, { dtype = "float32", owner = t })
      assert.same({ 5, 4, 3, 2, 1 }, t:copy_(alias:flip(1)):totable())
    end)
  end)
end)

describe("millions of elements", function()
  local threads = lt.info().threads
  after_each(function()
    lt.set_num_threads(threads)
  end)

  for _, count in ipairs { 1, 2, 3, 7 } do
    it("are copied rightly with a thread count of " .. count, function()
      lt.set_num_threads(count)
      model.check_layout("uint8", "uint8", { "transposed", { 1031, 2053 }, { 1, 1031 } })
      model.check_layout("float32", "float32", { "transposed", { 1031, 1033 }, { 1, 1039 } })
      model.check_layout("uint8", "float16", { "HWC as CHW", { 3, 541, 643 }, { 1, 1929, 3 } })
      model.check_layout("float32", "int8", { "reversed", { 500009 }, { -1 } })
      model.check_layout("int16", "int16", { "contiguous", { 500009 }, { 1 } })

      local t = model.sample("int16", 701 * 701):view(701, 701)
      local transposed = t:t():tobytes()
      model.check_bytes(transposed, t:copy_(t:t()), "transposed onto itself")
      local ramp = lt.range(0, 256 * 2000 - 1, { dtype = "int32" }):to("uint8")
      model.check_bytes(lt.range(0, 255, { dtype = "uint8" }):tobytes():rep(2000), ramp, "range")
    end)
  end
end)

describe("LUATENSOR_SIMD", function()
  local best = lt.info().simd

  for _, level in ipairs { "baseline", "avx2", "avx512" } do
    -- The specs above ran at the best level, and the machine has none beyond it.
    if level == best then
      break
    end
    it("gives the same copies at the level " .. level, function()
      local script = [[
        local model = require "spec.support.model"
        for dtype, kind in pairs(model.types) do
          model.check_copies_from(dtype)
          if kind.bias then model.check_nans(dtype) end
        end
        model.check_half("float16", "float32")
        model.check_half("bfloat16", "float32")
        io.write(require("luatensor").info().simd)
      ]]
      assert.same({ level, 0 }, { helpers.run_script(script, "LUATENSOR_SIMD=" .. level) })
    end)
  end

  it("never selects more than the machine has", function()
    local script = [[
      local lt = require "luatensor"
      io.write(lt.info().simd, " ", lt.ones(999):to("float16"):to("int8")[999])
    ]]
    local highest = helpers.run_script(script, "env -u LUATENSOR_SIMD")
    assert.matches(" 1$", highest)
    assert.same({ highest, 0 }, { helpers.run_script(script, "LUATENSOR_SIMD=avx512") })
  end)
end)
