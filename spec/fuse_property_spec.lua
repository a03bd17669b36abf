local lt = require "luatensor"
local program = require "spec.support.random_program"

-- PROGRAMS=100000 makes a longer search.
local COUNT = tonumber(os.getenv "PROGRAMS" or 400)

describe("a fused random program", function()
  local function agrees(first_seed, count, settings)
    settings.dtypes =
      { "float32", "float32", "float64", "float16", "bfloat16", "int32", "uint8", "int64", "bool" }
    settings.longest_chain = 70
    for seed = first_seed, first_seed + count do
      local expected = program.run(seed, settings, "cpu", program.as_it_is)
      local actual = program.run(seed, settings, "cpu", lt.fuse)
      assert.is_nil(program.compare(expected, actual), "seed " .. seed)
    end
  end

  it("gives the bits and the side effects of the eager one", function()
    agrees(1, COUNT, { shapes = { { 5, 5 }, { 7, 3 }, { 2, 67 }, { 1, 4 } }, steps = 40 })
  end)

  it("does so over many tiles and several threads", function()
    local threads = lt.info().threads
    finally(function()
      lt.set_num_threads(threads)
    end)
    lt.set_num_threads(3)
    agrees(1e6, COUNT / 10, { shapes = { { 131, 131 }, { 5003, 3 }, { 3, 4099 } }, steps = 25 })
  end)
end)
