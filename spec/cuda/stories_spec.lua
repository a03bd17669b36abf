local foreign = require "foreign_cuda"
local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

gpu.describe("user story", function()
  it("a: a foreign renderer writes through data_ptr, and cpu() sees it", function()
    local frame = lt.zeros({ 48, 64, 4 }, { dtype = "uint8", device = "cuda" })
    frame:check { dtype = "uint8", shape = { -1, -1, 4 }, device = "cuda", contiguous = true }
    local pixels = frame:data_ptr()
    for red = 1, 3 do
      gpu.stall()
      foreign.render(pixels, 48 * 64, 0x7f302000 + red, 4)
      gpu.assert_pending()
      local image = frame:cpu { non_blocking = red == 2 }
      assert.equal(string.char(red, 0x20, 0x30, 0x7f):rep(48 * 64), image:tobytes())
    end
  end)

  it("b: a C array is wrapped, moved to the GPU and read back equal", function()
    local bytes = lt.range(1, 3000):tobytes()
    local array = foreign.map_pages(#bytes)
    foreign.poke(array, bytes)
    local t = lt.from_blob(array, { 1000, 3 }, { dtype = "float32" })
    local g = t:cuda { non_blocking = true }
    t:free()
    foreign.unmap_pages(array, #bytes)
    assert.equal(bytes, foreign.download(g:data_ptr(), #bytes))
    assert.equal(bytes, g:cpu():tobytes())
  end)

  if helpers.ffi then
    it("b: so is an FFI array", function()
      local array = helpers.ffi.new("float[6]", 1, 2, 3, 4, 5, 6)
      local t = lt.from_blob(array, { 2, 3 })
      local g = t:cuda()
      assert.same({ { 1, 2, 3 }, { 4, 5, 6 } }, g:cpu():totable())
      t:copy_(g:flip(2))
      assert.same({ 3, 4 }, { array[0], array[5] })
    end)
  end
end)
