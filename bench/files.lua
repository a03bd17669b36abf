---Saving and loading, through the page cache, with the files in the build folder.
local runner = require "bench.support.runner"

local FOLDER = (os.getenv "BUILD" or "build") .. "/bench-files"
local LUA = ("local big, small = %q, %q "):format(FOLDER .. "/big.npy", FOLDER .. "/small.npy")
  .. "local a = lt.rand(62500, 4000) lt.save(big, a) "
local NUMPY = ("big = %q; "):format(FOLDER .. "/big.npy")
  .. "a = rng.random((62500, 4000), np.float32); np.save(big, a); "

---@type bench.Case[]
local cases = {
  {
    name = "file: load 1 GB",
    setup = { lua = LUA, numpy = NUMPY },
    lua = "lt.load(big):free()",
    numpy = "np.load(big)",
  },
  {
    name = "file: save 1 GB",
    setup = { lua = LUA, numpy = NUMPY },
    lua = "lt.save(big, a)",
    numpy = "np.save(big, a)",
  },
  {
    name = "file: save every other column of 1 GB",
    setup = { lua = LUA, numpy = NUMPY },
    lua = "lt.save(big, a:slice(2, 1, -1, 2))",
    numpy = "np.save(big, a[:, ::2])",
  },
  {
    name = "file: map 1 GB",
    setup = { lua = LUA, numpy = NUMPY },
    lua = "lt.load(big, { mmap = true }):free()",
    numpy = 'np.load(big, mmap_mode="c")',
  },
  {
    name = "file: map 1 GB, beside mapping 16 kB",
    setup = { lua = LUA .. "lt.save(small, a:narrow(1, 1, 1))" },
    lua = "lt.load(big, { mmap = true }):free()",
    baseline = "lt.load(small, { mmap = true }):free()",
    target = 0.8,
  },
}
for _, case in ipairs(cases) do
  case.on, case.target = { "LuaJIT" }, case.target or 1
end

---@param chosen fun(cases: bench.Case[]): bench.Case[]
return function(chosen)
  if #chosen(cases) == 0 then
    return
  end
  os.execute("mkdir -p " .. FOLDER)
  local rows, peers = runner.run(chosen(cases), 0.05)
  os.execute("rm -r " .. FOLDER)
  print("\nFiles, beside " .. peers)
  runner.print(rows)
end
