-- The stand-in runs the latest work first where it may, so a missing wait shows as wrong values.
local foreign = require "foreign_cuda"
local gpu = require "spec.support.cuda_helpers"
local lt = require "luatensor"
local native = require "native"
local streams = require "spec.support.streams"

local cuda, double = lt.cuda, foreign.double
local ASYNC, assert_all, filled = streams.ASYNC, streams.assert_all, streams.filled
local later, pinned, render = streams.later, streams.pinned, streams.render
local assert_each, read_on_streams = streams.assert_each, streams.read_on_streams

gpu.describe("between streams", function()
  it("a read follows a write, and a write follows a write", function()
    local a, b, g = cuda.stream(), cuda.stream(), filled(1)
    later(a, g.add_, g, 1)
    assert_all(2, cuda.with_stream(b, g.clone, g))
    later(a, g.fill_, g, 3)
    cuda.with_stream(b, g.fill_, g, 4):storage():data_ptr()
    b:synchronize()
    a:synchronize()
    assert_all(4, g)
  end)

  it("a write follows every reader", function()
    local g = filled(1)
    local copies = read_on_streams(g, 12)
    assert_all(2, cuda.with_stream(cuda.stream(), g.fill_, g, 2))
    assert_each(1, copies)
  end)

  it("the CPU's write to pinned memory follows every reader", function()
    local host = pinned(1)
    local copies = read_on_streams(host, 4)
    host:fill_(2)
    assert_each(1, copies)
  end)

  it("a block is reused, or given back, only after every reader", function()
    for _, make in ipairs { filled, pinned } do
      for _, empties in ipairs { false, true } do
        local all = {}
        for i = 1, 12 do -- more than the pool would pass over
          all[i] = { tensor = make(i) }
          all[i].copies = read_on_streams(all[i].tensor, 1 + i % 3)
        end
        for _, entry in ipairs(all) do
          entry.tensor:free()
        end
        if empties then
          lt.empty_cache()
        end
        for _, entry in ipairs(all) do
          entry.successor = cuda.with_stream(cuda.stream(), make, -1)
          assert_all(-1, entry.successor)
        end
        for i, entry in ipairs(all) do
          assert_each(i, entry.copies)
        end
      end
    end
  end)

  it("a deleter and a resize wait for every reader", function()
    local lent = streams.wrap(foreign.alloc(16), { deleter = foreign.deleter }):fill_(1)
    local g = filled(2)
    local of_lent, of_resized = read_on_streams(lent, 3), read_on_streams(g, 3)
    lent:free()
    g:resize_(1000)
    lt.empty_cache()
    assert_each(1, of_lent)
    assert_each(2, of_resized)
  end)

  it("old work is still waited for after hundreds of later waits", function()
    local s, all = cuda.stream(), {}
    for i = 1, 300 do
      all[i] = cuda.with_stream(s, filled, i)
      all[i]:is_ready()
    end
    for _, i in ipairs { 1, 40, 300 } do
      assert_all(i, all[i])
    end
  end)

  gpu.it_on_two_devices("a copy between devices is ordered at both ends", function()
    local near, far = cuda.stream(), cuda.stream { device = 1 }
    local g = later(near, filled, 1)
    local copy = cuda.with_stream(far, g.to, g, "cuda:1")
    local turned = cuda.with_stream(far, g.to, g:flip(1), { device = "cuda:1", dtype = "int32" })
    assert_all(2, g:fill_(2))
    assert_each(1, { copy, turned })
  end)

  gpu.it_on_double("readers do not wait for one another, nor strangers at all", function()
    local a, b, g = cuda.stream(), cuda.stream(), filled(1)
    cuda.synchronize()
    local first, stranger = cuda.with_stream(a, g.clone, g), cuda.with_stream(a, filled, 2)
    assert_all(1, cuda.with_stream(b, g.clone, g))
    assert.equal(2, double.queued())
    assert_all(3, first + stranger)
  end)

  gpu.it_on_double("ordering never makes the host wait", function()
    local g, waits = filled(1), { "cuEventSynchronize", "cuStreamSynchronize", "cuCtxSynchronize" }
    local count = gpu.calls(waits, function()
      read_on_streams(g, 3)
      g:record_stream(cuda.stream()):data_ptr()
      read_on_streams(g:add_(1), 3)
      g:free()
    end)
    assert.equal(0, count)
  end)

  gpu.it_on_double("a warm op is one launch, with an operand of another stream too", function()
    local s, weights, exposed = cuda.stream(), filled(1), filled(1)
    cuda.with_stream(s, function()
      local function step()
        (exposed + weights):free()
      end
      exposed:data_ptr()
      step()
      local before = double.calls()
      assert.equal(1, gpu.calls({ "cuLaunchKernel" }, step))
      assert.equal(3, double.calls() - before)
    end)
  end)
end)

gpu.describe("several Lua states", function()
  it("order their streams' work on a tensor that they share", function()
    local total, states = filled(0), {}
    for i = 1, 4 do
      states[i] = native.state():start(
        [[
        local total, cuda = lt.from_shared((...)), lt.cuda
        local own = lt.zeros({ 4 }, { device = "cuda" })
        for round = 1, 40 do
          local graph = cuda.graph(function() total:add_(1) own:add_(1) end)
          cuda.with_stream(cuda.stream(), function()
            total:add_(1):clone():free()
            graph:replay()
            assert(own:cpu { non_blocking = true }[4] == round and total[1] >= 2 * round)
          end)
          local succeeded, message = pcall(cuda.synchronize)
          assert(succeeded or message:find "another Lua state is capturing", message)
          if round % 8 == 0 then lt.empty_cache() end
        end]],
        total:share()
      )
    end
    for _, state in ipairs(states) do
      state:join()
      state:close()
    end
    assert_all(320, total)
  end)

  it("leave their pending work to be followed when they close", function()
    local token = native.run [[
      return lt.cuda.with_stream(lt.cuda.stream(), lt.full, { 4 }, 7, { device = "cuda" }):share()]]
    assert_all(7, lt.from_shared(token))
  end)
end)

-- Runs each step on tensors that are spread over the devices, and on a model of them on the CPU.
local function run_program(seed)
  local random, last = gpu.generator(seed), foreign.device_count() - 1
  local PLACES = { "cuda:0", "cuda:0", "cuda:0", "cuda:" .. last, "cuda:" .. last, "pinned", "cpu" }
  local actual, model, graphs, queues = {}, {}, {}, {}

  local function renew_stream(i)
    queues[i] = cuda.stream { device = i % 2 * last }
  end

  local function renew(i, value)
    local place = PLACES[i]
    local options = place == "pinned" and { pinned = true } or { device = place }
    actual[i], model[i] = lt.full({ 8 }, value, options), lt.full({ 8 }, value)
  end

  local function neighbour(a)
    return a <= 3 and random(3) or a <= 5 and 3 + random(2) or 5 + random(2)
  end

  local function on_both(fn, a, b, ...)
    fn(actual[a], actual[b], ...)
    fn(model[a], model[b], ...)
  end

  local function copy(to, from, first, second)
    to:narrow(1, first, 4):copy_(from:narrow(1, second, 4), ASYNC)
  end

  -- Values stay small and whole, so they are exact.
  local function mix(to, from)
    local sum = to + from
    to:copy_(sum:add_(1):mod_(1000), ASYNC)
    sum:free()
  end

  local function replay(entry)
    entry.graph:replay()
    mix(entry.to, entry.from)
  end

  -- stylua: ignore
  local actions = {
    function(a) on_both(copy, a, random(#PLACES), random(5), random(5)) end,
    function(a) on_both(copy, random(#PLACES), a, random(5), random(5)) end,
    function(a) on_both(mix, a, neighbour(a)) end,
    function(a) on_both(mix, neighbour(a), a) end,
    function(a) actual[a]:free() renew(a, random(999)) end,
    function(a) -- a result outlives its source
      local clone = actual[a]:clone()
      actual[a]:free()
      actual[a], model[a] = clone, model[a]:clone()
    end,
    function() if #graphs > 0 then replay(graphs[random(#graphs)]) end end,
    function(a, context) gpu.assert_same(model[a], actual[a], context) end,
  }
  -- stylua: ignore
  local rare_actions = {
    function()
      local a = random(5)
      local b, i = neighbour(a), math.min(random(3), #graphs + 1)
      if graphs[i] then graphs[i].graph:free() end
      graphs[i] = { graph = cuda.graph(mix, actual[a], actual[b]), to = model[a], from = model[b] }
    end,
    function() -- the host writes on the current stream
      local a, value = random(3), random(999)
      local pointer = actual[a]:data_ptr()
      actual[a]:is_ready() -- so that no fence so far covers what follows
      render(pointer, value, cuda.current_stream():handle())
      model[a]:narrow(1, 1, 4):fill_(value)
    end,
    function(a) actual[a]:is_ready() end,
    function() lt.empty_cache() end,
  }

  for i = 1, #PLACES do
    renew(i, i)
  end
  for i = 1, 6 do
    renew_stream(i)
  end
  for step = 1, 500 do
    local choices, near, far = random(5) == 1 and rare_actions or actions, random(4), random(4)
    local first = queues[2 * near] or cuda.current_stream()
    local second = queues[2 * far - 1] or cuda.current_stream(last)
    local action, context = choices[random(#choices)], ("seed %d, step %d"):format(seed, step)
    cuda.with_stream(first, cuda.with_stream, second, action, random(#PLACES), context)
    if random(20) == 1 then
      local i = random(6)
      queues[i]:free()
      renew_stream(i)
    end
  end
  for i = 1, #PLACES do
    gpu.assert_same(model[i], actual[i], "seed " .. seed)
  end
end

gpu.describe("a random program over streams and devices", function()
  it("gives what it gives on the CPU, and leaks nothing", function()
    local before = streams.usage()
    for seed = 1, tonumber(os.getenv "LT_ORDERING_SEEDS") or 25 do
      run_program(7919 * seed)
    end
    assert.same(before, streams.usage())
  end)
end)
