-- Installs from a copy of the sources, as a user would, and runs the module from somewhere else.
local helpers = require "spec.support.helpers"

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
      local tree = root .. "/rocks-" .. version
      succeeds(
        ("MAKEFLAGS=-j2 luarocks --lua-version %s make --tree %s " .. ROCKSPEC):format(
          version,
          tree
        )
      )
      for _, lua in ipairs(luas) do
        assert.equal(EXPECTED, run_from(tree, version, lua))
      end
    end)
  end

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
    end
  )

  it("says what is missing", function()
    local lacks = { ["LUA_INCDIR=/nowhere"] = "lua.h", ["CC=no-cc"] = "C compiler" }
    for setting, missing in pairs(lacks) do
      local output, status = in_copy("MAKEFLAGS= make BUILD=build/missing " .. setting)
      assert.not_equal(0, status)
      assert.matches("luatensor needs .*" .. missing, output)
    end
  end)
end)
