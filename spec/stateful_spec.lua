local helpers = require "spec.support.helpers"

describe("random calls of the whole API", function()
  it("keep the promises, and most succeed", function()
    if helpers.is_windows then
      return pending "Windows has no shell for spec/stateful/run"
    end
    local output, status = helpers.shell("spec/stateful/run 1 20000 cpu " .. os.getenv "LT_LUA")
    assert(status == 0, output)
    local calls, refused = output:match "(%d+) calls, (%d+) refused"
    assert.is_true(refused / calls > 0.1 and refused / calls < 0.35, output)
    assert.matches("never succeeded: \n", output, 1, true)
  end)
end)
