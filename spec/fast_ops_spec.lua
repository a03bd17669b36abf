-- In-place and `out` forms in hot loops. LuaJIT compiles these, and must agree with C.
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

local load = rawget(_G, "loadstring") or load
local jit = rawget(_G, "jit")

-- Well past the 56 iterations after which LuaJIT compiles a loop.
local HOT = 300

-- Compiles a loop that inherits no traces or penalties. Its body stands on line 2.
local function loop(body)
  helpers.forget_traces()
  local source = "local a, b, c, event = ... local into = { out = c } for i = 1, %d do\n%s\nend"
  return assert(load(source:format(HOT, body), "=loop"))
end

describe("an op in a hot loop", function()
  it("is seen by the element reads and writes round it", function()
    local a, seen = lt.zeros(4), lt.zeros(HOT)
    loop "a[2] = i; a:add_(1); b[i] = a[1] + a[2]"(a, seen)
    assert.same((lt.range(1, HOT) * 2 + 1):totable(), seen:totable())
  end)

  -- stylua: ignore
  local events = {
    freed = lt.free,
    revoked = function(t) t:storage():revoke() end,
    storage = function(t) t:storage():resize_(4) end,
    ["(5)"] = function(t) t:resize_(5) end,
  }
  for cause, event in pairs(events) do
    it("stops at the iteration where an operand changes: " .. cause, function()
      for _, victim in ipairs { "a", "b", "c" } do
        local a, counter = lt.zeros(4), lt.zeros(1)
        local body = "if i == 200 then event[1](%s) end a:add(b, into) event[2]:add_(1)"
        local run = loop(body:format(victim))
        helpers.raises(function()
          run(a, lt.ones(4), lt.zeros(4), { event, counter })
        end, "loop:2: add: ", cause)
        assert.equal(199, counter:item())
      end
    end)
  end

  it("follows memory that moves", function()
    local a = lt.zeros(4)
    loop "if i == 200 then a:storage():resize_(100000) end a:add_(b)"(a, lt.ones(4))
    assert.same({ HOT, HOT, HOT, HOT }, a:totable())
  end)

  it("notices a change to its options", function()
    local a, b, c = lt.zeros(4), lt.zeros(4), lt.zeros(4)
    local run =
      loop "if i == 100 then into.out = b elseif i == 200 then into.x = 1 end a:add(i, into)"
    helpers.raises(function()
      run(a, b, c)
    end, "loop:2: add: ", '"x"')
    assert.same({ 199, 99 }, { b[1], c[1] })
  end)

  it("collects to find room for a copy of an overlapping operand", function()
    local a = lt.zeros(1000)
    lt.set_memory_limit(helpers.usage().allocated + 6000)
    local succeeded, message = pcall(loop "a:maximum_(b); c(a)", a, a:flip(1), lt.clone)
    lt.set_memory_limit(nil)
    assert.is_true(succeeded, message)
  end)
end)

if helpers.ffi and jit.status() then
  describe("LuaJIT's path for ops", function()
    it("gives the results and messages of the C functions", function()
      local script = [==[
        local lt = require "luatensor"
        local function T(dtype) return lt.tensor({ 3, 0, 1, 2 }, { dtype = dtype }) end
        local freed, revoked = T(), T()
        freed:free()
        revoked:storage():revoke()
        local source = "local lt, a, b, n, r = ... for _ = 1, n do\nr = %s\nend return r"
        local function try(body, a, b, count)
          local run = assert(loadstring(source:format(body), "=loop"))
          local succeeded, result = pcall(run, lt, a, b, count)
          if succeeded then result = result:dtype() .. ("%q"):format(result:tobytes()) end
          print(body, result)
        end

        local names = {}
        for name in pairs(lt) do
          if lt[name .. "_"] then names[#names + 1] = name end
        end
        table.sort(names)
        for _, name in ipairs(names) do
          for _, dtype in ipairs { "uint8", "int64", "float16", "float32" } do
            for _, arguments in ipairs { "", ", b", ", 2", ", 0.5", ", b, 2", ", 1, b" } do
              try(("lt.%s_(a%s)"):format(name, arguments), T(dtype), T(dtype):flip(1), 1)
              try(("lt.%s(a%s, { out = b })"):format(name, arguments), T(dtype), T(dtype), 1)
            end
          end
        end

        local function operands()
          return {
            T(), T "int32", T():gt(1), T():view(2, 2):t(), lt.ones(1):expand(4), lt.ones {},
            lt.ones(0), lt.from_blob(T():tobytes(), { 4 }, { dtype = "float32" }), freed, revoked,
            T():storage(), 0, -1, 0.5, 2 ^ 31, 1 / 0, 3LL, true, "1", {}, io.stdout,
          }
        end
        for _, body in ipairs {
          "lt.add_(a, b)", "lt.mod_(a, b)", "lt.clamp_(a, nil, b)", "lt.lt(a, b, { out = a })",
          "lt.neg(a, { out = b })", "lt.where(a, b, 1, { out = b })",
          "lt.add(a, 1, { out = b, 1 })",
        } do
          for i = 1, #operands() do
            for j = 1, 4 do
              local a, b = operands(), operands()
              try(body, a[i], b[j], j == 1 and 80 or 1)
              try(body, b[j], a[i], j == 1 and 80 or 1)
            end
          end
        end
      ]==]
      -- The library leaves its fast paths out when it is loaded with the compiler off.
      local slow, slow_status = helpers.run_script("jit.off() " .. script)
      local fast, fast_status = helpers.run_script("jit.on() " .. script)
      assert.same({ 0, 0 }, { slow_status, fast_status }, slow:sub(-300) .. fast:sub(-300))
      assert.matches("loop:2: add_: the tensor is read-only", slow, 1, true)
      local next_fast = fast:gmatch "[^\n]+"
      for line in slow:gmatch "[^\n]+" do
        local fast_line = next_fast()
        if line ~= fast_line then
          assert.equal(line, fast_line)
        end
      end
    end)

    -- Lists how each trace ended. A call into C would end one in a "stitch", or abort it.
    local function trace_ends(body, ...)
      local ends, traceinfo = {}, require("jit.util").traceinfo
      local function on_trace(what, number, _, _, reason)
        if what == "stop" or what == "abort" then
          ends[#ends + 1] = what == "stop" and traceinfo(number).linktype
            or "abort " .. tostring(reason)
        end
      end
      local run = loop(body)
      jit.attach(on_trace, "trace")
      run(...)
      jit.attach(on_trace)
      return table.concat(ends, ", ")
    end

    for _, body in ipairs {
      "a:neg_()",
      "a:add_(b)",
      "a:mul_(i)",
      "a:add_scaled_(b, 0.5):clamp_(-1, 1)",
      "a:add(b, into)",
      "a:sin { out = c }",
      "a:lerp(b, 0.5, { out = c })",
    } do
      it("stays in one trace for " .. body, function()
        local vertices = lt.ones(10, 9):split(3, 2)
        for _, operands in ipairs { { lt.ones(3), lt.ones(3), lt.ones(3) }, vertices } do
          local ends = trace_ends(body, helpers.unpack(operands))
          assert.is_truthy(ends:find "loop" and not ends:find "stitch", ends)
        end
      end)
    end
  end)
end
