local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local nginx = require "spec.support.nginx"

if not os.getenv "CI" and select(2, helpers.shell "command -v apt-get") ~= 0 then
  return pending "the nginx example needs Debian's or Ubuntu's packages"
end

-- Waking and spinning cost a pool thread about 0.2 ms a request, so twice that is work.
local WORK_NANOSECONDS = 4e5
local WORKERS = 3

-- The processor time of all threads but the first. In nginx only the pool starts any.
local function pool_nanoseconds(process)
  local total = 0
  for thread in helpers.shell(("ls /proc/%s/task"):format(process)):gmatch "%d+" do
    if thread ~= process then
      local times = helpers.read_file(("/proc/%s/task/%s/schedstat"):format(process, thread))
      total = total + tonumber(times:match "%d+")
    end
  end
  return total
end

describe("the nginx example", function()
  local points, server, master

  local function nearest_by_loop(x, y, z)
    local values, count = points:data_ptr "cdata", points:size(2)
    local best, least = nil, math.huge
    for i = 0, count - 1 do
      local square = (values[i] - x) ^ 2
        + (values[count + i] - y) ^ 2
        + (values[2 * count + i] - z) ^ 2
      if square < least then
        best, least = i + 1, square
      end
    end
    return best, math.sqrt(least)
  end

  -- Checks the answer to a new query, and gives the process that made it.
  local function ask()
    local x, y, z = unpack(lt.rand(3):totable())
    local body, status = server:get(("/nearest?x=%.9g&y=%.9g&z=%.9g"):format(x, y, z))
    assert.equal(200, status, body)
    local index, distance, worker =
      body:match '^{"index": (%d+), "distance": (%S+), "worker": (%d+)}\n$'
    local expected_index, expected_distance = nearest_by_loop(x, y, z)
    assert.equal(expected_index, tonumber(index), body)
    assert.near(expected_distance, tonumber(distance), 1e-6)
    return worker
  end

  -- Asks until each worker not among the `old` has answered with its pool's help, and gives them.
  local function await_pools(old)
    local spent, helped, count = {}, {}, 0
    return nginx.await("a pool thread to work in every worker", function()
      local worker = ask()
      if not (old[worker] or helped[worker]) then
        local before = spent[worker]
        spent[worker] = pool_nanoseconds(worker)
        if before and spent[worker] - before > WORK_NANOSECONDS then
          assert.matches(
            "\nPPid:%s+" .. master .. "\n",
            helpers.read_file(("/proc/%s/status"):format(worker))
          )
          helped[worker], count = true, count + 1
        end
      end
      return count == WORKERS and helped
    end)
  end

  before_each(function()
    lt.manual_seed(7)
    points = lt.rand(3, 1000000)
    server = nginx.start()
    master = server:master()
  end)

  after_each(function()
    assert.equal("", server:stop())
  end)

  it("answers from forked workers with pools of their own, after a reload too", function()
    nginx.await("the pool to run in the master", function()
      return pool_nanoseconds(master) > 0
    end)
    local workers = await_pools {}
    helpers.shell("kill -HUP " .. master) -- the master opens a new Lua state and closes the old
    await_pools(workers)
  end)

  it("refuses a bad query, and goes on", function()
    for _, z in ipairs { "", "&z", "&z=far", "&z=nan", "&z=1e30", "&z=1&z=2" } do
      assert.same(
        { '{"error": "z must be a number from -1e6 to 1e6"}\n', 400 },
        { server:get("/nearest?x=0&y=0" .. z) }
      )
    end
    ask()
  end)
end)
