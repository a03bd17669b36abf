-- Working through any of these inputs would take hours or terabytes, so an answer shows that none
-- was. The limits of file headers, streams and kernels are in their own specs.
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

local function ones(count)
  return lt.ones(count):totable()
end

local function vast(...)
  return lt.zeros({}):expand(...)
end

-- Rows that are all one table.
local function repeated(depth, width)
  local row = 1
  for _ = 1, depth do
    local item = row
    row = {}
    for i = 1, width do
      row[i] = item
    end
  end
  return row
end

describe("input past a limit", function()
  local deepest, wide, tall = lt.zeros(ones(16)), vast(1, 2 ^ 40), vast(2 ^ 40, 1)
  local bytes = { dtype = "uint8" }

  for limit, calls in pairs {
    ["16"] = {
      { "zeros", ones(17) },
      { "tensor", repeated(17, 10) },
      { "view", deepest, ones(17) },
      { "expand", deepest, ones(17) },
      { "unsqueeze", deepest, 1 },
      { "unfold", deepest, 1, 1, 1 },
      { "stack", { deepest, deepest } },
      { "as_strided", deepest, ones(17), ones(17) },
      { "from_blob", "a", ones(17), bytes },
    },
    ["too large"] = {
      { "zeros", 2 ^ 27, 2 ^ 27, bytes },
      { "rand", 2 ^ 52 },
      { "eye", 2 ^ 31 },
      { "linspace", 0, 1, 2 ^ 52 },
      { "expand", deepest:view(1), 2 ^ 31, 2 ^ 31 },
      { "resize_", lt.zeros(1), 2 ^ 52 },
      { "add", wide, tall },
      { "matmul", tall, wide },
      { "tensor", repeated(16, 10) },
      { "totable", wide },
    },
    ["too many"] = { { "unbind", tall }, { "split", tall, 1 } },
    ["256"] = { { "set_num_threads", 257 } },
  } do
    for _, call in ipairs(calls) do
      it(("is refused by %s (%s)"):format(call[1], limit), function()
        local before = helpers.usage()
        helpers.raises(function()
          lt[call[1]](helpers.unpack(call, 2))
        end, call[1] .. ": ", limit)
        assert.same(before, helpers.usage())
      end)
    end
  end

  teardown(function()
    for _, t in ipairs { deepest, wide, tall } do
      t:free()
    end
  end)
end)
