-- What the sweep fails at every step. A scenario gets the fixtures of trial.lua, and gives values
-- that depend on nothing else. One that writes to a fixture does so in its last call.
--
-- It runs on the CPU and on a GPU, unless `on` names one. `prepare` runs before anything fails.
-- With `is_partial`, an error may come after the writes, as the manual says of fused calls.
-- With `waits`, a driver's error may. With `retries`, one want of native memory must not raise.
-- With `has_first_use`, it is also run as the first work of a process.
local lt = require "luatensor"
local native = require "native"

local cuda, ASYNC = lt.cuda, { non_blocking = true }

local SAXPY = [[
  __global__ void saxpy(float *y, const float *x, float a) {
    y[threadIdx.x] += a * x[threadIdx.x];
  }
]]

local function save(f)
  lt.save(f.npy, f.a:t())
  lt.save(f.safetensors, { a = f.a, b = f.b }, { metadata = { step = "1" } })
end

local function two_streams(f)
  f.first, f.second = cuda.stream(), cuda.stream { device = 1 }
end

-- stylua: ignore
return {
  { "zeros", retries = true, function(f) return lt.zeros({ 2, 3 }, f.here), lt.ones_like(f.a) end },
  { "a mapped block", function(f) return lt.zeros({ 2 ^ 17 }, f.here)[-1] end, on = "cpu" },
  { "range", retries = true, function(f) return lt.range(1, 6, f.here), lt.eye(2, f.here) end },
  { "tensor", retries = true, function(f) return lt.tensor({ { 1, 2 }, { 3, 4 } }, f.here) end },
  { "tensors as values", function(f) return lt.tensor { f.a[1]:sum(1), 2 } end },
  { "from_bytes", retries = true, function(f)
    return lt.from_bytes("\0\0\128\63", { 1 }, f.here)
  end },
  { "rand", retries = true, function(f) return lt.rand({ 4 }, f.here) end },
  { "pinned", function(f) return lt.ones({ 4 }, { pinned = true }), f.host:pin_memory() end },
  { "pin_memory_", function(f) return f.host:pin_memory_() end },

  { "views", function(f) return f.a:t():flip(1)[{ { 1, 2 } }], f.a:view(1, 2, 1, 3) end },
  { "lists of views", function(f) return f.a:unbind(2), f.a:split(1) end, on = "cpu" },
  { "storages", function(f)
    return lt.from_storage(f.a:storage(), { 6 }, { dtype = "float32" })
  end },
  { "describing", function(f) return f.a:shape(), f.a:strides(), f.a:device() end, on = "cpu" },
  { "reading", function(f) return f.a:get(2, 1), f.a:t():totable(), f.a:t():tobytes() end },
  { "printing", function(f) return tostring(f.a[1]) end },
  { "set", function(f) return f.a:set(1, 2, 7) end },
  { "assigning a table", function(f) f.a[1] = { 7, 8, 9 } end, waits = true },
  { "copies", retries = true, function(f)
    return f.a:clone(), f.a:t():reshape(6), f.a:to "int32"
  end },
  { "an overlapping copy", function(f) return f.a:copy_(f.a:flip(2)) end },
  { "resize_", function(f) return f.a:resize_(1, 100, 3) end },
  { "resizing a storage", function(f) f.a:storage():resize_(4000) end },

  { "an operator", retries = true, function(f) return f.a + f.b end, has_first_use = true },
  { "an op in place", function(f) return f.a:add_(f.b) end },
  { "an op with an overlap", function(f) return f.a:add(f.b, { out = f.a:flip(1) }) end },
  { "odd strides", function(f) return f.a:as_strided({ 2, 2 }, { 3, 2 }):fill_(0) end },
  { "threads", on = "cpu", has_first_use = true, function()
    lt.set_num_threads(2) return lt.ones(2 ^ 20):sum()
  end },
  { "reductions", retries = true, function(f) return f.a:sum(), f.a:sum(1) end },
  { "var and argmax", function(f) return f.a:var(1), f.a:argmax(2) end, on = "cpu" },
  { "equal", on = "cpu", function(f)
    return f.a:equal(f.b), f.a:allclose(f.b), f.a[1]:dot(f.b[1])
  end },
  { "masked_fill_", function(f) return f.a:masked_fill_(f.a:gt(2), 0) end, on = "cpu" },
  { "cumsum_", function(f) return f.a:cumsum_(1) end },
  { "softmax_", function(f) return f.a:softmax_(1) end, on = "cpu" },
  { "sorting", function(f) return { f.a:sort(1) }, { f.a:topk(2) } end, on = "cpu" },
  { "cat", function(f) return lt.cat { f.a, f.b }, lt.stack { f.a, f.b } end },
  { "index_select", function(f) return f.a:index_select(2, { 3, 1 }) end },
  { "scatter_", on = "cpu", function(f)
    return f.a:scatter_(1, lt.tensor({ { 2, 1, 2 } }, { dtype = "int64" }), f.a)
  end },
  { "index_add_", on = "cpu", function(f)
    return f.a:index_add_(1, { 2, 2 }, f.a, { alpha = 2 })
  end },
  { "masks", function(f) return f.a:masked_select(f.a:gt(2)), f.a:nonzero() end },
  { "matmul", function(f) return f.a:matmul(f.b:t()) end, has_first_use = true },
  { "matmul into an operand", function(f)
    return f.a:matmul(lt.ones({ 3, 3 }, f.here), { out = f.a })
  end },
  { "cross", function(f) return f.a:cross(f.b, { out = f.a }) end, on = "cpu" },

  { "fusion", function(f)
    return lt.fuse(function() local c = f.a + f.b return { c + f.a }, c:sum() end)()
  end },
  { "fused writes", is_partial = true, function(f)
    return lt.fuse(function() f.a:copy_(f.b:flip(2)) return f.a + f.b end)()
  end },
  { "a fused temporary written in part", function(f)
    return lt.fuse(function() local c = f.a + f.b c[1]:zero_() return c:cumsum(1) end)()
  end },
  { "a fused stencil", is_partial = true, on = "cpu", function(f)
    lt.fuse(function() f.a:add_(f.a:flip(2) * 2) end)()
  end },
  { "nested fusion", on = "cpu", function(f)
    local inner = lt.fuse(function(t) return (t * 2):t() end)
    return lt.fuse(function() return inner(f.a):add(1):sort(), (f.b + 1):keep()[1][1] end)()
  end },

  { "from_blob", on = "cpu", function()
    return lt.from_blob("abcd", { 4 }, { dtype = "uint8" }):flip(1)
  end },
  { "an owner", function(f) return f.alias(f.a):t() end },
  { "a deleter", function(f) return f.wrap():flip(1):storage():nbytes() end, on = "cpu" },
  { "free and revoke", on = "cpu", function(f)
    f.wrap():free() return f.wrap():storage():revoke()
  end },
  { "an allocator", on = "cpu", function(f)
    return lt.ones({ 2 }, f.allocator()):resize_(1, 100)
  end },
  { "a share", function(f) f.token = f.a:share() return lt.from_shared(f.token) end },
  { "a share with a deleter", on = "cpu", function(f)
    f.token = f.wrap():share()
    return lt.from_shared(f.token)
  end },
  { "another state's share", on = "cpu", function(f) return lt.from_shared(f.token) end,
    prepare = function(f) f.token = native.run "return lt.ones(2):share()" end },
  { "scopes", on = "cpu", function(f)
    return lt.scope(function() f.a:clone() return { f.wrap(), f.a + 1 }, lt.scope(f.wrap) end)
  end },
  { "the leak report", on = "cpu", function(f)
    lt.track_allocations(true)
    return f.a + 1, type(lt.live_storages())
  end },
  { "a sandbox", function(f) return lt.fuse(lt.add)(f.a, f.b), lt.empty({ 2 }, f.here) end,
    prepare = function() lt.sandbox { memory_limit = 2 ^ 20 } end },
  { "DLPack", function(f) return lt.from_dlpack(f.a:to_dlpack()) end },
  { "a DLPack copy", function(f) return lt.from_dlpack(f.a:t():to_dlpack { copy = true }) end },
  { "a DLPack pointer", on = "cpu", prepare = function(f) f.pointer = false end, function(f)
    f.pointer = f.pointer or f.wrap():to_dlpack({ borrow = true }):take()
    return lt.from_dlpack(f.pointer) -- the pointer stays ours if this raises
  end },
  { "DLPack with a deleter", on = "cpu", function(f)
    return lt.from_dlpack(f.wrap():to_dlpack { borrow = true })
  end },

  { "saving .npy", function(f) lt.save(f.npy, f.b:flip(1)) end, prepare = save },
  { "loading .npy", function(f) return lt.load(f.npy, f.here) end, prepare = save },
  { "saving .safetensors", prepare = save, on = "cpu", function(f)
    lt.save(f.safetensors, { b = f.b })
  end },
  { "mapping .safetensors", prepare = save, on = "cpu", function(f)
    return lt.load(f.safetensors, { mmap = true })
  end },
  { "from_file", function(f) return lt.from_file(f.npy, { 4 }) end, prepare = save, on = "cpu" },

  { "staged transfers", retries = true, on = "cuda", function(f)
    return f.host:cuda(), f.a:cpu()
  end },
  { "several slabs", on = "cuda", function(f)
    return f.host:view(6, 1):expand(6, 180000):cuda():cpu():select(2, -1)
  end },
  { "direct transfers", function(f) return f.pinned:cuda(ASYNC), f.a:cpu(ASYNC) end, on = "cuda" },
  { "a write under an upload", function(f) f.pinned:zero_() end, on = "cuda" },
  { "an upload pinned in place", on = "cuda", function(f)
    return f.host:pin_memory_():cuda(ASYNC)
  end },
  { "a peer copy", function(f) return f.a:to "cuda:1" end, on = "cuda" },
  { "synchronize", function() cuda.synchronize() end, on = "cuda" },
  { "a kernel", on = "cuda", has_first_use = true, function(f)
    cuda.kernel(SAXPY, "saxpy")({ grid = 1, block = 6 }, f.a, f.b, 2)
  end },
  { "a new stream", function() cuda.stream() end, on = "cuda", has_first_use = true },
  { "streams", on = "cuda", prepare = two_streams, function(f)
    local sum = cuda.with_stream(f.first, lt.add, f.a, f.b)
    local moved = cuda.with_stream(f.second, sum.to, sum, "cuda:1")
    return moved, cuda.with_stream(cuda.stream(), sum.clone, sum)
  end },
  { "events", on = "cuda", prepare = two_streams, function(f)
    local start, stop = cuda.event():record(f.first), cuda.event():record(f.first)
    f.a:record_stream(f.first):is_ready()
    f.second:wait(start):wait(f.first):query()
    f.first:synchronize()
    return start:elapsed_ms(stop) >= 0
  end },
  { "fusion around a stream", on = "cuda", prepare = two_streams, is_partial = true, function(f)
    lt.fuse(function() cuda.with_stream(f.first, f.a.copy_, f.a, f.a:flip(2)) end)()
  end },
  { "a graph", on = "cuda", function(f)
    local graph, sum = cuda.graph(function() return f.a:add_(f.b) + f.alias(f.b) end)
    graph:replay()
    return sum
  end },
  { "a replay in a fused call", on = "cuda", is_partial = true,
    prepare = function(f) f.graph, f.output = cuda.graph(lt.add, f.a, f.b) end,
    function(f)
      lt.fuse(function() f.a:copy_(f.a:flip(2)) f.graph:replay() end)()
      return f.output
    end },
  { "a replay that draws", retries = true, on = "cuda",
    prepare = function(f) f.graph, f.output = cuda.graph(lt.rand, { 4 }, f.here) end,
    function(f) f.graph:replay() return f.output end },
}
