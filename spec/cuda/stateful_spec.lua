local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"

gpu.describe("random calls with streams and graphs", function()
  gpu.it_on_double("keep the promises, and most succeed", function()
    local output, status = helpers.shell("spec/stateful/run 1 3000 cuda " .. os.getenv "LT_LUA")
    assert(status == 0, output)
    local calls, refused = output:match "(%d+) calls, (%d+) refused"
    assert.is_true(refused / calls > 0.1 and refused / calls < 0.5, output)
  end)
end)
