local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local program = require "spec.support.random_program"

-- Each program is several kernels to compile. PROGRAMS=1000 makes a longer search.
local COUNT = tonumber(os.getenv "PROGRAMS" or 25)
local ON_GPU = { device = "cuda" }

gpu.describe("a fused function on a GPU", function()
  local function bouncing(device)
    local gravity = lt.tensor({ 0, -9.8, 0 }, { device = device })
    lt.manual_seed(1)
    local pos, vel = (lt.rand(700, 3) - 0.5):to(device), (lt.rand(700, 3) - 0.5):to(device)
    local function update(dt)
      vel:add_scaled_(gravity, dt)
      pos:add_scaled_(vel, dt)
      vel:copy_(lt.where(pos:lt(0), vel * -0.8, vel))
    end
    return update, pos, vel
  end

  local function assert_bounced(pos, vel, ...)
    local update, expected_pos, expected_vel = bouncing "cpu"
    for _, dt in ipairs { ... } do
      update(dt)
    end
    gpu.assert_same(expected_pos, pos)
    gpu.assert_same(expected_vel, vel)
  end

  it("gives what the CPU does eagerly, for random programs", function()
    local settings = {
      dtypes = { "float32", "float32", "int32", "float16" },
      shapes = { { 33, 33 }, { 70, 3 } },
      steps = 14,
      longest_chain = 35,
      is_exact = true,
    }
    for seed = 1, COUNT do
      local expected = program.run(seed, settings, "cpu", program.as_it_is)
      local actual = program.run(seed, settings, "cuda", lt.fuse)
      assert.is_nil(program.compare(expected, actual), "seed " .. seed)
    end
  end)

  gpu.it_on_double("makes one launch of the example's updates, whatever its numbers", function()
    local update, pos, vel = bouncing "cuda"
    local fused = lt.fuse(update)
    fused(0.1)
    for _, dt in ipairs { 0.25, -0.8, 0 } do
      local names = { "cuLaunchKernel", "cuModuleLoadData", "cuMemAlloc", "cuMemcpyDtoDAsync" }
      assert.equal(
        1,
        gpu.calls(names, function()
          fused(dt)
        end)
      )
    end
    assert_bounced(pos, vel, 0.1, 0.25, -0.8, 0)
  end)

  gpu.it_on_double("adds one launch for the example's sum, and no full-size temporary", function()
    local update, pos, vel = bouncing "cuda"
    local energy
    local step = lt.fuse(function(dt)
      update(dt)
      energy = (vel * vel):sum()
    end)
    helpers.collect()
    lt.set_memory_limit(lt.memory_stats("cuda").allocated + 64, "cuda")
    assert.equal(
      2,
      gpu.calls({ "cuLaunchKernel" }, function()
        step(0.1)
      end)
    )
    assert_bounced(pos, vel, 0.1)
    assert.near(vel:cpu():pow(2):sum(), energy, energy * 1e-5)
  end)

  it("runs on the stream that was current, and before a wait for it", function()
    local update, pos, vel = bouncing "cuda"
    local stream = lt.cuda.stream()
    lt.cuda.with_stream(stream, lt.fuse(update), 0.1)
    lt.fuse(function()
      lt.cuda.with_stream(stream, update, 0.2)
      stream:synchronize()
      assert.is_true(pos:is_ready())
      update(0.3)
    end)()
    assert_bounced(pos, vel, 0.1, 0.2, 0.3)
  end)

  it("is captured in a graph", function()
    local update, pos, vel = bouncing "cuda"
    local graph, copy = lt.cuda.graph(lt.fuse(function()
      update(0.1)
      return pos:clone()
    end))
    graph:replay()
    graph:replay()
    assert_bounced(copy, vel, 0.1, 0.1)
  end)

  it("captures and replays a graph of its own", function()
    local t = lt.zeros(4, ON_GPU)
    local result = lt.fuse(function()
      local before = t:add_(1) + 1
      local graph = lt.cuda.graph(t.add_, t, before)
      t:add_(1)
      graph:replay()
      return t + 1
    end)()
    assert.same({ 5, 5, 5, 5 }, result:totable())
  end)

  it("lets a graph use the memory of its freed results again", function()
    local start = lt.zeros(1000, ON_GPU)
    local step = lt.fuse(function(t)
      return t + 1
    end)
    local before = helpers.usage "cuda"
    local graph, result = lt.cuda.graph(function()
      local t = start:clone()
      for _ = 1, 20 do
        local old = t
        t = step(old)
        old:free()
      end
      return t
    end)
    assert.equal(before.allocated + 2 * start:nbytes(), helpers.usage("cuda").allocated)
    graph:replay()
    assert.equal(20 * 1000, result:sum())
    graph:free()
    result:free()
    assert.same(before, helpers.usage "cuda")
  end)

  if _VERSION ~= "Lua 5.1" or rawget(_G, "jit") then
    it("gives a graph the work that it did before yielding in the capture", function()
      local t = lt.zeros(2, ON_GPU)
      local resume = coroutine.wrap(lt.fuse(function()
        t:add_(1)
        coroutine.yield()
      end))
      local graph = lt.cuda.graph(resume)
      resume()
      graph:replay()
      graph:replay()
      assert.same({ 2, 2 }, t:totable())
    end)
  end

  it("refuses what a graph has yet to write at once, and keeps the writes before", function()
    local t = lt.zeros(2, ON_GPU)
    local _, unwritten = lt.cuda.graph(t.add, t, 1)
    helpers.raises(
      lt.fuse(function()
        t:add_(1):add_(unwritten)
      end),
      "add_: the tensor is written by a graph that has not been replayed yet"
    )
    assert.same({ 1, 1 }, t:totable())
  end)

  describe("collects garbage to make room for waiting work", function()
    -- Reversing `t` takes a buffer, for which there is room only once the garbage has gone.
    local function reverse_among_garbage(t)
      t:copy_(t:flip(1))
      lt.empty(1000, ON_GPU)
      lt.set_memory_limit(lt.memory_stats("cuda").allocated, "cuda")
    end

    before_each(function()
      collectgarbage "stop"
    end)

    after_each(function()
      collectgarbage "restart"
    end)

    it("as with_stream ends", function()
      local t, stream = lt.tensor({ 1, 2, 3 }, ON_GPU), lt.cuda.stream()
      lt.fuse(lt.cuda.with_stream)(stream, reverse_among_garbage, t)
      assert.same({ 3, 2, 1 }, t:totable())
    end)

    it("before a replay", function()
      local t = lt.tensor({ 1, 2, 3 }, ON_GPU)
      local graph, copy = lt.cuda.graph(t.clone, t)
      lt.fuse(function()
        reverse_among_garbage(t)
        graph:replay()
      end)()
      assert.same({ 3, 2, 1 }, copy:totable())
    end)
  end)

  it("moves values between devices", function()
    local t = lt.range(1, 3)
    local result = lt.fuse(function()
      return ((t:add_(1) * 2):cuda() + 1):cpu() + t
    end)()
    assert.same({ 7, 10, 13 }, result:totable())
  end)
end)
