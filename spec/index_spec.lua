local compute = require "spec.support.compute"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"

-- stylua: ignore
describe("indexing", function()
  compute.gives {
    { "t:index_select(2, { 3, 1, -1 })", { { 3, 1, 3 }, { 6, 4, 6 } }, "float32" },
    { "t:index_select(1, T({ 2 }, 'uint8'))", { { 4, 5, 6 } }, "float32" },
    { "t:index_select(2, {}):shape()", { 2, 0 } },
    { "ints:gather(2, { { 3 }, { -3 } })", { { 3 }, { 4 } }, "int32" },
    { "t:scatter_(2, { { 1 }, { 3 } }, 0)", { { 0, 2, 3 }, { 4, 5, 0 } }, "float32" },
    { "v:scatter_(1, { 2, 2, 2 }, t[2])", { 3, 6, 2 }, "float32" },
    { "v:scatter_(1, { 2, 2, 2 }, t[2]:flip(1))", { 3, 4, 2 }, "float32" },
    { "v:index_add_(1, { 1, 1, 3 }, ints[1], { alpha = 2 })", { 9, 1, 8 }, "float32" },
    { "v:index_add_(1, { 2, 2 }, 1)", { 3, 3, 2 }, "float32" },
    { "t:masked_fill_(mask, -1)", { { -1, 2, -1 }, { -1, 5, -1 } }, "float32" },
    { "ints:t():masked_select(ints:t():gt(2))", { 4, 5, 3, 6 }, "int32" },
    { "t:masked_select(t:gt(9))", {}, "float32" },
    { "T { { 0, nan }, { 0.5, 0 } }:nonzero()", { { 1, 2 }, { 2, 1 } }, "int64" },
    { "{ scalar:nonzero():shape(), empty:nonzero():shape() }", { { 1, 0 }, { 0, 2 } } },
    { "T({ 0, 2, 255 }, 'uint8'):view('bool'):nonzero()", { { 2 }, { 3 } }, "int64" },
  }

  it("adds every one of many duplicates, and keeps the last of many writes", function()
    local count = 100000
    local indices, values = lt.ones({ count }, { dtype = "int32" }), lt.range(1, count)
    assert.equal(count, lt.zeros(1):index_add_(1, indices, 1):item())
    assert.equal(count, lt.zeros(1):scatter_(1, indices, values):item())
    assert.equal(1, lt.zeros(1):scatter_(1, indices, values:flip(1)):item())
  end)

  it("leaves the indices as they were", function()
    local indices = lt.tensor({ -1, 1 }, { dtype = "int64" })
    lt.ones(3):index_select(1, indices):index_add_(1, indices, 1)
    assert.same({ -1, 1 }, indices:totable())
  end)
end)

-- stylua: ignore
describe("joining", function()
  compute.gives {
    { "lt.cat { v, ints[1] }", { 3, 1, 2, 1, 2, 3 }, "float32" },
    { "lt.cat({ t, t:narrow(2, 1, 1) }, -1)", { { 1, 2, 3, 1 }, { 4, 5, 6, 4 } }, "float32" },
    { "lt.cat { empty, t, empty }", { { 1, 2, 3 }, { 4, 5, 6 } }, "float32" },
    { "lt.cat { v }:storage() == v:storage()", false },
    { "lt.stack { scalar, scalar }", { 2, 2 }, "float32" },
    { "lt.stack({ v, t[1] }, -1)", { { 3, 1 }, { 1, 2 }, { 2, 3 } }, "float32" },
  }

  it("takes more tensors than a C function's stack holds", function()
    local list, one = {}, lt.ones(1)
    for i = 1, 10000 do list[i] = one end
    assert.same({ 10000, 10000 }, { lt.cat(list):sum(), lt.stack(list):sum() })
  end)

  it("allocates nothing with a target", function()
    local a, out = lt.range(1, 3), lt.zeros(3, 2)
    local pieces = { a, a:flip(1) }
    assert(compute.pcall_without_memory(function() lt.stack(pieces, 2, { out = out }) end))
    assert.same({ { 1, 3 }, { 2, 2 }, { 3, 1 } }, out:totable())
  end)

  for _, length in ipairs { 10, 2000 } do
    it("is refused when a finalizer resizes a piece of 1000 to " .. length, function()
      local message = native.run([[
        local a, length = lt.ones(1000), ...
        collectgarbage()
        lt.set_memory_limit(0)
        native.finalizer(function() lt.set_memory_limit(nil) a:resize_(length) end)
        local succeeded, message = pcall(lt.cat, { a, a })
        lt.set_memory_limit(nil)
        return succeeded and "no error" or message
      ]], length)
      assert.matches("cat: .*resized", message)
    end)
  end
end)

-- stylua: ignore
describe("sorting", function()
  compute.gives {
    { "v:sort()", { 1, 2, 3 }, "float32" },
    { "select(2, v:sort())", { 2, 3, 1 }, "int64" },
    { "t:sort { descending = true }", { { 3, 2, 1 }, { 6, 5, 4 } }, "float32" },
    { "t:argsort(1, { descending = true })", { { 2, 2, 2 }, { 1, 1, 1 } }, "int64" },
    { "T { nan, inf, -inf, 0 }:sort()", { -math.huge, 0, math.huge, "nan" }, "float32" },
    { "T { 1, 2, 1, 2 }:argsort { descending = true }", { 2, 4, 1, 3 }, "int64" },
    { "v:topk(2)", { 3, 2 }, "float32" },
    { "select(2, v:topk(2, { largest = false }))", { 2, 3 }, "int64" },
    { "t:topk(0):shape()", { 2, 0 } },
  }

  it("is stable on long lines, and topk gives its start", function()
    lt.manual_seed(5)
    local t = lt.randint(-20, 20, { 5000 })
    local values, order = t:totable(), lt.range(1, 5000):totable()
    table.sort(order, function(i, j)
      return values[i] > values[j] or values[i] == values[j] and i < j
    end)
    local expected = lt.tensor(order, { dtype = "int64" })
    compute.assert_same_bits(expected, t:argsort { descending = true })
    for _, k in ipairs { 1, 33, 300, 5000 } do
      compute.assert_same_bits(expected:narrow(1, 1, k), select(2, t:topk(k)))
    end
  end)
end)

-- stylua: ignore
describe("an index op on operands that overlap", function()
  compute.gives {
    { "v:index_select(1, { 3, 1, 2 }, { out = v })", { 2, 3, 1 }, "float32" },
    { "ints[2]:gather(1, ints[1]:flip(1), { out = ints[1] })", { 6, 5, 4 }, "int32" },
    { "v:scatter_(1, { 2, 3, 1 }, v)", { 2, 3, 1 }, "float32" },
    { "v:index_add_(1, { 2, 3, 1 }, v)", { 5, 4, 3 }, "float32" },
    { "ints[1]:scatter_(1, ints[1]:flip(1), 1000)", { 1000, 1000, 1000 }, "int32" },
    { "mask:narrow(1, 2, 2):masked_fill_(mask:narrow(1, 1, 2), true)", { true, true }, "bool" },
    { "lt.stack({ t[2], t[1] }, { out = t })", { { 4, 5, 6 }, { 1, 2, 3 } }, "float32" },
    { "v:argsort { out = v }", { 2, 3, 1 }, "float32" },
  }
end)

-- stylua: ignore
describe("bad input to an index op", function()
  -- A bad index comes last, so that a write before the check would show.
  compute.refuses {
    { "index_select", "t:index_select(2, { 1, 0 })", "index 0", "start at 1" },
    { "index_select", "t[1]:index_select(1, { 1, 1, 4 }, { out = v })", "index 4", "size 3" },
    { "index_select", "t:index_select(1, { -3 })", "index -3", "dimension 1", "size 2" },
    { "index_select", "t:index_select(1, { 2 ^ 32 + 1 })", "4294967297" },
    { "index_select", "t:index_select(1, { -2 ^ 63 })", "-9223372036854775808" },
    { "index_select", "t:index_select(1, T({ 0 }, 'uint64') - 1)", "18446744073709551615" },
    { "index_select", "empty:index_select(1, { 1 })", "index 1", "size 0" },
    { "index_select", "empty:index_select(2, { 4 })", "index 4", "size 3" },
    { "index_select", "t:index_select(1, { 1.5 })", "1.5" },
    { "index_select", "t:index_select(2, v)", "integers", "float32" },
    { "index_select", "t:index_select(2, mask)", "integers", "bool" },
    { "index_select", "t:index_select(2, ints)", "vector", "(2, 3)" },
    { "index_select", "t:index_select(3, { 1 })", "dimension 3" },
    { "index_select", "t:index_select(1)", "nil" },
    { "index_select", "t:index_select(1, freed)", "freed" },
    { "index_select", "t:index_select(1, { 1 }, { out = t })", "(1, 3)", "(2, 3)" },
    { "index_select", "t:index_select(1, { 2, 1 }, { out = ints })", "float32", "int32" },
    { "index_select", "t:index_select(1, { 2, 1 }, { out = readonly })", "read-only" },
    { "gather", "t:gather(1, { 1 })", "(1)", "(2, 3)" },
    { "gather", "t:gather(1, { { 1, 1, 1, 1 } })", "(1, 4)", "(2, 3)" },
    { "gather", "t:gather(2, ints, { out = t })", "index 4", "size 3" },
    { "gather", "revoked:gather(2, { { 1 } })", "revoked" },
    { "scatter_", "v:scatter_(1, { 1, 2, 4 }, 0)", "index 4", "size 3" },
    { "scatter_", "v:scatter_(1, { 1, 2, 3, 1 }, t[1])", "(4)", "(3)" },
    { "scatter_", "ints:scatter_(1, { { 1 } }, 0.5)", "0.5", "int32" },
    { "scatter_", "ints:scatter_(1, { { 1 } }, t)", "float32", "int32" },
    { "scatter_", "v:scatter_(1, { 1 })", "nil" },
    { "scatter_", "v:scatter_(1, { 1 }, 0, 0)", "too many" },
    { "scatter_", "readonly:scatter_(1, { { 1 } }, 0)", "read-only" },
    { "scatter_", "expanded:scatter_(1, { { 1 } }, 0)", "overlaps itself" },
    { "scatter_", "t:scatter_(1, { { 1 } }, cut)", "storage" },
    { "index_add_", "t:index_add_(1, { 1, 3 }, t)", "index 3", "size 2" },
    { "index_add_", "t:index_add_(1, { 1 }, t)", "(1, 3)", "(2, 3)" },
    { "index_add_", "ints:index_add_(1, { 1, 2 }, ints, { alpha = 0.5 })", "0.5", "int32" },
    { "index_add_", "t:index_add_(1, { 1, 2 }, t, 2)", "options", "2" },
    { "index_add_", "readonly:index_add_(1, { 1, 2 }, t)", "read-only" },
    { "masked_fill_", "t:masked_fill_(ints, 0)", "bool", "int32" },
    { "masked_fill_", "v:masked_fill_(t:gt(0), 0)", "(2, 3)", "(3)" },
    { "masked_fill_", "ints:masked_fill_(mask, 0.5)", "0.5", "int32" },
    { "masked_fill_", "readonly:masked_fill_(mask, 0)", "read-only" },
    { "masked_select", "t:masked_select(v)", "bool", "float32" },
    { "masked_select", "t:t():masked_select(mask)", "(3, 2)", "(3)" },
    { "masked_select", "scalar:expand(2 ^ 32, 1):masked_select(T(true):expand(2 ^ 32))", "large" },
    { "nonzero", "t:nonzero(1)", "too many" },
    { "nonzero", "revoked:nonzero()", "revoked" },
    { "cat", "lt.cat {}", "empty" },
    { "cat", "lt.cat(t, t)", "tensor" },
    { "cat", "lt.cat { t, 1 }", "tensor", "1" },
    { "cat", "lt.cat { t, t, dim = 1 }", "options" },
    { "cat", "lt.cat { t, t:t() }", "tensor 2", "(3, 2)", "(2, 3)" },
    { "cat", "lt.cat({ t, t }, 3)", "dimension 3" },
    { "cat", "lt.cat { scalar }", "0 dimensions" },
    { "cat", "lt.cat({ v:view(1, 3), freed }, { out = t })", "freed" },
    { "cat", "lt.cat({ t, t }, { out = t })", "(4, 3)", "(2, 3)" },
    { "cat", "lt.cat { scalar:expand(2 ^ 51), scalar:expand(2 ^ 51) }", "too large" },
    { "stack", "lt.stack { t, v }", "tensor 2", "(3)", "(2, 3)" },
    { "stack", "lt.stack({ v, v }, { out = ints })", "float32", "int32" },
    { "stack", "lt.stack({ v, v }, { out = readonly })", "read-only" },
    { "stack", "lt.stack({ t[1], t[2] }, { out = expanded })", "overlaps itself" },
    { "stack", "for _ = 1, 16 do v = lt.stack { v } end", "16" },
    { "sort", "t:sort(0)", "dimension 0" },
    { "sort", "t:sort(1, true)", "options", "true" },
    { "sort", "t:sort { descending = 1 }", "descending", "1" },
    { "argsort", "v:argsort { out = mask }", "int64", "bool" },
    { "argsort", "t:argsort { out = readonly }", "read-only" },
    { "topk", "t:topk(4)", "4", "size 3" },
    { "topk", "t:topk(-1)", "-1" },
    { "topk", "t:topk()", "nil" },
  }

  compute.survives_finalizers {
    "t:index_select(2, { 3, 1, 2 }, { out = u })",
    "t:gather(2, (u % 3 + 1):to 'int64')",
    "t:scatter_(1, { { 5, 6, 7 } }, u)",
    "t:index_add_(2, { 1, 1, 2 }, u, { alpha = 2 })",
    "t:masked_select(u:gt(100))",
    "t:nonzero()",
    "lt.cat { t, u }",
    "lt.cat({ u:narrow(2, 1, 1), t:narrow(2, 1, 2) }, 2, { out = t })",
    "u:sort(1)",
    "select(2, t:topk(2))",
  }

  it("cannot come from a mask that changes between its count and its use", function()
    for _, becomes in ipairs { true, false } do
      local mask, t = lt.range(1, 3000):le(1500), lt.full({ 3000 }, 7)
      helpers.collect()
      lt.set_memory_limit(lt.memory_stats().allocated + 1000)
      helpers.finalizer(function()
        lt.set_memory_limit(nil)
        mask:fill_(becomes)
      end)
      local succeeded, picked = pcall(lt.masked_select, t, mask)
      lt.set_memory_limit(nil)
      assert(succeeded, picked)
      assert.is_true(picked:eq(becomes and 7 or 0):all())
    end
  end)
end)
