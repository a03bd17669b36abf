-- This process as the system sees it. Loads no test library, so that scripts can use it too.
local process = {}

process.is_windows = package.config:sub(1, 1) == "\\"
local windows = process.is_windows and require "process_windows"

function process.read(name)
  local file = assert(io.open("/proc/self/" .. name))
  return file:read "*a", file:close()
end

local function all_threads()
  return windows and windows.threads() or tonumber(process.read("status"):match "Threads:%s*(%d+)")
end

-- QEMU runs a thread of its own.
process.emulators_threads = os.getenv "LT_PLATFORM" == "arm64" and 1 or 0

function process.threads()
  return all_threads() - process.emulators_threads
end

-- A line for each mapping, with the path of its file.
function process.maps()
  return ((windows and windows.maps():gsub("\\", "/")) or process.read "maps")
end

return process
