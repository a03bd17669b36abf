local cuda = require "foreign_cuda"
local helpers = require "spec.support.helpers"
local rig = require "spec.cuda-double.rig"

local function refused_on(architecture)
  return ("#if __CUDA_ARCH__ == %d0\n#error not for this one\n#endif\n"):format(architecture)
end

rig.describe("the stand-in for NVRTC", function()
  it("gives a CUBIN that is followed by the PTX of the same compile", function()
    for _, architecture in ipairs { "sm_75", "sm_90" } do
      local result = rig.compiled(architecture)
      assert.equal("NVRTC_SUCCESS", result.status)
      assert.equal("\127ELF", result.cubin:sub(1, 4))
      assert.matches(".target " .. architecture, result.ptx, 1, true)
      assert.equal(result.ptx .. "\0", result.cubin:sub(-#result.ptx - 1))
    end
  end)

  it("fails, with that log, a source that only the other architecture refuses", function()
    for asked, other in pairs { sm_90 = 75, sm_75 = 90 } do
      local result = cuda.compile(refused_on(other), { "-arch=" .. asked })
      assert.equal("NVRTC_ERROR_COMPILATION", result.status)
      assert.matches("not for this one", result.log, 1, true)
      assert.is_nil(result.cubin)
    end
  end)

  it("lowers names, and gives no CUBIN for a virtual architecture", function()
    local source = "template <class T> __global__ void clear(T *x) { *x = 0; }"
    local result = cuda.compile(source, { "-arch=compute_80" }, "clear<float>")
    assert.equal("_Z5clearIfEvPT_", result.lowered_name)
    assert.matches(".target sm_80", result.ptx, 1, true)
    assert.is_nil(result.cubin)
  end)

  it("passes on the version, the architectures and the refusal of an option", function()
    local compiler = cuda.compiler()
    assert.is_true(
      compiler.major >= 12 and compiler.architectures[75] and compiler.architectures[90]
    )
    assert.equal("NVRTC_ERROR_INVALID_OPTION", cuda.compile("", { "--no-such-option" }).status)
  end)

  it("counts compiles, leaves the driver alone, and keeps the PTX on request", function()
    local folder = helpers.shell("mktemp -d"):match "[^\n]+"
    finally(function()
      helpers.shell("rm -r " .. folder)
    end)
    local script = [[
      print(double.compiles(), cuda.has_loaded "nvrtc")
      cuda.compile("__global__ void nothing() {}", { "-arch=sm_90" })
      print(double.compiles(), cuda.has_loaded "nvrtc", double.calls())
    ]]
    rig.assert_prints("0\tfalse\n1\ttrue\t0\n", script, "CUDA_DOUBLE_KEEP_PTX=" .. folder)
    local targets = helpers.shell(("cd %s && grep '^.target' *"):format(folder))
    assert.matches("^(%x+)%.sm_75%.ptx:%.target sm_75\n%1%.sm_90%.ptx:%.target sm_90\n$", targets)
  end)
end)
