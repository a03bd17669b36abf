-- Runs each Lua sample in the manual. One that uses the FFI needs LuaJIT, and one that uses CUDA
-- gets the stand-in.
local helpers = require "spec.support.helpers"

local function samples_of(path)
  local file = assert(io.open(path))
  local text = file:read "*a"
  file:close()
  return text:gmatch "\n```lua\n(.-)\n```"
end

for path in helpers.shell("ls README.md docs/*.md"):gmatch "%S+" do
  local number = 0
  for sample in samples_of(path) do
    number = number + 1
    for _, lua in ipairs(sample:find '"ffi"' and { "luajit" } or { "luajit", "lua5.4" }) do
      it(("%s: sample %d runs on %s"):format(path, number, lua), function()
        if sample:find "cuda" and os.getenv "CUDA" == "0" then
          return pending "needs the CUDA Toolkit's headers"
        end
        local prefix = ("LD_LIBRARY_PATH=%s/cuda-double scripts/run-lua"):format(os.getenv "BUILD")
        local output, status =
          helpers.run_script('local lt = require "luatensor" ' .. sample, prefix, lua)
        assert.equal(0, status, output)
      end)
    end
  end
end
