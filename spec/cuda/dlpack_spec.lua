local foreign = require "foreign_cuda"
local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local host_api = require "dlpack_host"
local lt = require "luatensor"
local peer = require "dlpack_peer"

local CPU, CUDA, PINNED, MANAGED = 1, 2, 3, 13

local function pinned(text)
  return lt.from_bytes(text, { #text }, { dtype = "uint8" }):pin_memory()
end

-- "abcd" on the GPU, whose upload is still pending on a stream of its own.
local function pending()
  local stream, source = lt.cuda.stream(), pinned "abcd"
  gpu.stall(stream:handle())
  return lt.cuda.with_stream(stream, source.cuda, source, { non_blocking = true })
end

-- What work that is queued on a stream now finds at an address.
local function read_on(stream, address)
  local host = foreign.alloc_pinned(4)
  foreign.copy_async(host, address, 4, stream)
  foreign.synchronize_stream(stream)
  local text = foreign.peek(host, 4)
  foreign.free_pinned(host)
  return text
end

local function device_of(t, options)
  local pointer = t:to_dlpack(options):take()
  local fields = peer.read(pointer)
  peer.delete(pointer)
  return { fields.device_type, fields.device_id }
end

gpu.describe("to_dlpack with CUDA", function()
  it("names device and pinned memory", function()
    assert.same({ CUDA, 0 }, device_of(lt.empty(4, { device = "cuda" })))
    assert.same({ PINNED, 0 }, device_of(pinned "abcd"))
    assert.same({ CPU, 0 }, device_of(pinned "abcd", { pinned = false }))
  end)

  gpu.it_on_two_devices("keeps the device's number, in a copy too", function()
    assert.same({ CUDA, 1 }, device_of(lt.zeros(4, { device = "cuda:1" }), { copy = true }))
  end)

  it("orders the default stream after pending work, without blocking", function()
    for _, options in ipairs { {}, { stream = -1 }, { stream = 1 }, { stream = 2 } } do
      local pointer = pending():to_dlpack(options):take()
      gpu.assert_pending()
      assert.equal("abcd", read_on(nil, peer.read(pointer).data))
      peer.delete(pointer)
    end
  end)

  it("orders the consumer's stream, given as a handle, a stream or the current one", function()
    local handle = gpu.host_stream "non_blocking"
    local stream = lt.cuda.stream { handle = handle }
    for _, export in ipairs {
      function(g)
        return g:to_dlpack { stream = handle }
      end,
      function(g)
        return g:to_dlpack { stream = { address = foreign.address(handle) }, copy = true }
      end,
      function(g)
        return g:to_dlpack { stream = stream }
      end,
      function(g)
        return lt.cuda.with_stream(stream, g.to_dlpack, g)
      end,
    } do
      local pointer = export(pending()):take()
      gpu.assert_pending()
      assert.equal("abcd", read_on(handle, peer.read(pointer).data))
      peer.delete(pointer)
    end
    stream:free()
  end)

  it("hands over and hides pinning from the C API too", function()
    for _, handle in ipairs { gpu.host_stream "non_blocking", false } do
      local pointer = host_api.export(pending(), false, 0, handle)
      gpu.assert_pending()
      assert.equal("abcd", read_on(handle or nil, peer.read(pointer).data))
      assert.equal("abcd", host_api.import(pointer):tobytes())
    end
    local pointer = host_api.export(pinned "abcd", false, host_api.UNPINNED)
    assert.equal(CPU, peer.read(pointer).device_type)
    peer.delete(pointer)
  end)

  it("follows the consumer's writes on a stream that it knows", function()
    local g, stream = pending(), lt.cuda.stream()
    local pointer = g:to_dlpack({ stream = stream }):take()
    gpu.stall(stream:handle())
    foreign.render(peer.read(pointer).data, 2, 90, 1, stream:handle())
    assert.equal("ZZcd", g:tobytes())
    peer.delete(pointer)
  end)

  it("keeps the block for work on a handle, even one destroyed before the deleter", function()
    local g, handle, host = pending(), foreign.create_stream "non_blocking", foreign.alloc_pinned(4)
    local pointer = g:to_dlpack({ stream = handle }):take()
    g:free()
    gpu.stall(handle)
    foreign.copy_async(host, peer.read(pointer).data, 4, handle)
    foreign.destroy_stream(handle)
    peer.delete_on_thread(pointer)
    lt.empty_cache()
    assert.equal("abcd", foreign.peek(host, 4))
    foreign.free_pinned(host)
  end)

  it("has more exports to one handle than there can be streams", function()
    local g, options, pointers = pending(), { stream = gpu.host_stream "non_blocking" }, {}
    for i = 1, 1100 do
      pointers[i] = g:to_dlpack(options):take()
    end
    for _, pointer in ipairs(pointers) do
      peer.delete(pointer)
    end
    assert.equal("abcd", g:tobytes())
  end)

  it("waits for a download into host memory, even one begun after to_dlpack", function()
    local host = pending():cpu { non_blocking = true }
    local capsule = host:to_dlpack { stream = 1 }
    assert.is_true(host:is_ready())
    local other = pinned("wxyz"):cuda()
    gpu.stall()
    host:copy_(other, { non_blocking = true })
    local pointer = capsule:take()
    assert.equal("wxyz", foreign.peek(peer.read(pointer).data, 4))
    peer.delete(pointer)
  end)

  it("refuses a stream that was freed", function()
    local stream = lt.cuda.stream()
    stream:free()
    helpers.raises(function()
      pending():to_dlpack { stream = stream }
    end, "the stream was freed")
  end)

  it("outlives the last state, and leaves nothing behind", function()
    local script = [[
      local native, peer, foreign = require "native", require "dlpack_peer", require "foreign_cuda"
      local pointer = native.run "return lt.from_bytes('abcd', { 1 }):cuda():to_dlpack():take()"
      print(foreign.download(peer.read(pointer).data, 4))
      peer.delete_on_thread(pointer)]]
    assert.same({ "abcd\n", 0 }, { helpers.run_script(script) })
  end)
end)

gpu.describe("from_dlpack with CUDA", function()
  local function on_device(fields)
    fields.data, fields.release = foreign.alloc(4), foreign.deleter
    fields.shape, fields.device_type = fields.shape or { 4 }, fields.device_type or CUDA
    return peer.make(fields), fields.data
  end

  before_each(peer.take_deletions)

  it("follows the producer's work on the default stream, from any other", function()
    for _, device_type in ipairs { CUDA, MANAGED } do
      local pointer, data = on_device { device_type = device_type }
      gpu.stall()
      foreign.render(data, 4, 65)
      local g = lt.from_dlpack(pointer)
      assert.equal("cuda:0", g:device())
      assert.equal("AAAA", lt.cuda.with_stream(lt.cuda.stream(), g.tobytes, g))
    end
  end)

  it("follows the producer's work on the current stream", function()
    local stream, pointer, data = lt.cuda.stream(), on_device {}
    gpu.stall(stream:handle())
    foreign.render(data, 4, 66, 1, stream:handle())
    assert.equal("BBBB", lt.cuda.with_stream(stream, lt.from_dlpack, pointer):tobytes())
  end)

  it("deletes once, after our work", function()
    local g, source = lt.from_dlpack((on_device {})), pinned "abcd"
    gpu.stall()
    g:copy_(source, { non_blocking = true })
    gpu.assert_pending()
    g:free()
    assert.equal(1, peer.take_deletions())
    assert.is_true(source:is_ready())
  end)

  it("knows the pending work of our own export", function()
    local g = pending()
    local back = lt.from_dlpack(g:to_dlpack():take())
    lt.cuda.with_stream(lt.cuda.stream(), g.copy_, g, pinned "wxyz", { non_blocking = true })
    assert.equal("wxyz", back:tobytes())
  end)

  it("takes pinned memory as pinned", function()
    local data = foreign.alloc_pinned(4)
    local t = lt.from_dlpack(peer.make { data = data, shape = { 4 }, device_type = PINNED })
    assert.same({ "cpu", true }, { t:device(), t:is_pinned() })
    t:free()
    foreign.free_pinned(data)
  end)

  it("refuses a wrong device or size, and leaves the struct with the caller", function()
    for expected, fields in pairs {
      ["the address is on cuda:0"] = { device_type = CPU },
      ["there is no device cuda:31"] = { device_id = 31 },
      ["the allocation ends"] = { shape = { 2 ^ 40 } },
    } do
      local pointer = on_device(fields)
      helpers.raises(function()
        lt.from_dlpack(pointer)
      end, expected)
      peer.delete(pointer)
    end
    helpers.collect()
    assert.equal(3, peer.take_deletions())
  end)
end)
