---Tensors whose memory can be shared with a host, a C library or a GPU.

---What the C module gives this folder, and scripts must never reach.
---@class luatensor.Internals
---@field metatable table The real metatable of tensors.
---@field methods table<string, function>
---@field helpers table<string, function> Where C finds the Lua functions that it calls.
---@field dtype_numbers table<string, integer>
---@field ops { entry: string, [integer]: { name: string, arity: integer } } The op table.
---@field open_scope fun(): table
---@field close_scope fun(scope: table, succeeded: boolean, ...: any): ...
---@field enter_stream fun(stream: userdata): table
---@field leave_stream fun(choice: table, succeeded: boolean, ...: any): ...
---@field new_memo fun(): userdata
---@field begin_fusion fun(memo: userdata): userdata?, userdata?
---@field end_fusion fun(call: userdata?, outer: userdata?, memo: userdata, ...: any): ...
---@field get_printable fun(t: userdata, ...: integer): number|string
---@field format_float fun(value: number, digits: integer, is_scientific: boolean): string

---@type fun(setup: fun(lt: table, internals: luatensor.Internals)): table
local open = require "luatensor.core"

local error = error

---For a function written in Lua that a sandbox must refuse.
---@param fn function
---@param is_sandbox fun(): boolean
---@param refusal string
---@return function
local function guard(fn, is_sandbox, refusal)
  return function(...)
    if is_sandbox() then
      error(refusal, 2)
    end
    return fn(...)
  end
end

return open(function(lt, internals)
  local jit = package.loaded.jit
  local has_ffi = jit and (package.loaded.ffi or package.preload.ffi)
  local ffi = has_ffi and require "ffi"
  local cdata = ffi and require "luatensor.cdata"(ffi) or {}
  for name, helper in pairs(cdata) do
    internals.helpers[name] = helper
  end
  internals.helpers.describe_source = require "luatensor.source"(cdata)
  internals.helpers.format = require "luatensor.format"(internals)
  internals.helpers.guard = guard
  internals.helpers.use_file_format = function(format, step, ...)
    return require("luatensor." .. format)[step](...)
  end
  require "luatensor.bracket"(lt, internals)

  -- The interpreter runs FFI code far slower than it calls C.
  if ffi and jit.status() and package.loaded.debug then
    require "luatensor.fast_access"(ffi, lt, internals)
    require "luatensor.fast_ops"(ffi, lt, internals)
  end
end)
