local foreign = require "foreign_cuda"
local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local streams = require "spec.support.streams"

local cuda, double = lt.cuda, foreign.double
local assert_all, assert_each, filled = streams.assert_all, streams.assert_each, streams.filled
local later, pinned, render = streams.later, streams.pinned, streams.render
local read_on_streams = streams.read_on_streams

gpu.describe("foreign work on a host's stream", function()
  local handle, s

  before_each(function()
    handle = foreign.create_stream "non_blocking"
    s = cuda.stream { handle = handle }
  end)

  local function destroy()
    s:free()
    if handle then
      foreign.destroy_stream(handle)
    end
    handle = nil
  end

  after_each(destroy)

  -- Each declares such work, and gives the pointer.
  local declarations = {
    data_ptr = function(g)
      return cuda.with_stream(s, g.data_ptr, g)
    end,
    record_stream = function(g)
      return g:record_stream(s):data_ptr()
    end,
  }

  for name, declare in pairs(declarations) do
    it("follows the library's, and is followed from then on, after " .. name, function()
      local g = later(cuda.stream(), filled, 1)
      local pointer = declare(g)
      for value = 2, 4 do
        render(pointer, value, handle)
        assert_all(value, g)
      end
      cuda.synchronize()
      assert_all(4, g)
    end)

    it("is still followed once the stream is destroyed, after " .. name, function()
      local g = filled(1)
      render(declare(g), 2, handle)
      destroy()
      assert_each(2, read_on_streams(g, 2))
    end)

    it("keeps the block from reuse, after " .. name, function()
      local g, seen = filled(1), filled(0)
      gpu.stall(handle)
      foreign.copy_async(declare(seen), declare(g), 16, handle)
      g:free()
      destroy()
      for _ = 1, 10 do
        assert_all(2, filled(2))
      end
      lt.empty_cache()
      assert_all(1, seen)
    end)
  end

  it("may be declared afterwards", function()
    local g = filled(1)
    local pointer = g:data_ptr()
    cuda.synchronize()
    render(pointer, 2, handle)
    assert_all(2, g:record_stream(s))
  end)

  it("is followed by from_blob, as is the default stream's", function()
    local first, second = foreign.alloc(16), foreign.alloc(16)
    render(first, 1, handle)
    render(second, 2)
    for value, pointer in ipairs { first, second } do
      local lent = cuda.with_stream(s, streams.wrap, pointer, { deleter = foreign.deleter })
      assert_each(value, read_on_streams(lent, 1))
    end
  end)

  it("is waited for by the CPU, on pinned memory", function()
    local g, host = filled(5), pinned(0)
    local pointer = host:data_ptr()
    gpu.stall(handle)
    foreign.copy_async(pointer, declarations.data_ptr(g), 16, handle)
    assert_all(5, host:record_stream(s))
  end)

  gpu.it_on_double("is waited for before even a small CPU tensor goes", function()
    local g, small = filled(1), lt.zeros(4)
    render(declarations.data_ptr(g), 2, handle)
    small:record_stream(s):free()
    assert.equal(0, double.queued())
  end)

  it("needs no free() first if only the library used the stream", function()
    local g = later(s, filled, 1)
    foreign.destroy_stream(handle)
    handle, s = nil, cuda.stream()
    assert.is_boolean(g:is_ready())
    local copy = g:clone()
    helpers.collect()
    assert_all(1, copy)
  end)

  it("is followed after its wrapper was collected, even during a capture", function()
    for _, during in ipairs { pcall, cuda.graph } do
      local g, other = filled(1), filled(0)
      local held = { cuda.stream { handle = foreign.create_stream "non_blocking" } }
      local own = held[1]:handle()
      render(cuda.with_stream(held[1], g.data_ptr, g), 2, own)
      foreign.destroy_stream(own)
      during(function()
        other:fill_(1)
        held[1] = nil
        helpers.collect()
      end)
      assert_all(2, g)
    end
  end)
end)
