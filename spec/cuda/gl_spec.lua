local foreign = require "foreign_cuda"
local gl = require "foreign_gl"
local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"
local double, raises = foreign.double, helpers.raises

local function floats(values)
  return lt.tensor(values):tobytes()
end

local function assert_registered(count)
  assert.equal(count, double and double.live().graphics or count)
end

gpu.describe("lt.cuda.gl", function()
  local context, reason = gl.create_context(not double)
  if not context then
    assert(not os.getenv "CI", reason)
    return pending("needs OpenGL: " .. reason)
  end
  local id

  before_each(function()
    gl.make_current(context)
    id = gl.buffer(floats { 1, 2, 3, 4 })
  end)

  after_each(function()
    gl.make_current(context)
    helpers.collect()
    assert_registered(0)
  end)

  teardown(gl.terminate)

  describe("a buffer", function()
    it("shows OpenGL's bytes and gives ours back, frame after frame", function()
      local buffer, addresses = lt.cuda.gl.buffer(id), {}
      for frame = 1, 3 do
        gl.write_buffer(id, floats { frame, 2, 3, 4 })
        local t = buffer:map { 2, 2 }
        assert.same({ buffer:device(), true }, { t:device(), buffer:is_mapped() })
        assert.same({ { frame, 2 }, { 3, 4 } }, t:totable())
        addresses[frame] = t:data_ptr "integer"
        t:mul_(2)
        buffer:unmap()
        assert.equal(floats { 2 * frame, 4, 6, 8 }, gl.read_buffer(id))
      end
      assert.is_true(not double or addresses[1] ~= addresses[2])
    end)

    it("takes a dtype, a layout and readonly", function()
      local buffer = lt.cuda.gl.buffer(gl.buffer "abcdefgh")
      local t = buffer:map({ 3 }, { dtype = "uint8", strides = { 2 }, offset = 1, readonly = true })
      assert.same({ "bdf", 8 }, { t:tobytes(), t:storage():nbytes() })
      raises(function()
        t:fill_(0)
      end, "read-only")
    end)

    it("revokes every view on unmap, in other states too", function()
      local buffer, other = lt.cuda.gl.buffer(id), native.state()
      local t = buffer:map { 4 }
      local view = t:narrow(1, 2, 2)
      other:start("t = lt.from_shared(...):fill_(5)", t:share()):join()
      buffer:unmap()
      assert.equal(floats { 5, 5, 5, 5 }, gl.read_buffer(id))
      assert.is_true(buffer:map({ 4 }):is_valid())
      assert.same(
        { false, false, false },
        { t:is_valid(), view:is_valid(), other:run "return t:is_valid()" }
      )
      raises(function()
        view:zero_()
      end, "revoked")
      other:close()
    end)

    it("is unmapped after the work of every stream, and the host does not wait", function()
      local buffer = lt.cuda.gl.buffer(id)
      local streams = { lt.cuda.stream(), lt.cuda.stream(), lt.cuda.stream() }
      local copy = lt.zeros(4, { device = buffer:device() })
      local t = lt.cuda.with_stream(streams[1], buffer.map, buffer, { 4 })
      gpu.stall(streams[2]:handle())
      lt.cuda.with_stream(streams[2], t.mul_, t, 3)
      lt.cuda.with_stream(streams[3], copy.copy_, copy, t)
      lt.cuda.with_stream(streams[1], t.neg, t)
      gpu.assert_pending()
      local waits = double and { "cuEventSynchronize", "cuStreamSynchronize", "cuCtxSynchronize" }
      assert.equal(
        0,
        gpu.calls(waits or {}, function()
          buffer:unmap()
          t:free()
        end)
      )
      assert.equal(floats { 3, 6, 9, 12 }, gl.read_buffer(id))
      assert.same({ 3, 6, 9, 12 }, copy:totable())
    end)

    it("stays mapped when its tensor is freed or revoked first", function()
      local buffer = lt.cuda.gl.buffer(id)
      buffer:map({ 1 }):fill_(7):free()
      buffer:unmap()
      assert.is_true(buffer:map({ 1 }, { offset = 1 }):fill_(8):storage():revoke())
      buffer:unmap()
      assert.equal(floats { 7, 8, 3, 4 }, gl.read_buffer(id))
    end)

    it("refuses a second map, a needless unmap and a shape that does not fit", function()
      local buffer = lt.cuda.gl.buffer(id)
      raises(function()
        buffer:map { 5 }
      end, "map: shape (5)", "storage of 16 bytes")
      raises(function()
        buffer:unmap()
      end, "unmap: the buffer is not mapped")
      local t = buffer:map { 4 }
      raises(function()
        buffer:map { 4 }
      end, "map: the buffer is already mapped")
      assert.equal(4, t[4])
    end)

    it("refuses to unmap under a graph or an FFI pointer", function()
      local buffer = lt.cuda.gl.buffer(id)
      local t = buffer:map { 4 }
      local holders = { graph = lt.cuda.graph(t.fill_, t, 0) }
      holders.pointer = helpers.ffi and t:data_ptr "cdata"
      for name in pairs(holders) do
        raises(function()
          buffer:unmap()
        end, "still holds")
        assert.equal(1, t[1])
        holders[name] = nil
      end
      buffer:unmap()
    end)

    it("is unmapped by free, and by the collector only once its tensor has gone", function()
      local buffer = lt.cuda.gl.buffer(id)
      local t = buffer:map({ 4 }):fill_(1)
      buffer:free()
      assert.same({ false, floats { 1, 1, 1, 1 } }, { t:is_valid(), gl.read_buffer(id) })
      raises(function()
        buffer:map { 4 }
      end, "the buffer was freed")
      t = lt.cuda.gl.buffer(id):map { 4 }
      helpers.collect()
      t:fill_(2):free()
      assert.equal(floats { 2, 2, 2, 2 }, gl.read_buffer(id))
    end)
  end)

  describe("a texture", function()
    for format, form in pairs {
      R8 = { "uint8", 1 },
      RG8 = { "uint8", 2 },
      RGBA8 = { "uint8", 4 },
      RGBA16 = { "uint16", 4 },
      RG16F = { "float16", 2 },
      RGBA32F = { "float32", 4 },
      R8I = { "int8", 1 },
      R16I = { "int16", 1 },
      R32I = { "int32", 1 },
      R32UI = { "uint32", 1 },
    } do
      it("copies " .. format .. " both ways", function()
        local dtype, shape = form[1], { 3, 5, form[2] }
        local old = lt.range(1, 15 * form[2]):view(shape):to(dtype)
        local name = gl.texture(format, 5, 3, old:tobytes())
        local texture = lt.cuda.gl.texture(name)
        assert.same({ shape, dtype }, { texture:shape(), texture:dtype() })
        local t = lt.empty(shape, { dtype = dtype, device = texture:device() })
        gpu.assert_same(old, texture:copy_to(t))
        texture:copy_from(t:copy_(old:flip(2)))
        assert.equal(old:flip(2):tobytes(), gl.read_texture(name))
      end)
    end

    it("takes any layout and device, in order with other streams", function()
      local name = gl.texture("R32F", 3, 2, floats { 1, 2, 3, 4, 5, 6 })
      local texture, stream = lt.cuda.gl.texture(name), lt.cuda.stream()
      for _, device in ipairs { "cpu", texture:device() } do
        local t = lt.zeros(3, 2, { device = device })
        texture:copy_from(lt.range(1, 6):view(2, 3):flip(1):to(device))
        texture:copy_to(t:t())
        assert.same({ { 4, 1 }, { 5, 2 }, { 6, 3 } }, t:totable())
      end
      local t = lt.zeros(2, 3, { device = texture:device() })
      gpu.stall(stream:handle())
      lt.cuda.with_stream(stream, t.fill_, t, 9)
      texture:copy_from(t)
      assert.equal(floats { 9 }:rep(6), gl.read_texture(name))
    end)

    it("refuses a tensor of another size or format, and changes nothing", function()
      local name = gl.texture("RG8", 3, 2, "abcdefghijkl")
      local texture = lt.cuda.gl.texture(name)
      local options = { dtype = "uint8", device = texture:device() }
      for _, t in ipairs {
        lt.zeros({ 3, 2, 2 }, options),
        lt.zeros({ 2, 3 }, options),
        lt.zeros({ 2, 3, 4 }, options),
        lt.zeros({ 2, 3, 2 }, { dtype = "int8" }),
      } do
        for _, method in ipairs { "copy_to", "copy_from" } do
          raises(function()
            texture[method](texture, t)
          end, method .. ": the texture is (2, 3, 2) of uint8", t:dtype())
        end
      end
      raises(function()
        texture:copy_to(lt.zeros(1, options):expand(2, 3, 2))
      end, "overlaps itself")
      assert.equal("abcdefghijkl", gl.read_texture(name))
    end)
  end)

  it("gives OpenGL the writes that a fused function has waiting", function()
    local name = gl.texture("R32F", 2, 2, floats { 0, 0, 0, 0 })
    local buffer, texture = lt.cuda.gl.buffer(id), lt.cuda.gl.texture(name)
    local negated = lt.fuse(function()
      local t = buffer:map({ 2, 2 }):mul_(2)
      texture:copy_from(t)
      local kept = t:neg()
      t:mul_(2)
      buffer:unmap()
      assert.equal(floats { 4, 8, 12, 16 }, gl.read_buffer(id))
      buffer:map({ 4 }):mul_(2)
      buffer:free()
      return kept
    end)()
    assert.same({ { -2, -4 }, { -6, -8 } }, negated:totable())
    assert.equal(floats { 2, 4, 6, 8 }, gl.read_texture(name))
    assert.equal(floats { 8, 16, 24, 32 }, gl.read_buffer(id))
  end)

  it("refuses wrong ids", function()
    for _, open in ipairs { lt.cuda.gl.buffer, lt.cuda.gl.texture } do
      for value, text in pairs { [0] = "from 1", [2 ^ 32] = "from 1", [1.5] = "an integer" } do
        raises(function()
          open(value)
        end, text)
      end
      raises(function()
        open(987654)
      end, double and "987654 is not a")
    end
    raises(function()
      lt.cuda.gl.buffer(gl.buffer "")
    end, double and "a buffer with data")
    raises(function()
      lt.cuda.gl.texture(gl.texture("RGB8", 1, 1, "abc"))
    end, double and "1, 2 or 4 colour channels")
  end)

  it("refuses calls without a context, and works again with one", function()
    local buffer = lt.cuda.gl.buffer(id)
    local t = buffer:map { 4 }
    gl.make_current(nil)
    for _, call in ipairs { { buffer.unmap, buffer }, { lt.cuda.gl.buffer, id } } do
      raises(function()
        call[1](call[2])
      end, double and "no OpenGL context")
    end
    t:fill_(6)
    gl.make_current(context)
    buffer:unmap()
    assert.equal(floats { 6, 6, 6, 6 }, gl.read_buffer(id))
  end)

  it("puts a finalizer's work off until its context is current", function()
    local held = { lt.cuda.gl.buffer(id):map({ 4 }):fill_(3) }
    gl.make_current(nil)
    table.remove(held)
    helpers.collect()
    assert_registered(1)
    if double then
      gl.make_current(gl.create_context())
      lt.cuda.gl.buffer(gl.buffer "abcd"):free()
      assert_registered(1)
    end
    gl.make_current(context)
    local buffer = lt.cuda.gl.buffer(id)
    assert_registered(1)
    assert.same({ 3, 3, 3, 3 }, buffer:map({ 4 }):totable())
  end)

  it("lets another thread be the last user of a mapping", function()
    local other = native.state()
    other:run("t = lt.from_shared(...)", lt.cuda.gl.buffer(id):map({ 4 }):share())
    helpers.collect()
    other:start("t:fill_(4):free()"):join()
    other:close()
    assert.equal(4, lt.cuda.gl.buffer(id):map({ 4 })[1])
  end)

  it("refuses calls in a capture, which goes on, and releases after it", function()
    local mapped, idle = lt.cuda.gl.buffer(id), lt.cuda.gl.buffer(gl.buffer "abcd")
    local texture = lt.cuda.gl.texture(gl.texture("R32F", 1, 1, "abcd"))
    local t = lt.zeros(1, 1, { device = mapped:device() })
    mapped:map({ 4 }):fill_(2)
    local graph = lt.cuda.graph(function()
      t:fill_(1)
      for _, call in ipairs {
        { lt.cuda.gl.buffer, id },
        { idle.map, idle, { 1 } },
        { mapped.unmap, mapped },
        { texture.copy_to, texture, t },
      } do
        raises(function()
          call[1](helpers.unpack(call, 2))
        end, "cannot be captured")
      end
      mapped:free()
      texture:free()
      assert_registered(3)
    end)
    assert_registered(1)
    graph:replay()
    assert.same({ 1, floats { 2, 2, 2, 2 } }, { t:item(), gl.read_buffer(id) })
  end)

  gpu.it_on_double("leaks nothing when a driver call fails", function()
    local name = gl.texture("R32F", 1, 1, "abcd")
    local function work()
      local buffer = lt.cuda.gl.buffer(id)
      buffer:map({ 4 }):fill_(1)
      buffer:unmap()
      lt.cuda.gl.texture(name):copy_from(lt.ones(1, 1))
    end
    for entry in
      ([[GLGetDevices GraphicsGLRegisterBuffer GraphicsGLRegisterImage GraphicsMapResources
      GraphicsUnmapResources GraphicsResourceGetMappedPointer GraphicsSubResourceGetMappedArray
      ArrayGetDescriptor Memcpy2DAsync]]):gmatch "%S+"
    do
      double.inject { name = "cu" .. entry, code = gpu.UNKNOWN }
      raises(work, "cu" .. entry .. " failed")
      double.clear()
      helpers.collect()
      assert_registered(0)
    end
    work()
    assert.equal(floats { 1 }, gl.read_texture(name))
  end)

  gpu.it_on_double("finds OpenGL's device, and cleans up when the state closes", function()
    gpu.assert_prints(
      "cuda:1\n",
      [[
        local gl = require "foreign_gl"
        gl.make_current(gl.create_context())
        buffer = lt.cuda.gl.buffer(gl.buffer "abcd")
        t = buffer:map({ 1 }):fill_(1)
        print(t:device())
      ]],
      "CUDA_DOUBLE_GL_DEVICE=1"
    )
  end)
end)
