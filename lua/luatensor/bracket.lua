---lt.scope, lt.fuse and lt.cuda.with_stream. They are in Lua because only Lua's own pcall lets a
---coroutine yield on LuaJIT.

local error, getmetatable, pcall, type = error, getmetatable, pcall, type

---@param name string
---@param value any
local function check_callable(name, value)
  local metatable = getmetatable(value)
  if type(value) ~= "function" and not (type(metatable) == "table" and metatable.__call) then
    error(name .. ": expected a function, got " .. type(value), 3)
  end
end

---@param lt table
---@param internals luatensor.Internals
return function(lt, internals)
  local open_scope, close_scope = internals.open_scope, internals.close_scope
  local enter_stream, leave_stream = internals.enter_stream, internals.leave_stream
  local begin_fusion, end_fusion = internals.begin_fusion, internals.end_fusion

  function lt.scope(fn, ...)
    check_callable("scope", fn)
    return close_scope(open_scope(), pcall(fn, ...))
  end

  function lt.fuse(fn)
    check_callable("fuse", fn)
    local memo = internals.new_memo()
    return function(...)
      local call, outer = begin_fusion(memo)
      return end_fusion(call, outer, memo, pcall(fn, ...))
    end
  end

  function lt.cuda.with_stream(stream, fn, ...)
    check_callable("with_stream", fn)
    local is_entered, choice = pcall(enter_stream, stream)
    if not is_entered then
      error(choice, 2)
    end
    return leave_stream(choice, pcall(fn, ...))
  end
end
