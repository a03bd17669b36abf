-- get, set and t[i] in hot loops. LuaJIT compiles these, and every other Lua must agree with it.
local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local model = require "spec.support.model"

local load = rawget(_G, "loadstring") or load
local jit = rawget(_G, "jit")

-- Well past the 56 iterations after which LuaJIT compiles a loop.
local HOT = 300

-- Compiles a loop that inherits no traces or penalties.
local function loop(body)
  helpers.forget_traces()
  local source =
    "local a, b, count, event = ... local seen = {} for i = 1, count do\n%s\nend return seen"
  return assert(load(source:format(body), "=loop"))
end

local function check_each(seen, expected_at, label)
  for i = 1, HOT do
    if seen[i] ~= expected_at(i) then
      error(("%s: iteration %d saw %s"):format(label, i, tostring(seen[i])), 2)
    end
  end
end

-- One statement for each fast path, on a vector `a` of ones.
local ACCESSES = { "seen[i] = a:get(8)", "seen[i] = a[8]", "a:set(8, i)", "a[8] = i" }

describe("a hot loop", function()
  for _, dtype in ipairs(helpers.dtypes) do
    it("moves every " .. dtype .. " value intact, in any layout", function()
      for _, case in ipairs {
        { { 256 }, "b[i] = a[i]" },
        { { 256 }, "b:set(-i, a:get(-i))" },
        { { 128, 2 }, "for j = 1, 2 do b:set(i, j, a:get(i, j)) end" },
        { { 128, 1, 2 }, "for k = -2, -1 do b:set(i, 1, k, a:get(i, -1, k)) end" },
        {
          { 64, 2, 1, 2 },
          "for j = 1, 2 do for l = 1, 2 do b:set(i, j, 1, l, a:get(i, j, 1, l)) end end",
        },
        { { 256, 1, 1, 1, 1 }, "b:set(i, 1, 1, 1, 1, a:get(i, 1, 1, 1, 1))" },
      } do
        local shape = case[1]
        local source = model.sample(dtype, 259):narrow(1, 4, 256):view(shape):flip(1)
        local target = lt.zeros(512, { dtype = dtype }):slice(1, 2, 512, 2):view(shape)
        loop(case[2])(source, target, shape[1])
        model.check_bytes(source:tobytes(), target, case[2])
      end
    end)
  end

  it("follows a tensor whose dtype and layout change between iterations", function()
    local tensors = {}
    for i = 1, HOT do
      local dtype = helpers.dtypes[i % 12 + 2]
      tensors[i] = lt.range(i % 100, i % 100 + 6, { dtype = dtype })
        :slice(1, i % 2 + 1, 7, i % 3 + 1)
    end
    local seen = loop "local t = a[i] t[1] = t[2] + 1 seen[i] = t:get(1)"(tensors, nil, HOT)
    check_each(seen, function(i)
      return i % 100 + i % 2 + i % 3 + 2
    end, "mixed tensors")
  end)

  for _, case in ipairs {
    { "free", lt.free, "freed" },
    {
      "revoke",
      function(t)
        t:storage():revoke()
      end,
      "revoked",
    },
    {
      "storage that shrinks",
      function(t)
        t:storage():resize_(4)
      end,
      "storage",
    },
    {
      "tensor that shrinks",
      function(t)
        t:resize_ { 7 }
      end,
      "index 8",
    },
  } do
    it("stops at once at a " .. case[1], function()
      for _, access in ipairs(ACCESSES) do
        local reached = {}
        helpers.raises(function()
          local run = loop(access .. " b[1] = i if i == 200 then event(a) end")
          run(lt.ones(8), reached, HOT, case[2])
        end, "loop:2:", case[3])
        assert.equal(200, reached[1], access)
      end
    end)
  end

  for _, change in ipairs { "t:free()", "t:resize_(3, 5000)", "t:storage():revoke()" } do
    it("survives a finalizer's " .. change .. " in the middle of an interpreted access", function()
      local output, status = helpers.run_script([[
        local lt = require "luatensor"
        local finalizer = newproxy and function(fn) getmetatable(newproxy(true)).__gc = fn end
          or function(fn) setmetatable({}, { __gc = fn }) end
        local get, set, t = lt.get, lt.set
        if jit then jit.off() end
        local function change() pcall(function() ]] .. change .. [[ end) end
        for i = 1, 3000 do
          t = lt.full({ 300 }, 7)
          finalizer(change)
          local has_read, value = pcall(get, t, 300)
          assert(not has_read or value == 7, value)
          pcall(set, t, 300, i)
        end
      ]])
      assert.same({ "", 0 }, { output, status })
    end)
  end

  it("stops at a free made by a finalizer", function()
    local t = lt.ones(8)
    helpers.raises(function()
      local run = loop "a[8] = a[1] b = { i } if i == 200 then event() end"
      run(t, nil, 1e8, function()
        helpers.finalizer(function()
          t:free()
        end)
      end)
    end, "freed")
  end)

  it("follows memory that resize_ moves", function()
    local t = lt.zeros(8)
    local run = loop "b[1] = b[1] + 1 seen[i] = a:get(8) if i % 100 == 0 then event(i) end"
    local seen = run(t, t:narrow(1, 8, 1), HOT, function(i)
      t:resize_ { i * i }
    end)
    check_each(seen, tonumber, "resized")
    assert.equal(HOT, t[8])
  end)

  it("sees what fill_ wrote meanwhile", function()
    local seen = loop "a[1] = 0 a:fill_(i) seen[i] = a[1]"(lt.zeros(2), nil, HOT)
    check_each(seen, tonumber, "filled")
  end)

  it("reads NaNs of every sign and payload as numbers", function()
    for _, case in ipairs {
      -- The top 20 bits hold the type tag of a LuaJIT value.
      { "float64", 2 ^ 32, 0x7ff00000, 2 ^ 12 },
      { "float32", 2 ^ 16, 0x7f80, 2 ^ -1 },
    } do
      local dtype, size = case[1], model.types[case[1]].size
      -- Numbers come first, so that the loop is compiled for them.
      local patterns = { model.convert(1, dtype, dtype):rep(HOT) }
      for i = 0, 511 do
        local top = case[3] + math.floor(i % 256 * case[4]) + (i < 256 and 0 or case[2] / 2)
        local high = model.little_endian(top, size / 2)
        patterns[#patterns + 1] = model.little_endian(1, size / 2) .. high
        patterns[#patterns + 1] = model.little_endian(-1, size / 2) .. high
      end
      local t = lt.from_bytes(table.concat(patterns), { HOT + 1024 }, { dtype = dtype })
      for _, access in ipairs { "seen[i] = a[i]", "a:set(i, a:get(i)) seen[i] = a:get(i)" } do
        local seen, nans = loop(access)(t, nil, #t), 0
        collectgarbage() -- it would follow a NaN that passes for an object
        for _, value in ipairs(seen) do
          nans = nans + (type(value) == "number" and value ~= value and 1 or 0)
        end
        assert.equal(1024, nans, dtype .. ": " .. access)
      end
    end
  end)

  it("reads a NaN that another dtype wrote in the same iteration", function()
    for _, dtype in ipairs { "float32", "float64" } do
      for _, other in ipairs { "int8", "int16", "int32" } do
        local t = lt.zeros(1, { dtype = dtype })
        local run = loop [[
          local bits = i % 100 == 0 and -1 or 0
          b[1] = bits b[-1] = bits if event then b[-2] = bits end
          seen[i] = a[1] ~= a[1] ]]
        check_each(run(t, t:view(other), HOT, other == "int8"), function(i)
          return i % 100 == 0
        end, other .. " under " .. dtype)
      end
    end
  end)

  it("stays right when two dtypes lie over one buffer", function()
    local dtypes = { "uint8", "int8", "int16", "uint16", "int32", "int64", "float32", "float64" }
    for _, written in ipairs(dtypes) do
      for _, other in ipairs(dtypes) do
        local buffer = lt.zeros(8, { dtype = "uint8" })
        local a, b = buffer:view(written), buffer:view(other)
        -- The last bytes hold a float's exponent, and the first an integer's units.
        local at = model.types[written].bias and -1 or 1
        local body = [[
          a[AT] = 1 local x = b[AT]
          a[AT] = 0 local y = b[AT]
          a[AT] = 1 b[AT] = 0 local z = a[AT]
          a[AT] = 1 local w = b[AT]
          seen[i] = x ~= 0 and y == 0 and z ~= 1 and w == x
          a[AT] = 0]]
        local seen = loop((body:gsub("AT", at)))(a, b, HOT)
        check_each(seen, function()
          return true
        end, written .. " under " .. other)
      end
    end
  end)

  if helpers.ffi then
    it("agrees with the tensor's own FFI pointer", function()
      for _, dtype in ipairs { "uint8", "int16", "int32", "int64", "float32", "float64" } do
        local t = lt.zeros(1, { dtype = dtype })
        local run = loop "a[1] = 1 b[0] = b[0] + i % 100 seen[i] = a[1]"
        check_each(run(t, t:data_ptr("cdata"), HOT), function(i)
          return i % 100 + 1
        end, dtype)
      end
    end)

    it("gives the results and the very messages of the C path", function()
      local script = [==[
        local lt = require "luatensor"
        local odd = {
          0, -1, -4, -5, 4, 5, 1.5, -0.5, -1 / math.huge, 127, 128, -129, 255, 256, 65536, 2 ^ 31,
          -2 ^ 31 - 1, 2 ^ 32 + 1, 2 ^ 53, -2 ^ 53, 2 ^ 63, 2 ^ 64, 1e39, 1e-46, math.huge, 0 / 0,
          true, false, "1", {}, 2LL, -1ULL, 9007199254740993LL,
        }
        -- Warms a loop up with `usual`, then gives it each odd value, and nil.
        local function try(body, t, usual)
          local source = "local t, xs, lt, r = ... for i = 1, 101 do local x = xs[i]\n"
          local run, xs = assert(loadstring(source .. body .. " end return r", "=loop")), {}
          for i = 1, 100 do xs[i] = usual end
          for k = 1, #odd + 1 do
            xs[101] = odd[k]
            print(body, k, select(2, pcall(run, t, xs, lt)))
            print(t:is_valid() and ("%q"):format(t:tobytes()))
          end
          jit.flush()
        end
        for _, dtype in ipairs { DTYPES } do
          local t = lt.zeros(4, { dtype = dtype })
          try("t[2] = x r = t[2]", t, dtype == "bool" or 1)
          try("r = t:set(3, x):get(3)", t, dtype == "bool" or 1)
        end
        local freed = lt.ones(4)
        freed:free()
        for _, t in ipairs {
          lt.range(1, 4), lt.range(1, 16):view(4, 4):t(), lt.ones(1):expand(4), freed, lt.ones(0),
          lt.from_blob("abcd", { 4 }, { dtype = "uint8" }),
        } do
          for _, body in ipairs {
            "r = t[x]", "t[x] = i", "r = t:get(x)", "r = t:get(2, x)", "t:set(x, i)",
            "t:set(x, 2, i)", "t:set(x)", "r = lt.get(x, 1)", "lt.set(x, 1, 1)",
          } do
            try(body, t, 1)
          end
        end
      ]==]
      script = script:gsub("DTYPES", '"' .. table.concat(helpers.dtypes, '", "') .. '"')
      -- The library leaves its fast paths out when it is loaded with the compiler off.
      local slow, slow_status = helpers.run_script("jit.off() " .. script)
      local fast, fast_status = helpers.run_script("jit.on() " .. script)
      assert.same({ 0, 0 }, { slow_status, fast_status }, slow:sub(-300) .. fast:sub(-300))
      assert.matches("loop:2: get: index 5", slow, 1, true)
      local next_fast = fast:gmatch "[^\n]+"
      for line in slow:gmatch "[^\n]+" do
        local fast_line = next_fast()
        if line ~= fast_line then
          assert.equal(line, fast_line)
        end
      end
    end)
  end

  if helpers.ffi and jit.status() then
    -- Lists how each trace ended. A call into C would end one in a "stitch", or abort it.
    local function trace_ends(body, t)
      local ends, traceinfo = {}, require("jit.util").traceinfo
      local function on_trace(what, number, _, _, reason)
        if what == "stop" or what == "abort" then
          ends[#ends + 1] = what == "stop" and traceinfo(number).linktype
            or "abort " .. tostring(reason)
        end
      end
      local run = loop(body)
      jit.attach(on_trace, "trace")
      run(t, lt, 2000)
      jit.attach(on_trace)
      return table.concat(ends, ", ")
    end

    for _, dtype in ipairs(helpers.dtypes) do
      if not dtype:find "float16" then
        it("over " .. dtype .. " stays in one trace", function()
          for body, shape in pairs {
            ["a[i] = a[-i]"] = { 2000 },
            ["a:set(i, a:get(i))"] = { 2000 },
            ["b.set(a, i, 2, b.get(a, i, 1))"] = { 2000, 2 },
            ["a:set(2, i, 1, a:get(1, i, 2))"] = { 2, 2000, 2 },
            ["a:set(1, 1, 2, i, a:get(1, 1, 1, i))"] = { 1, 1, 2, 2000 },
          } do
            local ends = trace_ends(body, lt.ones(shape, { dtype = dtype }):flip(1))
            assert.is_truthy(ends:find "loop" and not ends:find "stitch", body .. ": " .. ends)
          end
        end)
      end
    end
  end
end)
