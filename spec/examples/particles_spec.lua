local helpers = require "spec.support.helpers"

describe("the particle demo", function()
  it("agrees with the plain Lua loop, and leaves a picture", function()
    local path = os.tmpname()
    local output, status = helpers.shell("luajit examples/particles.lua " .. path)
    local picture = helpers.read_file(path)
    os.remove(path)
    assert.equal(0, status, output)
    assert.matches("luatensor +[%d.]+ ms a step\n +a plain Lua loop +[%d.]+ ms a step", output)
    assert.is_true(tonumber(output:match "at most ([%d.]+) apart") < 1e-4, output)
    assert.equal("\137PNG", picture:sub(1, 4))
    assert.is_true(#picture > 20000) -- a blank image packs into a few hundred bytes
  end)
end)
