---lt.scope. It is in Lua because only Lua's own pcall lets a coroutine yield on LuaJIT.

local error, getmetatable, pcall, type = error, getmetatable, pcall, type

---@param value any
---@return boolean
local function is_callable(value)
  if type(value) == "function" then
    return true
  end
  local metatable = getmetatable(value)
  return type(metatable) == "table" and metatable.__call ~= nil
end

---@param internals luatensor.Internals
---@return fun(fn: function, ...: any): ...
return function(internals)
  local open_scope, close_scope = internals.open_scope, internals.close_scope
  return function(fn, ...)
    if not is_callable(fn) then
      error("scope: expected a function, got " .. type(fn), 2)
    end
    return close_scope(open_scope(), pcall(fn, ...))
  end
end
