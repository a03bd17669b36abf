-- What many specs need.
local assert = require "luassert"
local lt = require "luatensor"

local helpers = {}

helpers.unpack = table.unpack or unpack
helpers.ffi = rawget(_G, "jit") and require "ffi" or nil
helpers.is_windows = require("spec.support.process").is_windows

-- Why a forked child cannot start threads here, if it cannot.
helpers.no_threads_after_fork = ({
  windows = "Windows has no fork",
  arm64 = "QEMU 7.2 aborts when the child of a process with threads starts one",
})[os.getenv "LT_PLATFORM"]

-- stylua: ignore
helpers.dtypes = {
  "bool", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64",
  "float16", "bfloat16", "float32", "float64",
}

-- Hot counters are shared by address, and only switching the compiler on resets them.
function helpers.forget_traces()
  if helpers.ffi and jit.status() then
    jit.flush()
    jit.off()
    jit.on()
  end
end

-- Finalized objects can hold others, so one cycle is not enough.
function helpers.collect()
  helpers.forget_traces() -- they keep closures alive
  for _ = 1, 3 do
    collectgarbage()
  end
end

-- Compiled, it would leave an earlier call's locals alive in the stack slots that it skips.
if helpers.ffi then
  jit.off(helpers.collect)
end

-- Asserts that `fn` raises a message holding each of the plain texts, and gives the message.
function helpers.raises(fn, ...)
  local succeeded, message = pcall(fn)
  assert.is_false(succeeded, "expected an error")
  for _, text in ipairs { ... } do
    assert.matches(text, message, 1, true)
  end
  return message
end

-- What is in use on a device once the garbage has gone. Compare two of these to find a leak.
function helpers.usage(device)
  helpers.collect()
  local stats = lt.memory_stats(device)
  return { allocated = stats.allocated, storages = stats.storages }
end

-- An object that calls `fn` when it is finalized.
function helpers.finalizer(fn)
  local newproxy = rawget(_G, "newproxy")
  if not newproxy then
    return setmetatable({}, { __gc = fn })
  end
  local proxy = newproxy(true)
  getmetatable(proxy).__gc = fn
  return proxy
end

function helpers.read_file(path)
  local file = assert(io.open(path, "rb"))
  local contents = file:read "*a"
  file:close()
  return contents
end

function helpers.write_file(path, contents)
  local file = assert(io.open(path, "wb"))
  file:write(contents)
  file:close()
  return path
end

-- Runs a shell command. Gives its output, stderr included, and its exit status.
function helpers.shell(command)
  local pipe = assert(io.popen("(" .. command .. ') 2>&1; echo "status $?"'))
  local output, status = pipe:read("*a"):match("^(.*)status (%d+)\n$")
  pipe:close()
  return output, tonumber(status)
end

-- A path that no file has, on Windows.
function helpers.windows_tmpname()
  return ((os.getenv "TEMP" .. os.tmpname() .. "tmp"):gsub("\\", "/"))
end

-- Without a shell, a prefix can set and unset variables. Every script has a time limit.
local function run_script_on_windows(source, prefix)
  local windows, changes = require "process_windows", {}
  local rest = prefix:gsub("^timeout 120", ""):gsub("^ ?env ", "")
  rest = rest:gsub("%-u (%S+)", function(name)
    changes[name] = false
    return ""
  end)
  rest = rest:gsub("(%S+)=(%S*)", function(name, value)
    changes[name] = value
    return ""
  end)
  assert(not rest:find "%S", "this prefix needs a shell: " .. prefix)
  for name, value in pairs(changes) do
    changes[name] = os.getenv(name) or false
    windows.setenv(name, value)
  end
  local path = helpers.windows_tmpname()
  helpers.write_file(path, source)
  local status = windows.run(path, path .. ".out")
  for name, value in pairs(changes) do
    windows.setenv(name, value)
  end
  local output = helpers.read_file(path .. ".out"):gsub("\r\n", "\n")
  os.remove(path)
  os.remove(path .. ".out")
  return output, status
end

-- Runs Lua source in a process of its own, after `prefix` (variables, say) if there is one.
function helpers.run_script(source, prefix, lua)
  if helpers.is_windows then
    return run_script_on_windows(source, prefix or "")
  end
  local path = os.tmpname()
  helpers.write_file(path, source)
  local output, status =
    helpers.shell((prefix or "") .. " " .. (lua or os.getenv "LT_LUA") .. " " .. path)
  os.remove(path)
  return output, status
end

return helpers
