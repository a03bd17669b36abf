-- Runs the case that LT_LOVE_CASE names inside LÖVE, and prints what it returns.
-- luacheck: globals love
local lt = require "luatensor"

local SIZE = 2 ^ 22 -- large enough that freed bytes are unmapped
local cases = {}

function cases.image()
  local image = love.image.newImageData(3, 2)
  lt.from_blob(image, { 2, 3, 4 }, { dtype = "uint8" }):set(2, 3, 1, 255)
  return (image:getPixel(2, 1)), (pcall(lt.from_blob, image, { 25 }, { dtype = "uint8" }))
end

function cases.release()
  local data = love.data.newByteData(SIZE)
  local view = lt.from_blob(data, { SIZE }, { dtype = "uint8" }):flip(1)
  data:release()
  collectgarbage()
  collectgarbage()
  return view:fill_(7)[1], (pcall(lt.from_blob, data, { 1 }, { dtype = "uint8" }))
end

function cases.allocator()
  local data
  local allocator = lt.allocator {
    allocate = function(nbytes)
      data = love.data.newByteData(nbytes)
      return data
    end,
    deallocate = function() end,
  }
  local t = lt.ones({ 1 }, { allocator = allocator }):resize_(SIZE)
  data:release()
  collectgarbage()
  return t[1], t:fill_(7)[-1]
end

function cases.channel()
  local channel, t = love.thread.newChannel(), lt.ones(2)
  local allocator = lt.allocator { allocate = print, deallocate = print }
  for _, object in ipairs { t, t:storage(), allocator } do
    pcall(channel.push, channel, object)
    pcall(channel.push, channel, { object })
  end
  channel:clear()
  return t[2]
end

function cases.thread()
  local channel, deleted = love.thread.newChannel(), 0
  local data = love.data.newByteData(4)
  local t = lt.from_blob(data, { 4 }, {
    dtype = "uint8",
    deleter = function()
      deleted = deleted + 1
    end,
  })
  channel:push(t:share())
  t:free()
  local thread = love.thread.newThread [[
    local t = require("luatensor").from_shared((...):demand())
    t:fill_(65):free()
  ]]
  thread:start(channel)
  thread:wait()
  lt.poll()
  return thread:getError() or data:getString(), deleted
end

function love.run()
  print(cases[os.getenv "LT_LOVE_CASE"]())
  return function()
    return 0
  end
end
