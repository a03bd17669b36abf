local compute = require "spec.support.compute"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"

local load = rawget(_G, "loadstring") or load
local prints = compute.prints

describe("the number of threads", function()
  local usual, t = lt.info().threads, nil

  setup(function()
    lt.manual_seed(14)
    t = lt.randn(603, 444)
  end)

  teardown(function()
    lt.set_num_threads(usual)
    t:free()
  end)

  for _, expression in ipairs {
    "t:sum { keepdim = true }",
    "t:sum(1)",
    "t:sum(2)",
    "t:view(-1, 3):sum(1)",
    "t:view(9, -1, 4):mean { 1, 3 }",
    "t:slice(2, 1, -1, 2):norm { keepdim = true }",
    "t:to('float64'):var { keepdim = true }",
    "t:to('float64'):std(1)",
    "lt.tensor(t:view(-1):dot(t:view(-1):flip(1)))",
    "t:argmax(1)",
    "t:cumsum()",
    "t:softmax()",
    "t:view(-1):softmax()",
    "t:t():tanh()",
    "t:view(-1, 4):matmul(t[{ { 1, 4 }, { 1, 4 } }])",
    "t:view(-1, 6, 6):matmul(t:view(-1, 6, 6))",
    "t:narrow(1, 1, 150):matmul(t:t())",
    "t:matmul(t[1])",
    "t[1]:matmul(t:t())",
    "t:narrow(1, 1, 100):round():argsort()",
    "t:topk(5, 1)",
    "t:index_select(2, lt.randint(1, 444, { 300 }))",
    "lt.zeros(5, 444):index_add_(1, lt.randint(1, 5, { 603 }), t)",
    "lt.rand(50001)",
    "lt.randn(50001, { dtype = 'float64' })",
    "lt.randint(0, 2 ^ 40, { 50001 })",
  } do
    it("does not change the bits of " .. expression, function()
      local evaluate = assert(load("local lt, t = ...; return (" .. expression .. ")"))
      local function on(threads)
        lt.set_num_threads(threads)
        lt.manual_seed(15)
        return evaluate(lt, t)
      end
      lt.scope(function()
        local expected = on(1)
        for _, threads in ipairs { 2, 3, 7 } do
          compute.assert_same_bits(expected, on(threads), threads .. " threads")
        end
      end)
    end)
  end

  it("does not change the bits of a large product without a BLAS", function()
    local script = [[
      local a, results = lt.randn(200, 150), {}
      for threads = 1, 3 do
        lt.set_num_threads(threads)
        results[threads] = a:matmul(a:t()):tobytes()
      end
      print(results[1] == results[2], results[1] == results[3], threads() > 1)
    ]]
    prints("true\ttrue\ttrue\n", script, "LUATENSOR_BLAS=")
  end)

  compute.refuses {
    { "set_num_threads", "lt.set_num_threads(0)", "from 1", "0" },
    { "set_num_threads", "lt.set_num_threads(2 ^ 32 + 1)", "4294967297" },
    { "set_num_threads", "lt.set_num_threads(1.5)", "1.5" },
  }
end)

describe("the pool", function()
  it("starts with the first large op, and grows only as far as it is asked", function()
    local script = [[
      lt.set_num_threads(3)
      local small = lt.rand(10, 10)
      small:exp():matmul(small):softmax():sort():sum()
      io.write(threads())
      for _, count in ipairs { 1, 3, 2, 4 } do
        lt.set_num_threads(count)
        lt.rand(2 ^ 18):exp_()
        io.write(" ", lt.info().threads, ":", threads())
      end
    ]]
    prints("1 1:1 3:3 2:3 4:4", script)
  end)

  it("has a thread for each processor that the process may use", function()
    if helpers.is_windows then
      return pending "Windows has no taskset: see windows_spec.lua"
    end
    local script = 'lt.rand(2 ^ 18):exp_() io.write(lt.info().threads, " ", threads())'
    local allowed = helpers.shell "taskset -cp $$"
    prints("1 1", script, "taskset -c " .. allowed:match ": (%d+)")
    local processors = helpers.shell "env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc"
    prints("true\n", ("print(lt.info().threads == math.min(%d, 256))"):format(tonumber(processors)))
  end)

  -- A worker that kept spinning would never be seen asleep, and the script would be ended.
  it("sleeps when idle, and wakes again", function()
    if helpers.is_windows then
      return pending "Windows has no /proc: see windows_spec.lua"
    end
    local script = [[
      lt.set_num_threads(3)
      local t, pid = lt.zeros(2 ^ 18), read("stat"):match "%d+"
      local function sleepers()
        local pipe = io.popen("cat /proc/" .. pid .. "/task/*/stat")
        local count = 0
        for id, state in pipe:read("*a"):gmatch "(%d+) %b() (%a)" do
          if id ~= pid and state == "S" then count = count + 1 end
        end
        pipe:close()
        return count
      end
      for _ = 1, 2 do
        t:add_(1)
        repeat until sleepers() == 2 + process.emulators_threads
      end
      print(t:sum() == 2 ^ 19)
    ]]
    prints("true\n", script)
  end)

  local WORK = [[
    local function work()
      lt.manual_seed(16)
      local t = lt.randn(300, 300)
      return t:exp():sum(1):tobytes() .. t:softmax():var(2):tobytes() .. t:topk(3):tobytes()
    end
  ]]

  it("gives the same bits in a forked child and grandchild", function()
    if helpers.no_threads_after_fork then
      return pending(helpers.no_threads_after_fork)
    end
    local script = [[
      lt.set_num_threads(3)
      local expected = work()
      local function agrees() return work() == expected and threads() == 3 end
      print(native.fork(function() return agrees() and native.fork(agrees) end), agrees())
    ]]
    prints("true\ttrue\n", WORK .. script)
  end)

  it("gives the same bits to several Lua states at once", function()
    local expected, states = native.run(WORK .. "return work()"), {}
    local script = WORK .. "for _ = 1, 5 do if work() ~= ... then return false end end return true"
    for i = 1, 4 do
      states[i] = native.state():start(script, expected)
    end
    for _, state in ipairs(states) do
      assert.is_true(state:join())
      state:close()
    end
  end)

  it("lets a revoke wait for the op that another state is running", function()
    local t = lt.zeros(2 ^ 18)
    local script = [[
      local t = lt.from_shared(...)
      return select(2, pcall(function() while true do t:add_(1):softmax():sum() end end))
    ]]
    local state = native.state():start(script, t:share())
    repeat
    until t[1] > 1
    assert.is_true(t:storage():revoke())
    assert.matches("revoked", state:join())
    state:close()
  end)

  -- The sanitizer makes every frame larger.
  if not os.getenv "LT_SANITIZED" then
    it("works within small stacks", function()
      if helpers.is_windows then
        return pending "Windows has no ulimit"
      end
      local script = [[
        lt.set_num_threads(2)
        local keys = lt.cat { 2 ^ lt.range(-1000, 1000, { dtype = "float64" }), lt.rand(20000) }
        local total = lt.fuse(function(a) return (a * a + a):sum() end)(lt.ones(100003))
        print(work() ~= "", keys:sort()[-1] == 2 ^ 1000, total == 200006)
      ]]
      prints("true\ttrue\ttrue\n", WORK .. script, [[sh -c 'ulimit -s 192; exec "$@"' sh]])
    end)
  end
end)
