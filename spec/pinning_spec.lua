local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"
local raises = helpers.raises

describe("without a CUDA device", function()
  it("is_available says why", function()
    local is_available, reason = lt.cuda.is_available()
    assert.is_false(is_available)
    if os.getenv "CUDA" == "0" then
      assert.matches("built without the CUDA Toolkit", reason, 1, true)
    else
      assert.is_truthy(reason:find "driver" or reason:find "device")
    end
    assert.equal(0, lt.cuda.device_count())
  end)

  -- stylua: ignore
  for name, call in pairs {
    cuda = function(t) t:cuda() end,
    to = function(t) t:to { device = "cuda:0", non_blocking = true } end,
    zeros = function() lt.zeros({ 0 }, { device = "cuda" }) end,
    properties = function() lt.cuda.properties() end,
  } do
    it(name .. " says what is missing, and the rest works", function()
      local t = lt.ones(2)
      local _, reason = lt.cuda.is_available()
      raises(function() call(t) end, "pinning_spec.lua:", name, "CUDA", reason)
      assert.same({ 1, 1 }, t:clone():totable())
      assert.equal(0, lt.memory_stats("cuda").storages)
    end)
  end

  it("pin_memory copies any layout", function()
    local t = lt.range(1, 4):view(2, 2)
    local pinned = t:t():pin_memory()
    t:zero_()
    assert.same({ { 1, 3 }, { 2, 4 } }, pinned:totable())
    assert.is_false(t:is_pinned())
    assert.equal(pinned:is_pinned(), pinned[1]:storage():is_pinned())
    assert.same({}, lt.zeros(0):pin_memory():totable())
  end)

  it("pin_memory gives a new handle, over the same storage if that is pinned", function()
    local t = lt.ones({ 2 }, { pinned = true })
    local again = t:pin_memory()
    assert.equal(t:is_pinned(), again:storage() == t:storage())
    again:free()
    assert.same({ 1, 1 }, t:totable())
  end)

  it("pinned blocks are reused, and zeroed for zeros", function()
    lt.empty_cache()
    local t = lt.ones({ 3000 }, { pinned = true })
    local address = t:data_ptr()
    t:free()
    t = lt.zeros({ 3000 }, { pinned = true })
    assert.same({ address, 0 }, { t:data_ptr(), t[3000] })
  end)

  it("pin_memory_ leaves the memory where it is, and forbids moving it once locked", function()
    local t = lt.range(1, 4)
    local view, address = t:flip(1), t:data_ptr()
    assert.equal(view, view:pin_memory_():pin_memory_())
    assert.same({ address, view:is_pinned() }, { t:data_ptr(), t:is_pinned() })
    local moved, message = pcall(t.resize_, t, 100000)
    assert.equal(not t:is_pinned(), moved)
    assert.is_truthy(moved or message:find "pinned")
  end)

  it("pin_memory_ takes foreign, read-only and empty memory", function()
    native.take_frees()
    local options = { dtype = "uint8", deleter = native.counting_free }
    lt.from_blob(native.malloc(10000), { 10000 }, options):pin_memory_():free()
    assert.equal(1, (native.take_frees()))
    local constant = lt.from_blob(native.constant, { 8 }, { dtype = "uint8", readonly = true })
    assert.equal("abcdefgh", constant:pin_memory_():tobytes())
    assert.same({}, lt.zeros(0):pin_memory_():totable())
  end)

  -- The sanitizer replaces mlock with a function that does nothing.
  if not os.getenv "LT_SANITIZED" then
    for name, prefix in pairs { ["as it is"] = "", ["at 0"] = "ulimit -l 0;" } do
      it("is_pinned says whether pages are locked, with the limit " .. name, function()
        if helpers.is_windows then
          return pending "Windows has no ulimit, and does not report locked pages"
        end
        local script = [[
          local lt = require "luatensor"
          local function is_locked()
            return io.open("/proc/self/status"):read("*a"):match "VmLck:%s*(%d+)" ~= "0"
          end
          for _, pin in ipairs { lt.pin_memory, lt.pin_memory_ } do
            local t = pin(lt.ones(3000))
            assert(t:is_pinned() == is_locked() and t[3000] == 1)
            t:free()
            lt.empty_cache()
            assert(not is_locked(), "the pages stayed locked")
          end
          local page = lt.zeros(16)
          local a = lt.from_blob(page:data_ptr(), { 8 }, { dtype = "float32" }):pin_memory_()
          local b = lt.from_blob(page:data_ptr(), { 16 }, { dtype = "float32" }):pin_memory_()
          a:free()
          assert(b:is_pinned() == is_locked(), "a neighbour unlocked the page")
          b:storage():revoke()
          assert(not is_locked() and page:is_valid(), "revoke left the page locked")
        ]]
        assert.same({ "", 0 }, { helpers.run_script(script, prefix) })
      end)
    end
  end
end)
