---The work that has a speed target.

local NO_JIT = { "LuaJIT -joff", "Lua 5.4" }
local PROBE = {
  lua = 'local probe = require "probe"; local bare, object, get = probe.bare, probe.object, lt.get',
}
local RAW_POINTER = { lua = 'local p = a:data_ptr("cdata")' }

---@type bench.Case[]
return {
  {
    name = "1000 get + set, beside a raw FFI loop",
    inputs = { a = { 1000 } },
    setup = RAW_POINTER,
    lua = "for i = 1, 1000 do a:set(i, a:get(i) * 0.5 + 1) end",
    baseline = "for i = 0, 999 do p[i] = p[i] * 0.5 + 1 end",
    on = { "LuaJIT" },
    target = 0.5,
  },
  {
    name = "1000 t[i] = f(t[i]), beside a raw FFI loop",
    inputs = { a = { 1000 } },
    setup = RAW_POINTER,
    lua = "for i = 1, 1000 do a[i] = a[i] * 0.5 + 1 end",
    baseline = "for i = 0, 999 do p[i] = p[i] * 0.5 + 1 end",
    on = { "LuaJIT" },
    target = 0.5,
  },
  {
    name = "1000 get + set in 2-D, beside the peers",
    inputs = { a = { 4, 250 } },
    lua = "for i = 1, 4 do for j = 1, 250 do a:set(i, j, a:get(i, j) * 0.5 + 1) end end",
    numpy = "for i, j in np.ndindex(4, 250): a[i, j] = a[i, j] * 0.5 + 1",
    torch = "for i, j in np.ndindex(4, 250): a[i, j] = a[i, j] * 0.5 + 1",
  },
  {
    name = "get(t, i), beside a bare C call",
    inputs = { a = { 9 } },
    setup = PROBE,
    lua = "local x = get(a, 3)",
    baseline = "local x = bare(object, 3)",
    on = NO_JIT,
    target = 1 / 1.5,
  },
  {
    name = "t:get(i), beside a bare C method call",
    inputs = { a = { 9 } },
    setup = PROBE,
    lua = "local x = a:get(3)",
    baseline = "local x = object:bare(3)",
    on = NO_JIT,
    target = 1 / 1.5,
  },
  {
    name = "a view: narrow",
    inputs = { a = { 9, 9 } },
    lua = "local v = a:narrow(1, 2, 3)",
    numpy = "a[1:4]",
    torch = "a.narrow(0, 1, 3)",
    target = 0.55,
  },
  {
    name = "a view: transpose",
    inputs = { a = { 9, 9 } },
    lua = "local v = a:t()",
    numpy = "a.T",
    torch = "a.t()",
    target = 0.55,
  },
  {
    name = "4x4 zeros",
    lua = "local z = lt.zeros(4, 4)",
    numpy = "np.zeros((4, 4), np.float32)",
    torch = "torch.zeros(4, 4)",
    target = 1,
  },
  {
    name = "3000x3000 transposed copy",
    inputs = { a = { 3000, 3000 } },
    lua = "local c = a:t():contiguous()",
    numpy = "a.T.copy()",
    torch = "a.t().contiguous()",
    target = 2,
  },
}
