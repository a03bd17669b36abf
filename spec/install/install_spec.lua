-- Installs from a copy of the sources, as a user would, and runs the module from somewhere else.
local helpers = require "spec.support.helpers"
local neovim = require "spec.support.neovim"

local PROGRAM =
  [[local lt = require "luatensor" print(lt.range(1, 6):view(2, 3):t():contiguous()[3])]]
local EXPECTED = "tensor([3, 6], shape=(2), dtype=float32)\n"
local VERSION = require("luatensor").info().version
local ROCK = "luatensor-" .. VERSION .. "-1"

-- The other passes test the optimised code, which takes several times as long to build.
local UNOPTIMISED = "CFLAGS=-O0"

local DEMO = [[
set -e
rock=%s demo=%s/demo
unset LUA_PATH LUA_CPATH
eval "$(luarocks --lua-version 5.1 --tree %s path)"
mkdir "$demo" && cd "$demo" && cp -r "$rock/examples" .
for name in file_buffer vertex_buffer; do cc -shared -fPIC -o lib$name.so examples/$name.c; done
printf abcdefghi123456789 >input
luajit examples/checksum_file.lua input
luajit examples/particles.lua
]]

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

  -- Gives the tree, which was empty.
  local function luarocks(version, name, command, settings)
    local tree = root .. "/" .. name
    local template = "MAKEFLAGS=-j2 LOOP_CFLAGS= %s luarocks --lua-version %s --tree %s %s %s"
    succeeds(template:format(settings or "", version, tree, command, UNOPTIMISED))
    return tree
  end

  local packed
  local function packed_tree()
    if not packed then
      succeeds "MAKEFLAGS= make rock"
      packed = luarocks("5.1", "packed", "install build/" .. ROCK .. ".src.rock")
    end
    return packed
  end

  local function is_complete(tree, version)
    local rock = ("%s/lib/luarocks/rocks-%s/luatensor/%s-1"):format(tree, version, VERSION)
    local types = ("%s/share/lua/%s/luatensor/types"):format(tree, version)
    succeeds(("ls %s/include/luatensor_lua.h %s/docs/reference.md"):format(rock, rock))
    succeeds(("ls %s/luatensor.lua %s/elementwise.lua"):format(types, types))
    return rock
  end

  -- From the examples that came with the rock.
  local function runs_the_demo(tree)
    local output, status = helpers.shell(DEMO:format(is_complete(tree, "5.1"), tree, tree))
    assert.equal(0, status, output)
    assert.matches("offset 9: cbf43926 over 9 bytes", output, 1, true)
    assert.matches("1 deleter call, 0 buffers left", output, 1, true)
    assert.matches("They end at most 0%.00%d+ apart", output)
    assert.equal("\137PNG", helpers.read_file(tree .. "/demo/particles.png"):sub(1, 4))
  end

  setup(function()
    root = helpers.shell("mktemp -d"):match "%S+"
    local sources = "Makefile make csrc lua types rockspec docs examples *.md LICENSE"
    helpers.shell(("mkdir %s/source && cp -r %s %s/source"):format(root, sources, root))
    -- The clone and this copy share a build folder, to compile the core once. The rock has its own.
    succeeds(("mkdir build %s/objects && ln -s %s/objects build/rock"):format(root, root))
    local git = "git -c user.name=spec -c user.email= -c commit.gpgsign=false -c tag.gpgsign=false"
    succeeds(("git init -q && git add . && %s commit -qm. && %s tag v"):format(git, git) .. VERSION)
  end)

  teardown(function()
    helpers.shell("rm -rf " .. root)
  end)

  it("has one version in the module, the rockspec and the changelog", function()
    assert.equal("rockspec/" .. ROCK .. ".rockspec\n", (helpers.shell "ls rockspec/*"))
    assert.equal(VERSION, helpers.read_file("CHANGELOG.md"):match "\n## (%S+)")
  end)

  it("works from the packed source rock, and runs the demo", function()
    runs_the_demo(packed_tree())
    assert.equal(EXPECTED, run_from(packed_tree(), "5.1", "lua5.1"))
  end)

  it("works from a rockspec that points at a git URL, and runs the demo", function()
    succeeds "MAKEFLAGS= make rockspec"
    runs_the_demo(luarocks("5.1", "cloned", "install build/" .. ROCK .. ".rockspec", "CUDA=0"))
  end)

  it("writes any git URL as text", function()
    succeeds [[MAKEFLAGS= make rockspec BUILD=odd 'GIT_URL=git+file:///a "b" \n $(c) &']]
    local rockspec = {}
    setfenv(assert(loadfile(("%s/source/odd/%s.rockspec"):format(root, ROCK))), rockspec)()
    assert.same({ url = [[git+file:///a "b" \n $(c) &]], tag = "v" .. VERSION }, rockspec.source)
  end)

  it("works with luarocks make in a checkout", function()
    local tree = luarocks("5.4", "made", "make", "CUDA=0")
    assert.equal(EXPECTED, run_from(tree, "5.4", "lua5.4"))
    is_complete(tree, "5.4")
  end)

  it("gives Neovim a rock that its example plugin works with", function()
    local function edit(text, command)
      return neovim.edit(packed_tree(), "examples/neovim/stats.lua", text, command)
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
      local command = "MAKEFLAGS= make -j2 install LUA=lua5.3 BUILD=build/rock CUDA=0 LOOP_CFLAGS="
      succeeds(("%s %s PREFIX=%s"):format(command, UNOPTIMISED, tree))
      succeeds("ls " .. tree .. "/share/lua/5.3/luatensor/types/elementwise.lua")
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
