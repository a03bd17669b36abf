local helpers = require "spec.support.helpers"

-- LÖVE brings its own LuaJIT, so one pass is enough.
if os.getenv "LT_LUA" ~= "luajit" or os.getenv "BUILT_FOR" or os.getenv "LT_SANITIZED" then
  return
end

describe("in LÖVE", function()
  if os.getenv "LT_PLATFORM" then
    return pending "the system's is for another platform"
  end

  for _, case in ipairs {
    { "image", "1\tfalse", "a tensor aliases an ImageData, within its size" },
    { "release", "7\tfalse", "a tensor keeps the bytes of a Data that is released" },
    { "allocator", "1\t7", "a Data from an allocator survives its release too" },
    { "channel", "1", "pushing the library's userdata into a channel does not crash" },
    { "thread", "AAAA\t1", "a share crosses a channel, and its deleter runs at home" },
  } do
    it(case[3], function()
      local command = "LT_LOVE_CASE=" .. case[1] .. " timeout 120 love spec/support/love"
      assert.same({ case[2] .. "\n", 0 }, { helpers.shell(command) })
    end)
  end
end)
