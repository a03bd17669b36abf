local foreign = require "foreign_cuda"
local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

local double, ffi = foreign.double, helpers.ffi
local ASYNC = { non_blocking = true }
local BYTES = { dtype = "uint8" }

local function on_device(value)
  return lt.full({ 4 }, value, { dtype = "uint8", device = "cuda" })
end

local function filled(value)
  return { value, value, value, value }
end

-- Each gives four zero bytes that the GPU can reach directly.
local pinned_kinds = {
  ["pooled memory"] = function()
    return lt.zeros({ 4 }, { dtype = "uint8", pinned = true })
  end,
  ["a slice"] = function()
    return lt.zeros({ 9000 }, { dtype = "uint8", pinned = true }):narrow(1, 8001, 4)
  end,
  ["memory pinned in place"] = function()
    return lt.zeros({ gpu.MIB }, BYTES):pin_memory_():narrow(1, 1, 4)
  end,
  ["foreign pinned memory"] = function()
    lt.cuda.is_available()
    local options = { dtype = "uint8", deleter = foreign.free_pinned }
    return lt.from_blob(foreign.alloc_pinned(4), { 4 }, options):zero_()
  end,
}

-- Each gives the last byte.
-- stylua: ignore
local readers = {
  get = function(t) return t:get(4) end,
  index = function(t) return t[4] end,
  ["table index"] = function(t) return t[{ 4 }] end,
  item = function(t) return t:narrow(1, 4, 1):item() end,
  totable = function(t) return t:totable()[4] end,
  tobytes = function(t) return t:tobytes():byte(4) end,
  tostring = function(t) return tonumber(tostring(t):match("7")) end,
  clone = function(t) return t:clone()[4] end,
  contiguous = function(t) return t:flip(1):contiguous()[1] end,
  reshape = function(t) return t:view(2, 2):t():reshape(4)[4] end,
  to = function(t) return t:to("float64")[4] end,
  tensor = function(t) return lt.tensor(t)[4] end,
  copy_ = function(t) return lt.zeros(4):copy_(t)[4] end,
  from_storage = function(t)
    return lt.from_storage(t:storage(), { t:storage_offset() + 4 }, BYTES)[-1]
  end,
  from_shared = function(t) return lt.from_shared(t:share())[4] end,
  data_ptr = function(t) return foreign.peek(t:data_ptr(), 4):byte(4) end,
  ["integer data_ptr"] = function(t) return foreign.peek(t:data_ptr("integer"), 4):byte(4) end,
  ["the storage's data_ptr"] = function(t)
    return foreign.peek(t:storage():data_ptr(), t:storage_offset() + 4):byte(-1)
  end,
  ["a direct upload"] = function(t) return t:cuda(ASYNC)[4] end,
  ["a staged upload"] = function(t) return t:to { device = "cuda", dtype = "int32" }[4] end,
  ["an upload of one element"] = function(t) return on_device(0):copy_(t:narrow(1, 4, 1))[1] end,
}

-- Each sets the last byte to 9.
-- stylua: ignore
local writers = {
  set = function(t) t:set(4, 9) end,
  index = function(t) t[4] = 9 end,
  ["table index"] = function(t) t[{ { 3, 4 } }] = 9 end,
  fill_ = function(t) t:fill_(9) end,
  copy_ = function(t) t:copy_(lt.full({ 4 }, 9)) end,
  data_ptr = function(t) foreign.poke(t:data_ptr(), "\9\9\9\9") end,
  ["a direct download"] = function(t) t:copy_(on_device(9), ASYNC) end,
  ["a staged download"] = function(t) t:copy_(lt.full({ 4 }, 9, { device = "cuda" }), ASYNC) end,
}

if ffi then
  readers["data_ptr as cdata"] = function(t)
    return t:data_ptr("cdata")[3]
  end
  writers["data_ptr as cdata"] = function(t)
    t:data_ptr("cdata")[3] = 9
  end
end

local function download(t)
  local source = on_device(7)
  gpu.stall()
  t:copy_(source, ASYNC)
  gpu.assert_pending()
  return t
end

local function upload(t)
  local target = on_device(0)
  t:fill_(7)
  gpu.stall()
  target:copy_(t, ASYNC)
  gpu.assert_pending()
  return target
end

gpu.describe("with non_blocking", function()
  for name, read in pairs(readers) do
    it(name .. " waits for a download", function()
      for kind, make in pairs(pinned_kinds) do
        assert.equal(7, read(download(make())), kind)
      end
    end)
  end

  for name, write in pairs(writers) do
    it("writing by " .. name .. " waits for an upload and for a download", function()
      for kind, make in pairs(pinned_kinds) do
        local t = make()
        local g = upload(t)
        write(t)
        assert.same(filled(7), g:totable(), kind)
        write(download(t))
        lt.cuda.synchronize()
        assert.equal(9, t[4], kind)
      end
    end)
  end

  it("cpu() gives pinned memory and returns early", function()
    local g = on_device(7)
    gpu.stall()
    local t = g:cpu(ASYNC)
    assert.same({ true, "cpu", { 4 } }, { t:is_pinned(), t:device(), t:shape() })
    t:view(2, 2):t():check { device = "cpu" }
    gpu.assert_pending()
    assert.same(filled(7), t:totable())
  end)

  it("a copy through one view is waited for by another", function()
    local t = lt.zeros({ 3, 4 }, { dtype = "uint8", pinned = true })
    local column = t:select(2, 4)
    download(t[2]):free()
    assert.same({ 0, 7, 0 }, column:totable())
  end)

  it("pageable memory is done with on return", function()
    local t = lt.full({ 4 }, 7, BYTES)
    local pointer = t:data_ptr()
    gpu.stall()
    local g = t:cuda(ASYNC)
    foreign.poke(pointer, "\0\0\0\0")
    t:copy_(g, ASYNC)
    assert.equal("\7\7\7\7", foreign.peek(pointer, 4))
  end)

  it("left out, pinned memory is done with on return", function()
    local t = pinned_kinds["pooled memory"]():fill_(7)
    local pointer = t:data_ptr()
    gpu.stall()
    local g = t:cuda()
    foreign.poke(pointer, "\0\0\0\0")
    gpu.stall()
    t:copy_(g)
    assert.equal("\7\7\7\7", foreign.peek(pointer, 4))
  end)

  it("a hot loop sees each download, and changes no upload", function()
    local t, history =
      lt.zeros({ 100 }, { pinned = true }), lt.zeros({ 40, 100 }, { device = "cuda" })
    local g = lt.zeros({ 100 }, { device = "cuda" })
    for round = 1, 40 do
      t:copy_(g:fill_(round), ASYNC)
      local sum = 0
      for i = 1, 100 do
        sum = sum + t[i] + t:get(i)
      end
      assert.equal(200 * round, sum)
      history[round]:copy_(t, ASYNC)
      for i = 1, 100 do
        t[i] = -1
      end
    end
    gpu.assert_same(lt.range(1, 40):view(40, 1):expand(40, 100), history)
  end)

  it("a compiled loop notices a download that starts inside it", function()
    local t, g, sum = lt.zeros({ 1 }, { pinned = true }), lt.ones({ 1 }, { device = "cuda" }), 0
    for i = 1, 2000 do
      if i == 1001 then
        t:copy_(g, ASYNC)
      end
      sum = sum + t[1]
    end
    assert.equal(1000, sum)
  end)

  it("hundreds of copies may be pending, and are read in any order", function()
    local g, results = lt.range(1, 700, { device = "cuda" }), {}
    for i = 1, 700 do
      results[i] = g:narrow(1, i, 1):cpu(ASYNC)
    end
    for step = 1, 700 do
      local i = step * 3 % 700 + 1
      assert.equal(i, results[i][1])
    end
  end)

  gpu.it_on_double("only the storage's own work is waited for", function()
    local make = pinned_kinds["pooled memory"]
    local idle, first, second, g = make(), make(), make(), on_device(7)
    lt.cuda.synchronize()
    first:copy_(g, ASYNC)
    second:copy_(g, ASYNC)
    g:data_ptr()
    assert.same({ 0, 2 }, { idle[1], double.queued() })
    assert.same({ 7, 1 }, { first[1], double.queued() })
    local calls = double.calls()
    assert.same(filled(7), first:totable())
    assert.equal(calls, double.calls())
  end)

  -- stylua: ignore
  for name, drop in pairs {
    freed = function(t) t:free() end,
    revoked = function(t) assert.is_true(t:storage():revoke()) end,
    collected = function() end,
  } do
    it("either end of a copy may be " .. name .. ", and its block reused", function()
      for kind, make in pairs(pinned_kinds) do
        local held = { make() }
        local g = upload(held[1])
        drop(table.remove(held))
        helpers.collect()
        local reused = make()
        assert.same(filled(7), g:totable(), kind)

        drop(download(make()))
        helpers.collect()
        local bystander = make()
        lt.cuda.synchronize()
        assert.same(filled(0), bystander:totable(), kind)

        held[1] = on_device(5)
        gpu.stall()
        reused:copy_(held[1], ASYNC)
        drop(table.remove(held))
        helpers.collect()
        assert.same(filled(6), on_device(6):totable(), kind)
        assert.same(filled(5), reused:totable(), kind)
      end
    end)
  end

  it("emptying the cache waits for work on the cached blocks", function()
    local g = on_device(7)
    gpu.stall()
    local t = g:cpu(ASYNC)
    local copy = t:cuda(ASYNC)
    g:free()
    t:free()
    lt.empty_cache()
    assert.same(filled(7), copy:totable())
  end)

  it("staging blocks are not reused early", function()
    local results = {}
    gpu.stall()
    for i = 1, 20 do
      results[i] = lt.full({ 4 }, i, BYTES):cuda(ASYNC)
    end
    for i = 20, 1, -1 do
      assert.same(filled(i), results[i]:totable())
    end
  end)

  it("lent memory may be changed as soon as it is freed or revoked", function()
    local pointer = foreign.alloc_pinned(4)
    for _, release in ipairs { "free", "revoke" } do
      local t = lt.from_blob(pointer, { 4 }, BYTES)
      local g, owner = upload(t), release == "free" and t or t:storage()
      owner[release](owner)
      foreign.poke(pointer, "\0\0\0\0")
      assert.same(filled(7), g:totable(), release)
    end
    foreign.free_pinned(pointer)
  end)

  it("resizing keeps a pending download, and changes no upload", function()
    local make = pinned_kinds["pooled memory"]
    assert.same({ 7, 0 }, download(make()):resize_(100000):narrow(1, 4, 2):totable())
    local t = make()
    local g = upload(t)
    assert.same({ 7, 0, 0, 0 }, t:resize_(1):resize_(4):totable())
    assert.same(filled(7), g:totable())
    assert.same({ 7, 0 }, upload(make()):resize_(100000):narrow(1, 4, 2):totable())
  end)

  it("any sequence of copies gives what the CPU gives", function()
    local random, actual, model = gpu.generator(86264), {}, {}
    local last = "cuda:" .. foreign.device_count() - 1
    local kinds =
      { {}, { pinned = true }, { pinned = true }, { device = "cuda" }, { device = last } }
    local function renew(i)
      actual[i], model[i] = lt.zeros({ 8 }, kinds[(i - 1) % #kinds + 1]), lt.zeros(8)
    end
    for i = 1, 10 do
      renew(i)
    end
    for step = 1, 4000 do
      local a, b, action, from, to = random(10), random(10), random(10), random(5), random(5)
      if action <= 6 then
        actual[a]:narrow(1, to, 4):copy_(actual[b]:narrow(1, from, 4), ASYNC)
        model[a]:narrow(1, to, 4):copy_(model[b]:narrow(1, from, 4))
      elseif action <= 8 then
        actual[a]:narrow(1, to, from - 1):fill_(step)
        model[a]:narrow(1, to, from - 1):fill_(step)
      elseif action == 9 then
        gpu.assert_same(model[a], actual[a], "step " .. step)
      else
        actual[a]:free()
        renew(a)
      end
    end
  end)
end)
