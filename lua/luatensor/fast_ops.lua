---The in-place and `out` forms of the op table, called through the FFI so that a trace goes on.
---
---The entry point checks everything and runs no Lua. When it declines, nothing has changed, and a
---tail call to the C function does the work or says what is wrong.

local next, rawget, select, type = next, rawget, select, type
local real_metatable = require("debug").getmetatable

local ENTRY = "int (*const *)(int op, void *out, void *a, void *b, double, void *c, double)"

---@param ffi ffilib
---@param lt table
---@param internals luatensor.Internals
return function(ffi, lt, internals)
  local metatable, methods, ops = internals.metatable, internals.methods, internals.ops
  local entry = (ffi.cast(ENTRY, ops.entry) --[[@as any]])[0]

  ---@return boolean is_plain
  ---@return userdata? tensor
  ---@return number number
  local function operand(value)
    if type(value) == "number" then
      return true, nil, value
    end
    return real_metatable(value) == metatable, value, 0
  end

  ---@param op integer
  ---@param arity integer
  ---@return boolean is_done
  local function run(op, arity, out, a, b, c)
    local has_b, b_tensor, b_number = operand(arity < 2 and 0 or b)
    local has_c, c_tensor, c_number = operand(arity < 3 and 0 or c)
    return has_b
      and has_c
      and real_metatable(a) == metatable
      and real_metatable(out) == metatable
      and entry(op, out, a, b_tensor, b_number, c_tensor, c_number) ~= 0
  end

  ---@param options any
  ---@return any out If that is the only option.
  local function only_out(options)
    if type(options) == "table" and next(options) == "out" and next(options, "out") == nil then
      return rawget(options, "out")
    end
  end

  for number, row in ipairs(ops) do
    local op, name, arity = number - 1, row.name, row.arity
    local slow, slow_in_place = methods[name], methods[name .. "_"]

    methods[name] = function(...)
      local out = select("#", ...) == arity + 1 and only_out((select(-1, ...)))
      if out and run(op, arity, out, ...) then
        return out
      end
      return slow(...)
    end

    methods[name .. "_"] = slow_in_place
      and function(t, ...)
        if select("#", ...) == arity - 1 and run(op, arity, t, t, ...) then
          return t
        end
        return slow_in_place(t, ...)
      end
    lt[name], lt[name .. "_"] = methods[name], methods[name .. "_"]
  end
end
