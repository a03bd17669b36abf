-- Runs the C programs of this folder, and checks the headers and the libraries' symbols.
local helpers = require "spec.support.helpers"

local BUILD = os.getenv "BUILD"

local function output_of(command)
  local output, status = helpers.shell("env -u LUA_PATH -u LUA_CPATH timeout 300 " .. command)
  assert.equal(0, status, output)
  return output
end

describe("a C host", function()
  -- GCC 12's sanitizers cannot start under the widest address randomisation.
  local SANITIZED = "env ASAN_OPTIONS=allocator_may_return_null=1 setarch -R "
  for _, program in ipairs {
    "without_lua",
    "luajit/programs/with_lua",
    "luajit/programs/without_memory",
    "lua5.1/programs/with_lua",
    "lua5.1/programs/without_memory",
    "lua5.4/programs/with_lua",
    "lua5.4/programs/without_memory",
    "luajit/programs/threads",
    "lua5.4/programs/threads",
    "lua5.4/tsan/threads",
    "asan/without_lua",
    "asan/lua5.4/programs/with_lua",
    "asan/lua5.4/programs/without_memory",
    "asan/lua5.4/programs/threads",
  } do
    it("passes " .. program, function()
      local prefix = program:find "san/" and SANITIZED or ""
      assert.equal("", output_of(prefix .. BUILD .. "/" .. program))
    end)
  end
end)

for _, lua in ipairs { "luajit", "lua5.4" } do
  describe("a frame loop on " .. lua, function()
    local report

    setup(function()
      report = output_of(("%s/%s/programs/frames"):format(BUILD, lua))
      print((report:gsub("[^\n]+", "# %0")))
    end)

    it("makes no allocator call when it works in place", function()
      assert.matches("in_place: 0 allocator calls, and 0 to Lua's", report, 1, true)
    end)

    it("asks only Lua, and only for handles, when it lends and makes temporaries", function()
      for name, handles in pairs { in_place = 1, with_freed_temporaries = 3 } do
        local to_lua = report:match(name .. ", lent anew: 0 allocator calls, and (%d+)")
        assert.is_true(to_lua and tonumber(to_lua) <= 1050 * handles, report)
      end
    end)

    it("has flat memory over 10,000 frames of garbage, and reports its worst pause", function()
      local early, late = report:match "10000 frames.- resident (%S+) MiB.-then (%S+) MiB"
      assert.is_true(tonumber(late) < tonumber(early) + 4 and tonumber(late) < 64, report)
      assert.matches("worst %d+%.%d+ ms", report)
    end)
  end)
end

describe("the public interface", function()
  local function sorted(text, pattern)
    local names = {}
    for name in text:gmatch(pattern) do
      names[#names + 1] = name
    end
    table.sort(names)
    return names
  end

  local function listed()
    return sorted(output_of("cat " .. BUILD .. "/exports.txt"), "%S+")
  end

  it("lists every function that the headers declare", function()
    local prototypes = os.tmpname()
    local compile = "cc -fsyntax-only $(pkg-config --cflags lua5.4) -aux-info %s -x c %s"
    output_of(compile:format(prototypes, "csrc/include/luatensor_lua.h"))
    local declared = output_of("grep -h extern " .. prototypes) .. "luaopen_luatensor_core (L"
    os.remove(prototypes)
    assert.same(listed(), sorted(declared, "([%w_]*luatensor_[%w_]+) %([^*]"))
  end)

  for library, option in pairs { ["luatensor/core.so"] = "-D", ["libluatensor.a"] = "-g" } do
    it("is all that " .. library .. " exports", function()
      local symbols =
        output_of(("nm %s --defined-only %s/luajit/%s"):format(option, BUILD, library))
      assert.same(listed(), sorted(symbols, "%x+ %a (%S+)"))
    end)
  end

  it("is all that libluatensor-core.a exports", function()
    local symbols = output_of("nm -g --defined-only " .. BUILD .. "/libluatensor-core.a")
    local public = " " .. table.concat(listed(), " ") .. " "
    assert.matches("luatensor_matmul", symbols, 1, true)
    for name in symbols:gmatch "%x+ %a (%S+)" do
      assert.matches(" " .. name .. " ", public, 1, true)
    end
  end)

  it("is valid as C99", function()
    local flags = " -Wall -Wextra -pedantic -Werror -fsyntax-only -x c /dev/null -include "
    output_of("cc -std=c99" .. flags .. "csrc/include/luatensor.h")
    output_of(
      "cc -std=c99 $(pkg-config --cflags luajit)" .. flags .. "csrc/include/luatensor_lua.h"
    )
  end)

  it("serves a host written in C++", function()
    local host = BUILD .. "/luajit/programs/cpp_host"
    local compile = "c++ -std=c++11 -Wall -Wextra -pedantic -Werror -Icsrc/include"
      .. " spec/c-api/host.cpp %s/luajit/libluatensor.a"
      .. " $(pkg-config --cflags --libs luajit) -pthread -ldl -lm -o %s"
    output_of(compile:format(BUILD, host))
    assert.equal("6\n", output_of(host))
  end)
end)
