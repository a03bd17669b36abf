-- Installs from a copy of the sources, as a user would, and runs the module from somewhere else.
local helpers = require "spec.support.helpers"
local neovim = require "spec.support.neovim"

local PROGRAM =
  [[local lt = require "luatensor" print(lt.range(1, 6):view(2, 3):t():contiguous()[3])]]
local ROCKSPEC = "rockspec/luatensor-scm-1.rockspec"
local EXPECTED = "tensor([3, 6], shape=(2), dtype=float32)\n"

describe("installing", function()
  local root

  local function in_copy(command)
    return helpers.shell(
      ("cd %s/source && env -u BUILD -u CUDA -u LUA_PATH -u LUA_CPATH %s"):format(root, command)
    )
  end

  local function succeeds(command)
    local output, status = in_copy(command)
    assert.equal(0, status, output)
  end

  local function run_from(tree, version, lua, program)
    local paths = ("LUA_PATH='%s/?.lua;%s/?/init.lua' LUA_CPATH='%s/?.so'"):format(
      tree .. "/share/lua/" .. version,
      tree .. "/share/lua/" .. version,
      tree .. "/lib/lua/" .. version
    )
    return (helpers.shell(("cd / && %s %s -e '%s'"):format(paths, lua, program or PROGRAM)))
  end

  local rock_trees = {}
  local function rock_tree(version)
    if not rock_trees[version] then
      local tree = root .. "/rocks-" .. version
      local command = "MAKEFLAGS=-j2 luarocks --lua-version %s make --tree %s " .. ROCKSPEC
      succeeds(command:format(version, tree))
      rock_trees[version] = tree
    end
    return rock_trees[version]
  end

  setup(function()
    root = helpers.shell("mktemp -d"):match "%S+"
    helpers.shell(
      ("mkdir %s/source && cp -r Makefile make csrc lua rockspec %s/source"):format(root, root)
    )
  end)

  teardown(function()
    helpers.shell("rm -rf " .. root)
  end)

  for version, luas in pairs { ["5.1"] = { "lua5.1", "luajit" }, ["5.4"] = { "lua5.4" } } do
    it("works with luarocks make into an empty tree for Lua " .. version, function()
      local tree = rock_tree(version)
      for _, lua in ipairs(luas) do
        assert.equal(EXPECTED, run_from(tree, version, lua))
      end
      succeeds(("ls %s/lib/luarocks/*/luatensor/scm-1/include/luatensor_lua.h"):format(tree))
    end)
  end

  it("gives Neovim a rock that its example plugin works with", function()
    local function edit(text, command)
      return neovim.edit(rock_tree "5.1", "examples/neovim/stats.lua", text, command)
    end
    local rows = "1, 10\n9, 40\n2, 20\n4, 50\n"
    local summary = "mean 4 30\ndeviation 3.55903 18.2574\nmedian 3 30\n"
    assert.same({ rows .. summary, "" }, { edit(rows, "Stats") })
    assert.same(
      { "a b\n" .. rows .. summary .. "end\n", "" },
      { edit("a b\n" .. rows .. "end\n", "2,5Stats") }
    )
    for text, cause in pairs { ["1 2\n3\n"] = "tensor: ", ["1 x\n"] = '"x" is not a number' } do
      local edited, messages = edit(text, "Stats")
      assert.equal(text, edited)
      assert.matches("^Stats: .*" .. cause, messages)
    end
  end)

  it(
    "works with make install, and without the CUDA Toolkit says so when asked for a GPU",
    function()
      local tree = root .. "/prefix"
      succeeds(
        "MAKEFLAGS= make -j2 install LUA=lua5.3 CUDA=0 CFLAGS=-O0 LOOP_CFLAGS= PREFIX=" .. tree
      )
      assert.equal(EXPECTED, run_from(tree, "5.3", "lua5.3"))
      local refusal =
        run_from(tree, "5.3", "lua5.3", [[require("luatensor").ones(1):pin_memory():cuda()]])
      assert.matches("built without the CUDA Toolkit", refusal, 1, true)

      local function compile(source, package)
        local flags = ("PKG_CONFIG_PATH=%s/lib/pkgconfig pkg-config --cflags --libs"):format(tree)
        return ("cc %s $(%s %s) -o %s/host && %s/host"):format(source, flags, package, root, root)
      end
      local engine = compile("examples/engine/engine.c", "luatensor")
      local output =
        helpers.shell("unset LUA_PATH LUA_CPATH; " .. engine .. " examples/engine/*.lua")
      assert.matches("after 60 frames", output, 1, true)
      assert.same(
        { "", 0 },
        { helpers.shell(compile("spec/c-api/without_lua.c", "luatensor-core")) }
      )
    end
  )

  it("says what is missing", function()
    local lacks = {
      ["LUA_INCDIR=/nowhere"] = "lua.h",
      ["CC=no-cc"] = "C compiler",
      ["CFLAGS=-nostdinc"] = "libdlpack%-dev",
    }
    for setting, missing in pairs(lacks) do
      local output, status = in_copy("MAKEFLAGS= make BUILD=build/missing " .. setting)
      assert.not_equal(0, status)
      assert.matches("luatensor needs .*" .. missing, output)
    end
  end)
end)
