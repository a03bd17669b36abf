local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"
local ffi, raises = helpers.ffi, helpers.raises

describe("a Lua allocator", function()
  -- `log` has +n for each allocation and -n for each return. A hook runs inside the next call.
  local allocator, options, log, blocks, hooks

  local function run_hook(name)
    local hook = hooks[name]
    hooks[name] = nil
    if hook then
      hook()
    end
  end

  local function giving(allocate)
    local function deallocate(block, nbytes)
      log[#log + 1] = { block, nbytes }
    end
    return { allocator = lt.allocator { allocate = allocate, deallocate = deallocate } }
  end

  before_each(function()
    local own_log, own_blocks = {}, {}
    log, blocks, hooks = own_log, own_blocks, {}
    allocator = lt.allocator {
      allocate = function(nbytes)
        run_hook "allocate"
        local block = native.malloc(nbytes)
        own_blocks[block], own_log[#own_log + 1] = nbytes, nbytes
        return block
      end,
      deallocate = function(block, nbytes)
        own_log[#own_log + 1] = own_blocks[block] == nbytes and -nbytes or "a wrong block"
        own_blocks[block] = nil
        native.free(block)
        run_hook "deallocate"
      end,
    }
    options = { allocator = allocator }
  end)

  -- stylua: ignore
  for name, case in pairs {
    zeros = { function() return lt.zeros({ 2 }, options) end, { 0, 0 } },
    ones = { function() return lt.ones(2, options) end, { 1, 1 } },
    full = { function() return lt.full({ 2 }, 7, options) end, { 7, 7 } },
    zeros_like = { function() return lt.zeros_like(lt.ones(2), options) end, { 0, 0 } },
    tensor = { function() return lt.tensor({ 3, 4 }, options) end, { 3, 4 } },
    range = { function() return lt.range(1, 2, 1, options) end, { 1, 2 } },
    linspace = { function() return lt.linspace(0, 1, 2, options) end, { 0, 1 } },
    eye = { function() return lt.eye(1, 2, options) end, { { 1, 0 } } },
    from_bytes = { function() return lt.from_bytes(("\0"):rep(8), { 2 }, options) end, { 0, 0 } },
  } do
    it("serves " .. name, function()
      local t = case[1]()
      assert.same(case[2], t:totable())
      assert.same({ [t:data_ptr()] = 8 }, blocks)
      t:free()
      assert.same({ 8, -8 }, log)
    end)
  end

  it("is called only to make or resize that storage", function()
    local t = lt.ones({ 2, 2 }, options)
    t:copy_(t:t())
    assert.same({ 1, 1, 1, 1 }, t:t():reshape(4):clone():to("int8"):totable())
    lt.zeros_like(t:resize_(1))
    assert.same({ 16 }, log)
  end)

  it("gets the old block back after a resize has copied it", function()
    local t = lt.range(1, 2, options)
    local view, storage = t:flip(1), t:storage()
    assert.is_true(storage:resizable())
    assert.same({ 1, 2, 0 }, t:resize_(3):totable())
    assert.same({ 2, 1 }, view:totable())
    storage:resize_(4):resize_(0):resize_(8)
    assert.same({ 0, 0 }, view:totable())
    assert.is_true(storage:revoke())
    assert.same({ 8, 12, -8, 4, -12, -4, 8, -8 }, log)
  end)

  it("can grow a tensor that began empty", function()
    local t = lt.zeros({ 0 }, options)
    assert.same({ 0, 0 }, t:resize_(2):totable())
    t:free()
    assert.same({ 8, -8 }, log)
  end)

  it("lives as long as its storages, and does not stop their collection", function()
    local held = { lt.zeros({ 1 }, options) }
    allocator, options = nil, nil
    helpers.collect()
    held[1]:resize_(2)
    held[1] = nil
    helpers.collect()
    assert.same({ 4, 8, -4, -8 }, log)
  end)

  it("has its result kept alive, and handed back as it was", function()
    local is_alive = true
    local t = lt.empty(
      { 2 },
      giving(function()
        local guard = helpers.finalizer(function()
          is_alive = false
        end)
        local memory = lt.zeros(2)
        return {
          guard = guard,
          getPointer = function()
            return memory:data_ptr()
          end,
          getSize = function()
            return 8
          end,
        }
      end)
    )
    helpers.collect()
    assert.is_true(is_alive)
    t:free()
    assert.same({ 1, 8, 8 }, { #log, log[1][1]:getSize(), log[1][2] })
    log[1] = nil
    helpers.collect()
    assert.is_false(is_alive)
  end)

  for name, case in pairs {
    ["nil"] = { nil, "out of memory" },
    ["NULL"] = { native.null, "out of memory" },
    ["a number"] = { 4096, "number" },
    ["a tensor"] = { lt.zeros(2), "allocate" },
    ["a string"] = { "abcdefgh", "read-only", is_memory = true },
    ["a misaligned address"] = { { address = 4097 }, "misaligned", is_memory = true },
    ["a short array"] = ffi and { ffi.new "float[1]", "4 bytes", is_memory = true },
    ["a const pointer"] = ffi and { ffi.cast("const void *", 4096), "read-only", is_memory = true },
  } do
    it("is refused when it gives " .. name, function()
      local bad = giving(function()
        return case[1]
      end)
      raises(function()
        lt.zeros({ 2 }, bad)
      end, "allocator_spec.lua:", "zeros", case[2])
      assert.same(case.is_memory and { { case[1], 8 } } or {}, log)
    end)
  end

  it("is asked once more after a collection when it has nothing", function()
    local asked, garbage_is_gone = 0, false
    local scarce = giving(function()
      asked = asked + 1
      helpers.finalizer(function()
        garbage_is_gone = garbage_is_gone or asked == 1
      end)
    end)
    raises(function()
      lt.zeros({ 2 }, scarce)
    end, "out of memory", "8")
    assert.same({ 2, true }, { asked, garbage_is_gone })
  end)

  it("runs protected, and a failed resize changes nothing", function()
    local t = lt.range(1, 2, options)
    for cause, failure in pairs { ["arena is full"] = error, yield = coroutine.yield } do
      function hooks.allocate()
        failure "arena is full"
      end
      raises(
        coroutine.wrap(function()
          t:resize_(3)
        end),
        "resize_",
        cause
      )
    end
    assert.same({ { 1, 2 }, 8, { 8 } }, { t:totable(), t:storage():nbytes(), log })
  end)

  it("gets its block back at once when the constructor fails", function()
    raises(function()
      lt.tensor({ 1, "two" }, options)
    end, "two")
    assert.same({}, blocks)
  end)

  it("gets its block back when the memory limit refuses it", function()
    lt.set_memory_limit(0)
    local succeeded = pcall(lt.zeros, { 2 }, options)
    lt.set_memory_limit(nil)
    assert.same({ false, {} }, { succeeded, blocks })
  end)

  -- stylua: ignore
  for name, case in pairs {
    frees = { function(t) t:free() end, "freed" },
    revokes = { function(t) t:storage():revoke() end, "revoked" },
    shares = { function(t) hooks.held = lt.from_shared(t:share()) end, "shared" },
    resizes = { function(t) t:resize_(100):fill_(1) end },
  } do
    for _, hook in ipairs { "allocate", "deallocate" } do
      it("returns each block once when " .. hook .. " " .. name .. " the tensor", function()
        local succeeded, message = lt.scope(function()
          local t = lt.ones({ 2 }, options)
          hooks[hook] = function() case[1](t) end
          return pcall(function() assert(t:resize_(3)[2] == 1) end)
        end)
        assert.is_truthy(succeeded or case[2] and message:find(case[2]), message)
        hooks.held = nil
        helpers.collect()
        lt.poll()
        assert.same({}, blocks)
        assert.not_matches("wrong", table.concat(log, " "))
      end)
    end
  end

  it("reports an error in deallocate to on_error", function()
    local seen
    local previous = lt.on_error(function(message)
      seen = message
    end)
    function hooks.deallocate()
      error("cannot unmap", 0)
    end
    local succeeded = pcall(lt.resize_, lt.ones({ 1 }, options), 2)
    lt.on_error(previous)
    assert.same({ true, "cannot unmap" }, { succeeded, seen })
  end)

  it("needs both functions, and nothing unknown", function()
    for cause, given in pairs {
      allocate = { deallocate = print },
      deallocate = { allocate = print, deallocate = 1 },
      free = { allocate = print, deallocate = print, free = print },
      gpu = { allocate = print, deallocate = print, device = "gpu" },
    } do
      raises(function()
        lt.allocator(given)
      end, "allocator", cause)
    end
  end)

  it("cannot be forged, or be at odds with the other options", function()
    for _, case in ipairs {
      { { allocator = { allocate = print, deallocate = print } }, "lt.allocator" },
      { { allocator = setmetatable({}, getmetatable(allocator)) }, "lt.allocator" },
      { { allocator = io.stdout }, "lt.allocator" },
      { { allocator = allocator, pinned = true }, "pinned" },
      { { allocator = allocator, device = "cuda" }, "cuda" },
    } do
      raises(function()
        lt.zeros({ 1 }, case[1])
      end, "zeros", case[2])
    end
    assert.same({}, log)
  end)
end)
