---What the library costs a host that does little with it. Each figure comes from a fresh process.
local measure = require "bench.support.measure"
local runner = require "bench.support.runner"

local PRELUDE = [[
  local now = require("bench.support.measure").now
  local function status(field)
    return tonumber(io.open("/proc/self/status"):read("*a"):match(field .. ":%s*(%d+)"))
  end
]]

---@param command string
---@return number
local function number_from(command)
  return (assert(tonumber(runner.output_of(command)[1]), "no figure from " .. command))
end

---@param source string Without single quotes.
---@return number
local function in_luajit(source)
  return number_from(("scripts/run-lua luajit -e '%s%s'"):format(PRELUDE, source))
end

local function require_milliseconds()
  local best = math.huge
  for _ = 1, 5 do
    best =
      math.min(best, in_luajit [[local t = now() require "luatensor" print((now() - t) * 1e3)]])
  end
  return best
end

local function threads_and_libraries()
  return in_luajit [[
    require "luatensor"
    local maps = io.open("/proc/self/maps"):read("*a")
    print(status "Threads" - 1 + ((maps:find "libcuda" or maps:find "blas") and 1 or 0))]]
end

local function stripped_megabytes()
  local path = os.tmpname()
  local module = (os.getenv "BUILD" or "build") .. "/luajit/luatensor/core.so"
  local bytes = number_from(("strip -o %s %s && wc -c <%s"):format(path, module, path))
  os.remove(path)
  return bytes / 2 ^ 20
end

local function build_seconds()
  local folder = runner.output_of("mktemp -d")[1]
  local start = measure.now()
  local command = "MAKEFLAGS= make -s -j1 LUA=luajit BUILD=%s >&2 && echo 0; rm -rf %s"
  number_from(command:format(folder, folder))
  return measure.now() - start
end

local function peak_megabytes()
  return in_luajit [[
    local lt = require "luatensor"
    for _ = 1, 2000 do local temporary = lt.ones(1000000) end
    print(status "VmHWM" / 1024)]]
end

local function idle_milliseconds()
  return in_luajit [[
    require("luatensor").ones(10000000)
    os.execute "sleep 0.05"
    local before = os.clock()
    os.execute "sleep 1"
    print((os.clock() - before) * 1e3)]]
end

local FIGURES = {
  { "require, ms", require_milliseconds, 2 },
  { "threads, CUDA and BLAS after require", threads_and_libraries, 1 },
  { "stripped module, MB", stripped_megabytes, 3 },
  { "clean build on one core, s", build_seconds, 90 },
  { "peak process size, 4 MB temporaries, MB", peak_megabytes, 64 },
  { "CPU time in an idle second, ms", idle_milliseconds, 1 },
}

return function()
  for _, figure in ipairs(FIGURES) do
    local value, bound = figure[2](), figure[3]
    print(
      ("%-44s %8.2f  under %g: %s"):format(
        figure[1],
        value,
        bound,
        value < bound and "met" or "MISSED"
      )
    )
  end
end
