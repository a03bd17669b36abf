-- The examples of embedding, of a C module, and of calls to OpenBLAS.
local helpers = require "spec.support.helpers"

local function output_of(command)
  local output, status = helpers.shell("env -u LUA_PATH -u LUA_CPATH " .. command)
  assert.equal(0, status, output)
  return output
end

for _, lua in ipairs { "luajit", "lua5.4" } do
  local folder = os.getenv "BUILD" .. "/" .. lua

  describe("on " .. lua, function()
    it("the engine survives a script that keeps its buffer", function()
      local output = output_of(folder .. "/programs/engine examples/engine/script.lua")
      assert.matches("frame 11: the script failed.- zero_: the storage was revoked\n", output)
      assert.equal(lua == "luajit", output:find "frame 20: the script holds a pointer" ~= nil)
      -- Each of 60 steps adds 1/60 of the velocity, and that falls by 10/60 a step.
      assert.matches("the last particle is at (999.0, -5.08)", output, 1, true)
    end)

    it("a module that does not link to luatensor takes and returns tensors", function()
      assert.not_matches("luatensor", output_of("nm -D " .. folder .. "/outline.so"))
      local output = output_of("scripts/run-lua " .. lua .. " examples/module/use_outline.lua")
      assert.matches(
        "[[0,0,9,9,0],[0,9,0,9,0],[0,9,9,9,0],[0,0,0,0,0]]",
        (output:gsub("%s", "")),
        1,
        true
      )
      assert.matches("expected 2 dimensions, got shape (4, 5, 3)", output, 1, true)
    end)
  end)
end

it("OpenBLAS solves a system inside views of a tensor", function()
  local output = output_of "scripts/run-lua luajit examples/openblas.lua"
  assert.matches("x:\ttensor([1, 2, 3]", output, 1, true)
  assert.matches("expected dtype float64, got float32", output, 1, true)
end)
