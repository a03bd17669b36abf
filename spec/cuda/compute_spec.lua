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
        run(lt, t, g, flags, indices)
      end, helpers.unpack(texts))
      assert.same(before, { helpers.usage(), helpers.usage "cuda" })
      assert.same({ { 1, 2, 3 }, { 1, 2, 3 } }, { t:totable(), g:totable() })
    end)
  end

  for call, statement in pairs {
    add = "local _ = g + 1",
    mul_ = "g:mul_(g)",
    exp = "g:narrow(1, 1, 0):exp()",
    sum = "g:sum()",
    argmax = "g:argmax(1)",
    cumsum = "g:cumsum()",
    softmax = "g:softmax()",
    equal = "g:equal(g)",
    allclose = "g:allclose(g)",
    sort = "g:sort()",
    gather = "g:gather(1, indices)",
    scatter_ = "g:scatter_(1, indices, 0)",
    masked_select = "g:masked_select(flags)",
    nonzero = "g:nonzero()",
    matmul = "g:matmul(g)",
    dot = "g:dot(g)",
    cross = "g:cross(g)",
  } do
    refuses(call, statement, "only on the cpu", "cuda:0")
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
    "lt.randn(5, 7, { device = a:device(), dtype = 'float16' })",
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
