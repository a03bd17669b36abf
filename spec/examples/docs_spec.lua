-- Runs each Lua sample in the manual, compiles each C sample, and follows each link. A sample that
-- uses the FFI needs LuaJIT, and one that uses CUDA gets the stand-in.
local helpers = require "spec.support.helpers"
local manual = require "spec.support.manual"

for sample in manual.samples "lua" do
  for _, lua in ipairs(sample.code:find '"ffi"' and { "luajit" } or { "luajit", "lua5.4" }) do
    it(("%s: sample %d runs on %s"):format(sample.page, sample.number, lua), function()
      if sample.code:find "cuda" and os.getenv "CUDA" == "0" then
        return pending "needs the CUDA Toolkit's headers"
      end
      local prefix = ("LD_LIBRARY_PATH=%s/cuda-double scripts/run-lua"):format(os.getenv "BUILD")
      local output, status =
        helpers.run_script('local lt = require "luatensor" ' .. sample.code, prefix, lua)
      assert.equal(0, status, output)
    end)
  end
end

for sample in manual.samples "c" do
  it(("%s: C sample %d compiles"):format(sample.page, sample.number), function()
    local compiler = "cc -std=c11 -Wall -Wextra -Werror -fsyntax-only -Icsrc/include"
      .. " $(pkg-config --cflags luajit) -x c"
    assert.same({ "", 0 }, { helpers.run_script(sample.code .. "\n", "", compiler) })
  end)
end

local function has_heading(path, anchor)
  for heading in helpers.read_file(path):gmatch "\n#+ ([^\n]*)" do
    if heading:lower():gsub("Ö", "ö"):gsub("[`'.,:]", ""):gsub(" ", "-") == anchor then
      return true
    end
  end
end

for page in manual.pages() do
  it(page .. ": its links lead somewhere", function()
    for link in helpers.read_file(page):gsub("```.-```", ""):gmatch "%]%(([^:)]+)%)" do
      local file, anchor = link:match "([^#]*)#?(.*)"
      local path = file == "" and page or page:match "^(.-)[^/]*$" .. file
      assert(io.open(path)):close()
      assert(anchor == "" or has_heading(path, anchor), link)
    end
  end)
end
