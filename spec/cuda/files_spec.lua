local files = require "spec.support.files"
local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

gpu.describe("files and the GPU", function()
  local at = files.scratch_folder()

  it("save from a device and load onto one, in every layout", function()
    local base = files.noise({ 4, 5, 6 }, "float32")
    for name, view in pairs(files.layouts) do
      lt.save(at "a.npy", view(base:cuda()))
      lt.save(at "a.safetensors", { g = view(base:cuda()), t = base })
      for _, loaded in ipairs {
        lt.load(at "a.npy", { device = "cuda" }),
        lt.load(at "a.safetensors", { device = "cuda", mmap = true }).g,
      } do
        assert.equal("cuda:0", loaded:device())
        files.assert_same(view(base), loaded, name)
      end
    end
  end)

  it("move a large tensor through a small stage, swapping its bytes", function()
    local t = lt.range(1, 4 * gpu.MIB + 5, 1, { dtype = "int32" })
    local text = ("{'descr':'>i4','fortran_order':False,'shape':(%d,)}"):format(t:numel())
    files.write(at "a.npy", files.npy(text, files.swapped_bytes(t)))
    lt.set_memory_limit(helpers.usage().allocated + 9 * gpu.MIB)
    local succeeded, message = pcall(function()
      lt.save(at "b.npy", lt.load(at "a.npy", { device = "cuda" }))
    end)
    lt.set_memory_limit(nil)
    assert.is_true(succeeded, message)
    assert.is_true(t:equal(lt.load(at "b.npy")))
  end)

  it("wait for a download before saving it, and for an upload before unmapping", function()
    local g = lt.range(1, 5000):cuda()
    gpu.stall()
    local download = g:cpu { non_blocking = true }
    gpu.assert_pending()
    lt.save(at "a.npy", download)
    local mapped = lt.load(at "a.npy", { mmap = true }):pin_memory_()
    local upload = mapped:cuda { non_blocking = true }
    mapped:free()
    files.assert_same(lt.range(1, 5000), upload)
  end)

  it("keep the old file when a save fails midway", function()
    lt.save(at "kept.safetensors", { t = lt.ones(2) })
    local before, g = files.read(at "kept.safetensors"), lt.ones(2):cuda()
    helpers.raises(function()
      lt.cuda.graph(function()
        lt.save(at "kept.safetensors", { a = lt.ones(9), g = g })
      end)
    end, "kept.safetensors: ")
    assert.equal(before, files.read(at "kept.safetensors"))
    assert.equal(at "kept.safetensors\n", (helpers.shell("ls " .. at "kept*")))
  end)
end)
