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

  it("moves values between devices", function()
    local t = lt.range(1, 3)
    local result = lt.fuse(function()
      return ((t:add_(1) * 2):cuda() + 1):cpu() + t
    end)()
    assert.same({ 7, 10, 13 }, result:totable())
  end)
end)
