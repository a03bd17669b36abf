local helpers = require "spec.support.helpers"
local lt = require "luatensor"

local can_yield_across_pcall = _VERSION ~= "Lua 5.1" or rawget(_G, "jit")

-- Runs `fn` with room for only so many more bytes.
local function within(nbytes, fn, ...)
  helpers.collect()
  lt.set_memory_limit(lt.memory_stats().allocated + nbytes)
  local has_run, result = pcall(fn, ...)
  lt.set_memory_limit(nil)
  assert(has_run, result)
  return result
end

describe("lt.fuse", function()
  local COUNT = 30000
  local BYTES = 4 * COUNT

  it("takes a callable, and passes arguments and results through", function()
    helpers.raises(function()
      lt.fuse(3)
    end, "fuse: expected a function, got number")
    local callable = setmetatable({}, {
      __call = function(_, ...)
        return select("#", ...), ...
      end,
    })
    assert.same({ 3, nil, 2 }, { lt.fuse(callable)(nil, 2, nil) })
  end)

  it("runs the manual's example with no full-size temporary", function()
    local gravity = lt.tensor { 0, -9.8, 0 }
    local function step(pos, vel, dt)
      vel:add_scaled_(gravity, dt)
      pos:add_scaled_(vel, dt)
      vel:copy_(lt.where(pos:lt(0), vel * -0.8, vel))
      return (vel * vel):sum()
    end
    local pos, vel = lt.randn(COUNT, 3), lt.randn(COUNT, 3)
    local eager_pos, eager_vel, fused = pos:clone(), vel:clone(), lt.fuse(step)
    for _ = 1, 3 do
      local energy = within(1024, fused, pos, vel, 0.1)
      assert.near(step(eager_pos, eager_vel, 0.1), energy, energy * 1e-5)
      assert.is_true(pos:equal(eager_pos) and vel:equal(eager_vel))
    end
    assert.has_error(function()
      within(1024, step, pos, vel, 0.1)
    end)
  end)

  for name, case in pairs {
    ["a chain"] = {
      BYTES,
      function(a)
        return ((a * 2 + 1):exp() - a):to "int32"
      end,
    },
    ["a closing contiguous"] = {
      BYTES,
      function(a)
        return (a:view(100, 100, 3) / 255 - a[{ { 1, 3 } }]):permute(3, 1, 2):contiguous()
      end,
    },
    ["a part of a temporary"] = {
      BYTES / 4,
      function(a)
        return (a:sin() + 1):view(-1, 4):select(2, 2) * 2
      end,
    },
    ["a closing reduction"] = {
      1024,
      function(a)
        return (a:view(-1, 3):exp() * 2):max(1)
      end,
    },
    ["a dead value"] = {
      BYTES,
      function(a)
        local _ = a:to("float64"):exp()
        return a + 1
      end,
    },
  } do
    it("allocates only the result of " .. name, function()
      local a, fused = lt.rand(COUNT), lt.fuse(case[2])
      for _ = 1, 2 do
        assert.is_true(within(case[1], fused, a):equal(case[2](a)))
      end
    end)
  end

  it("splits a long chain, in bounded memory", function()
    local function long(a, b)
      for _ = 1, 3000 do
        a = a * 0.5 + b
      end
      return a
    end
    local a, b = lt.rand(COUNT), lt.rand(COUNT)
    assert.is_true(within(20 * BYTES, lt.fuse(long), a, b):equal(long(a, b)))
  end)

  it("takes more tensors and results than one pass does", function()
    local function many(inputs)
      local total, sums = inputs[1], {}
      for i = 2, #inputs do
        total = total + inputs[i]:add_(i)
        sums[i - 1] = total
      end
      return sums
    end
    local ours, theirs = {}, {}
    for i = 1, 50 do
      ours[i] = lt.rand(70)
      theirs[i] = ours[i]:clone()
    end
    assert.is_true(lt.stack(lt.fuse(many)(ours)):equal(lt.stack(many(theirs))))
    assert.is_true(lt.stack(ours):equal(lt.stack(theirs)))
  end)

  it("splits a value whose parts were stored after it was recorded", function()
    local function total()
      local inputs, parts, sum = {}, {}, 0
      for i = 1, 12 do
        inputs[i] = lt.full({ 5 }, i)
        sum = sum + inputs[i]
      end
      for i = 1, 6 do
        parts[i] = inputs[i] * 2
        sum = sum + parts[i]
      end
      for i, part in ipairs(parts) do
        assert.equal(2 * i, part[1])
      end
      return sum
    end
    assert.same(total():totable(), lt.fuse(total)():totable())
  end)

  it("takes thousands of tensors and results", function()
    local function rows(matrix)
      local scaled, shifted, doubled, first = {}, {}, {}, matrix[1]
      for i = 1, #matrix do
        scaled[i] = first * i
      end
      for i = 1, #matrix do
        shifted[i] = scaled[i] + 1
      end
      for i = 1, #matrix do
        doubled[i] = matrix[i]:add_(scaled[i][1]) * 2
      end
      return shifted, doubled
    end
    local ours = lt.rand(2000, 3)
    local theirs = ours:clone()
    local actual, expected = { lt.fuse(rows)(ours) }, { rows(theirs) }
    for i = 1, 2 do
      assert.is_true(lt.stack(actual[i]):equal(lt.stack(expected[i])))
    end
    assert.is_true(ours:equal(theirs))
  end)

  it("has the collector answer for temporaries that became ordinary tensors", function()
    local a, most = lt.ones(250000), 0
    local before = helpers.usage().allocated
    local fused = lt.fuse(function()
      (a * 2):set(1, 0)
    end)
    for _ = 1, 150 do
      fused()
      most = math.max(most, lt.memory_stats().allocated - before)
    end
    assert.is_true(most < 64e6, most)
  end)

  for name, arguments in pairs {
    get = { 1 },
    set = { 1, 0 },
    data_ptr = {},
    is_ready = {},
    resize_ = { { COUNT + 1 } },
  } do
    it("collects garbage to make room for " .. name, function()
      local a = lt.ones(COUNT)
      local fused = lt.fuse(function()
        for _ = 1, 10 do
          lt[name](a * 2, helpers.unpack(arguments))
        end
        return true
      end)
      assert.is_true(within(4 * BYTES, fused))
    end)
  end

  it("keeps the old value of what is overwritten", function()
    local a, b = lt.tensor { 1, 2 }, lt.tensor { 3, 4 }
    local doubled = lt.fuse(function()
      local held, twice = a:clone(), a * 2
      a:copy_(b)
      b:copy_(held)
      assert.equal(3, a[1])
      return twice
    end)()
    assert.same({ { 3, 4 }, { 1, 2 }, { 2, 4 } }, { a:totable(), b:totable(), doubled:totable() })
  end)

  it("discards a temporary that is neither returned nor kept", function()
    local a, lost, computed, kept, view, made = lt.ones(4), nil, nil, nil, nil, nil
    local before = helpers.usage()
    local returned = lt.fuse(function()
      lost, computed, kept, made = a + 1, a + 2, (a + 3):keep(), lt.zeros(2)
      assert.equal(3, computed[1])
      local result = a + 4
      view = result:narrow(1, 1, 2)
      return { { result } }
    end)()
    for _, t in ipairs { lost, computed } do
      helpers.raises(function()
        t:sum()
      end, "sum: the tensor was a temporary of a fused function; return it, or call keep()")
      assert.same({ false, "tensor(discarded)" }, { t:is_valid(), tostring(t) })
    end
    assert.same({ 16, 20, 10, 0 }, { kept:sum(), returned[1][1]:sum(), view:sum(), made:sum() })
    returned, kept, view, made = nil, nil, nil, nil -- luacheck: ignore 311
    assert.same(before, helpers.usage())
  end)

  it("keeps the effects before an error, which passes unchanged", function()
    local a, problem = lt.zeros(3), {}
    local has_run, raised = pcall(lt.fuse(function()
      a:add_(1)
      error(problem)
    end))
    assert.is_true(not has_run and rawequal(raised, problem))
    helpers.raises(
      lt.fuse(function()
        a:add_(1)
        a:add_(lt.ones(2))
      end),
      "add_: shapes (3) and (2) do not broadcast"
    )
    assert.same({ 2, 2, 2 }, a:totable())
  end)

  it("raises when a result does not fit, but makes its writes and leaks nothing", function()
    local a = lt.ones(COUNT)
    local before = helpers.usage()
    helpers.raises(function()
      within(
        1024,
        lt.fuse(function()
          return -a:add_(1)
        end)
      )
    end, "fuse: out of memory on cpu")
    assert.same(before, helpers.usage())
    assert.equal(2 * COUNT, a:sum())
  end)

  it("fails rather than read foreign memory that it had no room to be done with", function()
    local backing = lt.ones(COUNT)
    local lent = lt.from_blob(backing:data_ptr(), { COUNT }, { dtype = "float32" })
    helpers.raises(
      lt.fuse(function()
        local doubled = lent * 2
        within(1024, lent.free, lent)
        return doubled
      end),
      "fuse: the storage was revoked"
    )
    assert.equal(COUNT, backing:sum())
  end)

  for _, ending in ipairs { "free", "revoke" } do
    it("is done with foreign memory by the time of its " .. ending, function()
      local backing, seen = lt.tensor { 1, 2, 3 }, nil
      local raw = lt.from_blob(backing:data_ptr(), { 3 }, { dtype = "float32" })
      local lent = lt.from_blob(backing:data_ptr(), { 3 }, {
        dtype = "float32",
        deleter = function()
          seen = raw:totable()
          raw:fill_(-1)
        end,
      })
      local result = lt.fuse(function()
        local doubled = lent * 2
        lent:add_(1)
        local owner = ending == "free" and lent or lent:storage()
        owner[ending](owner)
        assert.same({ 2, 3, 4 }, seen)
        return doubled
      end)()
      assert.same({ { 2, 4, 6 }, { -1, -1, -1 } }, { result:totable(), backing:totable() })
    end)
  end

  it("hands out pointers, shares and resizes that are up to date", function()
    local a = lt.zeros(3)
    lt.fuse(function()
      local next_up = a:add_(1) + 1
      assert.equal(2, lt.from_blob(next_up:data_ptr(), { 3 }, { dtype = "float32" })[3])
      assert.equal(3, lt.from_shared((a + 2):share())[1])
      a:add_(1):resize_ { 5000 }
    end)()
    assert.same({ 2, 0 }, { a[3], a[4] })
  end)

  it("shows its writes to a hot loop of get", function()
    local a = lt.zeros(4)
    local alias = lt.from_blob(a:data_ptr(), { 4 }, { dtype = "float32" })
    local function total()
      local sum = 0
      for i = 1, 400 do
        sum = sum + alias:get(i % 4 + 1)
      end
      return sum
    end
    assert.equal(0, total())
    assert.equal(
      400,
      lt.fuse(function()
        a:add_(1)
        return total()
      end)()
    )
  end)

  it("nests as one pass", function()
    local inner = lt.fuse(function(t)
      return t * 2 + 1
    end)
    local outer = lt.fuse(function(t)
      return inner(inner(t))
    end)
    assert.equal(7 * COUNT, within(BYTES, outer, lt.ones(COUNT)):sum())
  end)

  if can_yield_across_pcall then
    it("yields, and leaves other coroutines' work alone", function()
      local a = lt.zeros(3)
      local function start(amount)
        local resume = coroutine.wrap(lt.fuse(function()
          local before = a + 0
          a:add_(amount)
          coroutine.yield()
          return before + a
        end))
        resume()
        return resume
      end
      local first, second = start(1), start(10)
      local outside = a * 2
      a:add_(100)
      assert.same({ 111, 112, 22 }, { first()[1], second()[1], outside[1] })
    end)

    it("finishes the writes of a coroutine that is dropped", function()
      local a = lt.zeros(3)
      local before = helpers.usage()
      coroutine.wrap(lt.fuse(function()
        a:add_(a + 1)
        coroutine.yield()
      end))()
      assert.same(before, helpers.usage())
      assert.equal(3, a:sum())
    end)
  end

  it("serves a finalizer while the state closes, with a call still open", function()
    local output, status = helpers.run_script [[
      local lt, helpers = require "luatensor", { finalizer = function(fn)
        if not newproxy then return setmetatable({}, { __gc = fn }) end
        local proxy = newproxy(true)
        getmetatable(proxy).__gc = fn
        return proxy
      end }
      local a = lt.ones(2)
      last = helpers.finalizer(function() print(lt.fuse(lt.add)(a, a):gt(3):all()) end)
      open = coroutine.create(lt.fuse(function() a:add_(1) coroutine.yield() end))
      coroutine.resume(open)
    ]]
    assert.same({ "true\n", 0 }, { output, status })
  end)

  it("discards a temporary that was updated in place, whatever its size", function()
    for _, count in ipairs { 10, 1000, 70000 } do
      local x, filled, read = lt.ones(count), nil, nil
      lt.fuse(function()
        filled = x:clone():zero_():add_(x)
      end)()
      lt.fuse(function()
        read = x * 2
        read:add_(read[1])
      end)()
      assert.same({ false, false }, { filled:is_valid(), read:is_valid() })
    end
  end)

  if can_yield_across_pcall then
    it("ends a call that a finalizer leaves open while the state closes", function()
      local output, status = helpers.run_script [[
        local function finalizer(fn)
          if not newproxy then return setmetatable({}, { __gc = fn }) end
          local proxy = newproxy(true)
          getmetatable(proxy).__gc = fn
          return proxy
        end
        local lt, resume
        after = finalizer(function() print(resume(), (lt.ones(2) + 1):sum() == 4) end)
        lt = require "luatensor"
        local x = lt.ones(8)
        before = finalizer(function()
          resume = coroutine.wrap(lt.fuse(function()
            x:add_(x * 2)
            coroutine.yield()
            return "ended"
          end))
          resume()
        end)
      ]]
      assert.same({ "ended\ttrue\n", 0 }, { output, status })
    end)
  end

  it("gives the same whether its first updates run at once or wait", function()
    local function update(a, b)
      local before = a:add_(b):mul(2)
      for _ = 1, 4 do
        a:mul_(0.5):add_(b)
        b:sub(a, { out = b })
      end
      return before
    end
    for _, count in ipairs { 10, 9000, 40000, 70000 } do
      for _, fn in ipairs {
        update,
        function(a, b)
          return update(a:sub_(b):abs_(), b:add_(1))
        end,
      } do
        local a, b = lt.rand(count), lt.rand(count)
        local eager_a, eager_b = a:clone(), b:clone()
        assert.is_true(lt.fuse(fn)(a, b):equal(fn(eager_a, eager_b)))
        assert.is_true(a:equal(eager_a) and b:equal(eager_b))
      end
    end
  end)

  it("passes values from step to step over the short rows of an interleaved buffer", function()
    local function update(vertices)
      local position, velocity = vertices:narrow(2, 1, 3), vertices:narrow(2, 4, 3)
      position:add_(velocity * 0.5)
      return vertices
    end
    local vertices = lt.rand(5000, 8)
    assert.equal(update(vertices:clone()):tobytes(), lt.fuse(update)(vertices):tobytes())
  end)
end)
