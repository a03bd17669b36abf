local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

local load = rawget(_G, "loadstring") or load
local ASYNC = { non_blocking = true }

-- The statement stands on line 2.
local function compile(names, statement)
  return assert(load("local lt, " .. names .. " = ...\n" .. statement, "=script"))
end

gpu.describe("arithmetic on a device", function()
  local function refuses(call, statement, ...)
    local texts = { "script:2: " .. call .. ": ", ... }
    it("is refused, and changes nothing: " .. statement, function()
      local t, run = lt.range(1, 3), compile("t, g, flags, indices", statement)
      local g, flags, indices = t:cuda(), t:gt(1):cuda(), t:to("int64"):cuda()
      local before = { helpers.usage(), helpers.usage "cuda" }
      helpers.raises(function()
        lt.scope(run, lt, t, g, flags, indices)
      end, helpers.unpack(texts))
      assert.same(before, { helpers.usage(), helpers.usage "cuda" })
      assert.same({ { 1, 2, 3 }, { 1, 2, 3 } }, { t:totable(), g:totable() })
    end)
  end

  for call, statement in pairs {
    gather = "g:gather(1, indices + 1)",
    index_select = "g:index_select(1, { 1, 4, 5 })",
    scatter_ = "g:scatter_(1, { 2, 4 }, 0)",
    index_add_ = "g:index_add_(1, { 1, 2, 4 }, g)",
  } do
    refuses(call, statement, "index 4 is out of range for dimension 1 of size 3")
  end

  for call, statement in pairs {
    add = "local _ = t + g",
    add_ = "t:add_(g)",
    neg = "t:neg { out = g }",
    where = "lt.where(t:gt(1), t, g)",
    sum = "t:view(1, 3):sum(1, { out = g })",
    cumsum = "t:cumsum { out = g }",
    equal = "t:equal(g)",
    index_select = "t:index_select(1, indices)",
    index_add_ = "t:index_add_(1, { 1, 2, 3 }, g)",
    masked_select = "t:masked_select(flags)",
    matmul = "t:matmul(g)",
    cat = "lt.cat { g, t }",
    stack = "lt.stack({ g }, { out = t:view(1, 3) })",
  } do
    refuses(call, statement, "different devices", "cpu", "cuda:0")
  end
end)

gpu.describe("a device", function()
  for _, expression in ipairs {
    "lt.cat { a, b }",
    "lt.cat({ a:t(), b:t():flip(1), a:narrow(1, 1, 0):t() }, 2)",
    "lt.cat { a, b:to 'float64' }",
    "lt.stack({ a, b }, -1)",
    "lt.stack({ a[2], a[1] }, { out = a })",
    "lt.rand(1000, { device = a:device() })",
    "lt.randn({ 3, 0 }, { device = a:device() })",
    "lt.rand(5, 7, { device = a:device(), dtype = 'float16' })",
    "lt.rand(1001, { device = a:device(), dtype = 'float64' })",
    "lt.randint(-2 ^ 62, 2 ^ 62, { 101 }, { device = a:device() })",
    "lt.randint(0, 255, { 3 }, { device = a:device(), dtype = 'uint8' })",
    "lt.linspace(-1, 0.3, 777, { device = a:device() })",
    "lt.range(2 ^ 53, 0, -2 ^ 44, { device = a:device(), dtype = 'int64' })",
    "lt.eye(70, 90, { device = a:device(), dtype = 'float64' })",
    "lt.full({ 10000 }, 0.1, { device = a:device(), dtype = 'float64' })",
    "a:index_select(2, { 3, -3 })",
    "lt.randint(-5, 5, { 100 }, { device = a:device() })",
  } do
    it("gives what the CPU does for " .. expression, function()
      local evaluate = compile("a, b", "return " .. expression)
      local function on(device)
        local values = lt.range(1, 12, { device = device }):view(2, 2, 3)
        lt.manual_seed(1)
        return evaluate(lt, values[1], values[2])
      end
      local result = on "cuda"
      assert.equal("cuda:0", result:device())
      gpu.assert_same(on "cpu", result)
    end)
  end

  for dtype, tolerance in pairs { float32 = 1e-5, float64 = 1e-13 } do
    it("draws the CPU's normal values, within rounding, as " .. dtype, function()
      local function on(device)
        lt.manual_seed(7)
        return lt.randn(2001, { device = device, dtype = dtype }):cpu()
      end
      assert.is_true(on("cuda"):allclose(on "cpu", { rtol = 0, atol = tolerance }))
    end)
  end

  gpu.it_on_two_devices("computes on the second device too", function()
    local t = lt.range(1, 5, { device = "cuda:1" })
    assert.equal("cuda:1", (t + t):device())
    assert.equal(30, (t + t):sum())
  end)
end)

gpu.describe("an op on the CPU", function()
  local function pinned(values, dtype)
    return lt.tensor(values, { dtype = dtype, pinned = true })
  end

  -- `t` is the download, and `u` is plain memory.
  for _, expression in ipairs {
    "t + 1",
    "u:add_(t)",
    "t:mul_(2)",
    "u:neg { out = t }",
    "lt.tensor(t:sum())",
    "t:var(1)",
    "t:cumsum()",
    "t:softmax()",
    "lt.tensor(u:equal(t:flip(1)))",
    "t:argsort()",
    "t:nonzero()",
    "t:index_select(1, { 2 })",
    "t:scatter_(1, { 1 }, 9)",
    "u:index_add_(1, { 1, 1, 2 }, t)",
    "u:matmul(t)",
    "lt.tensor(t:dot(u))",
    "t:cross(u)",
    "lt.cat { u, t }",
  } do
    it("waits for a pending download in " .. expression, function()
      local evaluate = compile("t, u", "return " .. expression)
      local source = lt.tensor { 3, 2, 1 }
      local t, g = pinned { 0, 0, 0 }, source:cuda()
      t:add_(0) -- so that the short cuts have seen it idle
      gpu.stall()
      t:copy_(g, ASYNC)
      gpu.assert_pending()
      local result = evaluate(lt, t, lt.range(1, 3))
      lt.cuda.synchronize()
      gpu.assert_same(evaluate(lt, source, lt.range(1, 3)), result)
    end)
  end

  it("waits for pending indices", function()
    local indices, g = pinned({ 0, 0 }, "int64"), pinned({ 3, 1 }, "int64"):cuda()
    gpu.stall()
    indices:copy_(g, ASYNC)
    gpu.assert_pending()
    assert.same({ 30, 10 }, lt.range(10, 30, 10):index_select(1, indices):totable())
  end)

  it("does not change the source of a pending upload, in a hot loop either", function()
    local t, uploads = pinned { 0 }, lt.zeros({ 200, 1 }, { device = "cuda" })
    for i = 1, 200 do
      uploads[i]:copy_(t:add_(1), ASYNC)
    end
    gpu.assert_same(lt.range(1, 200), uploads:view(-1))
  end)
end)
